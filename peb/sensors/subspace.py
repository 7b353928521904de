"""The directions in sensor space that referencing, projectors, ICA, interpolation and Maxwell filtering have left."""

from collections.abc import Sequence
from typing import NamedTuple

import mne
import numpy as np
from mne.utils import logger
from scipy import linalg

from peb.sensors.bandwidth import cosine_spectrum
from peb.sensors.channels import Channels

# Projection vectors that agree this closely are one vector stored twice.
_SAME_VECTOR = 1e-3
# A removed direction keeps only rounding error: a power below _EMPTY of the strongest direction's, and _GAP times
# below the weakest true direction's. Below _ROUNDING no gap is needed.
_EMPTY, _GAP, _ROUNDING = 1e-7, 1e3, 1e-13
# The data's own rank is believed only with this many independent samples for each dimension.
_SAMPLES_PER_DIMENSION = 1.5
# Cleaning leaves at least this many dimensions, or half of the channels. Below that, the data are a simulation
# without noise, whose rank is the number of its sources.
_FEWEST_DIMENSIONS = 20
# A direction lies in both of two subspaces where the cosine between them exceeds this.
_SHARED = 0.95


class Stretch(NamedTuple):
    """`values` of shape (channels, samples). They are successive times, unless `independent` counts them."""

    values: np.ndarray
    info: mne.Info
    independent: int | None = None


def maxwell_rank(info: mne.Info) -> int | None:
    """The number of components that Maxwell filtering kept, if it was applied."""
    records = (step.get("max_info", {}).get("sss_info", {}) for step in info["proc_history"])
    return min((int(record["nfree"]) for record in records if record.get("nfree")), default=None)


def projection_vectors(channels: Channels, projectors: Sequence[mne.Projection]) -> np.ndarray:
    """Unit columns that span the EEG reference and every projector, on the channels in use."""
    rows = [channels.of("eeg").astype(float)]
    for projector in projectors:
        for row in projector["data"]["data"]:
            entries = dict(zip(projector["data"]["col_names"], row.tolist(), strict=True))
            rows.append(np.array([entries.get(name, 0.0) for name in channels.names]))
    return _unit_columns(np.transpose(rows))


def project_out(removed: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values`, of shape (channels, ...), without their part in the span of `removed`."""
    basis = linalg.orth(removed, rcond=_SAME_VECTOR)
    return values - basis @ (basis.T @ values)


def remaining_directions(removed: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span all that the columns of `removed` do not."""
    return linalg.null_space(_unit_columns(removed).T, rcond=_SAME_VECTOR)


def signal_subspace(
    channels: Channels,
    scales: np.ndarray,
    recordings: Sequence[Stretch],
    removed: np.ndarray,
    covariance: np.ndarray | None,
    rank: dict[str, int],
) -> np.ndarray:
    """Rows of shape (rank, channels) that see nothing of what was removed from the data or the covariance.

    Applied to the data and the lead field alike, they make the two agree, whatever the EEG reference and whether or not
    the projectors were applied. The rows are orthonormal on channels divided by `scales`. `removed` comes from
    `projection_vectors`, and `rank` caps "meg" and "eeg".
    """
    vectors = removed / scales[:, None]
    blocks = []
    for system, used in (("meg", channels.of("mag", "grad")), ("eeg", channels.of("eeg"))):
        if not used.any():
            continue
        basis = remaining_directions(vectors[used])
        data = [each._replace(values=basis.T @ (each.values[used] / scales[used, None])) for each in recordings]
        scatter = np.sum([each.values @ each.values.T for each in data], axis=0)
        kept = _range_of_data(data, scatter)
        if covariance is not None:
            scatter = basis.T @ (covariance / np.outer(scales, scales))[np.ix_(used, used)] @ basis
            kept = _intersect(kept, _range(scatter), system)
        limit = rank.get(system, maxwell_rank(recordings[0].info) if system == "meg" else None)
        if limit is not None and limit < kept.shape[1] and (system in rank or covariance is not None):
            kept = kept @ np.linalg.eigh(kept.T @ scatter @ kept)[1][:, -limit:]
        logger.info(f"peb: {system.upper()} has rank {kept.shape[1]} on {used.sum()} channels")
        blocks.append(np.zeros((kept.shape[1], len(used))))
        blocks[-1][:, used] = (basis @ kept).T / scales[used]
    rows = np.vstack(blocks)
    if len(rows) < 2:
        raise ValueError(f"The data have rank {len(rows)} after projection; source imaging needs more channels.")
    return rows


def numerical_rank(powers: np.ndarray) -> int:
    """How many of the ascending eigenvalues `powers` of a scatter matrix are more than rounding error."""
    if not len(powers) or not powers[-1] > 0:
        return 0
    relative = np.maximum(np.abs(powers) / powers[-1], _ROUNDING / _GAP)
    cliffs = (relative[:-1] < _ROUNDING) | (relative[:-1] < _EMPTY) & (relative[1:] > _GAP * relative[:-1])
    return len(powers) - 1 - int(np.flatnonzero(cliffs).max(initial=-1))


def _unit_columns(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors[:, vectors.any(axis=0)]
    return vectors / np.linalg.norm(vectors, axis=0)


def _range(scatter: np.ndarray, fewest: float = 0, most: float = np.inf) -> np.ndarray:
    """The directions that hold power if their number is within these bounds, and otherwise all."""
    size, rank = len(scatter), numerical_rank(np.linalg.eigvalsh(scatter))
    return np.linalg.eigh(scatter)[1][:, size - rank :] if fewest <= rank <= min(most, size - 1) else np.eye(size)


def _range_of_data(data: Sequence[Stretch], scatter: np.ndarray) -> np.ndarray:
    """The span of the data where they are long enough to show it, and otherwise everything."""
    if not len(scatter):
        return np.eye(0)
    # Conditions may be sums of one another, so only the longest counts.
    samples = max(
        count or len(cosine_spectrum(values, info["sfreq"], info["lowpass"])[1]) for values, info, count in data
    )
    return _range(scatter, min(_FEWEST_DIMENSIONS, len(scatter) / 2), samples / _SAMPLES_PER_DIMENSION)


def _intersect(of_data: np.ndarray, of_noise: np.ndarray, system: str) -> np.ndarray:
    size, ranks = len(of_data), (of_data.shape[1], of_noise.shape[1])
    if size in ranks:
        return of_noise if ranks[0] == size else of_data
    directions, cosines, _ = np.linalg.svd(of_data.T @ of_noise, full_matrices=False)
    shared = of_data @ directions[:, cosines > _SHARED]
    if shared.shape[1] < max(ranks):
        logger.info(
            f"peb: the {system.upper()} data have rank {ranks[0]} and the covariance {ranks[1]}; "
            f"using their common subspace of {shared.shape[1]}"
        )
    return shared
