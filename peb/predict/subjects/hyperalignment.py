"""Procrustes hyperalignment."""

from collections.abc import Mapping
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, check_scalar
from sklearn.utils.extmath import randomized_svd, svd_flip
from sklearn.utils.validation import check_is_fitted

from peb.predict.subjects.rows import by_subject, check_shape

# The template has settled when a round adds less than this share to the variance it holds. No round takes any away.
_SETTLED = 1e-4
# A direction with less than this share of the strongest's amplitude is single precision's rounding error.
_EMPTY = 1e-6
# A pair of directions that agree less than this share of the best pair is rounding error, and has no orientation.
_UNRELATED = 1e-10


class Hyperalignment(TransformerMixin, BaseEstimator):
    """Rotate each subject's features into a common space.

    With Z_i subject i's calibration rows, centred and whitened, `fit` finds the template T and the R_i with orthonormal
    columns that minimise Σ ‖Z_i - T R_i'‖² over the subjects in X. `transform` centres and whitens a subject's rows as
    their calibration, and turns them by the R that fits their calibration to T. It reads no labels.

    X comes from `with_people`, or is a table indexed by "id". Its data have shape (rows, features).

    Parameters
    ----------
    calibration : mapping
        By subject, an array of shape (calibration rows, features). Row k is the same stimulus, or the same moment of a
        film, for everyone. Keep these rows apart from those that are decoded. `fit` reads only the subjects in its X;
        add a later subject with `set_params`, without fitting again.
    n_components : int, optional
        The size of the common space. By default, as large as the calibration allows.
    whiten : bool
        Whiten by the Ledoit-Wolf estimate, and weight each component by the variance that subjects share in it. Sensors
        need this: they mix sources obliquely, which no rotation undoes. False only evens out each subject's overall
        amplitude, and keeps the angles between their rows.

    Attributes
    ----------
    template_ : ndarray, shape (calibration rows, components)
        Its columns are orthogonal, the strongest first.

    References
    ----------
    Haxby et al. (2011), Neuron 72, 404-416.
    """

    def __init__(
        self, calibration: Mapping[object, ArrayLike], *, n_components: int | None = None, whiten: bool = True
    ) -> None:
        self.calibration = calibration
        self.n_components = n_components
        self.whiten = whiten

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the template from the calibration of the subjects in `X`."""
        data, subjects = by_subject(X, ("rows", "features"))
        shape = (len(self._calibration(next(iter(subjects)))), data.shape[1])
        responses = [self._components(subject, shape)[0] for subject in subjects]
        size = most = min(shape[0] - 1, shape[1])
        if self.n_components is not None:
            size = check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=most)
        self.template_, self.n_features_in_ = _template(responses, size), shape[1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The rows in the common space, of shape (rows, components)."""
        check_is_fitted(self)
        data, subjects = by_subject(X, ("rows", "features"))
        check_shape(data, (self.n_features_in_,))
        aligned = np.empty((len(data), self.template_.shape[1]))
        for subject, rows in subjects.items():
            responses, mean, filters = self._components(subject, (len(self.template_), self.n_features_in_))
            aligned[rows] = (data[rows] - mean) @ filters @ _rotation(responses, self.template_)
        shared = self.template_.var(axis=0)
        return aligned * shared / shared[0] if self.whiten else aligned

    def _calibration(self, subject: str) -> np.ndarray:
        if not isinstance(self.calibration, Mapping):
            raise TypeError(
                f"calibration is a {type(self.calibration).__name__}; expected a dict of arrays by subject."
            )
        found = [rows for key, rows in self.calibration.items() if str(key) == subject]
        if len(found) != 1:
            raise ValueError(f"calibration has {len(found)} entries for subject {subject!r}; give each subject one.")
        return check_array(found[0], dtype=float, ensure_min_samples=2, input_name=f"calibration of {subject!r}")

    def _components(self, subject: str, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scaled principal components of the subject's calibration, and the mean and filters that give them."""
        rows = self._calibration(subject)
        if rows.shape != shape:
            raise ValueError(
                f"The calibration of {subject!r} has shape {rows.shape}; expected {shape}: "
                "the same rows for everyone, and the features of X."
            )
        if not np.ptp(rows, axis=0).any():
            raise ValueError(f"The calibration of {subject!r} is constant; expected responses to different stimuli.")
        mean, varies = rows.mean(axis=0), np.ptp(rows, axis=0) > 0
        gains = varies / np.where(varies, rows.std(axis=0) if self.whiten else np.sqrt(rows.var(axis=0).mean()), 1)
        courses, strengths, axes = np.linalg.svd((rows - mean) * gains, full_matrices=False)
        scales = (strengths > _EMPTY * strengths[0]).astype(float)
        if self.whiten:
            scales /= np.sqrt(_shrunk_variances(courses * strengths, shape[1]))
        return courses * strengths * scales, mean, gains[:, None] * axes.T * scales


def _shrunk_variances(components: np.ndarray, features: int) -> np.ndarray:
    """Ledoit and Wolf's variances of principal `components`. scikit-learn's cost grows as `features` squared."""
    variances, lengths = np.mean(components**2, axis=0), np.sum(components**2, axis=1)
    level = variances.sum() / features
    spread, error = variances @ variances - features * level**2, np.mean(lengths**2) - variances @ variances
    share = max(error / len(components) / spread, _EMPTY**2) if error < spread * len(components) and spread > 0 else 1
    return (1 - share) * variances + share * level


def _rotation(responses: np.ndarray, template: np.ndarray) -> np.ndarray:
    """The orthogonal map that takes `responses` nearest to `template`, and zero where they leave it open."""
    left, agreement, right = np.linalg.svd(responses.T @ template, full_matrices=False)
    return (left * (agreement > _UNRELATED * agreement[0])) @ right


def _template(responses: list[np.ndarray], size: int) -> np.ndarray:
    """Generalised Procrustes analysis, started from everyone's principal components so that nobody comes first."""
    courses, strengths, _ = randomized_svd(np.hstack(responses), size, random_state=0)
    template, held = courses * strengths, 0.0
    while True:
        template = sum(each @ _rotation(each, template) for each in responses) / len(responses)
        before, held = held, np.sum(template**2)
        if held - before <= _SETTLED * held:
            courses, strengths, axes = np.linalg.svd(template, full_matrices=False)
            return svd_flip(courses, axes)[0] * strengths
