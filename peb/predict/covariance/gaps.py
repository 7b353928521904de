"""Log powers that were not measured: flat channels, and the directions that cleaning has removed."""

from dataclasses import dataclass

import numpy as np

# A cohort's extremes are read this far into it, so that a few poor recordings do not set them.
_TAIL = 0.1
# A log power is a gap if it lies below the cohort's lowest by a factor of 20 and by six interquartile ranges.
_LEAST_MARGIN, _RANGES = np.log(20), 6


@dataclass(frozen=True)
class Gaps:
    """The lowest believable log power and the usual highest, both measured from the subject's median."""

    floor: float = -np.inf
    ceiling: float = np.inf

    def fill(self, logs: np.ndarray) -> np.ndarray:
        """`logs`, of shape (subjects, directions) with NaN for no power, with each gap at the mean of the others.

        Emptying one direction, as by zeroing a channel that its neighbours predict, puts false power in another. So
        for each gap, one of the subject's highest values is held to the ceiling.
        """
        level = _median(logs)
        gaps = ~(logs >= level + self.floor)
        if not gaps.any():
            return logs
        counts = gaps.sum(axis=1, keepdims=True)
        descending = -np.sort(np.where(gaps, np.inf, -logs), axis=1)
        trusted = np.take_along_axis(descending, counts.clip(max=logs.shape[1] - 1), axis=1)
        logs = np.where(gaps, 0, np.minimum(logs, np.maximum(trusted, level + self.ceiling)))
        return np.where(gaps, logs.sum(axis=1, keepdims=True) / np.maximum(logs.shape[1] - counts, 1), logs)


def find_gaps(logs: np.ndarray) -> Gaps:
    """The limits that the training subjects' `logs` set."""
    relative = np.nan_to_num(logs - _median(logs))
    lowest, first, third = np.quantile(relative.min(axis=1), [_TAIL, 0.25, 0.75])
    return Gaps(lowest - max(_LEAST_MARGIN, _RANGES * (third - first)), np.quantile(relative.max(axis=1), 1 - _TAIL))


def log_above(values: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """The log of the `values` above `least`, and NaN for the others."""
    return np.log(np.where(values > least, values, np.nan))


def _median(logs: np.ndarray) -> np.ndarray:
    """Each row's upper median, NaN apart; NaN if it has nothing else."""
    return np.take_along_axis(np.sort(logs, axis=1), np.isfinite(logs).sum(axis=1, keepdims=True) // 2, axis=1)
