"""The noise covariance on the channels in use, and the whitener that it gives."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import mne
import numpy as np

from peb.noise.uneven import relative_noise
from peb.sensors.channels import BRAIN_TYPES, Channels
from peb.sensors.covariance import covariance_matrix, type_scales
from peb.sensors.subspace import Stretch, maxwell_rank, numerical_rank, project_out, projection_vectors, signal_subspace

# An empirical covariance from as many samples as dimensions gets this share of the mean variance on its diagonal.
# The share falls with the square of the samples, as the smallest eigenvalues become trustworthy.
_LOADING = 0.1
# Modalities differ by less than this factor in how far their data exceed the covariance, unless one is faulty.
_NOISIER = 4.0


@dataclass(frozen=True, eq=False)
class Whitening:
    """`whitener`, of shape (rank, channels), takes `covariance` to the identity. `scales` are the types' root powers.

    `modalities` holds a mask of the channels of each kind of sensor whose noise can rise by itself. `measured` is
    the covariance that was given, or that of the trials. Without one, `scales` only put the types, and any very noisy
    channels, on one scale.
    `excesses` names the modalities that are far noisier in the data than the covariance says, each with its rise over
    the quietest one, which `covariance` includes.
    """

    whitener: np.ndarray
    covariance: np.ndarray
    scales: np.ndarray
    modalities: dict[str, np.ndarray]
    measured: np.ndarray | None
    excesses: dict[str, float]

    @property
    def projector(self) -> np.ndarray:
        """Onto the subspace that the whitener sees, along what was removed; shape (channels, channels)."""
        rows = np.linalg.qr((self.whitener * self.scales).T)[0]
        return self.scales[:, None] * rows @ rows.T / self.scales

    def block(self, name: str, operator: np.ndarray) -> np.ndarray:
        """The covariance of one modality alone, seen through `operator` of shape (modes, channels)."""
        used = self.modalities[name]
        return operator[:, used] @ self.covariance[np.ix_(used, used)] @ operator[:, used].T

    def with_covariance(self, covariance: np.ndarray) -> Whitening:
        """The same for a `covariance` that differs a little. The whitened directions turn as little as they can."""
        powers, axes = np.linalg.eigh(self.whitener @ covariance @ self.whitener.T)
        whitener, measured = (
            axes / np.sqrt(powers) @ axes.T @ self.whitener,
            None if self.measured is None else covariance,
        )
        return replace(self, whitener=whitener, covariance=covariance, measured=measured)

    def rescaled(self, variances: np.ndarray, axes: np.ndarray) -> tuple[Whitening, np.ndarray]:
        """For noise with these `variances` along orthonormal whitened `axes`; and the map on whitened data."""
        turn, patterns = (
            np.eye(len(axes)) + axes * (variances**-0.5 - 1) @ axes.T,
            self.covariance @ (self.whitener.T @ axes),
        )
        covariance = self.covariance + patterns * (variances - 1) @ patterns.T
        return replace(self, whitener=turn @ self.whitener, covariance=covariance), turn

    def learned_from(self, before: Whitening, measured: bool) -> Whitening:
        """With each modality's rise since `before` in the `excesses`, and as `measured` unless one was given."""
        now, then = (np.diag(each.covariance) for each in (self, before))
        excesses = {
            name: (1 + self.excesses.get(name, 0)) * now[used].sum() / then[used].sum() - 1
            for name, used in self.modalities.items()
        }
        if measured and self.measured is None:
            return replace(self, measured=self.covariance)
        return replace(self, excesses=excesses)

    def raised(self, excesses: dict[str, float]) -> Whitening:
        """The same with these `excesses`, or a faulty modality would choose the modes before ReML could discount it."""
        if not excesses:
            return self
        rises = sum(
            excess * np.outer(self.modalities[name], self.modalities[name]) for name, excess in excesses.items()
        )
        return replace(self.with_covariance(self.covariance * (1 + rises)), excesses=excesses)


def whiten(
    channels: Channels,
    recordings: Sequence[Stretch],
    noise_cov: mne.Covariance | None,
    nave: float,
    rank: dict[str, int],
) -> Whitening:
    """Whiten all sensor types jointly, for an average of `nave` trials, within the subspace that the data occupy."""
    holders = [each.info for each in recordings] + ([] if noise_cov is None else [noise_cov])
    removed = projection_vectors(channels, [projector for holder in holders for projector in holder["projs"]])
    projected = [each._replace(values=project_out(removed, each.values)) for each in recordings]
    squares = np.hstack([each.values for each in projected]) ** 2
    modalities = _modalities(channels, recordings[0].info)
    if noise_cov is None:
        relative = relative_noise(channels, projected, removed)
        scales = type_scales(squares.mean(axis=1) / relative, channels, "The recording") * np.sqrt(relative)
        rows = signal_subspace(channels, scales, recordings, removed, None, rank)
        return Whitening(rows, np.diag(scales**2), scales, modalities, None, {})

    covariance = project_out(removed, project_out(removed, covariance_matrix(noise_cov, channels) / nave).T)
    scales = type_scales(np.diag(covariance), channels, "The covariance")
    rows = signal_subspace(channels, scales, recordings, removed, covariance, rank)
    powers, axes = np.linalg.eigh(rows @ covariance @ rows.T)
    found = numerical_rank(powers)
    # With fewer degrees of freedom than its rank, a covariance was not estimated from samples.
    empirical = noise_cov["nfree"] >= found - 1 and noise_cov.get("method") in (None, "empirical")
    loading = _LOADING * (found / noise_cov["nfree"]) ** 2 if empirical else 0.0
    whitener = (axes[:, -found:] / np.sqrt(powers[-found:] + loading)).T @ rows
    covariance += np.diag(loading * scales**2)
    excesses = _excesses(np.median(squares, axis=1) / scales**2, modalities)
    return Whitening(whitener, covariance, scales, modalities, covariance, {}).raised(excesses)


def _excesses(powers: np.ndarray, modalities: dict[str, np.ndarray]) -> dict[str, float]:
    levels = {name: np.median(powers[used]) for name, used in modalities.items()}
    least = min(levels.values())
    return {name: level / least - 1 for name, level in levels.items() if level > _NOISIER * least > 0}


def _modalities(channels: Channels, info: mne.Info) -> dict[str, np.ndarray]:
    # Maxwell filtering rebuilds both kinds of MEG sensor from the same components, so they share their noise.
    kinds = {"meg": ("mag", "grad"), "eeg": ("eeg",)} if maxwell_rank(info) else {kind: (kind,) for kind in BRAIN_TYPES}
    return {name: channels.of(*types) for name, types in kinds.items() if channels.of(*types).any()}
