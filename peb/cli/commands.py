"""What `peb invert` and `peb compare` do."""

import re
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import mne

from peb.cli.inputs import read_inputs, read_noise
from peb.cli.models import make_models
from peb.cli.options import fit_options
from peb.cli.printing import fit_tables, print_fit, print_json
from peb.forward.sources import read_sources
from peb.forward.volume import require_grid
from peb.inverse import compare
from peb.inverse.files import atomic, writable
from peb.inverse.inputs import Forwards, activity_of, give_covariance
from peb.inverse.model import default_priors
from peb.inverse.options import Options
from peb.inverse.recording import Recording
from peb.noise import compare_covariances


def run(arguments: Namespace) -> int:
    """Carry out the parsed command, and return its exit status."""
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
    fit, tables = comparison.fits[comparison.best], fit_tables(comparison)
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
        print_json({"best": comparison.best, **tables, "files": list(map(str, outputs))})
    else:
        print_fit(comparison.best, tables, outputs)
    return 0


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
