"""The 37 subjects of the tones recording as a group: where its map peaks, and how well two halves agree."""

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks import real

_SPLITS = 5


def misses(values: np.ndarray, group: peb.Group) -> list[float]:
    """From each hemisphere's peak of `values` to its auditory cortex, in mm."""
    space = group.priors.space
    peaks = [1e3 * space.positions[np.argmax(values * (space.parts == part))] for part in range(2)]
    return np.linalg.norm(peaks - real.AUDITORY, axis=1).round().tolist()


def mean_map(fits: list[peb.Inversion]) -> np.ndarray:
    return np.mean([np.abs(fit.stc.data[:, fit.stc.time_as_index(real.N1, True)[0]]) for fit in fits], axis=0)


if __name__ == "__main__":
    mne.set_log_level("error")
    evokeds = real.tones()
    forward, rows = peb.forward.template_forward(evokeds[0].info), []
    for tmin, tmax in real.TONE_WINDOWS:
        group = peb.invert_group(evokeds, forward, tmin=tmin, tmax=tmax)
        maps = {"probability": group.probability.data[:, 0], "mean current at the N1": mean_map(group.fits)}
        print(f"{tmin} to {tmax} s, mm left and right:", {name: misses(each, group) for name, each in maps.items()})
    window = dict(zip(("tmin", "tmax"), real.TONE_WINDOWS[0], strict=True))
    alone = [peb.invert(evoked, forward, **window) for evoked in evokeds]
    for seed in range(_SPLITS):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(evokeds)), 2)
        pooled = [peb.invert_group([evokeds[at] for at in half], forward, **window).fits for half in halves]
        fits = {"pooled": pooled, "alone": [[alone[at] for at in half] for half in halves]}
        rows.append({name: np.corrcoef([mean_map(half) for half in both])[0, 1] for name, both in fits.items()})
    print("Correlation between the mean maps of two halves", pd.DataFrame(rows).round(2), sep="\n")
