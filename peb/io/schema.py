"""Every name in peb's HDF5 files, and the attribute that it holds.

A line reads ``"stored name": Entry("attribute", form)``. Renaming an attribute changes only the right of its line, and
no file. Once a version is released, a change on the left needs the next one, and a step in `peb.io.migrations`.
"""

from typing import Any, NamedTuple

from numpy import empty, ndarray
from pandas import DataFrame

type Record = dict[str, Entry]


class Entry(NamedTuple):
    """Where a stored value lives in memory.

    Attributes
    ----------
    attribute : str
    form : type, Record or Several
        An `ndarray` is a dataset, a record a group, and any other type is made from an attribute that holds JSON.
    absent : optional
        What is read, in its stored form, from a file that was written before the entry was added. Without this, such a
        file counts as damaged.
    """

    attribute: str
    form: Any
    absent: Any = ...


class Several(NamedTuple):
    """A tuple of records, stored as the groups 0, 1, ..."""

    record: Record


class Format(NamedTuple):
    """A kind of file, by the `name` in its attribute ``format``."""

    name: str
    record: Record


_SURFACE: Record = {
    "points": Entry("points", ndarray),
    "triangles": Entry("triangles", ndarray),
    "rows": Entry("rows", ndarray),
}
_SOURCES: Record = {
    "kind": Entry("kind", str),
    "subject": Entry("subject", str),
    "mesh": Entry("mesh", str),
    "vertices": Entry("vertices", ndarray),
    "parts": Entry("parts", ndarray),
    "n_parts": Entry("n_parts", int),
    "positions": Entry("positions", ndarray),
    "frames": Entry("frames", ndarray),
    "surfaces": Entry("surfaces", Several(_SURFACE)),
    "grid_shape": Entry("grid_shape", ndarray),
    "grid_affine": Entry("grid_affine", ndarray),
}
_CHANNELS: Record = {
    "names": Entry("names", tuple),
    "types": Entry("types", tuple),
    "grade": Entry("grade", int),
}
_RUNS: Record = {
    "maps": Entry("maps", ndarray),
    "places": Entry("places", ndarray),
}
_FILTER: Record = {
    "channels": Entry("channels", _CHANNELS),
    "runs": Entry("runs", _RUNS),
    "space": Entry("space", _SOURCES),
    "operator": Entry("operator", ndarray),
    "weights": Entry("weights", ndarray),
    "noise_variance": Entry("noise_variance", ndarray),
    "unresolved_variance": Entry("unresolved_variance", ndarray),
    "null_variance": Entry("null_variance", ndarray),
    "courses": Entry("courses", ndarray),
    "patch_courses": Entry("patch_courses", ndarray, absent=empty(0)),
    "patch_variances": Entry("patch_variances", ndarray, absent=empty(0)),
    "nave": Entry("nave", float),
}
_SENSOR_FIT: Record = {
    "places": Entry("places", ndarray),
    "projector": Entry("projector", ndarray),
    "fields": Entry("fields", ndarray),
    "whitener": Entry("whitener", ndarray),
    "has_covariance": Entry("has_covariance", bool),
    "band": Entry("band", tuple),
    "ongoing": Entry("ongoing", ndarray),
}
_CONDITION: Record = {
    "name": Entry("name", str),
    "data": Entry("data", ndarray),
    "tmin": Entry("tmin", float),
    "sfreq": Entry("sfreq", float),
    "lowpass": Entry("lowpass", float),
    "nave": Entry("nave", float),
}
_SOURCE_TABLE: Record = {
    "centres": Entry("centres", ndarray),
    "probabilities": Entry("probabilities", ndarray),
    "radii_mm": Entry("radii_mm", ndarray),
    "extents_mm": Entry("extents_mm", ndarray),
    "moments": Entry("moments", ndarray),
    "axes": Entry("axes", ndarray),
    "variances": Entry("variances", ndarray),
    "activity": Entry("activity", ndarray),
}
_INVERSION: Record = {
    "filter": Entry("filter", _FILTER),
    "sensors": Entry("sensors", _SENSOR_FIT),
    "conditions": Entry("conditions", Several(_CONDITION)),
    "ongoing": Entry("ongoing", ndarray),
    "source_table": Entry("source_table", _SOURCE_TABLE),
    "hyperparameters": Entry("hyperparameters", DataFrame),
    "modalities": Entry("modalities", DataFrame),
    "head": Entry("head", DataFrame),
    "free_energy": Entry("free_energy", float),
    "accuracy": Entry("accuracy", float),
    "n_samples": Entry("n_samples", float),
    "converged": Entry("converged", bool),
    "variance_explained": Entry("variance_explained", float),
    "fingerprint": Entry("fingerprint", ndarray),
    "settings": Entry("settings", dict),
    "versions": Entry("versions", dict),
}
_COLUMNS: Record = {
    "values": Entry("values", ndarray),
    "rows": Entry("rows", ndarray),
    "starts": Entry("starts", ndarray),
}
_GROUP_PRIORS: Record = {
    "space": Entry("space", _SOURCES),
    "sphere": Entry("sphere", ndarray),
    "edges": Entry("edges", ndarray),
    "centres": Entry("centres", _COLUMNS),
    "probabilities": Entry("probabilities", ndarray),
    "activity": Entry("activity", ndarray),
    "variances": Entry("variances", ndarray),
    "patterns": Entry("patterns", _COLUMNS),
    "widths_mm": Entry("widths_mm", ndarray),
    "max_sources": Entry("max_sources", int),
    "allowed": Entry("allowed", ndarray),
    "cost": Entry("cost", float),
    "hyperparameters": Entry("hyperparameters", DataFrame),
    "settings": Entry("settings", dict),
}
_GROUP: Record = {
    "names": Entry("names", tuple),
    "fits": Entry("fits", Several(_INVERSION)),
    "priors": Entry("priors", _GROUP_PRIORS),
    "rows": Entry("rows", ndarray),
}
_PART: Record = {
    "type": Entry("type", str),
    "subject": Entry("subject_his_id", str),
    "coord_frame": Entry("coord_frame", int),
    "points": Entry("rr", ndarray),
    "normals": Entry("nn", ndarray),
    "vertices": Entry("vertno", ndarray),
    "triangles": Entry("tris", ndarray),
    "source_triangles": Entry("use_tris", ndarray),
    "nearest": Entry("nearest", ndarray),
    "patches": Entry("patch_inds", ndarray),
    "grid_shape": Entry("shape", ndarray),
    "grid_to_mri": Entry("src_mri_t", ndarray),
    "mri_to_scanner": Entry("mri_ras_t", ndarray),
}
_OUTLINE: Record = {
    "parts": Entry("parts", Several(_PART)),
    "mri_to_head": Entry("mri_to_head", ndarray),
}
_RESPONSE: Record = {
    "data": Entry("data", ndarray),
    "times": Entry("times", ndarray),
    "step": Entry("step", float),
    "band": Entry("band", tuple),
}
_MEMBER: Record = {
    "sources": Entry("sources", _SOURCES),
    "outline": Entry("outline", _OUTLINE),
    "gain": Entry("gain", ndarray),
    "correction": Entry("correction", ndarray),
    "spread": Entry("spread", ndarray),
    "samples": Entry("samples", ndarray),
    "n_samples": Entry("n_samples", float),
    "responses": Entry("responses", Several(_RESPONSE)),
    "noise": Entry("noise", ndarray),
    "far": Entry("far", ndarray),
    "activity": Entry("activity", str),
}

INVERSION = Format("peb inversion", _INVERSION)
GROUP_PRIORS = Format("peb grouppriors", _GROUP_PRIORS)
GROUP = Format("peb group", _GROUP)
# Only a cohort's work folder holds these. Another version makes them anew, so they need no migration.
MEMBER = Format("peb member", _MEMBER)
