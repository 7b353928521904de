"""One subject's MNE objects, checked and matched with each other."""

from collections import Counter
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any, NamedTuple

import mne
import numpy as np
from mne.utils import logger

from peb.forward.lead_fields import Forwards
from peb.fusion import central_run, run_fields
from peb.inverse.model import Model
from peb.inverse.options import Options
from peb.noise import select_covariance
from peb.results.recording import Recording
from peb.sensors.channels import Channels, brain_channels, common_channels
from peb.sensors.spectra import without_bad_epochs

type Data = Recording | Sequence[Recording]

# Every vertex of a FreeSurfer cortex, with room to spare.
MAX_SOURCES = 500_000
# A channel of a continuous recording is flat if it is zero at this many places, evenly spread, of this many samples.
_GLIMPSES, _GLIMPSE = 5, 20


class Entry(NamedTuple):
    """A `recording` of the condition `name`. `evoked` is its average, or of continuous data a few samples."""

    name: str
    recording: Recording
    evoked: mne.Evoked


@dataclass(frozen=True, eq=False)
class Inputs:
    """`runs` has the `run_fields` of each of `entries`, or is None where one forward model serves all.

    Each of `models` names its priors and its forward model, which is that of the `central` run.
    """

    entries: tuple[Entry, ...]
    runs: np.ndarray | None
    central: int
    noise_cov: mne.Covariance | None
    channels: Channels
    models: dict[str, Model]
    options: Options

    @property
    def info(self) -> mne.Info:
        """Of the central run."""
        return self.entries[self.central].evoked.info

    @property
    def forwards(self) -> list[mne.Forward]:
        """Those of the models, each once."""
        return list({id(model.forward): model.forward for model in self.models.values()}.values())

    def without(self, region: np.ndarray) -> Inputs:
        """The same without the channels in the mask `region`."""
        kept, runs = self.channels.pick(~region), None if self.runs is None else self.runs[:, ~region]
        return replace(self, runs=runs, channels=kept, options=self.options.for_fewer(self.channels, kept))


def checked_arguments(
    data: Data, forward: Forwards, noise_cov: mne.Covariance | None, models: dict[str, Model]
) -> tuple[list[Recording], dict[str, list[mne.Forward]]]:
    """The recordings and each model's forward models, refused if of a wrong type or too large. No data are read."""
    recordings = _recordings(data)
    heads = {
        name: _forwards(forward if model.forward is None else model.forward, len(recordings))
        for name, model in models.items()
    }
    if len({len(each) for each in heads.values()}) > 1:
        raise ValueError("Some models have a forward model for each run and some do not; give all of them a list.")
    if not isinstance(noise_cov, mne.Covariance | None):
        pooled = " Pool the covariances of runs with cov_a + cov_b." if isinstance(noise_cov, Sequence) else ""
        raise TypeError(_misplaced("noise_cov", noise_cov) + pooled)
    for recording in recordings:
        brain_channels(recording.info)
    return recordings, heads


def gather(
    data: Data, forward: Forwards, noise_cov: mne.Covariance | None, models: dict[str, Model], options: Options
) -> Inputs:
    """Check the arguments of `peb.invert`, and choose the channels, the activity, the priors and the covariance."""
    recordings, heads = checked_arguments(data, forward, noise_cov, models)
    recordings, first = list(map(without_bad_epochs, recordings)), next(iter(heads.values()))
    evokeds = list(map(_evoked, recordings))
    entries = tuple(map(Entry, _names(evokeds, len(first) > 1), recordings, evokeds, strict=False))
    options = replace(options, activity=activity_of(recordings, options))
    logger.info(f"peb: fitting the priors to the {options.activity} activity")
    if noise_cov is None and options.activity != "evoked" and give_covariance(recordings):
        noise_cov = select_covariance(recordings)
    forwards = list({id(each): each for head in heads.values() for each in head}.values())
    channels = _known(common_channels(evokeds, forwards, [] if noise_cov is None else [noise_cov]), models)
    runs = run_fields(first, channels) if len(first) > 1 else None
    central = 0 if runs is None else central_run(runs, channels)
    models = {name: model.settled(heads[name][central], options.activity) for name, model in models.items()}
    return Inputs(entries, runs, central, noise_cov, channels, models, options)


