"""The Gaussian log likelihood of component weights, with its gradient and expected information.

With C = V + Σ h_i Q_i, P = C⁻¹ and a scatter matrix S of N samples:

    value         = -½ tr(P S) - ½ N log det(2πC)
    gradient_i    = ½ tr(Q_i (P S P - N P))
    information_ij = ½ N tr(P Q_i P Q_j)
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from peb.reml.components import Component, Dense, Diagonal, LowRank

_SINGULAR = (
    "The components do not sum to a covariance of full rank. Add a noise component such as "
    "Diagonal(np.ones(size)), or project the data onto the subspace that they occupy."
)
# Among more columns than this, their products take most of the time, and most belong to components that are off.
_MANY_COLUMNS = 300
# Such a component is dormant if the data give its log weight less precision than this. Beside any hyperprior's that is
# nothing, and so is what it shares with other components, which is then left at 0.
_DORMANT = 1e-5


class Evaluation(NamedTuple):
    """The log likelihood and its derivatives with respect to the weights h."""

    value: float
    gradient: np.ndarray
    information: np.ndarray


class Likelihood(Protocol):
    """Evaluates weights; raises `numpy.linalg.LinAlgError` where their covariance is singular."""

    def __call__(self, weights: np.ndarray) -> Evaluation: ...


def make_likelihood(
    scatter: np.ndarray, n_samples: float, components: Sequence[Component], floor: Component | None = None
) -> Likelihood:
    """The cheapest exact likelihood for these components."""
    terms = [*components] if floor is None else [*components, floor]
    if all(isinstance(term, Diagonal) for term in terms):
        powers, variances, log_det = np.diag(scatter), np.array([term.diagonal() for term in terms]), 0.0
    elif len(terms) == 2:
        # One generalised eigendecomposition makes both terms diagonal.
        first, second = (term.dense() for term in terms)
        total = first / terms[0].trace() + second / terms[1].trace()
        try:
            axes = linalg.eigh(first, total)[1]
        except linalg.LinAlgError:
            raise np.linalg.LinAlgError(_SINGULAR) from None
        diagonals = np.maximum([np.einsum("ij,ij->j", axes, each @ axes) for each in (scatter, first, second)], 0)
        powers, variances, log_det = diagonals[0], diagonals[1:], np.linalg.slogdet(total)[1]
    else:
        return _General(scatter, n_samples, components, floor)
    learned, fixed = np.split(variances, [len(components)])
    return _Diagonal(powers, n_samples, learned, fixed.sum(axis=0), log_det)


def inverted(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """C⁻¹ and log det(2πC)."""
    root, failed = lapack.dpotrf(covariance, lower=True)
    if failed:
        raise np.linalg.LinAlgError(_SINGULAR)
    inverse_root = lapack.dtrtri(root, lower=True)[0]
    return inverse_root.T @ inverse_root, np.log(2 * np.pi * np.diag(root) ** 2).sum()


class _Diagonal:
    """Linear in the size, for terms that are diagonal in one basis; `log_det` is that basis's share of log det C."""

    def __init__(
        self, powers: np.ndarray, n_samples: float, variances: np.ndarray, floor: np.ndarray, log_det: float
    ) -> None:
        self.powers, self.n_samples, self.variances, self.floor = powers, n_samples, variances, floor
        self.log_det = log_det

    def __call__(self, weights: np.ndarray) -> Evaluation:
        total = self.floor + weights @ self.variances
        if not total.min() > 0:
            raise np.linalg.LinAlgError(_SINGULAR)
        ratios, relative = self.powers / total, self.variances / total
        value = -0.5 * (ratios.sum() + self.n_samples * (np.log(2 * np.pi * total).sum() + self.log_det))
        gradient = 0.5 * relative @ (ratios - self.n_samples)
        return Evaluation(value, gradient, 0.5 * self.n_samples * relative @ relative.T)


