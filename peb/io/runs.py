"""The conditions and channels that the user chose, from the files of one subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np
from mne.event import match_event_names

from peb.io.files import FilePath
from peb.io.formats import read_data
from peb.results.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What is taken from the files: see ``--condition``, ``--channels``, ``--bads`` and ``--montage``."""

    conditions: Sequence[str] = ()
    channels: str | None = None
    bads: Sequence[str] = ()
    montage: FilePath | None = None


def read_runs(
    data: Sequence[FilePath], choice: Choice, header: FilePath | None = None, events: FilePath | None = None
) -> list[list[Recording]]:
    """The chosen conditions in each of the files `data`. `header` and `events` are as for `read_data`."""
    montage = read_montage(choice.montage) if choice.montage else None
    files = [read_data(name, header, events, electrodes=montage is not None) for name in data]
    names = list(dict.fromkeys(name for file in files for each in file for name in _names(each)))
    wanted = _wanted(choice.conditions, names, data[0])
    runs = [_conditions(file, wanted) for file in files]
    if not any(runs):
        raise ValueError(f"{data[0]} holds no trial; check what was rejected when it was made.")
    for path, run in zip(data, runs, strict=True):
        for recording in run:
            _mark(recording, path, choice)
            if montage is not None:
                recording.set_montage(montage, match_case=False, on_missing="ignore", verbose="error")
    return runs


def read_montage(name: FilePath) -> mne.channels.DigMontage:
    """One of MNE's by its name, or a file of electrode positions."""
    if not (path := Path(name).expanduser()).is_file():
        try:
            return mne.channels.make_standard_montage(str(name))
        except ValueError as error:
            known = ", ".join(mne.channels.get_builtin_montages())
            raise ValueError(
                f"The montage {str(name)!r} is no file, and none of MNE's; choose from {known}."
            ) from error
    try:
        return mne.channels.read_dig_fif(path) if path.suffix == ".fif" else mne.channels.read_custom_montage(path)
    except Exception as error:  # as with MNE's other readers, of many types
        raise ValueError(f"Cannot read {path} ({error}); pass a file of electrode positions that MNE reads.") from error


def _names(recording: Recording) -> list[str]:
    if isinstance(recording, mne.BaseEpochs):
        return [name for name, code in recording.event_id.items() if code in recording.events[:, 2]]
    return [recording.comment or ""] if isinstance(recording, mne.Evoked) else []


def _wanted(asked: Sequence[str], names: list[str], path: FilePath) -> dict[str, list[str]]:
    """The `names` that each condition stands for: itself, or else all that have its tags."""
    wanted = {
        each: [each] if each in names else match_event_names(names, [each], on_missing="ignore")
        for each in asked or names
    }
    owners: dict[str, str] = {}
    for condition, matched in wanted.items():
        if not matched:
            remedy = f"choose from {names}" if names else "raw data have none, so leave it out"
            raise ValueError(f"{path} has no condition {condition!r}; {remedy}.")
        for name in matched:
            if (other := owners.setdefault(name, condition)) != condition:
                raise ValueError(f"{other!r} and {condition!r} would both count {name!r}; fit them one at a time.")
    return wanted


def _conditions(file: list[Recording], wanted: dict[str, list[str]]) -> list[Recording]:
    """The trials of a tag are pooled, as in MNE. Averages stay apart, since some may be contrasts."""
    if isinstance(file[0], mne.BaseEpochs):
        pooled = (_trials(file[0], condition, names) for condition, names in wanted.items())
        return [epochs for epochs in pooled if epochs is not None]
    if isinstance(file[0], mne.Evoked):
        return [evoked for names in wanted.values() for evoked in file if _names(evoked)[0] in names]
    return file


def _trials(epochs: mne.BaseEpochs, condition: str, names: list[str]) -> mne.BaseEpochs | None:
    codes = [epochs.event_id[name] for name in names if name in epochs.event_id]
    if not (mask := np.isin(epochs.events[:, 2], codes)).any():
        return None
    chosen = epochs[mask].load_data()
    chosen.events[:, 2], chosen.event_id = codes[0], {condition: codes[0]}
    return chosen


def _mark(recording: Recording, path: FilePath, choice: Choice) -> None:
    if unknown := [name for name in choice.bads if name not in recording.ch_names]:
        raise ValueError(f"{path} has no channel {unknown[0]!r}; check the spelling of the bad channels.")
    bads = {*recording.info["bads"], *choice.bads}
    if choice.channels:
        # Picking would drop the reference sensors that a template forward model of compensated data needs.
        wanted = ("mag", "grad") if choice.channels == "meg" else (choice.channels,)
        types = dict(zip(recording.ch_names, recording.get_channel_types(), strict=True))
        if not any(kind in wanted for kind in types.values()):
            present = ", ".join(sorted(set(types.values())))
            raise ValueError(f"{path} has no {choice.channels} channel, only {present}; change --channels.")
        bads |= {name for name, kind in types.items() if kind not in (*wanted, "ref_meg")}
    recording.info["bads"] = sorted(bads)
