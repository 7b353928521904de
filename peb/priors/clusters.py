"""The clusters of a statistical map, carried to the sources."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from scipy import sparse

from peb import mesh
from peb.anatomy.cells import WIDEST_CELL, Cortex, voxel_owners
from peb.anatomy.frames import is_fsaverage
from peb.anatomy.maps import Overlay, Volume
from peb.anatomy.sources import Sources

SIGNS = {"positive": np.positive, "negative": np.negative, "both": np.abs}

# The vertices of each resolution of fsaverage are the first of the next.
_NESTED = [10 * 4**level + 2 for level in range(3, 8)]
# A source estimate that comes near this share of the cortex samples all of it. A smaller one is of a region.
_WHOLE = 0.8


class Excursion(NamedTuple):
    """The voxels or vertices past the threshold: their `values`, `places` in mm, and the `pieces` that they form.

    Source `owners[i]` stands for a part of the one in row `rows[i]`.
    """

    values: np.ndarray
    places: np.ndarray
    pieces: np.ndarray
    owners: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Cluster:
    """`size` voxels or vertices around `centre`, in mm, and the mean size of the statistic at the `sources` reached."""

    centre: np.ndarray
    size: int
    peak: float
    sources: np.ndarray
    heights: np.ndarray


def in_volume(
    image: Volume, passed: np.ndarray, to_image: np.ndarray, cortex: Cortex, sources: Sources, mask: Volume | None
) -> Excursion:
    """The voxels that `passed`, a mask of the image's shape. `to_image` takes the MRI frame to the image's."""
    voxels, values = np.argwhere(passed), image.values[passed]
    pieces = mesh.connected_clusters(mesh.voxel_graph(voxels), np.sign(values))
    pairs = voxel_owners(image.before(to_image), voxels, cortex, sources, mask and mask.before(to_image))
    return Excursion(values, apply_affine(image.affine, voxels), pieces, *pairs)


def on_surface(overlay: Overlay, passed: np.ndarray, cortex: Cortex, sources: Sources) -> Excursion:
    """The vertices that `passed`, a mask over the left hemisphere's values and then the right's."""
    vertices = _vertices(overlay, cortex, sources)
    values, passed, vertices = (each[vertices >= 0] for each in (np.concatenate(overlay.values), passed, vertices))
    cells = mesh.nearest_seeds(cortex.graph, vertices, WIDEST_CELL)
    if np.mean(cells >= 0) < _WHOLE:
        cells = mesh.nearest_seeds(cortex.graph, np.r_[vertices, np.setdiff1d(cortex.seats, vertices)], WIDEST_CELL)
    rows = np.r_[np.where(passed, np.cumsum(passed) - 1, -1), np.full(len(cortex.seats) + 1, -1)][cells]
    values, vertices = values[passed], vertices[passed]
    pieces = mesh.connected_clusters(cortex.graph, np.r_[np.sign(values), 0][rows])[vertices]
    probes = np.union1d(vertices, cortex.seats)
    probes = probes[(cortex.owners[probes] >= 0) & (rows[probes] >= 0)]
    return Excursion(values, cortex.points[vertices], pieces, cortex.owners[probes], rows[probes])


def gather(found: Excursion, extent: int, n_sources: int) -> list[Cluster]:
    """The pieces of at least `extent` members, the highest first."""
    pieces, heights = np.unique(found.pieces, return_inverse=True)[1], np.abs(found.values)
    sizes = np.bincount(pieces)
    peaks = found.values[np.lexsort((heights, pieces))[np.cumsum(sizes) - 1]]
    centres = np.array([np.bincount(pieces, heights * axis) / np.bincount(pieces, heights) for axis in found.places.T])
    rows, owners = np.divmod(np.unique(found.rows.astype(np.int64) * n_sources + found.owners), n_sources)
    totals, counts = (
        sparse.csr_array((each, (pieces[rows], owners)), (len(sizes), n_sources))
        for each in (heights[rows], np.ones(len(rows)))
    )
    reached, means = (np.split(each, totals.indptr[1:-1]) for each in (totals.indices, totals.data / counts.data))
    # Ties go by place, so that the order in which an image stores its voxels does not show.
    order = np.lexsort((*centres.round(2), -sizes, -np.abs(peaks)))
    return [
        Cluster(centres[:, at], sizes[at], peaks[at], reached[at], means[at]) for at in order if sizes[at] >= extent
    ]


def _vertices(overlay: Overlay, cortex: Cortex, sources: Sources) -> np.ndarray:
    """The vertex of `cortex` that each value lies on, or -1 for those of a finer fsaverage."""
    if len(cortex.starts) != 3:
        raise ValueError(f"The map is on the surface and the sources are in a {sources.kind} space; pass an image.")
    sources.require_subject(overlay.subject, "The map")
    listed, vertices = overlay.vertices or [np.arange(len(values)) for values in overlay.values], []
    for numbers, start, size in zip(listed, cortex.starts, np.diff(cortex.starts), strict=False):
        needed = numbers.max(initial=-1) + 1
        fits = needed <= size if overlay.vertices else needed == size
        if not fits and not (is_fsaverage(sources) and (overlay.vertices or needed in _NESTED)):
            raise ValueError(
                f"The map is for a hemisphere of {needed} vertices, and the forward model's has {size}; resample it "
                f"to subject {sources.subject!r}, and give the left hemisphere first."
            )
        vertices.append(np.where(numbers < size, start + numbers, -1))
    return np.concatenate(vertices)
