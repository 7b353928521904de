"""The gain matrix of a forward model, seen through a linear operator on the channels."""

from collections.abc import Sequence

import mne
import numpy as np
from mne.utils import logger

from peb.anatomy.sources import Sources
from peb.sensors.channels import Channels

type Forwards = mne.Forward | Sequence[mne.Forward]

# This many evenly spread sources span the field patterns of all, several times over.
_SAMPLED_SOURCES = 600
# A boundary element model is singular at its surfaces. A source whose field has this many times the power of the 99th
# percentile touches one: its field is an artefact, and would outweigh the rest of the cortex together.
_SINGULAR = 10


def is_fixed(forward: mne.Forward) -> bool:
    """Whether the forward model has one orientation for each source."""
    return forward["sol"]["data"].shape[1] == forward["nsource"]


def sampled_fields(forward: mne.Forward, channels: Channels, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of at `most` so many evenly spread sources, and their fields, shape (sources, 1 or 3, channels)."""
    picked = np.linspace(0, forward["nsource"] - 1, min(forward["nsource"], most)).astype(int)
    columns = picked if is_fixed(forward) else (3 * picked[:, None] + np.arange(3)).ravel()
    fields = channels.take(forward["sol"]["data"][:, columns], forward["sol"]["row_names"], "the forward model")
    return picked, fields.T.reshape(len(picked), -1, len(fields)).astype(float)


def typical_fields(forward: mne.Forward, channels: Channels, whitener: np.ndarray) -> np.ndarray:
    """Columns over the channels whose outer product is the mean one of a source's field.

    No source counts for more than the median one after whitening, or those just under the sensors would decide all.
    """
    fields = sampled_fields(forward, channels, _SAMPLED_SOURCES)[1]
    columns = fields.reshape(-1, fields.shape[2])
    powers = np.sum((columns @ whitener.T).reshape(len(fields), -1) ** 2, axis=1)
    if not powers.any():
        raise ValueError("The forward model is all zeros on the channels in use; compute it again.")
    typical = np.median(powers[powers > 0])
    return columns.T * np.repeat(np.sqrt(typical / np.maximum(powers, typical) / len(columns)), fields.shape[1])


def lead_field(
    forward: mne.Forward, channels: Channels, operator: np.ndarray, sources: Sources, n_orientations: int
) -> np.ndarray:
    """`operator` (modes, channels) times the gain along the first `n_orientations` of each source's frame.

    Returns single precision, shape (sources, n_orientations, modes).
    """
    gain, rows = forward["sol"]["data"], channels.rows(forward["sol"]["row_names"], "the forward model")
    # Padding the operator with zeros is much cheaper than copying the gain's rows, but lets a bad channel's NaN in.
    padded = np.zeros((len(gain), len(operator)), gain.dtype)
    padded[rows] = operator.T
    span = slice(rows.min(), rows.max() + 1)
    fields = gain[span].T @ padded[span]
    if not np.isfinite(fields).all():
        fields = channels.take(gain, forward["sol"]["row_names"], "the forward model").T @ padded[rows]
    fields = fields.astype(np.float32, copy=False).reshape(len(sources), -1, len(operator))
    if (singular := _singular(fields)).any():
        logger.info(f"peb: leaving out {singular.sum()} source(s) that touch the skull of the head model")
        fields[singular] = 0
    if is_fixed(forward):
        return fields
    turns = sources.frames[:, :n_orientations] @ forward["source_nn"].reshape(-1, 3, 3).transpose(0, 2, 1)
    return turns.astype(np.float32) @ fields


def _singular(fields: np.ndarray) -> np.ndarray:
    powers = np.einsum("ijk,ijk->i", fields, fields)
    return powers > _SINGULAR * np.quantile(powers, 0.99)
