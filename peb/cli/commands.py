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
from peb.cli.inputs import read_inputs, read_noise
from peb.cli.models import make_models
from peb.cli.options import fit_options
from peb.forward import template_forward
from peb.forward.sources import read_sources
from peb.forward.volume import require_grid
from peb.inverse import Comparison, Inversion, compare
from peb.inverse.files import atomic, writable
from peb.inverse.inputs import Forwards, activity_of, give_covariance
from peb.inverse.model import default_priors
from peb.inverse.options import Options
from peb.inverse.recording import Recording
from peb.inverse.tables import format_number
from peb.noise import compare_covariances

# The demo's sources: both auditory cortices and the left hand area, in MNI mm, with their peak times in seconds.
_DEMO_SOURCES = {(-50, -24, 8): 0.09, (50, -20, 8): 0.11, (-38, -24, 55): 0.2}
_DEMO_CURRENT = 40e-9


def run(arguments: Namespace) -> int:
    """Carry out the parsed command, and return its exit status."""
    (_demo if arguments.command == "demo" else _analyse)(arguments)
    return 0


def _analyse(arguments: Namespace) -> None:
    comparing, out = arguments.command == "compare", arguments.out
    if not (out or comparing):
        out = re.sub(r"([-_](ave|epo|raw))?\.\w+(\.gz)?$", "", Path(arguments.data[0]).name) + "-peb.h5"
    outputs = _outputs(arguments, out)
    # MNE logs to standard output, which is kept for the result.
    with redirect_stdout(sys.stderr):
        recordings, forward = read_inputs(arguments.data, arguments.forward, arguments)
        noise_cov, estimates = _covariance(arguments, recordings)
        _check_figures(arguments, recordings, forward, noise_cov)
        options = fit_options(arguments)
        models = make_models(arguments, default_priors(activity_of(recordings, Options(**options))))
        held_out = comparing and arguments.held_out
        comparison = compare(recordings, forward, noise_cov, models=models, held_out=held_out, **options)
    fit, tables = comparison.fits[comparison.best], _tables(comparison)
    if estimates:
        tables["covariances"] = estimates.scores.reset_index()
    if arguments.nifti:
        fit.save_nifti(arguments.nifti, overwrite=arguments.overwrite)
    if out:
        fit.save(out, overwrite=arguments.overwrite)
    if arguments.report:
        (comparison if comparing else fit).report(arguments.report, overwrite=arguments.overwrite)
    if arguments.whitening:
        from matplotlib.figure import Figure

        from peb.report import plot_whitening

        with atomic(arguments.whitening, arguments.overwrite) as draft:
            plot_whitening(recordings[0], estimates or noise_cov, Figure()).savefig(draft)
    if arguments.json:
        records = {
            name: table.astype(object).where(table.notna(), None).to_dict("records") for name, table in tables.items()
        }
        print(json.dumps({"best": comparison.best, **records, "files": list(map(str, outputs))}, indent=2))
    else:
        _print(comparison.best, tables, outputs)


def _outputs(arguments: Namespace, out: str | None) -> list[Path]:
    names = (out, arguments.report, arguments.nifti, arguments.whitening)
    outputs = [writable(name, arguments.overwrite) for name in names if name]
    names = (arguments.cov, arguments.empty_room, arguments.baseline_noise, arguments.fmri_mask)
    read = [
        *arguments.data,
        *arguments.forward,
        *arguments.noise,
        *(arguments.fmri or []),
        *names,
        arguments.mri_to_mni,
    ]
    paths = [*outputs, *(Path(name).expanduser() for name in read if name)]
    if clashes := [path for path in outputs if sum(path.resolve() == other.resolve() for other in paths) > 1]:
        raise ValueError(f"{clashes[0]} is named twice among the inputs and outputs; give each output its own name.")
    return outputs


def _covariance(arguments: Namespace, recordings: list[Recording]) -> tuple[mne.Covariance | None, Any]:
    """The covariance that whitens, and the estimates that it was chosen from if it was."""
    source = read_noise(arguments.cov) if arguments.cov else recordings if give_covariance(recordings) else None
    if isinstance(source, mne.Covariance | None):
        if arguments.cov_method:
            raise ValueError("--cov-method needs epochs with a baseline, or a recording after --cov; leave it out.")
        return source, None
    estimates = compare_covariances(source, **({"methods": arguments.cov_method} if arguments.cov_method else {}))
    return estimates.covariances[estimates.best], estimates


def _check_figures(
    arguments: Namespace, recordings: list[Recording], forward: Forwards, noise_cov: mne.Covariance | None
) -> None:
    """Refuse, before the fit, the outputs that it could not give."""
    continuous = isinstance(recordings[0], mne.io.BaseRaw)
    if arguments.nifti:
        require_grid(read_sources(forward[0] if isinstance(forward, list) else forward))
        if continuous or len(recordings) > len(arguments.data):
            raise ValueError("--nifti holds the average of one condition; choose one with --condition.")
    if arguments.whitening and (continuous or noise_cov is None):
        raise ValueError("--whitening needs a response and a covariance; pass epochs, or add --cov.")
    if arguments.whitening and Path(arguments.whitening).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{arguments.whitening} is not the name of a figure; end it in .png, .pdf or .svg.")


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
    _print(comparison.best, _tables(comparison), [path])


def _tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    fit = comparison.fits[comparison.best]
    peaks = pd.DataFrame([_peak(fit[condition.name]) for condition in fit.conditions])
    return {
        "models": comparison.to_data_frame().reset_index(),
        "sources": fit.sources,
        "peaks": peaks,
        "modalities": fit.modalities,
        "components": fit.hyperparameters,
        "head": fit.head,
    }


def _peak(fit: Inversion) -> dict[str, Any]:
    """Where and when a condition's current is largest within the window."""
    (condition,) = fit.conditions
    sizes = np.abs(fit.stc.data) * condition.window(fit.settings["tmin"], fit.settings["tmax"])
    source, sample = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    place = dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * fit.filter.space.positions[source], strict=True))
    return {"condition": condition.name, "source": source, "time": condition.times[sample], **place}


def _print(best: str, tables: dict[str, pd.DataFrame], outputs: list[Path]) -> None:
    titles = {"models": "Evidence", "sources": f"Sources found by {best}", "peaks": "Largest current"}
    for name, table in tables.items():
        if len(table) > (name == "modalities"):
            text = table.to_string(index=False, float_format=format_number, na_rep="")
            print(f"\n{titles.get(name, name.capitalize())}\n{text}")
    for path in outputs:
        print(f"\nWrote {path}")
