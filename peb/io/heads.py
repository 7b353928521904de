"""A subject's head: a forward model for each run, from a file or on the template."""

import hashlib
import pickle
from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np

import peb
from peb.forward import template_forward
from peb.forward.lead_fields import Forwards
from peb.io.files import FilePath, atomic
from peb.io.formats import read_forward
from peb.io.progress import step
from peb.results.recording import Recording

# The latest template forward model, by its sensors. Runs often share them, and with a standard montage everyone does.
_latest: dict[str, mne.Forward] = {}


def read_heads(runs: list[list[Recording]], names: Sequence[FilePath], store: Path | None = None) -> Forwards:
    """The forward models for the recordings of all `runs`, as `peb.invert` takes them.

    `names` has one file for all runs, one for each, or none for the template. The folder `store` keeps the template's
    forward models for other processes.
    """
    if len(names) not in (0, 1, len(runs)):
        raise ValueError(f"There are {len(names)} forward models for {len(runs)} files; give one, or one for each.")
    files = {name: read_forward(name) for name in set(names)}
    heads = [
        files[names[number % len(names)]] if names else _template(recording.info, store)
        for number, run in enumerate(runs)
        for recording in (run if len(runs) > 1 else run[:1])
    ]
    return heads if len(runs) > 1 else heads[0]


def _template(info: mne.Info, store: Path | None) -> mne.Forward:
    info = _placed(info)
    channels = [(each["ch_name"], int(each["kind"]), int(each["coil_type"]), each["loc"]) for each in info["chs"]]
    sensors = peb.__version__, channels, *(info[name] for name in ("bads", "dig", "dev_head_t", "comps")), store
    if (key := hashlib.sha256(pickle.dumps(sensors)).hexdigest()) not in _latest:
        _latest.clear()
        with step("making a forward model on the template head"):
            _latest[key] = template_forward(info) if store is None else _stored(info, store / f"{key}-fwd.fif")
    return _latest[key]


def _stored(info: mne.Info, path: Path) -> mne.Forward:
    if not path.exists():
        with atomic(path, overwrite=True) as draft:
            mne.write_forward_solution(draft, template_forward(info))
    # The file has single precision, and the result must not depend on who made it.
    return read_forward(path)


def _placed(info: mne.Info) -> mne.Info:
    """`info` without its MEG if none of that is used, and refused if a good electrode has no position."""
    electrodes = mne.pick_types(info, eeg=True)
    if unplaced := [info.ch_names[at] for at in electrodes if not np.nan_to_num(info["chs"][at]["loc"][:3]).any()]:
        raise ValueError(
            f"{len(unplaced)} of {len(electrodes)} electrodes have no position, such as {', '.join(unplaced[:5])}; "
            "add --montage with a file of positions or a name like easycap-M1, or leave them out with --bads."
        )
    if len(electrodes) and not len(mne.pick_types(info, meg=True, ref_meg=False)):
        return mne.pick_info(info, mne.pick_types(info, eeg=True, exclude=()))
    return info
