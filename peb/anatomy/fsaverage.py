"""The template's anatomy, built from the fsaverage surfaces that MNE and nilearn ship, and cached on disk."""

import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from mne.io.constants import FIFF
from mne.utils import logger
from platformdirs import user_cache_path
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from peb import mesh
from peb.anatomy.freesurfer import SubjectsDir, subjects_root
from peb.anatomy.sources import Sources
from peb.io.files import atomic

# The vertices of fsaverage5 are the first of fsaverage's, so under this name its labels and surfaces fit.
SUBJECT = "fsaverage"
SPACINGS = ("ico3", "ico4", "oct5", "oct6", "ico5")
# Brain, skull and scalp in S/m: MNE's defaults.
CONDUCTIVITY = (0.3, 0.006, 0.3)

SIDES = {"lh": "left", "rh": "right"}
# Raise this when anything that is cached changes.
_CACHE_VERSION = 1
_BEM_VERTICES = 642
# The skull takes half of the gap between brain and skin, but at the face and neck no more than this, in m.
_THICKEST_SKULL = 0.007
# FreeSurfer gives the medial wall no thickness; averaging over subjects blurs that to about this, in mm.
_THINNEST_CORTEX = 1.0
# Of this many points on a copy of the template, half lie within this many m of its vertices. On other brains few do.
_COMPARED, _SAME_SURFACE = 300, 0.0015


def _shipped(package: str, *parts: str) -> Path:
    """A data file of a package, found without the second that importing nilearn takes."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent.joinpath(*parts)


@cache
def cortex_file(surface: str, hemi: str) -> tuple[np.ndarray, ...]:
    """The arrays of one of nilearn's files. Parsing one takes a tenth as long as a small fit, so they are kept."""
    name = f"{surface}_{SIDES[hemi]}.gii.gz"
    return tuple(array.data for array in nib.load(_shipped("nilearn", "datasets", "data", "fsaverage5", name)).darrays)


def _cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache folder `name`, filled by `build` on first use. It appears whole or not at all."""
    root = Path(os.environ.get("PEB_CACHE") or user_cache_path("peb")) / f"template-{_CACHE_VERSION}"
    if not (root / name).exists():
        root.mkdir(parents=True, exist_ok=True)
        try:
            with atomic(root / name, overwrite=False) as draft:
                draft.mkdir()
                build(draft)
        except OSError:
            if not (root / name).exists():  # otherwise another process finished first
                raise
    return root / name


def template_folder() -> Path:
    """The cached FreeSurfer subjects folder."""

    def build(folder: Path) -> None:
        surf = folder / SUBJECT / "surf"
        surf.mkdir(parents=True)
        surfaces = {"white": "white", "pial": "pial", "inflated": "infl", "sphere": "sphere", "sphere.reg": "sphere"}
        for hemi in SIDES:
            for name, shipped in surfaces.items():
                nib.freesurfer.write_geometry(surf / f"{hemi}.{name}", *cortex_file(shipped, hemi), create_stamp="peb")
            for name in ("curv", "sulc"):
                nib.freesurfer.write_morph_data(surf / f"{hemi}.{name}", *cortex_file(name, hemi))

    return _cached("subjects", build)


def template_source_space(spacing: str = "oct6") -> mne.SourceSpaces:
    """The template's white surface in MNI coordinates, at one of `SPACINGS`."""
    if spacing not in SPACINGS:
        raise ValueError(f"Unknown spacing {spacing!r}; choose from {', '.join(SPACINGS)}.")

    def build(folder: Path) -> None:
        subjects_dir = template_folder()
        made = mne.setup_source_space(SUBJECT, spacing, subjects_dir=subjects_dir, add_dist="patch", verbose="error")
        made.save(folder / "template-src.fif")

    return mne.read_source_spaces(_cached(spacing, build) / "template-src.fif")


def template_bem() -> mne.bem.ConductorModel:
    """The solved three-layer boundary element model of the template head."""

    def build(folder: Path) -> None:
        brain = mne.read_bem_surfaces(_shipped("mne", "data", "fsaverage", "fsaverage-inner_skull-bem.fif"))[0]
        layers = three_layers(template_scalp(), brain)
        mne.write_bem_solution(folder / "template-bem-sol.fif", mne.make_bem_solution(layers))

    return mne.read_bem_solution(_cached("bem", build) / "template-bem-sol.fif")


def template_scalp() -> dict:
    """The skin surface, with `rr` in m and outward normals `nn`."""
    return mne.read_bem_surfaces(_shipped("mne", "data", "fsaverage", "fsaverage-head.fif"), on_defects="ignore")[0]


