"""Brain age, and its difference from the true age without the bias that regression leaves in it."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from peb.predict.folds import fit_rows, make_folds, rows_of, subjects_of


class BrainAge(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """A regressor of age that also learns its own age bias, from the training subjects alone.

    Any regressor takes the young for older and the old for younger, so predicted minus true age falls with age, and
    correlates with everything else that does. A line fitted to the out-of-fold errors in training removes that.

    Parameters
    ----------
    estimator : estimator
        Any regressor, on features or on covariances.
    cv : int or splitter
        For the out-of-fold errors.
    random_state : int, RandomState or None
        For the folds.

    Attributes
    ----------
    estimator_ : estimator
        Fitted to all of the training subjects.
    bias_ : LinearRegression
        Of the error on age.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, estimator: Any, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from X and the ages y. The rows of one of the `groups` stay together in the inner folds."""
        groups = subjects_of(X) if groups is None else groups
        ages = validate_data(self, X, y, ensure_all_finite=False, allow_nd=True, ensure_min_samples=2)[1].astype(float)
        errors = np.empty(len(ages))
        for train, test in make_folds(self.cv, ages, groups, classes=False, random_state=self.random_state):
            errors[test] = fit_rows(self.estimator, X, ages, groups, train).predict(rows_of(X, test)) - ages[test]
        self.bias_ = LinearRegression().fit(ages[:, None], errors)
        self.estimator_ = fit_rows(self.estimator, X, ages, groups, np.arange(len(ages)))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted age, shape (samples,). It is not corrected, as that would use the true age."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def delta(self, X: ArrayLike, age: ArrayLike) -> np.ndarray:
        """Predicted minus true `age`, less the bias that is expected at that age; shape (samples,)."""
        check_consistent_length(X, age)
        ages = np.asarray(age, float)
        return self.predict(X) - ages - self.bias_.predict(ages[:, None])
