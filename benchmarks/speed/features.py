"""Every feature, through Python and the command, on a small and a large input, beside the nearest call of a peer."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib
import mne
import pandas as pd
from mne import minimum_norm as mn

import peb
from benchmarks.speed import peers, prediction
from benchmarks.speed.inputs import SIZES, Inputs
from peb.anatomy import fsaverage

Call = Callable[[], object]
# A call is repeated up to this often while it has taken less than this many seconds in all, and its best time counts.
_REPEATS, _PATIENCE = 5, 1.0


class Case(NamedTuple):
    """`ours` and `theirs` take the inputs and give the call to be timed, so nothing that they prepare counts."""

    name: str
    ours: Callable[[Inputs], Call]
    peer: str
    theirs: Callable[[Inputs], Call]


def call(function: Callable, *names: str, **options: object) -> Callable[[Inputs], Call]:
    """`function` of the inputs that have these `names`."""
    return lambda inputs: partial(function, *(getattr(inputs, name) for name in names), **options)


def process(module: str, words: str) -> Callable[[Inputs], Call]:
    """A whole process among the inputs' files. In `words`, {out} is an empty folder, so that no run resumes another."""

    def run(folder: Path, parcels: int) -> None:
        # Installed packages have their bytecode, but a checkout may lack it.
        own = {"PYTHONPATH": str(Path(__file__).resolve().parents[2]), "PYTHONDONTWRITEBYTECODE": ""}
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", module, *(word.format(out=out, parcels=parcels) for word in words.split())]
            subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, check=True)

    return call(run, "files", "parcels")


def _invert(*arguments: object, **options: object) -> object:
    return peb.invert(*arguments, **options).stc


def _with_map(evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance, image: object) -> object:
    return _invert(evoked, forward, cov, priors=["iid", peb.priors.FMRI(image)])


def _group(subjects: list[tuple], forward: mne.Forward) -> object:
    evokeds, covs = zip(*subjects, strict=True)
    return [fit.stc for fit in peb.invert_group(evokeds, forward, covs).fits]


def _fsaverage_forward(info: mne.Info, spacing: str) -> mne.Forward:
    src, bem = fsaverage.template_source_space(spacing), fsaverage.template_bem()
    return mne.make_forward_solution(info, "fsaverage", src, bem, on_inside="ignore")


def _save_and_read(fit: peb.Inversion, folder: Path) -> object:
    fit.save(folder / "a-peb.h5", overwrite=True)
    return peb.read_inversion(folder / "a-peb.h5").stc


def _features(data: str, kinds: list[str]) -> Callable[[Inputs], Call]:
    return lambda x: partial(peb.features.extract, x.fit, getattr(x, data), kinds, labels=x.labels, orthogonalize=False)


def _side(pair: Callable[[Inputs], tuple[Call, Call]], side: int, inputs: Inputs) -> Call:
    return pair(inputs)[side]


def _predict(inputs: Inputs) -> Call:
    prediction.tables(inputs)
    return process("peb", "predict table.csv --participants participants.csv --target age --out {out}/age.csv")(inputs)


