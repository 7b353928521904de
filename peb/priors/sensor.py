"""Further components of the sensor noise."""

from dataclasses import dataclass

import numpy as np

from peb.forward.channels import Channels
from peb.priors.base import NoisePrior


@dataclass(frozen=True)
class WhiteNoise(NoisePrior):
    """Independent noise of equal variance on each type of sensor, beside the noise covariance."""

    def covariances(self, channels: Channels) -> dict[str, np.ndarray]:
        return {f"white {kind}": np.diag(channels.of(kind).astype(float)) for kind in sorted(set(channels.types))}
