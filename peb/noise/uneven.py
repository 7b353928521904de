"""Without a covariance: the channels that are far noisier than the others of their type.

A source shows on many channels at once, and a channel's own noise does not. So the own noise is the part of a channel
that the others do not predict.
"""

from collections.abc import Sequence

import numpy as np
from mne.utils import logger

from peb.noise.factors import Factors
from peb.noise.folds import Moments
from peb.sensors.bandwidth import cosine_spectrum
from peb.sensors.channels import Channels
from peb.sensors.subspace import Stretch, remaining_directions

# Up to this many times the median, a channel's own noise may be chance, or the part of a source that only it sees.
# Sound electrodes at the rim of a real cap reach 20.
_USUAL = 30.0
# With fewer channels or independent samples than this, a channel's own noise cannot be told from a source.
_FEWEST = 16


def relative_noise(channels: Channels, recordings: Sequence[Stretch], removed: np.ndarray) -> np.ndarray:
    """For each channel, its noise variance over the usual one of its type. It is exactly 1 unless it is far more.

    The `recordings` are already without the directions in the columns of `removed`.
    """
    relative = np.ones(len(channels.names))
    for used in map(channels.of, set(channels.types)):
        samples = [
            values[used] if count else cosine_spectrum(values[used], info["sfreq"], info["lowpass"])[0]
            for values, info, count in recordings
        ]
        sensors, joined = remaining_directions(removed[used]).T, np.hstack(samples)
        # Conditions may be sums of one another, so only the longest counts.
        size = min(len(sensors), max(each.shape[1] for each in samples))
        if size >= _FEWEST and joined.any(axis=1).all():
            own = Factors.guessed(Moments.of(sensors @ joined), sensors).own
            relative[used] += np.maximum(own / np.median(own) - _USUAL, 0)
    if noisy := np.count_nonzero(relative > 1):
        worst = channels.names[relative.argmax()]
        logger.info(f"peb: discounting {noisy} channel(s) with much noise of their own, such as {worst}")
    return relative
