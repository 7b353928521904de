"""Stacking that uses whichever blocks of features each subject has."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.utils import Tags, check_random_state, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from peb.predict.blocks import block_columns
from peb.predict.first_layer import BlockModel, learn_block
from peb.predict.folds import make_folds, subjects_of
from peb.predict.missing import ConditionalMean, LowAndHigh
from peb.predict.ridge import EvidenceRidge

# Leaves of several subjects and a choice among some blocks keep the forest from following the first layer's noise.
_FOREST = {"n_estimators": 50, "min_samples_leaf": 5, "max_features": 0.5}
# The linear model's and the forest's shares of the default second layer.
_VOTES = (2, 1)
_PENALTIES = np.logspace(-2, 6, 17)


class _Stack(BaseEstimator):
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        blocks: ArrayLike | None = None,
        *,
        estimator: Any = None,
        final_estimator: Any = None,
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.blocks = blocks
        self.estimator = estimator
        self.final_estimator = final_estimator
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from X of shape (samples, features), in which NaN is missing, and y of shape (samples,).

        The rows of one of the `groups`, by default those of one id in a table, stay together in the inner folds.
        """
        groups = subjects_of(X) if groups is None else groups
        features, given = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan", ensure_min_samples=2)
        outcome = self._encoded(given)
        folds = make_folds(self.cv, outcome, groups, classes=is_classifier(self), random_state=self.random_state)
        blocks = self._block_columns(features)
        learned = {
            name: learn_block(self._first_layer(name, blocks), columns, features, outcome, groups, folds)
            for name, columns in blocks.items()
        }
        self.models_: dict[Hashable, BlockModel] = {name: each[0] for name, each in learned.items() if each}
        if not self.models_:
            raise ValueError(f"No block is present in enough of the {len(outcome)} samples to learn from; add some.")
        self.blocks_, self.out_of_fold_ = list(self.models_), np.hstack([each[1] for each in learned.values() if each])
        custom = self.final_estimator is not None
        final = make_pipeline(LowAndHigh(), clone(self.final_estimator)) if custom else self._second_layer()
        self.final_estimator_ = final.fit(self.out_of_fold_, outcome)
        return self

    def block_predictions(self, X: ArrayLike) -> np.ndarray:
        """The first layer's outputs, NaN where a block is missing.

        There is a column for each of `blocks_`, or with more than two classes one for each block and class.
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        return np.hstack([model.predict(features) for model in self.models_.values()])

    def importance(self, X: ArrayLike, y: ArrayLike, *, n_repeats: int = 20) -> pd.Series:
        """How much worse the predictions for held-out X and y get when a block is swapped for a random subject's.

        By block: the rise in the mean absolute error, or the fall in the mean probability of the true class. The
        swapped-in subjects are from the training set, so X may be as small as one row. A missing block stays missing.
        """
        check_consistent_length(X, y)
        rng, intact = check_random_state(self.random_state), self.block_predictions(X)
        before, rises = self._loss(intact, np.asarray(y)), {}
        for name, columns in zip(self.blocks_, np.split(np.arange(intact.shape[1]), len(self.blocks_)), strict=True):
            swapped, donors = np.tile(intact, (n_repeats, 1)), self.out_of_fold_[:, columns]
            rows, donors = np.isfinite(swapped[:, columns]).any(axis=1), donors[np.isfinite(donors).any(axis=1)]
            swapped[np.flatnonzero(rows)[:, None], columns] = donors[rng.randint(len(donors), size=rows.sum())]
            rises[name] = self._loss(swapped, np.tile(y, n_repeats)) - before
        return pd.Series(rises, name="importance").rename_axis("block")

    def _block_columns(self, features: np.ndarray) -> dict[Hashable, np.ndarray]:
        blocks = block_columns(self.blocks, features.shape[1], getattr(self, "feature_names_in_", None))
        if self.blocks is not None or list(blocks) != [0]:
            return blocks
        patterns: dict[bytes, int] = {}
        numbers = [patterns.setdefault(column.tobytes(), len(patterns)) for column in np.isnan(features).T]
        return block_columns(numbers, len(numbers))

    def _first_layer(self, name: Hashable, blocks: Mapping) -> Any:
        chosen = self.estimator
        if isinstance(chosen, Mapping):
            if unknown := [key for key in chosen if key not in blocks]:
                raise ValueError(f"estimator names the block {unknown[0]!r}; choose from {list(blocks)}.")
            chosen = chosen.get(name)
        return self._ridge() if chosen is None else chosen


class OpportunisticStack(RegressorMixin, _Stack):
    """Predict from blocks of features, of which each subject may lack some (Engemann et al. 2020).

    Each block has a model of its own, fitted to the subjects who have that block. A second layer learns from the
    out-of-fold predictions of these. Nobody is dropped, in training or later.

    Parameters
    ----------
    blocks : array-like, shape (features,), optional
        A block number or name for each column. By default the columns of a table from `peb.features` are parted by
        their names, and others by the rows in which they are missing.
    estimator : estimator or dict, optional
        The model for every block, or for some by their numbers or names. The default is `EvidenceRidge`. A block is
        missing where all of it is NaN; any other NaN becomes its column's mean in training.
    final_estimator : estimator, optional
        It gets each prediction twice, with a missing one very low and very high, so it should be made of trees. The
        default averages a random forest on those with a linear model that expects the missing from the present.
    cv : int or splitter
        For the out-of-fold predictions.
    random_state : int, RandomState or None
        For the folds and the default forest.

    Attributes
    ----------
    blocks_ : list
        Those that enough subjects had to learn from.
    models_ : dict
        For each of these, its `columns` and its fitted `estimator`.
    out_of_fold_ : ndarray, shape (samples, blocks)
        What the second layer learned from.
    final_estimator_ : estimator
    """

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Shape (samples,)."""
        predictions = self.block_predictions(X)
        return self.final_estimator_.predict(predictions)

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def _loss(self, predictions: np.ndarray, y: np.ndarray) -> float:
        return np.abs(self.final_estimator_.predict(predictions) - y).mean()

    def _ridge(self) -> Any:
        return EvidenceRidge()

    def _second_layer(self) -> Any:
        forest = make_pipeline(LowAndHigh(), RandomForestRegressor(**_FOREST, random_state=self.random_state))
        linear = make_pipeline(ConditionalMean(), EvidenceRidge())
        return VotingRegressor([("linear", linear), ("forest", forest)], weights=_VOTES)


