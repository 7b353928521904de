"""Prediction from covariances: the three simulations of Sabbagh et al. (2019), and speed against pyRiemann.

Subject i has the covariance A_i diag(p_i) A_i', and an outcome that is linear in the log power of some sources.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from pyriemann.tangentspace import TangentSpace
from scipy.linalg import expm
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

from peb.predict.covariance import CovarianceRegressor

METHODS = ("upper", "diag", "spoc", "riemann")
SEEDS = range(100, 110)
# At distance 3, some seeds give condition numbers of 1e13 to 1e17, and double precision loses a source.
CURVES = {
    "distance": ("The mixing is expm(distance B), with Gaussian B", (0, 0.25, 0.5, 1, 2, 3)),
    "outcome_noise": ("Noise on the outcome, over its standard deviation", (0.01, 0.03, 0.1, 0.3, 1, 3)),
    "mixing_noise": ("Noise on each entry of each subject's mixing", (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)),
}
# The last of these subjects are held out.
PEOPLE, HELD_OUT, BANDS, CHANNELS = 700, 100, 9, 102


def published(seed: int, distance: float = 1, outcome_noise: float = 0, mixing_noise: float = 0) -> tuple:
    """100 subjects with five channels and five sources, two of which carry the outcome."""
    rng = np.random.default_rng(seed)
    mixing = expm(distance * rng.standard_normal((5, 5))) + mixing_noise * rng.standard_normal((100, 5, 5))
    power = rng.uniform(size=(100, 5))
    outcome = np.log(power[:, :2]) @ rng.standard_normal(2)
    return (mixing * power[:, None]) @ mixing.mT, outcome / outcome.std() + outcome_noise * rng.standard_normal(100)


def errors(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    models = {"dummy": DummyRegressor()} | {method: CovarianceRegressor(method) for method in METHODS}
    return {name: np.abs(cross_val_predict(model, X, y, cv=10) - y).mean() for name, model in models.items()}


def curves() -> None:
    print(f"Mean absolute error in ten folds, in standard deviations of the clean outcome; mean of {len(SEEDS)} seeds")
    for name, (title, levels) in CURVES.items():
        means = {at: pd.DataFrame(errors(*published(seed, **{name: at})) for seed in SEEDS).mean() for at in levels}
        print(f"\n{title}\n{pd.DataFrame(means).to_string(float_format='{:.3g}'.format)}")


def cohort(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample covariances of 1,000 samples. Five sources follow the outcome in each band, and each mixing is 5% off."""
    rng = np.random.default_rng(seed)
    # The spread of power over the sensors' directions is that of magnetometers, 10,000 to 1.
    turn = np.linalg.qr(rng.standard_normal((CHANNELS, CHANNELS)))[0]
    mixing = (turn * np.logspace(0, -2, CHANNELS)) @ np.linalg.qr(rng.standard_normal(turn.shape))[0]
    outcome, X = rng.standard_normal(PEOPLE), np.empty((PEOPLE, BANDS, CHANNELS, CHANNELS))
    for subject, value in enumerate(outcome):
        own = mixing + 0.05 * mixing @ rng.standard_normal(turn.shape) / np.sqrt(CHANNELS)
        logs = 0.5 * rng.standard_normal((BANDS, 1, CHANNELS))
        logs[..., :5] += 0.3 * value
        # Bartlett's factor of a Wishart matrix spares drawing the samples.
        factor = np.tril(rng.standard_normal((BANDS, *turn.shape)), -1)
        factor += np.eye(CHANNELS) * np.sqrt(rng.chisquare(1000 - np.arange(CHANNELS), (BANDS, 1, CHANNELS)))
        root = (own * np.exp(logs / 2)) @ factor
        X[subject] = root @ root.mT / 1000
    return X, outcome


def ours(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return CovarianceRegressor().fit(X, y).predict(new)


def theirs(X: np.ndarray, y: np.ndarray, new: np.ndarray, metric: str | dict) -> np.ndarray:
    spaces = [TangentSpace(metric=metric) for _ in range(X.shape[1])]
    features = np.hstack([space.fit_transform(X[:, band]) for band, space in enumerate(spaces)])
    ridge = RidgeCV(np.logspace(-3, 5, 17)).fit(features, y)
    return ridge.predict(np.hstack([space.transform(new[:, band]) for band, space in enumerate(spaces)]))


def speed() -> None:
    X, y = cohort(SEEDS[0])
    train, test = slice(-HELD_OUT), slice(-HELD_OUT, None)
    print(f"Fit {PEOPLE - HELD_OUT} subjects and predict {HELD_OUT}, with {BANDS} bands and {CHANNELS} channels")
    print(f"{'dummy':31} error {np.abs(y[test] - y[train].mean()).mean():.3f}")
    solvers = {
        "peb": ours,
        "pyRiemann": partial(theirs, metric="riemann"),
        "pyRiemann at log-Euclidean mean": partial(theirs, metric={"mean": "logeuclid", "map": "riemann"}),
    }
    seconds = {}
    for name, solver in solvers.items():
        start = time.perf_counter()
        error = np.abs(solver(X[train], y[train], X[test]) - y[test]).mean()
        seconds[name] = time.perf_counter() - start
        print(f"{name:31} error {error:.3f}, {seconds[name]:.1f} s, {seconds[name] / seconds['peb']:.1f} times peb's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["curves", "speed"], default="curves")
    {"curves": curves, "speed": speed}[parser.parse_args().part]()
