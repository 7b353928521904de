"""The sources of a forward model as arrays: where they are, which way they point, and which are neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import mne
import numpy as np
from scipy import sparse

from peb import mesh
from peb.mesh.frames import frames_around

# One triangle in this many is enough to tell two meshes apart.
_TRIANGLE_STEP = 50
# About this many points fill the outline of a hemisphere.
_OUTLINE_POINTS = 5000

_ESTIMATES = {
    "surface": (mne.SourceEstimate, mne.VectorSourceEstimate),
    "mixed": (mne.MixedSourceEstimate, mne.MixedVectorSourceEstimate),
    "volume": (mne.VolSourceEstimate, mne.VolVectorSourceEstimate),
    "discrete": (mne.VolSourceEstimate, mne.VolVectorSourceEstimate),
}


@dataclass(frozen=True, eq=False)
class Surface:
    """One hemisphere's mesh at the spacing of the sources, whole even where `mindist` dropped some.

    `points` are in the MRI frame, in m. `rows` has each one's source, or -1. Where there is no such mesh, the points
    only outline the cortex.
    """

    points: np.ndarray
    triangles: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Sources:
    """What a result needs to know of its source space.

    Attributes
    ----------
    kind, subject : str
        As in `mne.SourceSpaces`; the subject may be empty.
    mesh : str
        The same for two source spaces whose vertex numbers mean the same places.
    vertices, parts : ndarray, shape (sources,)
        The vertex number of each source, and the number of its hemisphere or volume.
    n_parts : int
        The number of hemispheres and volumes, empty ones included.
    positions : ndarray, shape (sources, 3)
        In the MRI frame, in m.
    frames : ndarray, shape (sources, 3, 3)
        Three orthonormal directions in the head frame, as rows. On a surface the first is the normal.
    surfaces : tuple of Surface
        The left and right cortex, if there are any.
    grid_shape, grid_affine : ndarray, shapes (3,) and (4, 4)
        The voxels that a volume's vertex numbers count, first axis fastest, and their places in mm in the MRI's scanner
        frame. The shape is zero where there is no one grid.
    """

    kind: str
    subject: str
    mesh: str
    vertices: np.ndarray
    parts: np.ndarray
    n_parts: int
    positions: np.ndarray
    frames: np.ndarray
    surfaces: tuple[Surface, ...]
    grid_shape: np.ndarray
    grid_affine: np.ndarray

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def on_surface(self) -> np.ndarray:
        """A mask of the cortical sources."""
        return self.parts < (2 if self.kind in ("surface", "mixed") else 0)

    @property
    def vertices_by_part(self) -> list[np.ndarray]:
        """The vertex numbers as an MNE estimate lists them."""
        return [self.vertices[self.parts == part] for part in range(self.n_parts)]

    @property
    def keys(self) -> np.ndarray:
        """A rising number for each source, from its part and its vertex number."""
        return _keys(self.vertices_by_part)

    def mesh_size(self, part: int) -> int:
        """The number of vertices of the whole surface or grid that a part's sources were picked from."""
        return int(self.mesh.split(" ")[part].partition(":")[0])

    def coordinates(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a table that place these sources."""
        return dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * self.positions[rows].T, strict=True))

    def require_subject(self, subject: str | None, holder: str) -> None:
        """Refuse vertex numbers that are another subject's."""
        if subject and self.subject and subject != self.subject:
            raise ValueError(f"{holder} is of subject {subject!r} and the sources of {self.subject!r}; morph it first.")

    def align(self, stc: mne.SourceEstimate, holder: str) -> np.ndarray:
        """The data of `stc` with a row for each of these sources, matched by vertex number; zero where it has none."""
        self.require_subject(stc.subject, holder)
        if len(stc.vertices) != self.n_parts:
            raise ValueError(f"{holder} is not on a {self.kind} source space like this one; use one kind for both.")
        ours, theirs = self.keys, _keys(stc.vertices)
        aligned = np.zeros((len(self), *stc.data.shape[1:]))
        aligned[np.isin(ours, theirs)] = stc.data[np.isin(theirs, ours)]
        return aligned

    def estimate(self, data: np.ndarray, tmin: float, tstep: float) -> mne.SourceEstimate:
        """The MNE estimate for `data` of shape (sources, times), or (sources, 3, times) for vectors."""
        return _ESTIMATES[self.kind][data.ndim - 2](data, self.vertices_by_part, tmin, tstep, self.subject or None)

    def in_label(self, label: mne.Label | mne.BiHemiLabel) -> np.ndarray:
        """A mask of the sources in a label, matched by vertex number."""
        if isinstance(label, mne.BiHemiLabel):
            return self.in_label(label.lh) | self.in_label(label.rh)
        self.require_subject(label.subject, f"Label {label.name!r}")
        return self.on_surface & (self.parts == ("lh", "rh").index(label.hemi)) & np.isin(self.vertices, label.vertices)


def read_sources(forward: mne.Forward) -> Sources:
    """The sources of `forward`, in the order of its columns."""
    src, count = forward["src"], int(forward["nsource"])
    fixed = forward["sol"]["data"].shape[1] == count
    if fixed or forward["surf_ori"]:
        normals = forward["source_nn"].reshape(count, -1, 3)[:, -1]
    else:
        normals = np.vstack([_normals(part) for part in src])
    to_mri = mne.transforms.invert_transform(forward["mri_head_t"])
    place = partial(mne.transforms.apply_trans, to_mri if forward["coord_frame"] == to_mri["from"] else np.eye(4))
    offsets = np.cumsum([0] + [len(part["vertno"]) for part in src])
    grid_shape, grid_affine = _grid(src)
    return Sources(
        kind=src.kind,
        subject=src[0].get("subject_his_id") or "",
        mesh=" ".join(map(_signature, src)),
        vertices=np.concatenate([part["vertno"] for part in src]).astype(int),
        parts=np.repeat(np.arange(len(src)), np.diff(offsets)),
        n_parts=len(src),
        positions=place(forward["source_rr"]),
        frames=frames_around(normals),
        surfaces=tuple(_surface(part, offsets[at], place) for at, part in enumerate(src) if part["type"] == "surf"),
        grid_shape=grid_shape,
        grid_affine=grid_affine,
    )


def source_graph(forward: mne.Forward) -> tuple[sparse.csr_array, np.ndarray]:
    """A graph of distances in m, and the rows in it of the sources. Vertices that were dropped stay as waypoints."""
    graphs, rows, offset = [], [], 0
    for part in forward["src"]:
        points, used, triangles = part["rr"], part["vertno"], _mesh(part)
        if part["type"] != "surf":
            nodes, graph = used, mesh.neighbour_graph(points[used])
        elif np.isin(used, triangles).all():
            nodes, inverse = np.unique(triangles, return_inverse=True)
            graph = mesh.surface_graph(points[nodes], inverse.reshape(-1, 3))
        else:
            nodes, graph = used, mesh.decimated_graph(points, part["tris"], used)
        graphs.append(graph)
        rows.append(offset + np.searchsorted(nodes, used))
        offset += len(nodes)
    return sparse.block_diag(graphs, format="csr"), np.concatenate(rows)


def _keys(vertices: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([(part << 32) + numbers.astype(np.int64) for part, numbers in enumerate(vertices)])


def _signature(part: dict) -> str:
    """Surfaces with the same triangles are one cortex, however it was scaled or warped. A grid is one subject's."""
    if part["type"] == "surf":
        return f"{part['np']}:{crc32(part['tris'][::_TRIANGLE_STEP].astype('<i4').tobytes())}"
    return f"{part['np']}:{part.get('subject_his_id') or ''}"


def _grid(src: mne.SourceSpaces) -> tuple[np.ndarray, np.ndarray]:
    volumes = [part for part in src if part["type"] == "vol"]
    if len({(tuple(part["shape"]), part["src_mri_t"]["trans"].tobytes()) for part in volumes}) != 1:
        return np.zeros(3, int), np.eye(4)
    # A grid that was made without an MRI knows no scanner.
    to_scanner = volumes[0]["mri_ras_t"]["trans"] if "mri_ras_t" in volumes[0] else np.eye(4)
    affine = np.diag([1e3, 1e3, 1e3, 1]) @ to_scanner @ volumes[0]["src_mri_t"]["trans"]
    return np.array(volumes[0]["shape"], int), affine


def _normals(part: dict) -> np.ndarray:
    """The normal of the piece of cortex that each source stands for, as in MNE's fixed orientation."""
    if part["type"] != "surf" or part.get("patch_inds") is None:
        return part["nn"][part["vertno"]]
    return np.transpose([np.bincount(part["nearest"], axis, part["np"]) for axis in part["nn"].T])[part["vertno"]]


def _mesh(part: dict) -> np.ndarray:
    triangles = part.get("use_tris")
    return np.empty((0, 3), int) if triangles is None or not triangles.size else triangles


def _surface(part: dict, offset: int, place: Callable[[np.ndarray], np.ndarray]) -> Surface:
    triangles, rows = _mesh(part), np.full(part["np"], -1)
    if not len(triangles):
        step = max(part["np"] // _OUTLINE_POINTS, 1)
        return Surface(place(part["rr"][::step]), triangles, rows[::step])
    rows[part["vertno"]] = offset + np.arange(len(part["vertno"]))
    used = np.bincount(triangles.ravel(), minlength=part["np"]) > 0
    return Surface(place(part["rr"][used]), (np.cumsum(used, dtype=np.int32) - 1)[triangles], rows[used])
