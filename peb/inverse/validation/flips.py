"""A p-value for each source from random sign flips of the trials, corrected over positions.

Without a response, a trial is as likely as its negative. The test is exact because all that it takes from the trials
beside their sum, the band edge and the whiteners, comes from their uncentred squares, which no flip changes.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from peb.inverse.inputs import Inputs
from peb.inverse.reduction import Reduction
from peb.results.recording import remove_baseline
from peb.sensors.bandwidth import cosine_spectrum

# With the data as they are, this many sets of signs make the smallest p-value 0.001.
_FLIPS = 1000
# Every source lies this near, in m, to a position that is scanned. Fields hardly differ over less.
_SPACING = 0.01
# A direction with less than this share of a position's field is rounding error of single precision.
_ROUNDING = 1e-4
# Flips are scanned this many numbers at a time.
_BATCH = 2**22


def trial_spectra(inputs: Inputs, reduction: Reduction) -> list[np.ndarray]:
    """Each condition's cosine coefficients within the window and band, of shape (trials, modes, frequencies)."""
    options, spectra = inputs.options, []
    for condition in reduction.conditions:
        window, runs = condition.window(options.tmin, options.tmax), []
        for run, entry in enumerate(inputs.entries):
            if entry.name == condition.name:
                epochs = entry.recording
                data = reduction.channels.take(epochs.get_data(verbose="error"), epochs.ch_names, "the epochs")
                data = remove_baseline(data, epochs, options.baseline)[..., window]
                runs.append(reduction.operator @ reduction.runs.aligned(data, run))
        trials = np.concatenate(runs)
        values, frequencies = cosine_spectrum(np.concatenate(trials), condition.sfreq, condition.lowpass)
        # A coefficient counts if the band reaches it, or else if it is the nearest.
        outside = np.abs(frequencies - frequencies.clip(options.fmin or 0, options.fmax or np.inf))
        inside = outside <= max(condition.sfreq / (4 * window.sum()), outside.min())
        spectra.append(values[:, inside].reshape(*trials.shape[:2], -1))
    return spectra


def p_values(
    spectra: Sequence[np.ndarray], gain: np.ndarray, positions: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each of the sources `rows`, the share of flips with a larger χ² anywhere than the data have near it.

    A position's χ² is the whitened power of the conditions' means within the span of its fields, once the fields of the
    other `rows` are projected out. `gain` has shape (sources, orientations, modes), and `positions` are in m.
    """
    spectra, whitener = _whitened(spectra)
    means = np.concatenate([_flipped_means(each, rng) for each in spectra], axis=1)
    scanned = _spread(positions)
    fields, own = gain[scanned] @ whitener.T, gain[rows] @ whitener.T
    found = []
    for at, near in enumerate(cdist(positions[rows], positions[scanned]) <= _SPACING):
        others = linalg.orth(np.delete(own, at, axis=0).reshape(-1, len(whitener)).T, rcond=_ROUNDING)
        _, sizes, bases = np.linalg.svd(fields - fields @ others @ others.T, full_matrices=False)
        bases *= (sizes > _ROUNDING * np.linalg.norm(fields, axis=(1, 2))[:, None])[..., None]
        scores = _chi_squares(means, bases.astype(np.float32))
        # With few trials the data's own signs are drawn again, and rounding must not break that tie.
        found.append(np.mean(scores.max(axis=1) >= (1 - _ROUNDING) * scores[0, near].max()))
    return np.array(found)


def _whitened(spectra: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The `spectra` with unit power at each frequency and in each direction, and the whitener of the modes."""
    powers = [np.mean(each**2, axis=(0, 1)) for each in spectra]
    scaled = [each / np.sqrt(np.where(power, power, 1)) for each, power in zip(spectra, powers, strict=True)]
    columns = np.hstack([np.hstack(each) for each in scaled])
    size, count = columns.shape
    # As many white samples as there are modes keep a scatter of few trials from inflating its weakest directions.
    values, axes = np.linalg.eigh((columns @ columns.T + size * np.eye(size)) / (count + size))
    whitener = (axes / np.sqrt(values)).T
    return [whitener @ each for each in scaled], whitener


def _flipped_means(trials: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of shape (flips, frequencies, modes), with the variance of one trial. The first flips nothing."""
    signs = rng.choice(np.array([-1, 1], np.float32), (_FLIPS, len(trials)))
    signs[0] = 1
    return np.tensordot(signs, (trials.mT / np.sqrt(len(trials))).astype(np.float32), 1)


def _chi_squares(means: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Of shape (flips, positions), from orthonormal `bases` of shape (positions, orientations, modes)."""
    directions, step = np.concatenate(bases).T, max(_BATCH // (means.shape[1] * bases[..., 0].size), 1)
    batches = (np.tensordot(means[first : first + step], directions, 1) for first in range(0, len(means), step))
    powers = np.vstack([np.einsum("bfd,bfd->bd", each, each) for each in batches])
    return powers.reshape(len(means), len(bases), -1).sum(axis=2)


def _spread(positions: np.ndarray) -> list[int]:
    """Rows of `positions`, each the furthest from those before it, until all lie within the spacing of one."""
    chosen, gaps = [], np.full(len(positions), np.inf)
    while gaps.max() > _SPACING:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, cdist(positions[chosen[-1:]], positions)[0])
    return chosen
