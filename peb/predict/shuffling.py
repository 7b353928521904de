"""Shuffle an outcome without breaking what its rows have in common."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def is_constant_within(y: np.ndarray, units: np.ndarray) -> bool:
    """Whether the rows of each unit all have one outcome."""
    return bool(pd.Series(y).groupby(units).nunique().max() == 1)


def shuffled(y: np.ndarray, levels: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """`y` shuffled between the largest units that have one outcome each, within the units above them.

    `levels` number each row's unit, the largest first: sites, then subjects. So an age moves with all of a subject's
    trials, and a stimulus moves among one subject's trials.
    """
    above = np.zeros(len(y), int)
    for units in levels:
        if is_constant_within(y, units):
            break
        above = units
    else:
        units = np.arange(len(y))
    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    donors = np.empty_like(firsts)
    donors[np.argsort(above[firsts], kind="stable")] = firsts[np.lexsort((rng.random(len(firsts)), above[firsts]))]
    return y[donors[numbers]]
