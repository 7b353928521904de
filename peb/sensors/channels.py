"""The channels that the data, the forward models and the noise covariance have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import mne
import numpy as np
from mne.utils import logger

BRAIN_TYPES = ("mag", "grad", "eeg")
# Several times the largest MEG system with the densest EEG cap.
MAX_CHANNELS = 5_000
# FIFF keeps a channel's CTF compensation grade above the low 16 bits of its coil type.
_GRADE_SHIFT = 16


@dataclass(frozen=True)
class Channels:
    """Channel names in a fixed order, their types, and the CTF grade of the MEG among them."""

    names: tuple[str, ...]
    types: tuple[str, ...]
    grade: int = 0

    def __repr__(self) -> str:
        return ", ".join(f"{self.types.count(kind)} {kind}" for kind in BRAIN_TYPES if kind in self.types)

    def of(self, *types: str) -> np.ndarray:
        """A mask of the channels of these types."""
        return np.isin(self.types, types)

    def pick(self, mask: np.ndarray) -> Channels:
        """Those in `mask`."""
        grade = self.grade if (mask & self.of("mag", "grad")).any() else 0
        return Channels(tuple(compress(self.names, mask)), tuple(compress(self.types, mask)), grade)

    def rows(self, names: Sequence[str], holder: str) -> np.ndarray:
        """Where these channels stand in `names`, the channels of `holder`."""
        place = {name: row for row, name in enumerate(names)}
        if missing := [name for name in self.names if name not in place]:
            raise ValueError(f"Channel {missing[0]} is missing from {holder}; keep it there, or mark it bad and refit.")
        return np.array([place[name] for name in self.names])

    def places(self, info: mne.Info) -> np.ndarray:
        """The position in m of each channel, shape (channels, 3): MEG in the device frame, and EEG in the head's."""
        return np.array([info["chs"][row]["loc"][:3] for row in self.rows(info["ch_names"], "the sensor information")])

    def around_head(self, info: mne.Info) -> np.ndarray:
        """`places`, all in the head frame."""
        places, meg = self.places(info), self.of("mag", "grad")
        if meg.any() and info["dev_head_t"] is not None:
            places[meg] = mne.transforms.apply_trans(info["dev_head_t"], places[meg])
        return places

    def take(self, data: np.ndarray, names: Sequence[str], holder: str) -> np.ndarray:
        """These channels' rows of `data`, of shape (..., names, times), refused unless finite."""
        taken = data[..., self.rows(names, holder), :]
        self.require_finite(np.moveaxis(taken, -2, 0), holder)
        return taken

    def require_finite(self, values: np.ndarray, holder: str) -> None:
        """Refuse `values`, of shape (channels, ...), if they hold NaN or infinity."""
        broken = np.flatnonzero(~np.isfinite(values).all(axis=tuple(range(1, values.ndim))))
        if len(broken):
            name = self.names[broken[0]]
            raise ValueError(
                f"Channel {name} holds NaN or infinity in {holder}; mark it bad with info['bads'].append({name!r})."
            )

    def require_grade(self, info: mne.Info, holder: str) -> None:
        """Refuse `info` if its CTF compensation differs from that of these channels."""
        if (grade := _grade(info, self.names)) != self.grade:
            raise ValueError(
                f"The data have CTF compensation grade {self.grade} and {holder} has grade {grade}; call "
                f"apply_gradient_compensation({grade}) on the data, or remake {holder} at grade {self.grade}."
            )


def brain_channels(info: mne.Info) -> dict[str, str]:
    """The type of each MEG and EEG channel by name, bad ones too; refused past the limit."""
    types = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
    if "csd" in types.values():
        raise ValueError("The data are current source density, which has no lead field; pass the EEG potentials.")
    brain = {name: kind for name, kind in types.items() if kind in BRAIN_TYPES}
    if len(brain) > MAX_CHANNELS:
        raise ValueError(f"{len(brain)} channels are past the limit of {MAX_CHANNELS}; pick fewer.")
    return brain


def common_channels(
    evokeds: Sequence[mne.Evoked], forwards: Sequence[mne.Forward], covariances: Sequence[mne.Covariance]
) -> Channels:
    """The MEG and EEG channels that are present and good everywhere, sorted by type and name."""
    info = evokeds[0].info
    types = brain_channels(info)
    bads = {name for holder in (*(e.info for e in evokeds), *(f["info"] for f in forwards)) for name in holder["bads"]}
    bads |= {name for covariance in covariances for name in covariance["bads"]}
    names = set(types) - bads
    if not names:
        raise ValueError("The data have no good MEG or EEG channel; check the channel types and info['bads'].")
    holders = [("another condition", evoked.ch_names) for evoked in evokeds[1:]]
    holders += [("the forward model", forward["sol"]["row_names"]) for forward in forwards]
    holders += [("the covariance", covariance.ch_names) for covariance in covariances]
    for holder, present in holders:
        absent = names - set(present)
        if absent == names:
            raise ValueError(
                f"The data (channel {min(names)}, ...) have no good channel in common with {holder} ({present[0]}, "
                "...); pass objects made from the same recording, or call rename_channels."
            )
        if absent:
            logger.info(f"peb: leaving out {len(absent)} channel(s) that {holder} lacks, such as {min(absent)}")
        names -= absent
    ordered = tuple(sorted(names - _flat(evokeds, names, types), key=lambda name: (types[name], name)))
    channels = Channels(ordered, tuple(types[name] for name in ordered), _grade(info, ordered))
    for evoked in evokeds[1:]:
        channels.require_grade(evoked.info, "another condition")
    for forward in forwards:
        channels.require_grade(forward["info"], "the forward model")
    return channels


def _flat(evokeds: Sequence[mne.Evoked], names: set[str], types: dict[str, str]) -> set[str]:
    """Channels that recorded nothing. A lone silent electrode is the reference, and stays."""
    flat = set(names)
    for evoked in evokeds:
        flat -= {name for name, live in zip(evoked.ch_names, evoked.data.any(axis=1), strict=True) if live}
    if flat == names:
        raise ValueError("The data are all zeros; check that the recording was read and averaged as intended.")
    electrodes = {name for name in flat if types[name] == "eeg"}
    flat -= electrodes if len(electrodes) == 1 else set()
    if flat:
        logger.info(f"peb: leaving out {len(flat)} channel(s) that are all zeros, such as {min(flat)}")
    return flat


def _grade(info: mne.Info, names: Sequence[str]) -> int:
    used = set(names)
    return max((int(ch["coil_type"]) >> _GRADE_SHIFT for ch in info["chs"] if ch["ch_name"] in used), default=0)
