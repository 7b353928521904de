"""The arguments and help of `peb invert` and `peb compare`."""

from argparse import ArgumentParser
from typing import Any

from peb.cli.arguments.options import PRIOR_NAMES, SUBJECTS_DIR, add_command, add_data_options

_INVERT = """
    peb invert a-ave.fif --forward a-fwd.fif --cov a-cov.fif --report a.html
    peb invert eeg-ave.fif --condition tone --tmin 0.05 --tmax 0.2
    peb invert epochs.set --montage easycap-M1 --bads VEOG --condition auditory --json
    peb invert rest_raw.fif --forward a-fwd.fif --cov room_raw.fif --fmin 8 --fmax 13
    peb invert run1-ave.fif run2-ave.fif --forward run1-fwd.fif --forward run2-fwd.fif
"""
_COMPARE = """
    peb compare a-ave.fif --forward a-fwd.fif --cov a-cov.fif --models iid iid+coh msp
    peb compare a-epo.fif --forward a-fwd.fif --empty-room room_raw.fif --fmri spmT_0001.nii
    peb compare eeg-ave.fif --held-out --report priors.html --out best-peb.h5
"""


def add_fit_commands(commands: Any) -> None:
    """The two commands that fit one subject."""
    _add_invert(commands)
    _add_compare(commands)


def _add_invert(commands: Any) -> None:
    parser = add_command(commands, "invert", "estimate the sources of a response or a rhythm", examples=_INVERT)
    parser.add_argument("--priors", nargs="+", metavar="NAME", help=PRIOR_NAMES)
    parser.add_argument(
        "--validate", action="store_true", help="check the fit by held-out sensors, split halves and sign flips (slow)"
    )
    _add_files(parser, "the result file (default: DATA's name with -peb.h5, in the current folder)")


def _add_compare(commands: Any) -> None:
    parser = add_command(commands, "compare", "rank priors by free energy", examples=_COMPARE)
    parser.add_argument(
        "--models",
        nargs="+",
        metavar="MODEL",
        help="priors, or sums like iid+fmri+empty-room (default: the four priors, or what each further component adds)",
    )
    parser.add_argument("--held-out", action="store_true", help="also give the error in predicting held-out sensors")
    _add_files(parser, "save the best model's result")


def _add_files(parser: ArgumentParser, out: str) -> None:
    """What `invert` and `compare` share."""
    parser.usage = "%(prog)s DATA [DATA ...] [options]"
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="evoked responses, epochs or raw data in a format that MNE reads; several files are runs",
    )
    _add_outputs(parser.add_argument_group("outputs"), out)
    _add_head(parser.add_argument_group("head"))
    data = add_data_options(parser)
    data.add_argument("--info", metavar="FILE", help="for FieldTrip's data: the recording that they came from")
    data.add_argument("--events", metavar="FILE", help="for KIT's epochs: their events")
    kinds = "Each FILE is a covariance, epochs or raw data; for --cov and --baseline-noise, also averages."
    _add_noise(parser.add_argument_group("noise", kinds))
    _add_fmri(parser.add_argument_group("fMRI priors"))


def _add_head(group: Any) -> None:
    group.add_argument(
        "--forward",
        "--fwd",
        action="append",
        default=[],
        metavar="FILE",
        help="a forward model; repeat for each run (default: the template head)",
    )
    group.add_argument(
        "--fit-head", choices=["coregistration", "skull", "both"], help="estimate these by free energy (slow)"
    )
    group.add_argument("--subjects-dir", metavar="DIR", help=SUBJECTS_DIR)


def _add_noise(group: Any) -> None:
    group.add_argument(
        "--cov", "--noise-cov", metavar="FILE", help="what whitens (default: from the trials or the baseline)"
    )
    group.add_argument("--cov-method", nargs="+", metavar="NAME", help="estimators to choose among (default: all five)")
    group.add_argument("--empty-room", metavar="FILE", help="add a component for the empty room")
    group.add_argument("--baseline-noise", metavar="FILE", help="add a component for the time before 0 s")
    group.add_argument("--noise", action="append", default=[], metavar="FILE", help="add a component of your own")
    group.add_argument("--white-noise", action="store_true", help="add white noise on each type of sensor")


def _add_fmri(group: Any) -> None:
    group.add_argument("--fmri", action="append", metavar="MAP", help="a NIfTI map; or twice, left and right overlays")
    group.add_argument("--fmri-threshold", type=float, metavar="HEIGHT", help="(default: 3.1)")
    group.add_argument("--fmri-extent", type=int, metavar="N", help="the fewest voxels or vertices of a cluster")
    group.add_argument("--fmri-sign", choices=["positive", "negative", "both"], help="(default: positive)")
    group.add_argument("--fmri-space", choices=["mni", "subject"], help="(default: mni)")
    group.add_argument("--fmri-mask", metavar="FILE", help="grey matter, through which voxels reach the cortex")
    group.add_argument("--fmri-global", action="store_true", help="one component for all clusters")
    group.add_argument("--fmri-graded", action="store_true", help="weigh sources by the statistic")
    group.add_argument("--fmri-coherent", action="store_true", help="let each cluster's sources move together")
    group.add_argument("--mri-to-mni", metavar="FILE", help="a 4 x 4 matrix in mm, as text")


def _add_outputs(group: Any, out: str) -> None:
    group.add_argument("-o", "--out", metavar="FILE", help=out)
    group.add_argument("--report", metavar="FILE", help="write an HTML report")
    group.add_argument("--nifti", metavar="FILE", help="write one condition's currents in a volume as NIfTI")
    group.add_argument("--whitening", metavar="FILE", help="draw the whitened response, as PNG, PDF or SVG")
