"""Cross-validation folds that keep groups whole."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import model_selection
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

type Fold = tuple[np.ndarray, np.ndarray]


def subjects_of(X: ArrayLike) -> np.ndarray | None:
    """The id of each row of a table or of `with_people`, if there are several subjects and several rows for any."""
    if isinstance(X, pd.DataFrame) and "id" in X.index.names:
        ids = X.index.get_level_values("id").to_numpy()
    elif isinstance(X, np.ndarray) and "person" in (X.dtype.names or ()):
        ids = X["person"]
    else:
        return None
    return ids if 1 < len(set(ids)) < len(ids) else None


def split(cv: Any, y: np.ndarray, groups: ArrayLike | None, *, classes: bool, **shuffling: Any) -> list[Fold]:
    """The training and test rows of each fold of a splitter, or of at most `cv` folds that keep `groups` whole.

    Those have equal shares of the `classes`, if there are any. `shuffling` is passed to scikit-learn's splitter.
    """
    numbers = None if groups is None else group_numbers(groups, len(y))
    if isinstance(cv, int | np.integer):
        count = min(int(cv), len(y) if numbers is None else numbers.max() + 1)
        if count < 2:
            raise ValueError(f"Cannot cross-validate with cv={cv}, or on one sample or one group; give two or more.")
        stratified = classes and np.unique(y, return_counts=True)[1].max() >= count
        if numbers is None:
            splitter = model_selection.StratifiedKFold if stratified else model_selection.KFold
        else:
            splitter = model_selection.StratifiedGroupKFold if stratified else model_selection.GroupKFold
        cv = splitter(count, **shuffling)
    return [fold for fold in model_selection.check_cv(cv).split(np.empty((len(y), 0)), y, numbers) if len(fold[1])]


def make_folds(cv: Any, y: np.ndarray, groups: ArrayLike | None, *, classes: bool, random_state: Any) -> list[Fold]:
    """Shuffled folds, in which every row is tested once, and never beside training rows of its group."""
    folds = split(cv, y, groups, classes=classes, shuffle=True, random_state=random_state)
    numbers = None if groups is None else group_numbers(groups, len(y))
    if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(y))):
        raise ValueError(f"{cv} does not test every row exactly once; use a number of folds, or a splitter like KFold.")
    if numbers is not None and any(np.isin(numbers[test], numbers[train]).any() for train, test in folds):
        raise ValueError(f"{cv} splits a group between training and test; use a number of folds, or GroupKFold.")
    return folds


def group_numbers(groups: ArrayLike, n_samples: int) -> np.ndarray:
    """0, 1, 2 and so on for the sorted `groups`."""
    labels = np.asarray(groups)
    if labels.shape != (n_samples,) or pd.isna(labels).any():
        raise ValueError(f"groups has shape {labels.shape} or a missing value; give one for each of {n_samples} rows.")
    return pd.factorize(labels, sort=True)[0]


def rows_of(X: Any, rows: np.ndarray) -> Any:
    """Of a table or an array."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else np.asarray(X)[rows]


def fit_rows(estimator: Any, X: Any, y: np.ndarray, groups: ArrayLike | None, rows: np.ndarray) -> Any:
    """Fit a copy to some rows, and pass on their `groups` if the estimator has folds of its own to keep them in."""
    inner = {}
    if groups is not None and has_fit_parameter(estimator, "groups") and len(set(kept := rows_of(groups, rows))) > 1:
        inner["groups"] = kept
    return clone(estimator).fit(rows_of(X, rows), y[rows], **inner)
