"""One person's features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.utils import logger

from peb.features.kinds import Measures
from peb.features.signals import Signals, event_names
from peb.features.spectrum import SHORTEST, long_enough
from peb.features.table import TRIAL_LEVELS, block_name, column_names
from peb.inverse.inputs import Data
from peb.priors.user import AnyLabel, label_list
from peb.reml.threads import few_threads
from peb.results import Inversion
from peb.results.power import BANDS, checked_bands
from peb.results.recording import Recording
from peb.sensors.spectra import Band, Window, without_bad_epochs

KINDS = ("power", "variability", "correlation", "covariance", "alpha_peak", "slope", "latency")
LABELLED_KINDS = ("variability", "correlation")

# The most numbers in a table of single trials: 4 GB.
_MOST_VALUES = 5 * 10**8


def extract(
    fit: Inversion,
    data: Data,
    kinds: str | Sequence[str] = "power",
    *,
    person: str = "person",
    bands: Mapping[str, Band] = BANDS,
    labels: AnyLabel | Sequence[AnyLabel] | None = None,
    windows: Mapping[str, Window] | None = None,
    per_trial: bool = False,
    orthogonalize: bool = True,
    runs: Sequence[int] | None = None,
) -> pd.DataFrame:
    """Describe a person's recordings, as seen through the filter of `fit`, by named numbers.

    Parameters
    ----------
    fit : Inversion
        From `peb.invert`.
    data : mne.Evoked, mne.Epochs, mne.io.Raw or a list of them
        A list is pooled. Spans annotated as bad are left out.
    kinds : str or list of str
        "power" (log10 of (nA m)²), "variability" and "correlation" (of the labels' envelopes), "covariance" (of the
        sensors), "alpha_peak" (Hz), "slope" (of log power against log frequency) and "latency" (s); or "all" that the
        arguments allow. Averages have only power, covariance and latency, and continuous data have no latency.
    person : str
        The id of the rows.
    bands, labels, windows
        As for `peb.Inversion.power`. Without labels, power is given at each source.
    per_trial : bool
        Give a row for each epoch.
    orthogonalize : bool
        Correct the envelope correlation for leakage.
    runs : list of int, optional
        For each recording, as `run` of `peb.Inversion.apply`.

    Returns
    -------
    DataFrame
        Indexed by `id`, or by `id`, `run`, `trial` and `event`. A column is named ``kind.band.window:item``, without
        the parts that do not apply. See also `join` and `blocks`.
    """
    if not isinstance(fit, Inversion):
        raise TypeError(f"fit is a {type(fit).__name__}; the arguments are (fit, data), with a fit from peb.invert.")
    recordings = _recordings(data, per_trial)
    if runs is not None and len(runs) != len(recordings):
        raise ValueError(f"There are {len(runs)} runs for {len(recordings)} recordings; pass one for each.")
    numbers = [fit.filter.run_of(each.info, None if runs is None else runs[at]) for at, each in enumerate(recordings)]
    signals = Signals(fit, recordings, numbers, None if labels is None else label_list(labels))
    kinds = _possible(checked_kinds(kinds, labels is not None), recordings)
    if {"power", "covariance", *LABELLED_KINDS} & set(kinds):
        bands = checked_bands(bands, min(each.info["sfreq"] for each in recordings))
    index = _trial_index(str(person), recordings) if per_trial else pd.Index([str(person)], name="id")
    _require_room(len(index) * len(bands) * len(windows or [None]), kinds, signals)
    names, values = [], []
    with few_threads():
        for kind in kinds:
            for name, window in _windows(windows).items():
                for block in getattr(Measures(signals, dict(bands), window, per_trial, orthogonalize), kind)():
                    names += column_names(block_name(kind, block.band, name), block.items)
                    values.append(block.values)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two features would be named {repeated[0]!r}; give each label and band its own name.")
    return pd.DataFrame(np.hstack(values), index, names, copy=False).sort_index()


def checked_kinds(kinds: str | Sequence[str], labelled: bool) -> list[str]:
    """The kinds that `kinds` names, in the order of `KINDS`."""
    named = [kinds] if isinstance(kinds, str) else list(kinds)
    if not named or any(kind not in (*KINDS, "all") for kind in named):
        raise ValueError(f"The kinds of feature are {named}; choose from {', '.join(KINDS)}, or all.")
    if not labelled and (needy := [kind for kind in named if kind in LABELLED_KINDS]):
        raise ValueError(f"Envelope {needy[0]} is measured on labels; pass some, as from peb.forward.template_labels.")
    return [kind for kind in KINDS if kind in named or ("all" in named and (labelled or kind not in LABELLED_KINDS))]


def _recordings(data: Data, per_trial: bool) -> list[Recording]:
    recordings: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not recordings:
        raise ValueError("The list of recordings is empty; pass at least one.")
    if strangers := [
        each for each in recordings if not isinstance(each, mne.BaseEpochs if per_trial else Recording.__value__)
    ]:
        expected = "per_trial needs mne.Epochs" if per_trial else "pass Evoked, Epochs or Raw data"
        raise TypeError(f"The data are a {type(strangers[0]).__name__}; {expected}.")
    return list(map(without_bad_epochs, recordings))


def _possible(kinds: list[str], recordings: Sequence[Recording]) -> list[str]:
    lacking: dict[str, str] = {}
    if not any(long_enough(len(each.times), each.info["sfreq"]) for each in recordings):
        lacking |= dict.fromkeys(("alpha_peak", "slope"), f"An epoch of under {SHORTEST:g} s")
    if any(isinstance(each, mne.Evoked) for each in recordings):
        lacking |= dict.fromkeys((*LABELLED_KINDS, "alpha_peak", "slope"), "An average")
    if any(isinstance(each, mne.io.BaseRaw) for each in recordings):
        lacking["latency"] = "A continuous recording"
    if all(kind in lacking for kind in kinds):
        raise ValueError(f"{lacking[kinds[0]]} has no {kinds[0]}; pass other data, or ask for other features.")
    for kind in filter(lacking.get, kinds):
        logger.warning(f"peb: {lacking[kind].lower()} has no {kind}; leaving that out")
    return [kind for kind in kinds if kind not in lacking]


def _windows(windows: Any) -> dict[str | None, Window]:
    if windows is None:
        return {None: (None, None)}
    if not (isinstance(windows, Mapping) and windows and all(np.shape(each) == (2,) for each in windows.values())):
        raise ValueError(f"windows is {windows!r}; name each one's two ends, as in {{'late': (0.2, 0.5)}}.")
    return {name: (start, stop) for name, (start, stop) in windows.items()}


def _require_room(repeats: int, kinds: list[str], signals: Signals) -> None:
    labels, spatial = len(signals.labels or []), signals.fit.filter
    widths = {
        "power": labels or len(spatial.space),
        "correlation": labels**2 // 2,
        "covariance": len(spatial.channels.names) ** 2 // 2,
    }
    if (count := repeats * sum(widths.get(kind, 0) for kind in kinds)) > _MOST_VALUES:
        raise ValueError(f"{count} values are past the limit of {_MOST_VALUES}; use fewer labels, channels or bands.")


def _trial_index(person: str, recordings: Sequence[mne.BaseEpochs]) -> pd.MultiIndex:
    """Neighbouring recordings that share no event name and no trial number are the conditions of one run."""
    rows: list[tuple[str, int, int, str]] = []
    run, seen = 0, set[int | str]()
    for epochs in recordings:
        trials, events = epochs.selection.tolist(), event_names(epochs)
        if seen & {*trials, *events}:
            run, seen = run + 1, set()
        seen |= {*trials, *events}
        rows += [(person, run, trial, event) for trial, event in zip(trials, events, strict=True)]
    return pd.MultiIndex.from_tuples(rows, names=TRIAL_LEVELS)
