"""Covariances whose outcome is known."""

import numpy as np
from scipy.linalg import expm, null_space


def exact(seed=0, distance=1.0, channels=5, subjects=80):
    """Five mixed sources, and an outcome that is linear in the log power of two."""
    rng = np.random.default_rng(seed)
    mixing = expm(distance * rng.standard_normal((5, 5)))
    if channels > 5:
        mixing = rng.standard_normal((channels, 5)) @ mixing
    power = rng.uniform(size=(subjects, 5))
    return (mixing * power[:, None]) @ mixing.T, np.log(power[:, :2]) @ [1.0, -0.7]


def sampled(seed=0, channels=16, subjects=160):
    """Smooth fields of 30 sources on a line of sensors, with sensor noise, from 400 samples."""
    rng = np.random.default_rng(seed)
    fields = np.exp(-0.5 * (np.linspace(0, 1, channels)[:, None] - np.linspace(0, 1, 30)) ** 2 / 0.1**2)
    y, logs = rng.standard_normal(subjects), 0.3 * rng.standard_normal((subjects, 30))
    logs[:, 5:10] += 0.7 * y[:, None]
    true = (fields * np.exp(logs)[:, None]) @ fields.T + 0.02 * np.eye(channels)
    signals = np.linalg.cholesky(true) @ rng.standard_normal((subjects, channels, 400))
    return signals @ signals.mT / 400, y


def spoiled(X, how, seed=0):
    """Each subject loses two inner channels of their own, or two components, or both; then the average reference."""
    rng, size = np.random.default_rng(seed), X.shape[-1]
    average, steps = np.eye(size) - 1 / size, np.tile(np.eye(size), (len(X), 1, 1))
    for step, matrix in zip(steps, X, strict=True):
        bad = rng.choice(np.arange(1, size - 1, 2), 2, replace=False)
        if "ica" in how:
            # Components are random directions of the whitened, referenced, good channels.
            good = null_space(np.vstack([np.ones(size), np.eye(size)[bad if "interpolated" in how else []]]))
            root = np.linalg.cholesky(good.T @ matrix @ good)
            filters = good @ np.linalg.solve(root.T, rng.standard_normal((len(root), 2)))
            step -= matrix @ filters @ np.linalg.solve(filters.T @ matrix @ filters, filters.T)
        if "interpolated" in how:
            step[bad] = (step[bad - 1] + step[bad + 1]) / 2
        if how == "flat":
            step[bad] = 0
    steps = steps @ average if how == "flat" else average @ steps
    return steps @ X @ steps.mT


def error(model, X, y):
    return np.abs(model.predict(X) - y).mean()
