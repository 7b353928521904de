"""Temporal modes that share their covariance components, and differ in how much signal they hold.

Mode j has the scale matrix C_j = N + κ_j G, for a noise N and a signal G. Each also has a factor of its own, which is
unknown, so that it follows a multivariate t. One generalised eigendecomposition makes all the C_j diagonal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from peb.reml.components import Component, Diagonal, LowRank
from peb.reml.likelihood import Evaluation

# With these degrees of freedom a t is a Gaussian, to rounding.
GAUSSIAN = 1e10


class Basis(NamedTuple):
    """The modes on the columns of `axes`, where N is the identity and G is diagonal.

    `precisions` are the diagonals of the C_j⁻¹, and `solved` is C_j⁻¹ y_j, both of shape (size, modes). `misfits` are
    the degrees of freedom plus y_j' C_j⁻¹ y_j, and `value` is the log likelihood.
    """

    axes: np.ndarray
    precisions: np.ndarray
    solved: np.ndarray
    misfits: np.ndarray
    value: float


@dataclass(frozen=True, eq=False)
class Modes:
    """Independent columns of data.

    Attributes
    ----------
    data : ndarray, shape (size, modes)
    powers : ndarray, shape (modes,)
        κ, with a mean of 1.
    count : float
        The number of samples whose scatter each column stands for.
    dof : float
        The degrees of freedom of the t.
    """

    data: np.ndarray
    powers: np.ndarray
    count: float = 1.0
    dof: float = GAUSSIAN

    @classmethod
    def of_root(cls, root: np.ndarray, n_samples: float) -> Modes:
        """Gaussian samples, from columns whose outer product is their scatter."""
        return cls(root, np.ones(root.shape[1]), n_samples / root.shape[1])

    @property
    def n_samples(self) -> float:
        """Of all the columns."""
        return self.count * len(self.powers)

    @property
    def power(self) -> float:
        """The squared length of an average sample."""
        return float(np.sum(self.data**2) / self.n_samples)

    @property
    def exponent(self) -> float:
        """Twice the power by which a mode's density falls with its misfit."""
        return self.dof + self.count * len(self.data)

    def given(self, noise: np.ndarray, signal: np.ndarray) -> Basis:
        """Under the matrices N and G."""
        strengths, axes = linalg.eigh(signal, noise, check_finite=False)
        precisions, turned = 1 / (1 + np.outer(strengths.clip(0), self.powers)), axes.T @ self.data
        squares, half = np.sum(turned**2 * precisions, axis=0), self.count * len(axes) / 2
        constant = special.gammaln(half) - special.betaln(self.dof / 2, half) - half * np.log(np.pi * self.dof)
        log_dets = np.linalg.slogdet(noise)[1] - np.log(precisions).sum(axis=0)
        value = np.sum(constant - (self.count * log_dets + self.exponent * np.log1p(squares / self.dof)) / 2)
        return Basis(axes, precisions, turned * precisions, self.dof + squares, float(value))


class ModeLikelihood:
    """Of the weights of the `noises`, then of the `sources`, and last of a gain g if there is a `part`.

    G is the weighted sum of the sources and the `known` signal, between I + (g - 1) `part` and its transpose. N has a
    white `floor`.
    """

    def __init__(
        self,
        modes: Modes,
        noises: Sequence[Component],
        sources: Sequence[Component],
        known: np.ndarray | float,
        floor: float,
        part: np.ndarray | None,
    ) -> None:
        self.modes, self.noises, self.sources, self.part = modes, noises, sources, part
        self.known, self.same = known, np.eye(len(modes.data))
        self.floor = floor * self.same

    def matrices(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """N, G before the gain, and the gain's map."""
        noise = sum((h * each.dense() for h, each in zip(weights, self.noises, strict=False)), self.floor)
        weighted = zip(weights[len(self.noises) :], self.sources, strict=False)
        signal = sum((h * each.dense() for h, each in weighted), 0 * self.same + self.known)
        return noise, signal, self.same if self.part is None else self.same + (weights[-1] - 1) * self.part

    def basis(self, weights: np.ndarray) -> Basis:
        """The modes under these weights."""
        noise, signal, gain = self.matrices(weights)
        return self.modes.given(noise, signal if self.part is None else gain @ signal @ gain.T)

    def __call__(self, weights: np.ndarray) -> Evaluation:
        modes, (axes, precisions, solved, misfits, value) = self.modes, self.basis(weights)
        _, signal, gain = self.matrices(weights)
        seen = gain.T @ axes
        slopes = [[_turned(each, axes) for each in self.noises], [_turned(each, seen) for each in self.sources]]
        if self.part is not None:
            half = axes.T @ self.part @ signal @ seen
            slopes[1].append(half + half.T)
        # Row t of each holds the noises for t = 0 and the signals for t = 1, which enter mode j with κ_j to the t.
        stacks, shares = [np.reshape(each, (-1, axes.size)) for each in slopes], modes.powers ** np.c_[:3]
        traces = np.vstack([stacks[t][:, :: len(axes) + 1] @ precisions * shares[t] for t in (0, 1)]) * modes.count
        fits = [stacks[t] @ (solved * shares[t] * modes.exponent / misfits @ solved.T).ravel() for t in (0, 1)]
        pairs = [(precisions * share @ precisions.T).ravel() for share in shares]
        products = np.block([[stacks[s] * pairs[s + t] @ stacks[t].T for t in (0, 1)] for s in (0, 1)])
        information = (modes.exponent * modes.count * products - traces @ traces.T) / (2 * modes.exponent + 4)
        return Evaluation(value, (np.concatenate(fits) - traces.sum(axis=1)) / 2, information)


def _turned(component: Component, axes: np.ndarray) -> np.ndarray:
    if isinstance(component, LowRank):
        return (columns := axes.T @ component.columns) @ columns.T
    return (axes.T * component.variances if isinstance(component, Diagonal) else axes.T @ component.dense()) @ axes
