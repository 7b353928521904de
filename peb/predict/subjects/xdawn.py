"""xDAWN covariances of single trials, in each subject's own tangent space."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from peb.predict.covariance.matrices import triangles
from peb.predict.covariance.reference import Reference, find_reference
from peb.predict.subjects.rows import by_subject, check_shape

_AXES = ("trials", "channels", "times")
# The mean of fewer trials is so much each trial's own that re-centring would remove the response.
_FEWEST_TRIALS = 10


class RecentredXdawn(TransformerMixin, BaseEstimator):
    """Features of evoked responses in single trials that carry over to a new subject.

    Each subject's channels are whitened by their own covariance. xDAWN filters then bring out each class's average, a
    filtered trial is stacked under those averages, and the covariance of the stack goes to the tangent space at the
    subject's own mean. A subject seen in `fit` keeps the whitener and mean found there. A new subject gets them from
    their trials in `transform`, without labels: pass ten or more together, with the classes mixed as in training.

    X comes from `with_people`. Its data have shape (trials, channels, times), in any units and of any rank.

    Parameters
    ----------
    n_filters : int
        For each class.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    prototypes_ : ndarray, shape (filters, times)
        The filtered averages, class after class.

    References
    ----------
    Rivet, Souloumiac, Attina and Gibert (2009), IEEE Transactions on Biomedical Engineering 56, 2035-2043.
    Zanini, Congedo, Jutten, Said and Berthoumieu (2018), the same journal, 65, 1107-1116.
    """

    def __init__(self, n_filters: int = 4) -> None:
        self.n_filters = n_filters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the filters from the labels `y`, of shape (trials,), and the centre of each subject in `X`."""
        check_scalar(self.n_filters, "n_filters", Integral, min_val=1)
        (data, subjects), y = by_subject(X, _AXES), column_or_1d(y, warn=True)
        check_consistent_length(data, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        covariances = {subject: _covariance(subject, data[rows]) for subject, rows in subjects.items()}
        self._sensors = find_reference(np.concatenate(list(covariances.values())))
        whiteners = {subject: self._sensors.moved_to(each).whitener for subject, each in covariances.items()}
        weights = np.eye(len(self.classes_))[:, codes] / np.bincount(codes)[:, None]
        averages = sum(
            whiteners[subject] @ np.tensordot(weights[:, rows], _centred(data[rows]), 1)
            for subject, rows in subjects.items()
        )
        # On white channels, xDAWN's filters are the principal directions of the average.
        filters = np.linalg.svd(averages, full_matrices=False)[0][..., : self.n_filters].mT
        self._filters, self.prototypes_ = np.concatenate(filters), np.concatenate(filters @ averages)
        stacks = {subject: self._stacks(data[rows], whiteners[subject]) for subject, rows in subjects.items()}
        self._centre = find_reference(np.concatenate(list(stacks.values())))
        self._known = {subject: (whiteners[subject], self._centre.moved_to(each)) for subject, each in stacks.items()}
        self._shape = data.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The tangent vectors, of shape (trials, features)."""
        check_is_fitted(self, "_known")
        data, subjects = by_subject(X, _AXES)
        check_shape(data, self._shape)
        features = np.vstack([self._features(subject, data[rows]) for subject, rows in subjects.items()])
        return features[np.argsort(np.concatenate(list(subjects.values())))]

    def _features(self, subject: str, trials: np.ndarray) -> np.ndarray:
        whitener, centre = self._known.get(subject) or self._meet(subject, trials)
        return triangles(centre.logarithms(self._stacks(trials, whitener)))

    def _meet(self, subject: str, trials: np.ndarray) -> tuple[np.ndarray, Reference]:
        whitener = self._sensors.moved_to(_covariance(subject, trials)).whitener
        return whitener, self._centre.moved_to(self._stacks(trials, whitener))

    def _stacks(self, trials: np.ndarray, whitener: np.ndarray) -> np.ndarray:
        """For each trial, the covariance of the prototypes and the filtered trial."""
        filtered = _centred(self._filters @ whitener @ trials)
        stacked = np.concatenate([np.broadcast_to(self.prototypes_, filtered.shape), filtered], axis=1)
        return stacked @ stacked.mT / trials.shape[-1]


def _centred(trials: np.ndarray) -> np.ndarray:
    return trials - trials.mean(axis=-1, keepdims=True, dtype=float)


def _covariance(subject: str, trials: np.ndarray) -> np.ndarray:
    """Of all of a subject's samples, with shape (1, channels, channels)."""
    if len(trials) < _FEWEST_TRIALS:
        raise ValueError(
            f"Subject {subject!r} has {len(trials)} trial(s); re-centring needs {_FEWEST_TRIALS} or more. "
            "Pass all of their trials together."
        )
    if not np.ptp(trials, axis=-1).any():
        raise ValueError(f"The trials of subject {subject!r} are flat; expected epochs that vary in time.")
    samples = np.concatenate(_centred(trials), axis=1)
    return samples[None] @ samples.T / samples.shape[1]
