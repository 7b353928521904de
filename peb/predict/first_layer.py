"""The model of one block of features, fitted to the rows that have it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from peb.predict.folds import Fold, fit_rows

# A mean and a slope leave nothing to judge a model by with fewer rows than this.
_FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class BlockModel:
    """A fitted `estimator` on some `columns`, whose `means` stand in for single missing values."""

    estimator: Any
    columns: np.ndarray
    means: np.ndarray
    outputs: int

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The prediction or the classes' scores, shape (rows, outputs); NaN in the rows that lack the block."""
        block = features.take(self.columns, axis=1)
        present, found = ~np.isnan(block).all(axis=1), np.full((len(block), self.outputs), np.nan)
        if present.any():
            found[present] = self._scores(np.where(np.isnan(block), self.means, block)[present])
        return found

    def _scores(self, block: np.ndarray) -> np.ndarray:
        if not is_classifier(self.estimator):
            return self.estimator.predict(block).reshape(-1, 1)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(block).reshape(len(block), -1)
        else:
            scores = self.estimator.predict_proba(block)
        if self.outputs == 1:
            return scores[:, -1:]
        # A class that these rows never showed has no score.
        placed = np.full((len(block), self.outputs), np.nan)
        placed[:, self.estimator.classes_] = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
        return placed


def learn_block(
    estimator: Any,
    columns: np.ndarray,
    features: np.ndarray,
    outcome: np.ndarray,
    groups: ArrayLike | None,
    folds: list[Fold],
) -> tuple[BlockModel, np.ndarray] | None:
    """The block's model and its out-of-fold predictions, or None if too few rows have the block.

    Classes are numbered from 0 in `outcome`.
    """
    block, classes = features.take(columns, axis=1), is_classifier(estimator)
    known = ~np.isnan(block)
    present, outputs = known.any(axis=1), outcome.max() + 1 if classes and outcome.max() > 1 else 1

    def fitted(rows: np.ndarray, columns: np.ndarray) -> BlockModel | None:
        rows = rows[present[rows]]
        if len(rows) < _FEWEST_ROWS or (classes and not np.ptp(outcome[rows])):
            return None
        means = np.nansum(block[rows], axis=0) / np.maximum(known[rows].sum(axis=0), 1)
        model = fit_rows(estimator, np.where(known, block, means), outcome, groups, rows)
        return BlockModel(model, columns, means, outputs)

    out_of_fold = np.full((len(outcome), outputs), np.nan)
    for train, test in folds:
        if model := fitted(train, np.arange(len(columns))):
            out_of_fold[test] = model.predict(block[test])
    model = fitted(np.arange(len(outcome)), columns)
    return (model, out_of_fold) if model and np.isfinite(out_of_fold).any() else None
