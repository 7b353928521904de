"""What `peb invert`, `peb compare` and `peb demo` do."""

import json
import re
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from peb import simulate
from peb.cli.inputs import read_inputs
from peb.forward import template_forward
from peb.inverse import Comparison, Inversion, Model, compare
from peb.inverse.files import writable
from peb.inverse.tables import format_number

# The demo's sources: both auditory cortices and the left hand area, in MNI mm, with their peak times in seconds.
_DEMO_SOURCES = {(-50, -24, 8): 0.09, (50, -20, 8): 0.11, (-38, -24, 55): 0.2}
_DEMO_CURRENT = 40e-9


def run(arguments: Namespace) -> None:
    """Carry out the parsed command."""
    with mne.use_log_level("info" if arguments.verbose else "warning"):
        (_demo if arguments.command == "demo" else _analyse)(arguments)


def _analyse(arguments: Namespace) -> None:
    comparing = arguments.command == "compare"
    names, out = (arguments.models, arguments.out) if comparing else (["+".join(arguments.priors)], arguments.out)
    if not (out or comparing):
        out = re.sub(r"([-_](ave|epo))?\.fif(\.gz)?$", "", Path(arguments.data).name) + "-peb.h5"
    outputs = [writable(path, arguments.overwrite) for path in (out, arguments.report, arguments.nifti) if path]
    paths = [*outputs, *(Path(name) for name in (arguments.data, arguments.forward, arguments.cov) if name)]
    if clashes := [path for path in outputs if sum(path.resolve() == other.resolve() for other in paths) > 1]:
        raise ValueError(f"{clashes[0]} is named twice among the inputs and outputs; give each output its own name.")
    fit_head = arguments.fit_head == "both" or arguments.fit_head or False
    models = {name: Model(priors=re.split("[+,]", name), fit_head=fit_head) for name in names}
    options = {name: getattr(arguments, name) for name in ("tmin", "tmax", "fmin", "fmax", "orientation")}
    # MNE logs to standard output, which is kept for the result.
    with redirect_stdout(sys.stderr):
        evokeds, forward, noise_cov = read_inputs(arguments)
        if arguments.nifti and len(evokeds) > 1:
            raise ValueError(f"--nifti holds one condition and there are {len(evokeds)}; choose one with --condition.")
        held_out = comparing and arguments.held_out
        comparison = compare(evokeds, forward, noise_cov, models=models, held_out=held_out, **options)
    fit = comparison.fits[comparison.best]
    if arguments.nifti:
        fit.save_nifti(arguments.nifti, overwrite=arguments.overwrite)
    if out:
        fit.save(out, overwrite=arguments.overwrite)
    if arguments.report:
        (comparison if comparing else fit).report(arguments.report, overwrite=arguments.overwrite)
    if arguments.json:
        tables = {name: table.to_dict("records") for name, table in _tables(comparison).items()}
        print(json.dumps({"best": comparison.best, **tables, "files": list(map(str, outputs))}, indent=2))
    else:
        _print(comparison, outputs)


def _demo(arguments: Namespace) -> None:
    from peb.report import write_report

    names = (Path("peb-demo.html" if number == 1 else f"peb-demo-{number}.html") for number in count(1))
    path = arguments.report or next(name for name in names if arguments.overwrite or not name.exists())
    path = writable(path, arguments.overwrite)
    places = "; ".join(f"{place} at {1e3 * peak:.0f} ms" for place, peak in _DEMO_SOURCES.items())
    note = (
        f"These data are simulated: MEG and EEG of {len(_DEMO_SOURCES)} patches of {1e9 * _DEMO_CURRENT:.0f} nAm on "
        f"the template head, near MNI {places}."
    )
    print(note, flush=True)
    info = simulate.sensors()
    forward = template_forward(info, spacing="oct5")
    times = np.arange(-0.1, 0.4, 1 / info["sfreq"])
    waveforms = _DEMO_CURRENT * np.exp(-0.5 * ((times - np.c_[list(_DEMO_SOURCES.values())]) / 0.02) ** 2)
    stc = simulate.patches(forward, np.array(list(_DEMO_SOURCES)), waveforms, sfreq=info["sfreq"], tmin=times[0])
    evoked, noise_cov = simulate.recording(forward, info, stc, nave=100, random_state=arguments.seed)
    comparison = compare(evoked, forward, noise_cov)
    write_report(comparison, path, overwrite=arguments.overwrite, note=note)
    _print(comparison, [path])


def _tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    fit = comparison.fits[comparison.best]
    peaks = pd.DataFrame([_peak(fit[condition.name]) for condition in fit.conditions])
    return {
        "models": comparison.to_data_frame().reset_index(),
        "sources": fit.sources,
        "peaks": peaks,
        "head": fit.head,
    }


def _peak(fit: Inversion) -> dict[str, Any]:
    """Where and when a condition's current is largest within the window."""
    (condition,) = fit.conditions
    sizes = np.abs(fit.stc.data) * condition.window(fit.settings["tmin"], fit.settings["tmax"])
    source, sample = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    place = dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * fit.filter.space.positions[source], strict=True))
    return {"condition": condition.name, "source": source, "time": condition.times[sample], **place}


def _print(comparison: Comparison, outputs: list[Path]) -> None:
    titles = {
        "models": "Evidence",
        "sources": f"Sources found by {comparison.best}",
        "peaks": "Largest current",
        "head": "Head",
    }
    for name, table in _tables(comparison).items():
        if len(table):
            print(f"\n{titles[name]}\n{table.to_string(index=False, float_format=format_number)}")
    for path in outputs:
        print(f"\nWrote {path}")
