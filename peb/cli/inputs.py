"""Read the files that the command is given."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mne

from peb.forward import template_forward
from peb.inverse.files import FilePath
from peb.inverse.inputs import Forwards
from peb.inverse.recording import Recording

_EPOCHS_NAME = re.compile(r"[-_]epo\.fif(\.gz)?$")
_COVARIANCE_NAME = re.compile(r"cov\.fif(\.gz)?$")
# MNE's names for continuous FIF files, and the formats of other makers.
_RAW_NAME = re.compile(r"(raw|_sss|_tsss|_meg|_eeg)\.fif(\.gz)?$|\.(ds|edf|bdf|vhdr|set|con|sqd|mff|cnt)$", re.I)


def read_inputs(
    data: Sequence[FilePath], forwards: Sequence[FilePath], choice: Namespace
) -> tuple[list[Recording], Forwards]:
    """The recordings in the files `data`, and their forward models: the template's unless `forwards` names files.

    Several files are runs, with a forward model each or one for all. `choice` has `condition`, `channels` and `bads`.
    """
    if len(forwards) not in (0, 1, len(data)):
        raise ValueError(f"There are {len(forwards)} forward models for {len(data)} files; give one, or one for each.")
    files = [_read(name, _conditions, "evoked responses (*-ave.fif), epochs (*-epo.fif) or raw data") for name in data]
    names = list(dict.fromkeys(name for conditions in files for name, _ in conditions))
    if unknown := [name for name in choice.condition or [] if name not in names]:
        raise ValueError(f"{data[0]} has no condition {unknown[0]!r}; choose from {names}.")
    heads = [_read(name, mne.read_forward_solution, "a forward model (*-fwd.fif)") for name in forwards]
    recordings, runs = [], []
    for number, (path, conditions) in enumerate(zip(data, files, strict=True)):
        if chosen := [_marked(each, path, choice) for name, each in conditions if name in (choice.condition or names)]:
            recordings += chosen
            runs += [heads[number % len(heads)] if heads else template_forward(chosen[0].info)] * len(chosen)
    return recordings, runs if len(data) > 1 else runs[0]


def read_noise(name: FilePath) -> mne.Covariance | mne.BaseEpochs | mne.io.BaseRaw:
    """A covariance, or a recording of noise."""

    def reader(path: Path, verbose: str) -> Any:
        recorded = _EPOCHS_NAME.search(path.name) or (
            _RAW_NAME.search(path.name) and not _COVARIANCE_NAME.search(path.name)
        )
        return _recording(path, verbose) if recorded else mne.read_cov(path, verbose=verbose)

    return _read(name, reader, "a noise covariance (*-cov.fif), epochs (*-epo.fif) or raw data (*raw.fif)")


def _marked(recording: Recording, path: FilePath, choice: Namespace) -> Recording:
    if unknown := [name for name in choice.bads if name not in recording.ch_names]:
        raise ValueError(f"{path} has no channel {unknown[0]!r}; check the spelling after --bads.")
    bads = {*recording.info["bads"], *choice.bads}
    if choice.channels:
        # Picking would drop the reference sensors that a template forward model of compensated data needs.
        wanted = ("mag", "grad") if choice.channels == "meg" else (choice.channels,)
        types = zip(recording.ch_names, recording.get_channel_types(), strict=True)
        bads |= {name for name, kind in types if kind not in (*wanted, "ref_meg")}
    recording.info["bads"] = sorted(bads)
    return recording


def _recording(path: Path, verbose: str) -> mne.BaseEpochs | mne.io.BaseRaw:
    return (mne.read_epochs if _EPOCHS_NAME.search(path.name) else mne.io.read_raw)(path, verbose=verbose)


def _conditions(path: Path, verbose: str) -> list[tuple[str, Recording]]:
    if _EPOCHS_NAME.search(path.name):
        epochs = _recording(path, verbose)
        masks = {name: epochs.events[:, 2] == code for name, code in epochs.event_id.items()}
        return [(name, epochs if mask.all() else epochs[mask]) for name, mask in masks.items() if mask.any()]
    if _RAW_NAME.search(path.name):
        return [("", _recording(path, verbose))]
    evokeds = [evoked for evoked in mne.read_evokeds(path, verbose=verbose) if evoked.kind == "average"]
    if not evokeds:
        raise ValueError("it holds no average")
    return [(evoked.comment, evoked) for evoked in evokeds]


def _read(name: FilePath, reader: Callable[..., Any], expected: str) -> Any:
    path = Path(name).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        return reader(path, verbose="error")
    except Exception as error:  # MNE's readers fail on a wrong or cut file with errors of many types
        raise ValueError(f"Cannot read {path} ({error}); pass an intact file of {expected}.") from error
