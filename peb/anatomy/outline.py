"""A forward model's source space in plain arrays, so that a file can hold it in full precision."""

from typing import Any, NamedTuple

import mne
import numpy as np

_NONE = np.empty(0)


class Part(NamedTuple):
    """One hemisphere or volume, by the keys of `mne.SourceSpaces`. An array that it lacks is empty."""

    type: str
    subject_his_id: str
    coord_frame: int
    rr: np.ndarray
    nn: np.ndarray
    vertno: np.ndarray
    tris: np.ndarray
    use_tris: np.ndarray
    nearest: np.ndarray
    patch_inds: np.ndarray
    shape: np.ndarray
    src_mri_t: np.ndarray
    mri_ras_t: np.ndarray

    @classmethod
    def of(cls, part: dict[str, Any]) -> Part:
        """From an entry of `mne.SourceSpaces`."""
        given = {key: part[key] for key in cls._fields[3:] if part.get(key) is not None}
        arrays = {key: each["trans"] if key.endswith("_t") else np.asarray(each) for key, each in given.items()}
        named = part["type"], part.get("subject_his_id") or "", int(part["coord_frame"])
        return cls(*named, *(arrays.get(key, _NONE) for key in cls._fields[3:]))

    def entry(self) -> dict[str, Any]:
        """What peb reads of such an entry."""
        kept = {key: each for key, each in self._asdict().items() if np.size(each) or key == "vertno"}
        return {key: {"trans": each} if key.endswith("_t") else each for key, each in kept.items()} | {
            "np": len(self.rr)
        }


class Outline(NamedTuple):
    """The `parts` of a source space, and the transform `mri_to_head` of shape (4, 4), in m."""

    parts: tuple[Part, ...]
    mri_to_head: np.ndarray

    @classmethod
    def of(cls, forward: mne.Forward) -> Outline:
        """Without the lead field."""
        return cls(tuple(map(Part.of, forward["src"])), forward["mri_head_t"]["trans"])

    def forward(self) -> dict[str, Any]:
        """The same under the keys of a forward model."""
        return {
            "src": [part.entry() for part in self.parts],
            "mri_head_t": mne.transforms.Transform("mri", "head", self.mri_to_head),
        }
