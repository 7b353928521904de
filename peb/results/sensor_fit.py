"""What a fit makes of the sensors' data: the field of its currents, and what is left over."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class SensorFit:
    """Linear maps for data of shape (channels, times) on the channels of a `Filter`.

    Attributes
    ----------
    places : ndarray, shape (channels, 3)
        In the head frame, in m; zero or NaN where unknown.
    projector : ndarray, shape (channels, channels)
        Gives the data as they were fitted: EEG on its average reference, and nothing of what was projected out.
    fields : ndarray, shape (channels, modes)
        Takes what comes out of the filter's `operator` to the field of the currents.
    whitener : ndarray, shape (rank, channels)
        For an average of the filter's `nave` trials.
    has_covariance : bool
        If not, `whitener` only divides each sensor type by the root mean square of its data.
    band : (float, float)
        Of induced or resting activity, in Hz.
    ongoing : ndarray, shape (2, channels)
        For such activity, the root mean square within the band of the data and of the currents' field; otherwise empty.
    """

    places: np.ndarray
    projector: np.ndarray
    fields: np.ndarray
    whitener: np.ndarray
    has_covariance: bool
    band: tuple[float, float]
    ongoing: np.ndarray
