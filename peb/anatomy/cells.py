"""The piece of brain that each source stands for: its Voronoi cell on the full surface, and the voxels around that."""

from dataclasses import dataclass

import mne
import numpy as np
from nibabel.affines import apply_affine
from scipy import sparse
from scipy.spatial import KDTree

from peb import mesh
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.fsaverage import medial_wall
from peb.anatomy.maps import Volume
from peb.anatomy.sources import Sources

# No source stands for cortex further along the surface than this, in mm. Even those of "oct4" lie nearer.
WIDEST_CELL = 20.0
# The cortex reaches this far, in mm, from the white surface.
_THICKNESS = 3.0
# A probability of grey matter counts from here on.
_GREY = 0.5
# A cube's diagonal over its side. A path from face to face is longer than the straight line by as much.
_DIAGONAL = np.sqrt(3)


@dataclass(frozen=True, eq=False)
class Cortex:
    """Both hemispheres at full resolution; empty for a volume source space.

    Attributes
    ----------
    points : ndarray, shape (vertices, 3)
        In the MRI frame, in mm.
    graph : sparse array, shape (vertices, vertices)
    starts : ndarray
        Where each hemisphere's vertices start, and where the last one's end.
    seats : ndarray, shape (cortical sources,)
        The vertex that each source sits on.
    owners : ndarray, shape (vertices,)
        The source that stands for each vertex, or -1 on the medial wall and far from any.
    """

    points: np.ndarray
    graph: sparse.csr_array
    starts: np.ndarray
    seats: np.ndarray
    owners: np.ndarray


def read_cortex(forward: mne.Forward, sources: Sources, subjects_dir: SubjectsDir = None) -> Cortex:
    """The surfaces that the sources of `forward` were picked from."""
    hemis = [part for part in forward["src"] if part["type"] == "surf"]
    starts = np.cumsum([0] + [len(hemi["rr"]) for hemi in hemis])
    points = np.vstack([np.empty((0, 3)), *(hemi["rr"] for hemi in hemis)])
    if hemis and hemis[0]["coord_frame"] != forward["mri_head_t"]["from"]:
        points = apply_affine(np.linalg.inv(forward["mri_head_t"]["trans"]), points)
    triangles = np.vstack([np.empty((0, 3), int), *(hemi["tris"] + starts[at] for at, hemi in enumerate(hemis))])
    graph = mesh.surface_graph(1e3 * points, triangles)
    seats = starts[sources.parts[sources.on_surface]] + sources.vertices[sources.on_surface]
    owners = mesh.nearest_seeds(graph, seats, WIDEST_CELL)
    return Cortex(1e3 * points, graph, starts, seats, np.where(medial_wall(sources, subjects_dir)[owners], -1, owners))


def voxel_owners(
    image: Volume, voxels: np.ndarray, cortex: Cortex, sources: Sources, mask: Volume | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a source and a row of `voxels` that reaches into its cell. The images are in the MRI frame.

    A voxel goes to the vertex or deep source nearest its centre. Where voxels are the coarser, that would leave
    gaps, so it also goes to those that lie within it. With a `mask`, only grey matter counts.
    """
    deep = np.flatnonzero(~sources.on_surface)
    vertices, grid = cortex.points, 1e3 * sources.positions[deep]
    anchors, holders = np.r_[vertices, grid], np.r_[cortex.owners, deep]
    probes, reach = apply_affine(image.affine, voxels), _THICKNESS + image.radius
    if mask is None:
        nearest = _nearest(vertices, probes, reach)
    else:
        grey = np.argwhere(mask.values > _GREY)
        probes = np.r_[probes, apply_affine(mask.affine, grey)]
        probes = probes[(image.find(probes, voxels) >= 0) & (mask.find(probes, grey) >= 0)]
        nearest = mesh.nearest_through(grey, mask.affine[:3, :3], mask.coordinates(vertices), _DIAGONAL * reach)
        nearest, holders = nearest[mask.find(probes, grey)], np.where(mask.find(anchors, grey) >= 0, holders, -1)
    owners = np.r_[cortex.owners, -1][nearest]
    if len(deep):
        spacing = np.median(KDTree(grid).query(grid, 2)[0][:, 1]) if len(deep) > 1 else 0.0
        rival = _nearest(grid, probes, max(_DIAGONAL * spacing / 2, reach))
        to_cortex, to_grid = (np.linalg.norm(probes - anchors[at], axis=1) for at in (nearest, len(vertices) + rival))
        owners = np.where((rival >= 0) & ((owners < 0) | (to_grid < to_cortex)), deep[rival], owners)
    owners, rows = np.r_[owners, holders], image.find(np.r_[probes, anchors], voxels)
    return owners[(owners >= 0) & (rows >= 0)], rows[(owners >= 0) & (rows >= 0)]


def _nearest(anchors: np.ndarray, probes: np.ndarray, reach: float) -> np.ndarray:
    distances, nearest = KDTree(anchors, balanced_tree=False).query(probes, distance_upper_bound=reach)
    return np.where(np.isfinite(distances), nearest, -1)
