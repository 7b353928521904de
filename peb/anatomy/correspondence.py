"""Which of one subject's sources stands for which of another's."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mne
import nibabel as nib
import numpy as np
from scipy.spatial import KDTree

from peb.anatomy import fsaverage
from peb.anatomy.freesurfer import SubjectsDir, subjects_root
from peb.anatomy.sources import Sources

# Two sets of sources on one mesh are one source space, less what `mindist` dropped, if they share this much of each.
_SHARED = 0.7
# On the sphere, a source has no counterpart if none lies within this many spacings of the coarser of the two sets.
_FURTHEST = 2.0
# The template's source spaces by their size. The nearest to the subjects' own is the common one.
_SIZES = {"ico3": 1284, "oct5": 2052, "ico4": 5124, "oct6": 8196, "ico5": 20484}


class Match(NamedTuple):
    """The `own` source for each common one, and the `common` source for each own one; -1 where there is none."""

    own: np.ndarray
    common: np.ndarray


def taken(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The `rows` of `values` that one side of a `Match` names, and zeros where it names none."""
    picked = values[rows]
    picked[rows < 0] = 0
    return picked


def on_same_mesh(first: Sources, second: Sources) -> bool:
    """Whether vertex numbers match the sources of the two."""
    shared = np.isin(first.keys, second.keys).sum()
    return first.mesh == second.mesh and int(shared) >= _SHARED * max(len(first), len(second))


def match(
    common: Sources, sphere: np.ndarray, own: Sources, subjects_dir: SubjectsDir, known: dict[tuple, Match]
) -> Match:
    """By vertex number on one mesh, and otherwise by the nearest source on the `sphere` of `common`.

    `known` keeps the matches to `common` that were found before.
    """
    if (key := (own.subject, own.mesh, own.keys.tobytes(), subjects_dir)) not in known:
        known[key] = _match(common, sphere, own, subjects_dir)
    return known[key]


def _match(common: Sources, sphere: np.ndarray, own: Sources, subjects_dir: SubjectsDir) -> Match:
    if on_same_mesh(common, own):
        return Match(_by_number(common, own), _by_number(own, common))
    theirs = registered(own, subjects_dir)
    if not (len(theirs) and len(sphere)):
        raise ValueError(_no_common_space(common if len(theirs) else own))
    trees = [KDTree(points, balanced_tree=False, compact_nodes=False) for points in (sphere, theirs)]
    spacing = max(np.median(tree.query(tree.data[::20], 2)[0][:, 1]) for tree in trees)
    found = (tree.query(other.data, distance_upper_bound=_FURTHEST * spacing) for other, tree in (trees, trees[::-1]))
    return Match(*(np.where(np.isfinite(distances), nearest, -1) for distances, nearest in found))


def registered(sources: Sources, subjects_dir: SubjectsDir) -> np.ndarray:
    """The sources on FreeSurfer's registered unit spheres, one beside the other; empty if those are not at hand."""
    roots = [given] if (given := subjects_root(subjects_dir)) else []
    roots += [fsaverage.template_folder()] if sources.subject == fsaverage.SUBJECT else []
    for root in roots if sources.kind == "surface" and sources.subject else []:
        paths = [root / sources.subject / "surf" / f"{hemi}.sphere.reg" for hemi in ("lh", "rh")]
        if not all(path.is_file() for path in paths):
            continue
        spheres = [nib.freesurfer.read_geometry(path)[0] for path in paths]
        if all(len(each) > used.max(initial=0) for each, used in zip(spheres, sources.vertices_by_part, strict=True)):
            points = np.vstack([each[used] for each, used in zip(spheres, sources.vertices_by_part, strict=True)])
            return points / np.linalg.norm(points, axis=1, keepdims=True) + np.outer(sources.parts, [10, 0, 0])
    return np.empty((0, 3))


def outline(forward: Any, vertices: Sequence[np.ndarray] | None = None) -> dict[str, Any]:
    """What stands for a forward model where only its sources matter; with `vertices`, those of its mesh instead."""
    used = [part["vertno"] for part in forward["src"]] if vertices is None else vertices
    src = mne.SourceSpaces([part | {"vertno": each} for part, each in zip(forward["src"], used, strict=True)])
    points = np.vstack([part["rr"][part["vertno"]] for part in src])
    known = {"src": src, "nsource": len(points), "source_rr": points, "sol": {"data": np.empty((0, 0))}}
    return known | {"surf_ori": False, "mri_head_t": forward["mri_head_t"], "coord_frame": src[0]["coord_frame"]}


def common_outline(subjects: Sequence[Sources], outline_of: Callable[[int], Any]) -> dict[str, Any]:
    """Every vertex that one of the `subjects` has if all share a mesh, and otherwise the template's cortex."""
    # Whoever lends the geometry, it must not be the one who happens to come first.
    lender = max(
        range(len(subjects)), key=lambda at: (len(subjects[at]), subjects[at].subject, subjects[at].frames.sum())
    )
    if all(on_same_mesh(subjects[lender], each) for each in subjects):
        parts = zip(*(each.vertices_by_part for each in subjects), strict=True)
        return outline(outline_of(lender), [np.unique(np.concatenate(part)) for part in parts])
    if others := [each for each in subjects if each.kind != "surface"]:
        raise ValueError(_no_common_space(others[0]))
    size = np.median([len(each) for each in subjects])
    src = fsaverage.template_source_space(min(_SIZES, key=lambda spacing: abs(np.log(_SIZES[spacing] / size))))
    return outline({"src": src, "mri_head_t": mne.transforms.Transform("mri", "head")})


def _by_number(sources: Sources, among: Sources) -> np.ndarray:
    rows = np.searchsorted(among.keys, sources.keys).clip(max=len(among) - 1)
    return np.where(among.keys[rows] == sources.keys, rows, -1)


def _no_common_space(sources: Sources) -> str:
    if sources.kind != "surface":
        return (
            f"The subjects have no common source space: a {sources.kind} one must be the same for all. Make every "
            "forward model on one subject's grid, or use cortical surfaces."
        )
    return (
        f"The subjects have no common source space: the meshes differ, and subject {sources.subject or None!r} has no "
        "surf/lh.sphere.reg and rh.sphere.reg. Pass FreeSurfer's subjects_dir, or use peb.forward.template_forward."
    )
