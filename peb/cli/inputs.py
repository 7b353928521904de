"""Read the files that the command is given."""

import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne

from peb.forward import template_forward

_EPOCHS_NAME = re.compile(r"[-_]epo\.fif(\.gz)?$")


def read_inputs(arguments: Namespace) -> tuple[list[mne.Evoked], mne.Forward, mne.Covariance | None]:
    """The chosen conditions, the forward model or else the template's, and the noise covariance if there is one."""
    evokeds = _read(arguments.data, _conditions, "evoked responses (*-ave.fif) or epochs (*-epo.fif)")
    names = [evoked.comment for evoked in evokeds]
    if unknown := [name for name in arguments.condition or [] if name not in names]:
        raise ValueError(f"{arguments.data} has no condition {unknown[0]!r}; choose from {names}.")
    evokeds = [evoked for evoked in evokeds if evoked.comment in (arguments.condition or names)]
    for evoked in evokeds:
        if unknown := [name for name in arguments.bads if name not in evoked.ch_names]:
            raise ValueError(f"{arguments.data} has no channel {unknown[0]!r}; check the spelling after --bads.")
        evoked.info["bads"] = sorted({*evoked.info["bads"], *arguments.bads})
        if arguments.channels:
            # Picking would drop the reference sensors that a template forward model of compensated data needs.
            wanted = ("mag", "grad") if arguments.channels == "meg" else (arguments.channels,)
            types = zip(evoked.ch_names, evoked.get_channel_types(), strict=True)
            evoked.info["bads"] += [name for name, kind in types if kind not in (*wanted, "ref_meg")]
    noise_cov = arguments.cov and _read(arguments.cov, mne.read_cov, "a noise covariance (*-cov.fif)")
    if not arguments.forward:
        return evokeds, template_forward(evokeds[0].info), noise_cov
    return evokeds, _read(arguments.forward, mne.read_forward_solution, "a forward model (*-fwd.fif)"), noise_cov


def _conditions(path: Path, verbose: str) -> list[mne.Evoked]:
    if _EPOCHS_NAME.search(path.name):
        return mne.read_epochs(path, verbose=verbose).average(by_event_type=True)
    evokeds = [evoked for evoked in mne.read_evokeds(path, verbose=verbose) if evoked.kind == "average"]
    if not evokeds:
        raise ValueError("it holds no average")
    return evokeds


def _read(name: str, reader: Callable[..., Any], expected: str) -> Any:
    path = Path(name).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        return reader(path, verbose="error")
    except Exception as error:  # MNE's readers fail on a wrong or cut file with errors of many types
        raise ValueError(f"Cannot read {path} ({error}); pass an intact file of {expected}.") from error
