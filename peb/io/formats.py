"""Files of recordings, covariances and forward models, through MNE's readers."""

import atexit
import gzip
import io
import shutil
import tempfile
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import mne
import numpy as np

from peb.io.files import FilePath
from peb.io.progress import progress
from peb.results.recording import Recording

# By a part of the name that suggests it. The content decides: each is tried until one reads the file.
type Readers = Mapping[str, Callable[[Path], Any]]

# What a FIF file may turn out to hold, and where that goes.
_PLACES = {
    "forward": "a forward model, which goes after --forward",
    "cov": "a covariance, which goes after --cov",
    "inverse": "an inverse operator",
    "evoked": "evoked responses",
    "epochs": "epochs",
    "raw": "raw data",
}
# A FIF file begins with the number of its first tag.
_FIF_START = (100).to_bytes(4, "big")
# No EEG in volts varies by this much, and all EEG in microvolts does.
_MICROVOLTS = 0.01


def read_forward(name: FilePath) -> mne.Forward:
    """As MNE reads it, or refused in one line."""
    return _read(name, lambda _: {"fwd": mne.read_forward_solution}, "a forward model (*-fwd.fif)")


def read_noise(name: FilePath) -> mne.Covariance | mne.BaseEpochs | mne.io.BaseRaw:
    """A covariance, or a recording of noise."""

    def readers(path: Path) -> Readers:
        return {"cov": mne.read_cov} | {hint: read for hint, read in _readers(path).items() if hint != "ave"}

    return _read(name, readers, "a noise covariance (*-cov.fif), epochs or raw data")


def read_baseline(name: FilePath) -> mne.Covariance | mne.BaseEpochs | mne.io.BaseRaw | list[mne.Evoked]:
    """What `read_noise` reads, or all the averages in a file."""
    expected = "a noise covariance (*-cov.fif), evoked responses, epochs or raw data"
    return _read(name, lambda path: {"cov": mne.read_cov, **_readers(path)}, expected)


def read_data(
    name: FilePath, header: FilePath | None = None, events: FilePath | None = None, electrodes: bool = False
) -> list[Recording]:
    """The averages, epochs or raw data in a file, with their projectors left as they are.

    FieldTrip's data take their sensors from the recording `header`, or else are all `electrodes`. KIT's epochs need a
    file of `events`.
    """
    expected = "evoked responses, epochs or raw data"
    if events:
        found = _read(name, lambda _: {"": partial(mne.read_epochs_kit, events=events)}, "KIT epochs, as --events says")
    elif Path(name).suffix.lower() == ".mat":
        if not (header or electrodes):
            raise ValueError(f"{name} does not say where its sensors are; add --info RECORDING, or for EEG --montage.")
        info = read_data(header)[0].info if header else None
        found = _read(name, lambda _: {"": partial(_fieldtrip, info=info)}, f"FieldTrip's {expected}")
    else:
        found = _read(name, _readers, expected)
    return found if isinstance(found, list) else [found]


def _readers(path: Path) -> Readers:
    if path.name.lower().endswith(".fif.gz") or (path.is_file() and _start(path) == _FIF_START):
        # Projecting at once would spread a channel that is marked bad only later over all the others.
        return {
            "ave": _averages,
            "epo": partial(mne.read_epochs, proj=False, preload=False),
            "raw": mne.io.read_raw_fif,
        }
    makers: dict[str, Readers] = {
        ".avr": {"ave": mne.read_evoked_besa},
        ".mul": {"ave": mne.read_evoked_besa},
        ".mff": {"ave": _mff_averages, "raw": mne.io.read_raw},
        ".set": {"epo": mne.read_epochs_eeglab, "raw": mne.io.read_raw},
    }
    return makers.get(path.suffix.lower(), {"raw": mne.io.read_raw})


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_FIF_START))


def _with_ending(path: Path) -> Path:
    """MNE opens no file whose name lacks an ending. The copy lasts, as raw data are read when they are needed."""
    if path.suffix or not path.is_file():
        return path
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    return shutil.copyfile(path, Path(folder, f"{path.name}.fif"))


def _averages(path: Path) -> list[mne.Evoked]:
    if path.suffix == ".gz":
        # MNE jumps back and forth in the file, and each jump back would unpack it from the start.
        with tempfile.TemporaryDirectory() as folder:
            with gzip.open(path) as packed, (plain := Path(folder, "plain-ave.fif")).open("wb") as file:
                shutil.copyfileobj(packed, file)
            return _averages(plain)
    if evokeds := [evoked for evoked in mne.read_evokeds(path, proj=False) if evoked.kind == "average"]:
        return evokeds
    raise ValueError("it holds no average")


def _mff_averages(path: Path) -> list[mne.Evoked]:
    """MNE's reader starts every average at 0 s, though the file gives the time of its event, in microseconds."""
    evokeds = mne.read_evokeds_mff(path)
    segments = import_module("mffpy").Reader(path).categories.categories
    for evoked in evokeds:
        segment = segments[evoked.comment][0]
        evoked.shift_time(1e-6 * (segment["beginTime"] - segment["evtBegin"]), relative=False)
    return evokeds


def _fieldtrip(path: Path, info: mne.Info | None) -> Recording:
    try:
        from pymatreader import read_mat
    except ImportError as error:
        raise ImportError("FieldTrip's files need pymatreader; run pip install pymatreader") from error
    variables = read_mat(path, ignore_fields=["previous", "cfg"])
    names = [name for name, each in variables.items() if isinstance(each, dict) and {"label", "time"} <= each.keys()]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} structures with labels and times, and not one")
    content = variables[names[0]]
    times = content["time"][0] if isinstance(content["time"], list) else content["time"]
    info = info or mne.create_info(content["label"], 1 / np.diff(times).mean(), "eeg")
    if "avg" in content:
        # MNE's reader starts every average at 0 s.
        recording = mne.read_evoked_fieldtrip(path, info, names[0], names[0]).shift_time(times[0], relative=False)
    else:
        reader = mne.read_epochs_fieldtrip if np.ndim(content["trial"]) > 2 else mne.io.read_raw_fieldtrip
        recording = reader(path, info, names[0])
    if "eeg" in recording and np.nanmedian(recording.get_data("eeg").std(axis=-1)) > _MICROVOLTS:
        progress.warning(f"peb: taking the EEG of {path} to be in microvolts")
        recording.apply_function(lambda data: 1e-6 * data, "eeg")
    return recording


def _read(name: FilePath, readers: Callable[[Path], Readers], expected: str) -> Any:
    path, errors = Path(name).expanduser(), []
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    source = _with_ending(path)
    # What a reader says of a file that is not of its kind would only confuse.
    with warnings.catch_warnings(), mne.use_log_level("warning"), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        # With this warning MNE would read on, and give what lies before the cut.
        warnings.filterwarnings("error", "Invalid tag")
        for _, reader in sorted(readers(path).items(), key=lambda item: item[0] not in path.name):
            try:
                return reader(source)
            except MemoryError, PermissionError:
                raise
            except Exception as error:  # MNE's readers fail on a wrong or cut file with errors of many types
                errors.append(error)
    cut = isinstance(errors[0], RuntimeWarning)
    # A file of the expected kind that could not be read is damaged, and not misplaced.
    if not cut and path.is_file() and (kind := mne.what(source)) in _PLACES and kind not in expected:
        raise ValueError(f"{path} holds {_PLACES[kind]}; in its place, pass {expected}.")
    cause = "it is cut short" if cut else str(errors[0]) or "it is in no format that MNE knows"
    raise ValueError(f"Cannot read {path} ({cause}); pass an intact file of {expected}.") from errors[0]
