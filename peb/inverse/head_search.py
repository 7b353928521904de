"""Estimate the coregistration and the skull's conductivity by free energy."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from peb.results.tables import Z_95

# In prior standard deviations: how far to either side each parameter is tried at first, how far apart the points are
# that give the curvature, and how far any parameter may go.
_FIRST_STRIDES, _STRIDE, _REACH = (1.0, 0.5), 0.5, 3.0

type Objective = Callable[[np.ndarray], float]


class Head(NamedTuple):
    """The most probable `values` by name, their posterior `deviations`, and what choosing them `cost` in nats."""

    values: dict[str, float]
    deviations: dict[str, float]
    cost: float

    def table(self) -> pd.DataFrame:
        """`Inversion.head`."""
        values, margins = np.array([*self.values.values()]), Z_95 * np.array([*self.deviations.values()])
        columns = {"estimate": values, "low": values - margins, "high": values + margins}
        return pd.DataFrame({"parameter": [*self.values]} | columns)


def search_head(free_energy: Callable[[dict[str, float]], float], scales: Mapping[str, float]) -> Head:
    """The Laplace posterior of parameters with Gaussian priors of standard deviations `scales`.

    The free energy of a sparse model is rough, as patches jump between sources, so it is probed by wide parabolas
    rather than by gradients: along each parameter in turn, and then in all at once.
    """
    units, axes = np.array([*scales.values()]), np.eye(len(scales))

    def named(scores: np.ndarray) -> dict[str, float]:
        return dict(zip(scales, (scores * units).tolist(), strict=True))

    @cache
    def evaluate(*scores: float) -> float:
        return free_energy(named(np.array(scores))) - np.dot(scores, scores) / 2

    best = np.zeros(len(units))
    for stride in _FIRST_STRIDES:
        for axis in axes:
            best, _ = _newton(lambda scores: evaluate(*scores), best, axis[None], stride)
    best, precision = _newton(lambda scores: evaluate(*scores), best, axes, _STRIDE)
    deviations = np.sqrt(np.diag(np.linalg.inv(precision)))
    return Head(named(best), named(deviations), float(best @ best + np.linalg.slogdet(precision)[1]) / 2)


def _newton(objective: Objective, start: np.ndarray, axes: np.ndarray, stride: float) -> tuple[np.ndarray, np.ndarray]:
    """The best point of a step along `axes`, and the precision along them, which is no less than the prior's."""

    def bend(direction: np.ndarray) -> float:
        ends = objective(start + stride * direction) + objective(start - stride * direction)
        return (2 * objective(start) - ends) / stride**2

    slopes = np.array([objective(start + step) - objective(start - step) for step in stride * axes]) / (2 * stride)
    precision = np.diag([bend(axis) for axis in axes])
    for i, j in combinations(range(len(axes)), 2):
        precision[i, j] = precision[j, i] = (bend(axes[i] + axes[j]) - precision[i, i] - precision[j, j]) / 2
    values, vectors = np.linalg.eigh(precision)
    precision = vectors * np.maximum(values, 1) @ vectors.T
    step = np.linalg.solve(precision, slopes) @ axes
    steps = [0 * step, step, *(stride * axes), *(-stride * axes), *([step / 2, step / 4] if len(axes) > 1 else [])]
    return max(((start + each).clip(-_REACH, _REACH) for each in steps), key=objective), precision
