"""Whether a patch is part of the response, or of the ongoing activity.

Real noise has sources too, so a field that fits a patch proves nothing. What tells them apart is the size of the time
course against the noise along that same field. If the variance of that noise is known from d samples, the mean square
of n whitened samples of it follows F(n, d). The test takes the whole window, so it owes nothing to the temporal modes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

# A response raises the variance by a factor that is even on the log scale, from the undetectable to the overwhelming.
_RISES = 1 + np.exp(np.linspace(-1, 9, 21))[:, None]


class Whitened(NamedTuple):
    """The `data` of shape (size, times) with white noise of variance 1, which is known from `dof` samples."""

    data: np.ndarray
    dof: float

    def evidence(self, weights: np.ndarray) -> float:
        """The log Bayes factor for a response in the output of a spatial filter.

        It may fill all of the window, any half of it, any quarter, and so on. Each of these lengths is as likely.
        """
        sums = np.r_[0, np.cumsum((weights @ self.data) ** 2)] / (weights @ weights) / self.dof
        by_length = []
        for length in (len(sums) - 1) >> np.arange((len(sums) - 1).bit_length()):
            squares = sums[length:] - sums[:-length]
            logs = (length + self.dof) * (np.log1p(squares) - np.log1p(squares / _RISES)) - length * np.log(_RISES)
            by_length.append(logsumexp(logs / 2) - np.log(logs.size))
        return float(logsumexp(by_length) - np.log(len(by_length)))
