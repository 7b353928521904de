"""Labels as rows over the sources."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from peb.anatomy.sources import Sources
from peb.priors.user import AnyLabel, label_members
from peb.results.filter import Filter


def label_masks(labels: AnyLabel | Sequence[AnyLabel], sources: Sources) -> tuple[tuple[str, ...], sparse.csr_array]:
    """The labels' names, and a row for each that is 1 at its sources."""
    members = label_members(labels, sources)
    if not members:
        raise ValueError("labels is empty; pass at least one mne.Label, or None for every source.")
    return tuple(name for name, _ in members), sparse.csr_array(
        np.array([inside for _, inside in members]), dtype=float
    )


def label_filter(labels: AnyLabel | Sequence[AnyLabel], spatial: Filter) -> tuple[tuple[str, ...], np.ndarray]:
    """The labels' names, and the rows that take a filter's modes to their mean currents.

    Signs keep opposite banks of a fold from cancelling. They come from the normals alone, so all trials have the same.
    """
    names, masks = label_masks(labels, spatial.space)
    return names, _flipped_means(masks, spatial.space) @ spatial.weights[:, 0]


def _flipped_means(masks: sparse.csr_array, sources: Sources) -> sparse.csr_array:
    means = masks.copy()
    for start, stop in zip(masks.indptr, masks.indptr[1:], strict=False):
        rows = masks.indices[start:stop]
        signs = np.empty(len(rows))
        for part in np.unique(sources.parts[rows]):
            own = sources.parts[rows] == part
            normals = sources.frames[rows[own], 0]
            along = normals @ np.linalg.eigh(normals.T @ normals)[1][:, -1]
            signs[own] = np.copysign(1, along * along.sum())
        means.data[start:stop] = signs / len(rows)
    return means
