"""What `peb invert` and `peb compare` share: read, fit, write and print."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne

from peb.anatomy.sources import read_sources
from peb.anatomy.volume import require_grid
from peb.cli.arguments.options import data_options, fit_options
from peb.cli.messages import mne_log
from peb.cli.models import Names, make_models
from peb.cli.outputs import free_outputs
from peb.cli.summary import fit_tables, print_fit
from peb.inverse import compare
from peb.inverse.inputs import activity_of, give_covariance
from peb.inverse.model import default_priors
from peb.inverse.options import Options
from peb.io.files import atomic
from peb.io.formats import read_baseline
from peb.io.heads import read_heads
from peb.io.progress import step
from peb.io.runs import Choice, read_runs
from peb.noise import compare_covariances
from peb.results import Comparison, Inversion
from peb.results.recording import Recording, default_window
from peb.sensors.spectra import time_mask

# The arguments that name files to be read.
_INPUTS = ("data", "forward", "cov", "empty_room", "baseline_noise", "noise", "montage", "info", "events")
_FMRI_INPUTS = ("fmri", "fmri_mask", "mri_to_mni")
_ENDINGS = {"nifti": (".nii", ".nii.gz"), "whitening": (".png", ".pdf", ".svg")}


def fit_and_print(
    arguments: Namespace, names: Names, *, held_out: bool, reported: Callable[[Comparison], Comparison | Inversion]
) -> None:
    """Fit the models that `names` gives. The best one is saved, and the report is of the `reported` result."""
    outputs = _outputs(arguments)
    with mne_log(arguments):
        comparison, estimates = _fit_and_write(arguments, names, held_out, reported)
        tables = fit_tables(comparison) | ({"covariances": estimates.scores.reset_index()} if estimates else {})
    print_fit(comparison.best, tables, outputs, arguments.json, comparison.fits[comparison.best].validation)


def _fit_and_write(
    arguments: Namespace, names: Names, held_out: bool, reported: Callable[[Comparison], Comparison | Inversion]
) -> tuple[Comparison, Any]:
    options = fit_options(arguments) | {"subjects_dir": arguments.subjects_dir}
    checked = Options.named(options)
    with step("reading the data"):
        runs = read_runs(arguments.data, Choice(**data_options(arguments)), arguments.info, arguments.events)
        recordings = [recording for run in runs for recording in run]
        _check_request(arguments, recordings)
        models = make_models(arguments, names, default_priors(activity_of(recordings, checked)))
    noise_cov, estimates = _covariance(arguments, recordings)
    forward = read_heads(runs, arguments.forward)
    if arguments.nifti:
        require_grid(read_sources(forward[0] if isinstance(forward, list) else forward))
    with step(f"fitting {', '.join(models)}"):
        comparison = compare(recordings, forward, noise_cov, models=models, held_out=held_out, **options)
    if getattr(arguments, "validate", False):
        with step("validating the fit"):
            comparison.fits[comparison.best].validate()
    with step("writing the results"):
        _write(arguments, comparison.fits[comparison.best], reported(comparison))
        if arguments.whitening:
            _draw_whitening(arguments, recordings[0], estimates or noise_cov)
    return comparison, estimates


def _outputs(arguments: Namespace) -> list[Path]:
    for option, endings in _ENDINGS.items():
        if (name := getattr(arguments, option)) and not name.endswith(endings):
            raise ValueError(f"{name} is no name for the file of --{option}; end it in {' or '.join(endings)}.")
    given = [getattr(arguments, name) for name in (*_INPUTS, *_FMRI_INPUTS)]
    read = [name for value in given for name in (value if isinstance(value, list) else [value])]
    written = arguments.out, arguments.report, arguments.nifti, arguments.whitening
    return free_outputs(written, read, arguments.overwrite)


def _check_request(arguments: Namespace, recordings: list[Recording]) -> None:
    """Refuse what the recordings cannot give, before the covariance, the head and the fit take their time."""
    for each in recordings:
        window = default_window(each.times, arguments.tmin, arguments.tmax)
        time_mask(each.times, each.info["sfreq"], *window, "The window")
        if arguments.baseline:
            time_mask(each.times, each.info["sfreq"], arguments.baseline[0], arguments.baseline[1], "The baseline")
    continuous = any(isinstance(each, mne.io.BaseRaw) for each in recordings)
    if arguments.nifti and not arguments.forward:
        raise ValueError("--nifti needs sources in a volume, and the template's lie on the cortex; add --forward.")
    if arguments.nifti and (continuous or len({_name(each) for each in recordings}) > 1):
        raise ValueError("--nifti holds the average of one condition; choose one with --condition.")
    if arguments.whitening and (continuous or not (arguments.cov or give_covariance(recordings))):
        raise ValueError("--whitening needs a response and a covariance; pass epochs, or add --cov.")


def _name(response: mne.Evoked | mne.BaseEpochs) -> str:
    return response.comment if isinstance(response, mne.Evoked) else next(iter(response.event_id))


def _covariance(arguments: Namespace, recordings: list[Recording]) -> tuple[mne.Covariance | None, Any]:
    """The covariance that whitens, and the estimates that it was chosen from if it was."""
    asked = (arguments.cov_method or arguments.whitening) and give_covariance(recordings)
    source = read_baseline(arguments.cov) if arguments.cov else recordings if asked else None
    if isinstance(source, mne.Covariance | None):
        if arguments.cov_method:
            raise ValueError("--cov-method needs epochs with a baseline, or a recording after --cov; leave it out.")
        return source, None
    with step("choosing the noise covariance"):
        estimates = compare_covariances(source, **({"methods": arguments.cov_method} if arguments.cov_method else {}))
    return estimates.covariances[estimates.best], estimates


def _write(arguments: Namespace, fit: Inversion, reported: Comparison | Inversion) -> None:
    overwrite = arguments.overwrite
    if arguments.out:
        fit.save(arguments.out, overwrite=overwrite)
    if arguments.nifti:
        fit.save_nifti(arguments.nifti, overwrite=overwrite)
    if arguments.report:
        reported.report(arguments.report, overwrite=overwrite)


def _draw_whitening(arguments: Namespace, response: Recording, covariances: Any) -> None:
    from matplotlib.figure import Figure

    from peb.report import plot_whitening

    with atomic(arguments.whitening, arguments.overwrite) as draft:
        plot_whitening(response, covariances, Figure()).savefig(draft)