class OpportunisticStackClassifier(ClassifierMixin, _Stack):
    """`OpportunisticStack` for classes, with the same parameters. Each block's default is a ridge classifier.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Factors on the classes' probabilities. With "balanced", all classes are taken to be equally common.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    """

    def __init__(
        self,
        blocks: ArrayLike | None = None,
        *,
        estimator: Any = None,
        final_estimator: Any = None,
        cv: Any = 5,
        class_weight: dict | str | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(blocks, estimator=estimator, final_estimator=final_estimator, cv=cv, random_state=random_state)
        self.class_weight = class_weight

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Shape (samples, classes)."""
        return self._probabilities(self.block_predictions(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class, shape (samples,)."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        encoder = LabelEncoder().fit(y)
        if len(encoder.classes_) < 2:
            raise ValueError(f"y holds one class, {encoder.classes_[0]!r}; give two or more.")
        self.classes_ = encoder.classes_
        self._class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        return encoder.transform(y)

    def _probabilities(self, predictions: np.ndarray) -> np.ndarray:
        odds = self.final_estimator_.predict_proba(predictions) * self._class_weights
        return odds / odds.sum(axis=1, keepdims=True)

    def _loss(self, predictions: np.ndarray, y: np.ndarray) -> float:
        return -self._probabilities(predictions)[y[:, None] == self.classes_].sum() / len(y)

    def _ridge(self) -> Any:
        return make_pipeline(StandardScaler(), RidgeClassifierCV(_PENALTIES))

    def _second_layer(self) -> Any:
        forest = make_pipeline(LowAndHigh(), RandomForestClassifier(**_FOREST, random_state=self.random_state))
        linear = make_pipeline(ConditionalMean(), StandardScaler(), LogisticRegression())
        return VotingClassifier([("linear", linear), ("forest", forest)], voting="soft", weights=_VOTES)
