"""Estimate the coregistration and the skull's conductivity by free energy."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from peb.inverse.tables import Z_95

# Each parameter is tried this often, a prior standard deviation to either side at first and half as far later.
_STRIDES = (1.0, 0.5, 0.5)
# No parameter goes further than this many prior standard deviations.
_REACH = 3.0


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
    """Climb the log posterior of Gaussian parameters with standard deviations `scales`, one parameter at a time.

    The free energy of a sparse model is rough, as patches jump between sources, so it is probed by wide parabolas
    rather than by gradients. Their curvatures give the posterior and the Occam factor, without correlations.
    """
    units = np.array([*scales.values()])

    def named(scores: np.ndarray) -> dict[str, float]:
        return dict(zip(scales, (scores * units).tolist(), strict=True))

    def objective(scores: np.ndarray) -> float:
        return free_energy(named(scores)) - scores @ scores / 2

    best, precisions = np.zeros(len(units)), np.zeros(len(units))
    value = objective(best)
    for stride in _STRIDES:
        for at, step in enumerate(stride * np.eye(len(units))):
            trials = [(objective(point), point) for point in (best - step, best + step) if abs(point[at]) <= _REACH]
            if len(trials) == 2:
                (down, _), (up, _) = trials
                curvature = max((2 * value - up - down) / stride**2, 1)
                precisions[at] += curvature * stride**2 / np.sum(np.square(_STRIDES))
                peak = (best + step * np.clip((up - down) / (2 * stride**2 * curvature), -2, 2)).clip(-_REACH, _REACH)
                trials.append((objective(peak), peak))
            value, best = max([(value, best), *trials], key=lambda trial: trial[0])
    precisions = np.maximum(precisions, 1)
    return Head(named(best), named(precisions**-0.5), float(best @ best + np.log(precisions).sum()) / 2)
