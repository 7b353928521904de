"""Decoding a subject who was not seen in training: hyperalignment and re-centred xDAWN, against pooling.

Subjects wear one EEG cap on the template head, with an average reference. Each has their own source positions,
their own background activity, electrode gains and overall amplitude.
"""

from functools import cache

import mne
import numpy as np
import pandas as pd
from pyriemann.estimation import XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import peb
from peb.predict.subjects import Hyperalignment, RecentredXdawn, with_people

SEEDS, PEOPLE = range(100, 105), 8
# A subject's source is a Gaussian patch of this width, displaced by one of these standard deviations on each axis; m.
WIDTH, DISPLACEMENTS = 0.01, (0.003, 0.01)
TIMES = np.arange(50) / 80


@cache
def cortex() -> tuple[np.ndarray, np.ndarray]:
    """The lead field and the sources' positions."""
    forward = peb.forward.template_forward(peb.simulate.sensors(meg=False), spacing="oct5")
    return mne.convert_forward_solution(forward, force_fixed=True)["sol"]["data"], forward["source_rr"]


def record(rng: np.random.Generator, centres: np.ndarray, displacement: float, courses: np.ndarray) -> np.ndarray:
    """One subject's EEG of `courses`, of shape (..., sources, times), in units of the background's amplitude."""
    gain, places = cortex()
    own = places[centres] + displacement * rng.standard_normal((len(centres), 3))
    fields = gain @ np.exp(-0.5 * np.sum((places[:, None] - own) ** 2, axis=2) / WIDTH**2)
    background = gain[:, rng.choice(len(places), 100)] * rng.lognormal(0, 0.5, 100)
    activity = gaussian_filter1d(rng.standard_normal((len(courses), 100, courses.shape[-1])), 1.0, mode="wrap")
    noise = background @ activity
    eeg = fields / fields.std(axis=0) @ courses + noise / noise.std() + 0.2 * rng.standard_normal(noise.shape)
    eeg *= rng.lognormal(0, 0.3) * rng.lognormal(0, 0.05, (len(gain), 1))
    return eeg - eeg.mean(axis=1, keepdims=True)


def held_out(model: object, X: np.ndarray, y: np.ndarray, ids: np.ndarray) -> float:
    return cross_val_score(model, X, y, groups=ids, cv=LeaveOneGroupOut(), error_score="raise").mean()


def standardised(subjects: np.ndarray) -> np.ndarray:
    """Each subject's channels with zero mean and unit variance: the cheapest way to make subjects alike."""
    axes = (1, 3) if subjects.ndim == 4 else 1
    return np.concatenate((subjects - subjects.mean(axes, keepdims=True)) / subjects.std(axes, keepdims=True))


def topographies(seed: int, displacement: float) -> dict[str, float]:
    """Four classes of patterns on ten sources, 80 trials a subject, and 200 shared calibration stimuli."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.choice(len(cortex()[1]), 10), np.arange(80) % 4
    film, patterns = rng.standard_normal((200, 10)), 0.4 * rng.standard_normal((4, 10))
    rows = (np.vstack([film, patterns[labels] + 0.5 * rng.standard_normal((80, 10))]) for _ in range(PEOPLE))
    subjects = np.array([record(rng, centres, displacement, 0.5 * each[..., None])[..., 0] for each in rows])
    trials, y, ids = subjects[:, len(film) :], np.tile(labels, PEOPLE), np.repeat(np.arange(PEOPLE), len(labels))
    classifier = LogisticRegression(C=0.1, max_iter=1000)
    aligned = make_pipeline(Hyperalignment(dict(enumerate(subjects[:, : len(film)]))), classifier)
    return {
        "pooled": held_out(classifier, np.vstack(trials), y, ids),
        "standardised": held_out(classifier, standardised(trials), y, ids),
        "peb": held_out(aligned, with_people(np.vstack(trials), ids), y, ids),
    }


def responses(seed: int, displacement: float) -> dict[str, float]:
    """Two classes, 60 trials a subject. Both evoke an early response, and one two later ones; latencies vary."""
    rng = np.random.default_rng(seed)
    centres, labels, subjects = rng.choice(len(cortex()[1]), 3), np.arange(60) % 2, []
    for _ in range(PEOPLE):
        peaks = rng.normal([0.1, 0.25, 0.4], 0.015) + rng.normal(0, 0.01, (60, 3))
        waves = np.exp(-0.5 * ((TIMES - peaks[..., None]) / 0.04) ** 2)
        subjects.append(record(rng, centres, displacement, 0.3 * np.c_[np.ones(60), labels, labels][..., None] * waves))
    trials, y, ids = np.concatenate(subjects), np.tile(labels, PEOPLE), np.repeat(np.arange(PEOPLE), len(labels))
    classifier = LogisticRegression(max_iter=1000)
    pooled = make_pipeline(XdawnCovariances(4), TangentSpace(), classifier)
    # pyRiemann needs full rank, so one channel goes; the average reference makes it redundant.
    return {
        "pooled": held_out(pooled, trials[:, 1:], y, ids),
        "standardised": held_out(pooled, standardised(np.array(subjects))[:, 1:], y, ids),
        "peb": held_out(make_pipeline(RecentredXdawn(), classifier), with_people(trials, ids), y, ids),
    }


if __name__ == "__main__":
    mne.set_log_level("error")
    print(f"Accuracy on each of {PEOPLE} subjects left out; mean of {len(SEEDS)} seeds")
    for title, task in (("Hyperalignment, chance 0.25", topographies), ("Re-centred xDAWN, chance 0.5", responses)):
        print(f"\n{title}")
        for displacement in DISPLACEMENTS:
            scores = pd.DataFrame(task(seed, displacement) for seed in SEEDS)
            cells = ", ".join(f"{name} {mean:.3f}" for name, mean in scores.mean().items())
            wins = ", ".join(f"{name} in {(scores['peb'] > scores[name]).sum()}" for name in scores.columns[:2])
            print(f"sources {1e3 * displacement:2.0f} mm apart: {cells}; peb beats {wins}")