class _General:
    """Stacks the components by form, so that hundreds cost a few matrix products."""

    def __init__(
        self, scatter: np.ndarray, n_samples: float, components: Sequence[Component], floor: Component | None
    ) -> None:
        size = len(scatter)
        self.scatter, self.n_samples = scatter, n_samples
        self.floor = np.zeros((size, size)) if floor is None else floor.dense()
        self.diagonal, self.low_rank, self.dense = (
            np.flatnonzero([isinstance(each, form) for each in components]) for form in (Diagonal, LowRank, Dense)
        )
        factors = [each.columns for each in components if isinstance(each, LowRank)]
        self.variances = np.reshape([components[i].diagonal() for i in self.diagonal.tolist()], (-1, size))
        self.matrices = np.reshape([components[i].dense() for i in self.dense.tolist()], (-1, size, size))
        self.columns = np.hstack([np.empty((size, 0)), *factors])
        self.ranks = np.array([factor.shape[1] for factor in factors], int)

    def __call__(self, weights: np.ndarray) -> Evaluation:
        covariance = self.floor + np.tensordot(weights[self.dense], self.matrices, 1)
        covariance += (self.columns * np.repeat(weights[self.low_rank], self.ranks)) @ self.columns.T
        covariance[np.diag_indices_from(covariance)] += weights[self.diagonal] @ self.variances
        precision, log_det = inverted(covariance)
        value = -0.5 * (np.vdot(precision, self.scatter) + self.n_samples * log_det)
        gradient = 0.5 * self._traces(precision @ self.scatter @ precision - self.n_samples * precision)
        return Evaluation(value, gradient, 0.5 * self.n_samples * self._products(precision, weights))

    def _traces(self, matrix: np.ndarray) -> np.ndarray:
        """tr(Q_i M) for every component."""
        traces = np.empty(len(self.diagonal) + len(self.low_rank) + len(self.dense))
        traces[self.diagonal] = self.variances @ np.diag(matrix)
        traces[self.low_rank] = by_component(np.einsum("ij,ij->j", self.columns, matrix @ self.columns), self.ranks)
        traces[self.dense] = np.tensordot(self.matrices, matrix, 2)
        return traces

    def _products(self, precision: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """tr(P Q_i P Q_j) for every pair, but for those of a dormant component with another."""
        products = np.zeros((len(weights),) * 2)
        low_rank, ranks, columns, solved = self.low_rank, self.ranks, self.columns, precision @ self.columns
        if columns.shape[1] > _MANY_COLUMNS:
            spans = (slice(end - rank, end) for rank, end in zip(ranks, np.cumsum(ranks), strict=True))
            products[low_rank, low_rank] = own = np.array(
                [np.sum((columns[:, at].T @ solved[:, at]) ** 2) for at in spans]
            )
            awake = 0.5 * self.n_samples * weights[low_rank] ** 2 * own > _DORMANT
            kept = np.repeat(awake, ranks)
            low_rank, ranks = low_rank[awake], ranks[awake]
            columns, solved = columns.compress(kept, 1), solved.compress(kept, 1)
        mixed = by_component((self.variances @ solved**2).T, ranks)
        among_columns = by_component(by_component((columns.T @ solved) ** 2, ranks).T, ranks)
        products[np.ix_(self.diagonal, self.diagonal)] = self.variances @ precision**2 @ self.variances.T
        products[np.ix_(low_rank, low_rank)] = among_columns
        products[np.ix_(low_rank, self.diagonal)] = mixed
        products[np.ix_(self.diagonal, low_rank)] = mixed.T
        halves = precision @ self.matrices
        products[np.ix_(self.dense, self.dense)] = np.tensordot(halves, halves, ((1, 2), (2, 1)))
        for index, matrix, half in zip(self.dense, self.matrices, halves, strict=True):
            with_diagonal = self.variances @ np.einsum("ij,ij->i", half, precision)
            with_columns = by_component(np.einsum("ij,ij->j", solved, matrix @ solved), ranks)
            products[index, self.diagonal] = products[self.diagonal, index] = with_diagonal
            products[index, low_rank] = products[low_rank, index] = with_columns
        return products


def by_component(by_column: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Sum the rows that belong to each low-rank component."""
    return np.add.reduceat(by_column, np.cumsum(ranks) - ranks, axis=0)
