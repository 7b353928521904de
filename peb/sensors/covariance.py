"""An MNE covariance as a checked matrix on the channels in use."""

import mne
import numpy as np

from peb.sensors.channels import Channels

# Correlations that went through single precision are symmetric and positive semi-definite only to this.
_ROUNDING = 1e-5


def covariance_matrix(noise_cov: mne.Covariance, channels: Channels) -> np.ndarray:
    """The covariance of `channels`, refused unless symmetric and positive semi-definite."""
    rows = channels.rows(noise_cov.ch_names, "the covariance")
    data = np.asarray(noise_cov.data, float)
    matrix = np.diag(data[rows]) if data.ndim == 1 else data[np.ix_(rows, rows)]
    channels.require_finite(np.diag(matrix), "the covariance")
    channels.require_finite(matrix, "the covariance")
    scales = type_scales(np.abs(np.diag(matrix)), channels, "The covariance")
    scaled, remedy = matrix / np.outer(scales, scales), "estimate it again with mne.compute_covariance"
    if np.abs(scaled - scaled.T).max() > _ROUNDING:
        raise ValueError(f"The covariance is not symmetric; {remedy}.")
    try:
        np.linalg.cholesky(scaled + _ROUNDING * len(scaled) * np.eye(len(scaled)))
    except np.linalg.LinAlgError:
        raise ValueError(f"The covariance is not positive semi-definite; {remedy}.") from None
    return matrix


def type_scales(powers: np.ndarray, channels: Channels, holder: str) -> np.ndarray:
    """For each channel, the root mean power of its type."""
    scales = np.empty(len(powers))
    for kind in sorted(set(channels.types)):
        power = powers[channels.of(kind)].mean()
        if not power > 0:
            raise ValueError(f"{holder} has no variance on the {kind} channels; drop them, or mark them bad.")
        scales[channels.of(kind)] = np.sqrt(power)
    return scales


def as_single_trial(evoked: mne.Evoked) -> mne.Evoked:
    """A copy of an average, scaled so that its noise is as large as that of one of its trials."""
    if evoked.kind != "average":
        raise ValueError(f"{evoked.comment!r} is a {evoked.kind}, which holds no noise; pass the average.")
    if not evoked.nave > 0:
        raise ValueError(f"Condition {evoked.comment!r} has nave={evoked.nave}; set it to the number of trials.")
    scaled = evoked.copy()
    scaled.data, scaled.nave = np.sqrt(evoked.nave) * evoked.data, 1
    return scaled
