"""Reduce the data to a few independent samples of a few spatial modes, before any model is chosen."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import mne
import numpy as np
from mne.utils import logger

from peb.forward.lead_fields import typical_fields
from peb.fusion import Modalities, Runs, align_runs, split_modalities
from peb.inverse.inputs import Entry, Inputs
from peb.inverse.ongoing import Ongoing, read_ongoing
from peb.inverse.response import Samples, learn_noise, response_samples
from peb.noise.spatial import Whitening, whiten
from peb.priors import Sensors
from peb.reml.estimate import root_of
from peb.reml.modes import Modes
from peb.results.recording import Condition, remove_baseline
from peb.sensors.channels import Channels
from peb.sensors.subspace import Stretch

# Sources put less than this share of their strongest spatial mode's power into the modes that are dropped.
_WEAKEST_MODE = 3e-3
# But this many are kept where there are, since a strong response shows in the weak ones too.
_FEWEST_MODES = 64


@dataclass(frozen=True, eq=False)
class Reduction:
    """The data as every model sees them.

    Attributes
    ----------
    shares : ndarray, shape (runs,)
        Of each run in the noise.
    operator : ndarray, shape (spatial modes, channels)
        Projects, whitens for an average of `nave` trials, and keeps the modes that sources reach.
    temporal : Samples
        The temporal modes, or a root of the scatter of ongoing activity.
    """

    sensors: Sensors
    conditions: tuple[Condition, ...]
    runs: Runs
    shares: np.ndarray
    whitening: Whitening
    operator: np.ndarray
    modalities: Modalities
    temporal: Samples
    nave: float

    @property
    def samples(self) -> np.ndarray:
        """The data of the temporal modes, shape (spatial modes, columns)."""
        return self.temporal.modes.data

    @property
    def recorded(self) -> np.ndarray:
        """Columns over the channels that give the scatter of `samples` through `operator`."""
        return self.temporal.recorded

    @property
    def n_samples(self) -> float:
        """The number of independent samples in that scatter."""
        return self.temporal.modes.n_samples

    @property
    def channels(self) -> Channels:
        """Those in use."""
        return self.sensors.channels

    @property
    def unit(self) -> float:
        """A current, in A m, that puts a power of 1 into the spatial modes from an average source."""
        return float(self.modalities.powers.sum() ** -0.5)

    @property
    def fingerprint(self) -> np.ndarray:
        """Numbers that agree, to rounding, between two reductions only if free energies on them compare.

        A hash would not survive a change of machine. These depend on the data, the whitener and the modes, but not on
        the signs that an eigensolver gave the modes.
        """
        patterns = self.operator.T @ self.samples
        scales = np.sqrt(np.diag(self.whitening.covariance))
        probes = np.cos(np.outer(np.arange(1, 5), np.arange(len(scales)) ** 2)) * scales
        size = [self.n_samples, *self.operator.shape, np.sum(self.samples**2), np.mean(scales)]
        return np.r_[size, np.sum((probes @ patterns) ** 2, axis=1), np.sum((self.operator @ probes.T) ** 2, axis=0)]


def reduce_data(inputs: Inputs) -> Reduction:
    """One reduction for all the models of `inputs`."""
    channels, options, entries = inputs.channels, inputs.options, inputs.entries
    averages = [_average(entry, inputs) for entry in entries if not isinstance(entry.recording, mne.io.BaseRaw)]
    ongoing = [] if options.activity == "evoked" else [read_ongoing(entry, channels, options) for entry in entries]
    if ongoing:
        nave, shares = 1.0, np.array([each.n_times for each in ongoing])
        stretches = [each.stretch for each in ongoing]
    else:
        totals = {name: sum(each.nave for each in averages if each.name == name) for name, *_ in entries}
        nave = float(np.mean([*totals.values()]))
        shares = np.array([each.nave / totals[each.name] for each in averages])
        stretches = [
            Stretch(np.sqrt(each.nave / nave) * each.data, entry.evoked.info)
            for each, entry in zip(averages, entries, strict=True)
        ]
    shares = shares / shares.sum()
    whitening, runs = whiten(channels, stretches, inputs.noise_cov, nave, options.ranks(channels)), Runs()
    if inputs.runs is not None:
        places = np.array([channels.around_head(entry.evoked.info) for entry in entries])
        runs = Runs(align_runs(inputs.runs, inputs.central, channels, whitening.projector, whitening.scales), places)
        whitening = whitening.with_covariance(runs.covariance(whitening.covariance, shares))
    conditions = _conditions(averages, runs) if len(averages) == len(entries) else ()
    noise = None if ongoing else learn_noise(inputs, conditions, runs, whitening, nave)
    whitening = noise.whitening if noise else whitening
    operator, modalities = _spatial_modes(whitening, inputs.forwards, channels, options.n_modes[0])
    if noise:
        temporal = response_samples(noise, operator, options.n_modes[1])
    else:
        recorded, count = Ongoing.samples(ongoing, runs, whitening.scales)
        temporal = Samples(Modes.of_root(root_of(operator @ recorded @ (operator @ recorded).T), count), recorded)
    logger.info(f"peb: fitting {temporal.modes.n_samples:.0f} independent samples of {len(operator)} spatial modes")
    sensors = Sensors(channels, inputs.info, options.band(inputs.info))
    return Reduction(sensors, conditions, runs, shares, whitening, operator, modalities, temporal, nave)


def _average(entry: Entry, inputs: Inputs) -> Condition:
    name, evoked = entry.name, entry.evoked
    if np.iscomplexobj(evoked.data):
        raise ValueError(f"Condition {name!r} holds complex numbers; pass the real signal, before apply_hilbert.")
    data = inputs.channels.take(evoked.data, evoked.ch_names, f"condition {name!r}").astype(float)
    data, info = remove_baseline(data, evoked, inputs.options.baseline), evoked.info
    return Condition(name, data, *map(float, (evoked.times[0], info["sfreq"], info["lowpass"], evoked.nave)))


def _conditions(averages: Sequence[Condition], runs: Runs) -> tuple[Condition, ...]:
    """The mean over the trials of each condition's runs, at the central run's sensors."""
    conditions: dict[str, Condition] = {}
    for run, average in enumerate(averages):
        aligned = replace(average, data=runs.aligned(average.data, run))
        conditions[average.name] = conditions[average.name].joined(aligned) if average.name in conditions else aligned
    return tuple(conditions.values())


def _spatial_modes(
    whitening: Whitening, forwards: Sequence[mne.Forward], channels: Channels, count: int | None
) -> tuple[np.ndarray, Modalities]:
    """The whitener turned to the modes that sources reach, strongest first."""
    whitener = whitening.whitener
    fields = np.hstack([typical_fields(forward, channels, whitener) for forward in forwards])
    scatter = fields @ fields.T / len(forwards)
    powers, axes = np.linalg.eigh(whitener @ scatter @ whitener.T)
    if count is not None and count > len(powers):
        raise ValueError(f"{count} spatial modes were asked for, but the data have rank {len(powers)}; lower n_modes.")
    count = count or max(int(np.sum(powers > _WEAKEST_MODE * powers[-1])), min(len(powers), _FEWEST_MODES))
    operator = axes[:, : -count - 1 : -1].T @ whitener
    patterns = whitening.covariance @ operator.T / whitening.scales[:, None]
    return operator, split_modalities(whitening.modalities, operator, scatter, patterns, whitening.excesses)
