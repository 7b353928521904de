"""The choice of a noise covariance: against MNE's, on the published simulations, and its effect on dSPM."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import product

import mne
import numpy as np
from scipy import fft, linalg

import peb
from benchmarks.truth import head

# Each epoch runs from -0.2 to 0.25 s, and is cut from its own stretch of 1/f noise between 1 and 40 Hz.
SFREQ, TIMES, BAND, STRETCH = 200.0, np.arange(-40, 51) / 200, (1.0, 40.0), 256
FRESH_EPOCHS = 200
PLACE, PEAK, CURRENT = [-50, -24, 8], 0.1, 50e-9
SEEDS = 3


@cache
def sensors(eeg: bool) -> tuple[mne.Info, np.ndarray]:
    """The real recording's sensors and projectors, and a square root of its noise covariance."""
    evokeds, cov = head.recording()
    evoked = evokeds[0].pick(["meg", "eeg"] if eeg else "meg").resample(SFREQ)
    matrix = mne.pick_channels_cov(cov, evoked.ch_names, exclude=[], ordered=True).data
    scales = np.sqrt(np.diag(matrix))
    powers, axes = np.linalg.eigh(matrix / np.outer(scales, scales))
    return evoked.info, scales[:, None] * axes * np.sqrt(powers.clip(0))


def epochs(count: int, seed: int, eeg: bool, response: np.ndarray | float = 0.0) -> mne.EpochsArray:
    """Baseline-corrected trials of noise with the real spatial covariance, plus `response`."""
    info, root = sensors(eeg)
    frequencies = fft.rfftfreq(STRETCH, 1 / SFREQ)
    gain = ((frequencies >= BAND[0]) & (frequencies <= BAND[1])) / np.sqrt(np.maximum(frequencies, BAND[0]))
    white = np.random.default_rng(seed).standard_normal((count, len(root), STRETCH))
    courses = fft.irfft(fft.rfft(white) * gain / np.sqrt(np.mean(gain**2)))[..., : len(TIMES)]
    return mne.EpochsArray(root @ courses + response, info, tmin=TIMES[0], baseline=(None, 0))


def log_likelihood(cov: mne.Covariance, fresh: mne.EpochsArray) -> float:
    """The mean log density of the baseline of `fresh`, on the good channels and outside the projectors."""
    names = [name for name in fresh.ch_names if name not in fresh.info["bads"]]
    samples = np.hstack(fresh.get_data(names)[..., TIMES <= 0])
    scales = samples.std(axis=1)
    vectors = [dict(zip(p["data"]["col_names"], p["data"]["data"][0], strict=True)) for p in fresh.info["projs"]]
    removed = np.array([[vector.get(name, 0.0) for name in names] for vector in vectors]) / scales
    removed = removed[removed.any(axis=1)]
    rows = linalg.null_space(removed / np.linalg.norm(removed, axis=1, keepdims=True)).T / scales
    try:
        root = np.linalg.cholesky(rows @ mne.pick_channels_cov(cov, names, exclude=[], ordered=True).data @ rows.T)
    except np.linalg.LinAlgError:
        return -np.inf
    white = linalg.solve_triangular(root, rows @ samples, lower=True)
    return -0.5 * np.mean(np.sum(white**2, axis=0)) - np.log(np.sqrt(2 * np.pi) * np.diag(root)).sum()


def best_reading(cov: mne.Covariance, fresh: mne.EpochsArray) -> float:
    """MNE's whitener ignores the terms between MEG and EEG, which can make its matrix indefinite: try both ways."""
    apart, eeg = cov.copy(), np.equal(fresh.get_channel_types(cov.ch_names), "eeg")
    apart["data"] = cov.data * np.equal.outer(eeg, eeg)
    return max(log_likelihood(each, fresh) for each in (cov, apart))


def timed(estimate: Callable[[], mne.Covariance]) -> tuple[mne.Covariance, float]:
    start = time.perf_counter()
    return estimate(), time.perf_counter() - start