def template_fiducials() -> np.ndarray:
    """The left preauricular point, the nasion and the right preauricular point, shape (3, 3), in m."""
    points = mne.io.read_fiducials(_shipped("mne", "data", "fsaverage", "fsaverage-fiducials.fif"))[0]
    return np.array([point["r"] for point in sorted(points, key=lambda point: point["ident"])], float)


def template_head_to_mni() -> np.ndarray:
    """The transform from the template's own head frame to MNI, shape (4, 4), in m."""
    return mne.read_trans(_shipped("mne", "data", "fsaverage", "fsaverage-trans.fif"))["trans"]


def is_template(sources: Sources) -> bool:
    """Whether the sources lie in fsaverage's head rather than the subject's own."""
    return sources.subject.startswith(SUBJECT)


def has_template_shape(sources: Sources) -> bool:
    """Whether the cortex is fsaverage's or a scaled copy, under any name. A volume has only its name to go by."""
    if not sources.on_surface.any():
        return is_template(sources)
    white = cortex_file("white", "lh")[0]
    own = 1e3 * sources.surfaces[0].points
    own = own[:: 1 + len(own) // _COMPARED] * np.ptp(white, axis=0) / np.ptp(own, axis=0)
    return bool(np.median(_white_tree("lh").query(own / 1e3)[0]) < _SAME_SURFACE)


def medial_wall(sources: Sources, subjects_dir: SubjectsDir = None) -> np.ndarray:
    """A mask of the sources that are known not to be cortex: from FreeSurfer's cortex labels, or the template's."""
    wall, root = np.zeros(len(sources), bool), subjects_root(subjects_dir)
    for part, hemi in enumerate(SIDES if sources.on_surface.any() else ()):
        here, label = sources.parts == part, Path(root or "", sources.subject, "label", f"{hemi}.cortex.label")
        if is_template(sources) and sources.subject != "fsaverage_sym":
            nearest = _white_tree(hemi).query(sources.positions[here])[1]
            wall[here] = np.isin(nearest, template_wall(hemi))
        elif root and label.exists():
            logger.info(f"peb: no patch is centred outside {label}")
            wall[here] = ~np.isin(sources.vertices[here], nib.freesurfer.read_label(label))
    return wall


@cache
def _white_tree(hemi: str) -> KDTree:
    return KDTree(cortex_file("white", hemi)[0] / 1e3)


@cache
def template_wall(hemi: str) -> np.ndarray:
    """The vertices outside the largest connected piece of cortex that has some thickness."""
    graph = mesh.surface_graph(*cortex_file("white", hemi))
    thick = np.flatnonzero(cortex_file("thick", hemi)[0] >= _THINNEST_CORTEX)
    pieces = connected_components(graph[thick][:, thick])[1]
    return np.setdiff1d(np.arange(graph.shape[0]), thick[pieces == np.bincount(pieces).argmax()])


def three_layers(scalp: dict, brain: dict) -> list[dict]:
    """BEM surfaces from a scalp and an inner skull. MNE ships no outer skull, so it is put between the two."""
    sphere = cortex_file("sphere", "lh")[0][:_BEM_VERTICES].astype(float)
    triangles = ConvexHull(sphere).simplices
    inward = np.linalg.det(sphere[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    rays, centre = sphere / np.linalg.norm(sphere, axis=1, keepdims=True), brain["rr"].mean(axis=0)
    inner, skin = _cast(centre, rays, brain), _cast(centre, rays, scalp)
    outer = inner + np.minimum((skin - inner) / 2, _THICKEST_SKULL)
    kinds = (FIFF.FIFFV_BEM_SURF_ID_HEAD, FIFF.FIFFV_BEM_SURF_ID_SKULL, FIFF.FIFFV_BEM_SURF_ID_BRAIN)
    common = {"tris": triangles, "np": len(rays), "ntri": len(triangles), "coord_frame": FIFF.FIFFV_COORD_MRI}
    return [
        mne.surface.complete_surface_info(common | {"id": kind, "sigma": sigma, "rr": centre + radii[:, None] * rays})
        for kind, sigma, radii in zip(kinds, CONDUCTIVITY[::-1], (skin, outer, inner), strict=True)
    ]


def _cast(origin: np.ndarray, rays: np.ndarray, surface: dict) -> np.ndarray:
    """How far each unit ray from `origin` runs before it first meets the surface."""
    to_corners = np.linalg.inv((surface["rr"][surface["tris"]] - origin).transpose(0, 2, 1)).reshape(-1, 3)
    mixtures = ((to_corners @ ray).reshape(-1, 3) for ray in rays)
    return np.array([1 / mixture[(mixture > -1e-6).all(axis=1)].sum(axis=1).max() for mixture in mixtures])