def _misplaced(name: str, value: object) -> str:
    return (
        f"{name} is a {type(value).__name__}; the arguments are (evoked, forward, noise_cov), as read by "
        "mne.read_evokeds, mne.read_forward_solution and mne.read_cov."
    )


def _recordings(data: Any) -> list[Recording]:
    recordings = list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if not recordings:
        raise ValueError("The list of conditions is empty; pass at least one mne.Evoked.")
    if strangers := [each for each in recordings if not isinstance(each, Recording.__value__)]:
        raise TypeError(
            f"The data are a {type(strangers[0]).__name__}, not an mne.Evoked, Epochs or Raw, or a list of them; "
            "the order of the arguments is (evoked, forward, noise_cov)."
        )
    return recordings


def _forwards(forward: Any, count: int) -> list[mne.Forward]:
    forwards = list(forward) if isinstance(forward, list | tuple) else [forward]
    if strangers := [each for each in forwards if not isinstance(each, mne.Forward)]:
        raise TypeError(_misplaced("forward", strangers[0]))
    if isinstance(forward, list | tuple) and len(forwards) != count:
        raise ValueError(f"There are {len(forwards)} forward models for {count} recordings; pass one, or one for each.")
    if (count := max(each["nsource"] for each in forwards)) > MAX_SOURCES:
        raise ValueError(f"{count} sources are past the limit of {MAX_SOURCES}; use a coarser source space.")
    return forwards


def _evoked(recording: Recording) -> mne.Evoked:
    if isinstance(recording, mne.io.BaseRaw):
        starts = np.linspace(0, max(recording.n_times - _GLIMPSE, 0), _GLIMPSES).astype(int)
        glimpses = [recording.get_data("all", start, min(start + _GLIMPSE, recording.n_times)) for start in starts]
        return mne.EvokedArray(np.hstack(glimpses), recording.info, comment="", verbose="error")
    evoked = recording.average("all") if isinstance(recording, mne.BaseEpochs) else recording
    if not evoked.nave > 0:
        raise ValueError(f"Condition {evoked.comment!r} has nave={evoked.nave}; set it to the number of trials.")
    return evoked


def _names(evokeds: Sequence[mne.Evoked], runs: bool) -> list[str]:
    """Runs share the name of their condition. Otherwise comments that repeat, or are empty, get a number."""
    names = [evoked.comment or "" for evoked in evokeds]
    if runs:
        return [name or "condition" for name in names]
    while repeated := {name for name, count in Counter(names).items() if count > 1 or not name}:
        names = [f"{name or 'condition'} {at}" if name in repeated else name for at, name in enumerate(names, 1)]
    return names


def give_covariance(recordings: Sequence[Recording]) -> bool:
    """Whether a noise covariance can be estimated from the samples before 0 s."""
    return _have_baselines(recordings) and sum(len(each.events) for each in recordings) > 1


def _have_baselines(recordings: Sequence[Recording]) -> bool:
    return all(isinstance(each, mne.BaseEpochs) and np.sum(each.times < 0) > 1 for each in recordings)


def activity_of(recordings: Sequence[Recording], options: Options) -> str:
    """What the priors are fitted to; see `peb.invert`."""
    averaged, continuous = (any(isinstance(each, kind) for each in recordings) for kind in (mne.Evoked, mne.io.BaseRaw))
    banded = options.fmin is not None or options.fmax is not None
    ongoing = continuous or (not averaged and (banded or not _have_baselines(recordings)))
    activity = options.activity or ("total" if ongoing else "evoked")
    if averaged and activity != "evoked":
        raise ValueError(f"An Evoked holds no {activity} activity; pass Epochs or Raw alone, or activity='evoked'.")
    if continuous and activity != "total":
        raise ValueError(f"Raw data hold no {activity} activity; cut epochs, or pass activity='total'.")
    return activity


def _known(channels: Channels, models: dict[str, Model]) -> Channels:
    """`channels` without those that a noise component says nothing about."""
    unknown = {name for model in models.values() for prior in model.noise_priors() for name in prior.unknown(channels)}
    if unknown:
        logger.info(f"peb: leaving out {len(unknown)} channel(s) that a noise component lacks, such as {min(unknown)}")
    return channels.pick(~np.isin(channels.names, list(unknown)))
