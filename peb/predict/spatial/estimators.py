"""Regression and classification with weights that are sparse, and alike at neighbouring features."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from peb.predict.folds import split
from peb.predict.spatial import inputs, path
from peb.predict.spatial.losses import Logistic, Loss, Squared
from peb.predict.spatial.penalties import L1_RATIOS, make_penalty
from peb.predict.spatial.solver import Design, Solver


class _SpatialModel(BaseEstimator):
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        adjacency: Any = None,
        penalty: str = "tv-l1",
        *,
        alpha: float | None = None,
        l1_ratio: float | None = None,
        cv: Any = 5,
        tol: float = 1e-4,
        max_iter: int = 20_000,
    ) -> None:
        self.adjacency = adjacency
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter

    def _check_options(self) -> None:
        if self.penalty not in list(L1_RATIOS):
            raise ValueError(f"penalty is {self.penalty!r}; choose from {', '.join(L1_RATIOS)}.")
        inputs.require_alpha(self.alpha)
        if self.l1_ratio is not None:
            inputs.require_share("l1_ratio", self.l1_ratio)
        inputs.require_share("tol", self.tol)
        inputs.require_count("max_iter", self.max_iter)

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None, loss: Loss) -> None:
        """Sets the attributes, with a row for each target of `loss` and in its units."""
        self._check_options()
        standard = inputs.standardise(X)
        graph = inputs.neighbours(self.adjacency, standard.varying)
        design = Design(standard.values, make_penalty(self.penalty, self.l1_ratio, graph))
        solver = Solver(design, loss)
        self.alphas_, self.cv_losses_ = np.empty(0), np.empty(0)
        self.alpha_ = solver.alpha if self.alpha is None else float(self.alpha)
        if self.alpha is None and loss.targets.any():
            folds = split(self.cv, y, groups, classes=is_classifier(self))
            alphas = path.alphas_below(solver.alpha)
            self.cv_losses_ = path.held_out_losses(design, loss, folds, alphas, self.max_iter)
            self.alphas_, self.alpha_ = alphas[: len(self.cv_losses_)], float(alphas[self.cv_losses_.argmin()])
        solution = path.descend(solver, self.alpha_, self.tol, self.max_iter)
        self.dual_gap_, self.n_iter_ = float(solution.gap.max()), solution.iterations
        if not self.dual_gap_ <= self.tol:
            warnings.warn(
                f"The duality gap is {self.dual_gap_:.1e} after {self.n_iter_} iterations, and tol is {self.tol:g}; "
                "raise max_iter or alpha.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.weights_, self.coef_ = np.zeros((2, len(loss.targets), X.shape[1]))
        self.weights_[:, standard.varying] = solution.weights
        self.coef_[:, standard.varying] = solution.weights / standard.scale
        self.intercept_ = solution.intercept - self.coef_[:, standard.varying] @ standard.mean

    def _linear(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False, dtype=np.float64) @ self.coef_.T + self.intercept_


class SpatialRegressor(RegressorMixin, _SpatialModel):
    """Least squares with weights that are sparse, and alike at neighbouring features.

    With the features and y standardised, it minimises ``mean((y - X w - b)²) / 2 + alpha (r |w|₁ + (1 - r) S(w))``,
    where r is `l1_ratio`. Constant features get no weight and leave the graph.

    Parameters
    ----------
    adjacency : sparse matrix or array, shape (features, features), optional
        Not zero between neighbours; the values and the diagonal are ignored. By default each column neighbours the
        next, as in a time course or a spectrum. See `grid_adjacency` and `peb.features.adjacency`.
    penalty : {"tv-l1", "graph-net", "lasso", "elastic-net"}
        S(w) sums over the features i. For "tv-l1" a term is ``sqrt(v_i)`` and for "graph-net" ``v_i / 2``, where v_i is
        the sum of ``(w_i - w_j)²`` over i's neighbours, divided by the graph's mean number of neighbours. For
        "elastic-net" it is ``w_i² / 2``. "lasso" has r = 1.
    alpha : float, optional
        By default, that of the least held-out loss along a path.
    l1_ratio : float, optional
        Above 0 and up to 1. By default 0.5 for "tv-l1", and 0.2 for the squared penalties.
    cv : int or scikit-learn splitter
        The inner folds. They are not shuffled, and keep whole the `groups` given to `fit`.
    tol : float
        The fit ends once its objective is proved to exceed the minimum by at most this share.
    max_iter : int
        The most iterations at one penalty. Past it the final fit gives a ConvergenceWarning.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (features,), and float
        In the units of X and y.
    weights_ : ndarray, shape (features,)
        The map w, in standard deviations of y for one of each feature.
    alpha_ : float
    alphas_, cv_losses_ : ndarray, shape (penalties,)
        The path and its mean held-out loss; empty if `alpha` was given.
    dual_gap_ : float
        The final duality gap, as a share of the objective.
    n_iter_ : int
        The iterations at the final penalty.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`X` has shape (samples, features). No inner fold splits any of the `groups`, such as runs or subjects."""
        features, outcome = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        outcome = outcome.astype(float)
        standard = inputs.standardise(outcome[:, None])
        # The sums are over one column, or over none if y is constant.
        target, scale = standard.values.sum(axis=1)[None], standard.scale.sum()
        self._fit(features, outcome, groups, Squared(target, np.ones_like(target, bool)))
        self.weights_, self.coef_ = self.weights_[0], scale * self.coef_[0]
        self.intercept_ = scale * self.intercept_[0] + outcome.mean()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Of shape (samples,), in the units of y."""
        return self._linear(X)


class SpatialClassifier(ClassifierMixin, _SpatialModel):
    """Logistic regression with weights that are sparse, and alike at neighbouring features.

    The parameters and attributes are those of `SpatialRegressor`, with the mean logistic loss in place of the squares.
    With more than two classes, each is fitted against the rest, all at one `alpha`.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    coef_, weights_ : ndarray, shape (classes, features)
        Log odds for one unit, and for one standard deviation, of each feature. Two classes have only the second's row.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`X` has shape (samples, features). No inner fold splits any of the `groups`, such as runs or subjects."""
        features, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, targets = inputs.indicators(labels)
        self._fit(features, labels, groups, Logistic(targets, np.ones_like(targets, bool)))
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Log odds, of shape (samples, classes); for two classes those of the second, of shape (samples,)."""
        odds = self._linear(X)
        return odds[:, 0] if len(self.classes_) == 2 else odds

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Of shape (samples, classes). Each class's probability against the rest, scaled to sum to 1."""
        return softmax(log_expit(self._odds_by_class(X)), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each sample."""
        best = self._odds_by_class(X).argmax(axis=1)
        return self.classes_[best]

    def _odds_by_class(self, X: ArrayLike) -> np.ndarray:
        odds = self._linear(X)
        return np.c_[-odds, odds] if len(self.classes_) == 2 else odds
