"""Choose a noise covariance by how well it predicts epochs that it has not seen."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
from mne.utils import logger
from threadpoolctl import threadpool_limits

from peb.noise.estimators import Estimate, Estimators
from peb.noise.samples import Recordings, Samples, read_samples
from peb.sensors.channels import brain_channels

if TYPE_CHECKING:
    from pandas import DataFrame

# The names are MNE's, so that `cov["method"]` means the same in both.
METHODS = ("diagonal_fixed", "ledoit_wolf", "shrunk", "pca", "factor_analysis")
# Scores that agree to this many decimals belong to one covariance reached in two ways, and the first method has it.
_DECIMALS = 8


@dataclass(frozen=True, eq=False, repr=False)
class CovarianceComparison:
    """Estimates of one noise covariance.

    Attributes
    ----------
    covariances : dict of mne.Covariance
        By method, best first. Each is fitted to all epochs.
    settings : dict
        By method, its shrinkage and its rank; the one that it lacks is None.
    rank : int
        The number of directions that the data occupy, which is the rank of every covariance.
    """

    covariances: dict[str, mne.Covariance]
    settings: dict[str, tuple[float | None, int | None]]
    rank: int

    def __repr__(self) -> str:
        return f"<CovarianceComparison | rank {self.rank}, best: {self.best}>\n{self.scores}"

    @property
    def best(self) -> str:
        """The name of the method with the highest held-out log likelihood."""
        return next(iter(self.covariances))

    @property
    def scores(self) -> DataFrame:
        """By method, best first: `log_likelihood` in nats for each held-out sample, and `shrinkage` or `rank`."""
        from pandas import DataFrame

        rows = [(name, cov["loglik"], *self.settings[name]) for name, cov in self.covariances.items()]
        table = DataFrame(rows, columns=["method", "log_likelihood", "shrinkage", "rank"])
        return table.astype({"shrinkage": float, "rank": "Int64"}).set_index("method")


def select_covariance(
    epochs: Recordings, tmin: float | None = None, tmax: float | None = 0.0, **options: Any
) -> mne.Covariance:
    """The noise covariance of single trials, from the estimator that predicts held-out epochs best.

    Parameters
    ----------
    epochs, tmin, tmax, **options
        As for `peb.noise.compare_covariances`.

    Returns
    -------
    mne.Covariance
        ``cov["method"]`` names the estimator, and ``cov["loglik"]`` is its score.
    """
    comparison = compare_covariances(epochs, tmin, tmax, **options)
    return comparison.covariances[comparison.best]


def compare_covariances(
    epochs: Recordings,
    tmin: float | None = None,
    tmax: float | None = 0.0,
    *,
    methods: str | Sequence[str] = METHODS,
    n_folds: int = 3,
    loading: float = 0.1,
) -> CovarianceComparison:
    """Estimate the noise covariance in several ways, and score each by cross-validation with whole epochs held out.

    All sensor types are estimated jointly, each scaled to a mean variance of 1, within the subspace that the average
    reference, the projectors, ICA and Maxwell filtering have left.

    Parameters
    ----------
    epochs : mne.Epochs, mne.Evoked, mne.io.Raw or a list of them
        A list of conditions or runs is pooled. Of Raw data and averages, consecutive stretches are held out. An average
        is scaled by its `nave` to the noise of a single trial. BAD annotations are left out.
    tmin, tmax : float or None
        The window of noise, in seconds; None is that end of the data. For Raw, the default is the whole recording.
    methods : str or list of str
        Among "diagonal_fixed", "ledoit_wolf", "shrunk", "pca" and "factor_analysis".
    n_folds : int
        The number of parts that are held out in turn, at most one for each epoch.
    loading : float
        The share of the mean variance that "diagonal_fixed" adds to the diagonal.

    Returns
    -------
    CovarianceComparison
    """
    names = list(methods) if isinstance(methods, list | tuple) else [methods]
    if not names or any(name not in METHODS for name in names):
        raise ValueError(f"methods is {methods!r}; choose from {', '.join(METHODS)}.")
    if not (isinstance(n_folds, Integral) and n_folds >= 2):
        raise ValueError(f"n_folds is {n_folds!r}; pass an integer of 2 or more.")
    if not (isinstance(loading, Real) and 0 <= float(loading) < np.inf):
        raise ValueError(f"loading is {loading!r}; pass a share of the mean variance, such as 0.1.")
    # The matrices are too small to share among threads, and NumPy's pool would compete with SciPy's.
    with threadpool_limits(1, user_api="blas"):
        samples = read_samples(epochs, tmin, tmax, n_folds)
        estimators = Estimators(samples.folds, float(loading))
        found = {name: getattr(estimators, name)() for name in METHODS if name in names}
        covariances = {name: _as_covariance(samples, name, estimate) for name, estimate in found.items()}
    order = sorted(found, key=lambda name: -round(found[name].log_likelihood, _DECIMALS))
    logger.info(f"peb: {order[0]} predicts held-out noise best, from {samples.folds.whole.count} samples")
    return CovarianceComparison(
        {name: covariances[name] for name in order},
        {name: (found[name].shrinkage, found[name].rank) for name in order},
        len(samples.folds.sensors),
    )


def _as_covariance(samples: Samples, method: str, estimate: Estimate) -> mne.Covariance:
    """On the first recording's MEG and EEG channels, in its order. Those that were left out are bad, and zero."""
    names = list(brain_channels(samples.infos[0]))
    patterns = np.zeros((len(names), samples.patterns.shape[1]))
    patterns[samples.channels.rows(names, "the data")] = samples.patterns
    matrix = patterns @ estimate.covariance @ patterns.T
    bads = [name for name in names if name not in samples.channels.names]
    return mne.Covariance(
        (matrix + matrix.T) / 2,
        names,
        bads,
        _projectors(samples.infos),
        samples.nfree,
        method=method,
        loglik=estimate.log_likelihood,
    )


def _projectors(infos: Sequence[mne.Info]) -> list[mne.Projection]:
    """Copies of all the recordings' projectors, each once, marked as applied."""
    distinct = {
        (tuple(projector["data"]["col_names"]), projector["data"]["data"].tobytes()): projector
        for info in infos
        for projector in info["projs"]
    }
    projectors = deepcopy(list(distinct.values()))
    for projector in projectors:
        projector["active"] = True
    return projectors
