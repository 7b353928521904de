"""How well fits to the odd and to the even trials agree."""

from collections.abc import Sequence
from copy import replace

import numpy as np
from scipy.spatial.distance import cdist

from peb.inverse.fitting import fit_prepared
from peb.inverse.inputs import Entry, Inputs
from peb.inverse.prepare import prepare
from peb.results.inversion import Inversion
from peb.results.validation import NEAR_MM, Courses


def refit(inputs: Inputs) -> list[Inversion]:
    """The one model of `inputs`, fitted to the odd trials and to the even ones."""
    halves = (replace(inputs, entries=tuple(_half(entry, first) for entry in inputs.entries)) for first in range(2))
    return [fit for half in halves for fit in fit_prepared(prepare(half))[1].values()]


def distances(half: Inversion, rows: np.ndarray) -> np.ndarray:
    """From each of the sources `rows` to the nearest that `half` lists, in mm; NaN if it lists none."""
    positions, found = 1e3 * half.filter.space.positions, half.sources["source"].to_numpy()
    return cdist(positions[rows], positions[found]).min(axis=1) if len(found) else np.full(len(rows), np.nan)


def time_courses(pair: Sequence[Inversion], rows: np.ndarray) -> dict[str, Courses]:
    """By condition, each half's net moment around the sources `rows` within the window, along its main direction.

    Unlike the moment of a half's nearest source, this exists where a half finds none, and has one sign in both.
    """
    positions, conditions = 1e3 * pair[0].filter.space.positions, pair[0].conditions
    near = cdist(positions[rows], positions) <= NEAR_MM
    moments = [
        np.stack([np.tensordot(near, half[each.name].vector.data[..., half.window(each)], 1) for half in pair], axis=2)
        for each in conditions
    ]
    joined = np.concatenate(moments, axis=3).reshape(len(rows), 3, -1)
    axes = np.linalg.eigh(joined @ joined.mT)[1][..., -1]
    along = np.einsum("sa,sat->st", axes, joined)
    axes *= np.copysign(1, along.max(axis=1) + along.min(axis=1))[:, None]
    return {
        each.name: Courses(each.times[pair[0].window(each)], np.einsum("sa,saht->sht", axes, moment))
        for each, moment in zip(conditions, moments, strict=True)
    }


def strength(half: Inversion) -> np.ndarray:
    """The root mean square current of each source, within the window and over all conditions."""
    if len(half.ongoing):
        return half.ongoing
    currents = np.hstack([half.stcs[each.name].data[:, half.window(each)] for each in half.conditions])
    return np.sqrt(np.mean(currents**2, axis=1))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's; NaN if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else np.nan


def _half(entry: Entry, first: int) -> Entry:
    # Counting within each kind of event keeps stimuli that alternate from going to a half each.
    order = np.argsort(entry.recording.events[:, 2], kind="stable")
    epochs = entry.recording[np.sort(order[first::2])]
    return entry._replace(recording=epochs, evoked=epochs.average("all"))
