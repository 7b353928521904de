"""Ridge regression with a penalty for each band, on features as they are.

Standardising them would raise thousands of columns of sampling noise to the level of the few that hold a rhythm.
"""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from peb.reml.regression import contrasts, regress

# Features have no unit and are near 1, so a variance below this is rounding error.
CONSTANT = 1e-20


class BandFit(NamedTuple):
    """`relevance` is the share of the outcome's variance that is put down to each band."""

    coefficients: np.ndarray
    intercept: float
    relevance: np.ndarray


def fit_bands(features: np.ndarray, outcome: np.ndarray, bands: np.ndarray) -> BandFit:
    """Learn the penalties from the evidence. `bands` ascends with the columns of `features`, which are overwritten."""
    means, widths = features.mean(axis=0), np.bincount(bands).tolist()
    features -= means
    if not np.ptp(outcome) or np.vdot(features, features) < CONSTANT * features.size:
        return BandFit(np.zeros(len(means)), float(outcome.mean()), np.zeros(len(widths)))
    found = regress(contrasts(features), contrasts(outcome - outcome.mean()), widths)
    if not found.converged:
        warnings.warn("The bands' penalties did not converge; look for outliers in y.", ConvergenceWarning, 3)
    return BandFit(found.coefficients, float(outcome.mean() - means @ found.coefficients), found.shares[1:])