_RESPONSE, _FILES = ("evoked", "forward", "cov"), "0-ave.fif --forward a-fwd.fif --cov a-cov.fif --out {out}/a-peb.h5"
_MINIMUM_NORM = "minimum norm", call(peers.minimum_norm, *_RESPONSE)
_LABEL_POWER = "filter, apply_inverse_cov", call(peers.label_power, "raw", "operator", "labels")
_SCRIPT = partial(process, "benchmarks.speed.peers")
CASES = [
    Case(
        "template_forward",
        lambda x: partial(peb.forward.template_forward, x.info, spacing=x.spacing),
        "make_forward_solution",
        call(_fsaverage_forward, "info", "spacing"),
    ),
    *(
        Case(f"invert, {name}", call(_invert, *_RESPONSE, priors=name), *_MINIMUM_NORM)
        for name in ("msp", "iid", "coh")
    ),
    Case("invert, ebb", call(_invert, *_RESPONSE, priors="ebb"), "LCMV", call(peers.beamformer, *_RESPONSE)),
    Case("invert, no covariance", call(_invert, "evoked", "forward"), *_MINIMUM_NORM),
    Case(
        "invert, epochs",
        call(_invert, "epochs", "forward"),
        "shrunk covariance, minimum norm",
        call(peers.of_epochs, "epochs", "forward"),
    ),
    Case(
        "invert, raw",
        call(peb.invert, "raw", "forward", "cov"),
        "apply_inverse_cov",
        call(peers.of_raw, "raw", "forward", "cov"),
    ),
    Case(
        "invert, volume",
        call(_invert, "evoked", "volume", "cov"),
        "minimum norm",
        call(peers.minimum_norm, "evoked", "volume", "cov"),
    ),
    Case(
        "invert, fMRI",
        call(_with_map, *_RESPONSE, "image"),
        "vol_to_surf, minimum norm",
        lambda x: partial(peers.with_map, x.evoked, x.forward, x.cov, x.image, peb.forward.template_subjects_dir()),
    ),
    Case("compare", call(peb.compare, *_RESPONSE), "four methods", call(peers.four_methods, *_RESPONSE)),
    Case(
        "select_covariance",
        call(peb.noise.select_covariance, "epochs"),
        "compute_covariance, 3 of the 5 methods",
        call(mne.compute_covariance, "epochs", tmax=0, method=["diagonal_fixed", "ledoit_wolf", "shrunk"]),
    ),
    Case(
        "apply, evoked",
        call(peb.Inversion.apply, "fit", "evoked"),
        "apply_inverse",
        call(mn.apply_inverse, "evoked", "operator", method="MNE", pick_ori="normal"),
    ),
    Case(
        "apply, epochs",
        call(peb.Inversion.apply, "fit", "few_epochs"),
        "apply_inverse_epochs",
        call(peers.trials, "few_epochs", "operator"),
    ),
    Case(
        "label time courses",
        lambda x: partial(x.fit.apply, x.few_epochs, labels=x.labels),
        "extract_label_time_course",
        call(peers.label_courses, "few_epochs", "operator", "labels"),
    ),
    Case("power", lambda x: partial(x.fit.power, x.raw, labels=x.labels), *_LABEL_POWER),
    Case(
        "invert_group", call(_group, "subjects", "forward"), "minimum norms", call(peers.group, "subjects", "forward")
    ),
    Case("features, power", _features("raw", ["power"]), *_LABEL_POWER),
    Case(
        "features, covariance",
        _features("raw", ["covariance"]),
        "filter, covariance",
        call(peers.band_covariances, "raw"),
    ),
    Case(
        "features, envelopes and spectra",
        _features("few_epochs", ["variability", "correlation", "alpha_peak", "slope"]),
        "apply_hilbert, compute_psd",
        call(peers.envelopes_and_spectra, "few_epochs", "operator", "labels"),
    ),
    Case(
        "save and read",
        call(_save_and_read, "fit", "folder"),
        "operator and estimate",
        lambda x: partial(peers.save_and_read, x.operator, x.fit.stc, x.folder),
    ),
    Case(
        "report",
        lambda x: partial(x.fit.report, x.folder / "a.html", overwrite=True),
        "mne.Report, plot_surf",
        lambda x: partial(
            peers.report, x.evoked, x.cov, x.fit.stc, peb.forward.template_subjects_dir(), x.folder / "b.html"
        ),
    ),
    Case("peb invert", process("peb", f"invert {_FILES}"), "MNE script", _SCRIPT("invert")),
    Case("peb compare", process("peb", f"compare {_FILES}"), "MNE script", _SCRIPT("compare")),
    Case("peb group", process("peb", "group evoked.csv --out {out}/group"), "MNE script", _SCRIPT("group")),
    Case(
        "peb features",
        process("peb", "features raw.csv --labels {parcels} --out {out}/features.csv"),
        "MNE script",
        _SCRIPT("features"),
    ),
    *(
        Case(name, partial(_side, pair, 0), peer, partial(_side, pair, 1))
        for name, (peer, pair) in prediction.PAIRS.items()
    ),
    Case("peb predict", _predict, "scikit-learn script", _SCRIPT("predict")),
]


def processor_time() -> float:
    """Seconds on the processors, of this process and of its finished children."""
    return time.process_time() + sum(os.times()[2:4])


def seconds(timed: Call, clock: Callable[[], float], fewest: int) -> float:
    """The best of at least the `fewest` runs."""
    times: list[float] = []
    while len(times) < fewest or (len(times) < _REPEATS and sum(times) < _PATIENCE):
        start = clock()
        timed()
        times.append(clock() - start)
    return min(times)


def measure(cases: list[Case], size: str, clock: Callable[[], float], fewest: int) -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = SIZES[size](Path(folder))
        for case in cases:
            ours, theirs = (seconds(prepare(inputs), clock, fewest) for prepare in (case.ours, case.theirs))
            print(f"{size}, {case.name}: {ours:.3f} s against {theirs:.3f} s", file=sys.stderr)
            rows.append({"feature": case.name, "peer": case.peer, "input": size, "peb_s": ours, "peer_s": theirs})
    return rows


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose name starts with one of these")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--cpu", action="store_true", help="count processor time instead of the clock's")
    arguments = parser.parse_args()
    chosen = [case for case in CASES if case.name.startswith(tuple(arguments.names) or "")]
    if not chosen:
        parser.error(f"choose from: {'; '.join(case.name for case in CASES)}")
    mne.set_log_level("error")
    matplotlib.use("agg")
    clock = processor_time if arguments.cpu else time.perf_counter
    # The first input is run twice, so that imports and compilation do not count.
    rows = [row for at, size in enumerate(arguments.sizes) for row in measure(chosen, size, clock, 1 if at else 2)]
    table = pd.DataFrame(rows).eval("ratio = peb_s / peer_s").set_index(["feature", "peer", "input"])
    print(table.loc[[case.name for case in chosen]].to_string(float_format="{:.3f}".format))