def against_mne() -> None:
    print("Log likelihood of fresh epochs, in nats a sample, and seconds")
    for eeg in (False, True):
        fresh = epochs(FRESH_EPOCHS, 1000, eeg)
        for count in (20, 60, 200):
            trials = epochs(count, count, eeg)
            theirs, slow = timed(partial(mne.compute_covariance, trials, tmax=0.0, method="auto"))
            ours, fast = timed(partial(peb.noise.select_covariance, trials))
            print(
                f"{len(trials.ch_names)} channels, {count:3} epochs: "
                f"peb {log_likelihood(ours, fresh):7.1f} ({ours['method']}, {fast:.2f} s), "
                f"MNE {best_reading(theirs, fresh):7.1f} ({theirs['method']}, {slow:.2f} s), {slow / fast:.1f} times"
            )


def factor_epochs(rank: int, samples: int, seed: int, noise: float = 0.3, channels: int = 50) -> mne.EpochsArray:
    """Independent samples of `rank` orthogonal sources of unit variance, and sensor noise of 0.5 to 1.5 `noise`."""
    rng = np.random.default_rng(seed)
    mixing = np.linalg.qr(rng.standard_normal((channels, rank)))[0]
    shape = (samples // 10, channels, 10)
    data = mixing @ rng.standard_normal((shape[0], rank, 10))
    data += noise * rng.uniform(0.5, 1.5, (channels, 1)) * rng.standard_normal(shape)
    return mne.EpochsArray(1e-13 * data, mne.create_info(channels, SFREQ, "mag"))


def published() -> None:
    print("\n50 channels with unequal noise, 20 seeds: the winners, and the median rank of factor analysis and of PCA")
    for rank, noise, samples in product((10, 40), (0.1, 0.3, 1.0), (200, 2000)):
        trials = (factor_epochs(rank, samples, seed, noise) for seed in range(20))
        found = [peb.noise.compare_covariances(each, tmax=None) for each in trials]
        ranks = [np.median([each.scores["rank"][name] for each in found]) for name in ("factor_analysis", "pca")]
        winners = dict(Counter(each.best for each in found).most_common())
        print(f"rank {rank}, noise {noise}, {samples:4} samples: {winners}, {ranks[0]:g} and {ranks[1]:g}")


def stability() -> None:
    print(
        f"\nOne average of 60 MEG epochs under covariances from fewer, mean of {SEEDS} seeds: peak dSPM (baseline RMS)"
    )
    forward, info = head.forward("oct5"), sensors(False)[0]
    source = np.linalg.norm(head.mni(forward) - PLACE, axis=1).argmin()
    fixed = mne.convert_forward_solution(forward, force_fixed=True)
    field = fixed["sol"]["data"][[fixed["sol"]["row_names"].index(name) for name in info.ch_names], source]
    response = np.outer(field, CURRENT * np.exp(-0.5 * ((TIMES - PEAK) / 0.02) ** 2))
    estimators = {"selected": peb.noise.select_covariance, "empirical": partial(mne.compute_covariance, tmax=0.0)}
    found = {(name, count): [] for name in estimators for count in (20, 40, 60)}
    for seed in range(SEEDS):
        trials = epochs(60, seed, False, response)
        for (name, count), values in found.items():
            dspm = peb.invert(trials.average(), forward, estimators[name](trials[:count]), priors="iid").dspm.data
            values.append([np.abs(dspm[:, TIMES > 0]).max(), np.sqrt(np.mean(dspm[:, TIMES <= 0] ** 2))])
    for name in estimators:
        means = {count: np.mean(values, axis=0) for (each, count), values in found.items() if each == name}
        cells = ", ".join(f"{count}: {peak:.1f} ({rms:.2f})" for count, (peak, rms) in means.items())
        peaks = [peak for peak, _ in means.values()]
        print(f"{name:9} {cells}; largest over smallest {max(peaks) / min(peaks):.2f}")


if __name__ == "__main__":
    mne.set_log_level("error")
    # Neither side is charged for its imports.
    mne.compute_covariance(factor_epochs(10, 200, 0), method="auto")
    peb.noise.select_covariance(factor_epochs(10, 200, 0), tmax=None)
    against_mne()
    published()
    stability()
