"""Which correlated features carry the signal: the average precision of each method's map against the true support."""

import argparse

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.feature_selection import f_regression
from sklearn.metrics import average_precision_score

from peb.predict.spatial import RandomizedWard, SpatialRegressor, StabilitySelection, grid_adjacency

_SIDE, _SAMPLES = 12, 200
# The share of the outcome's variance that the features explain.
_EXPLAINED = 0.8
# The defaults were chosen on the seeds below this.
_FIRST_SEED = 100


def problem(seed: int, smoothing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Noise volumes smoothed by a Gaussian of `smoothing` voxels, an outcome from four cubes of 27, and its weights."""
    rng = np.random.default_rng(seed)
    X = gaussian_filter(rng.standard_normal((_SAMPLES, *[_SIDE] * 3)), smoothing, mode="wrap", axes=(1, 2, 3))
    weights = np.zeros(X.shape[1:])
    for corner in rng.integers(_SIDE - 2, size=(4, 3)):
        weights[tuple(slice(start, start + 3) for start in corner)] = rng.choice([-1, 1]) * rng.uniform(0.5, 1)
    signal = np.tensordot(X, weights, 3)
    noise = signal.std() * np.sqrt(1 / _EXPLAINED - 1) * rng.standard_normal(_SAMPLES)
    return X.reshape(_SAMPLES, -1), signal + noise, weights.ravel()


def maps(X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Each method at its defaults."""
    adjacency = grid_adjacency(np.ones([_SIDE] * 3))
    penalties = ("lasso", "elastic-net", "graph-net", "tv-l1")
    return {
        "F test": f_regression(X, y)[0],
        **{name: np.abs(SpatialRegressor(adjacency, name).fit(X, y).weights_) for name in penalties},
        "stability selection": StabilitySelection().fit(X, y).scores_,
        "randomised Ward": RandomizedWard(adjacency).fit(X, y).scores_,
    }


def precisions(seed: int, smoothing: float) -> dict[str, float]:
    X, y, weights = problem(seed, smoothing)
    return {name: average_precision_score(weights != 0, values) for name, values in maps(X, y).items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8, help="problems at each smoothing")
    seeds = range(_FIRST_SEED, _FIRST_SEED + parser.parse_args().seeds)
    for smoothing in (1.0, 2.0):
        table = pd.DataFrame([precisions(seed, smoothing) for seed in seeds])
        wins = table.gt(table[["F test", "lasso"]].max(axis=1), axis=0).sum()
        summary = pd.DataFrame({"mean": table.mean(), "standard error": table.sem(), "beats F test and lasso": wins})
        print(f"\nSmoothing of {smoothing:g} voxels, {len(seeds)} problems\n{summary.round(2).to_string()}")
