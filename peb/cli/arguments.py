"""The command's arguments and help."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

from peb.cli.cohort_arguments import add_cohort_commands
from peb.cli.options import add_command, add_data_options

_EXAMPLES = """examples:
  peb demo
  peb invert a-ave.fif --forward a-fwd.fif --cov a-cov.fif --report a.html
  peb invert eeg-ave.fif --condition tone --tmin 0.05 --tmax 0.2
  peb compare a-ave.fif --forward a-fwd.fif --cov a-cov.fif --models iid iid+coh msp
  peb compare a-epo.fif --forward a-fwd.fif --empty-room room_raw.fif --fmri spmT_0001.nii
  peb invert run1-ave.fif run2-ave.fif --forward run1-fwd.fif --forward run2-fwd.fif
  peb group people.csv --out results --tmin 0.05 --tmax 0.2
  peb features people.csv --out features.csv --features power slope alpha_peak
"""


def make_parser() -> ArgumentParser:
    """The parser of `peb` and its commands."""
    description = "Bayesian M/EEG source imaging by parametric empirical Bayes."
    parser = ArgumentParser("peb", None, description, _EXAMPLES, formatter_class=RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)

    invert = add_command(commands, "invert", "estimate the sources of an evoked response")
    _add_inputs(invert)
    invert.add_argument(
        "--priors", nargs="+", help="any of msp (the default for a response), iid, coh, ebb and ebb-depth"
    )
    _add_outputs(invert, "the result file (default: DATA's name with -peb.h5, in the current folder)")

    compare = add_command(commands, "compare", "rank priors by free energy")
    _add_inputs(compare)
    compare.add_argument(
        "--models",
        nargs="+",
        help="priors, or sums like iid+fmri+empty-room (default: the four priors, or what each further component adds)",
    )
    compare.add_argument("--held-out", action="store_true", help="also give the error in predicting held-out sensors")
    _add_outputs(compare, "save the best model's result")

    add_cohort_commands(commands)

    demo = add_command(
        commands, "demo", "simulate MEG and EEG on the template head, and compare the priors", "peb.cli.demo"
    )
    demo.add_argument("--seed", type=int, default=0, help="of the simulated noise (default: 0)")
    demo.add_argument(
        "--report", metavar="FILE", help="the HTML report (default: peb-demo.html, or the next free name)"
    )
    return parser


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="evoked responses (*-ave.fif), epochs (*-epo.fif) or raw data; several files are runs",
    )
    parser.add_argument(
        "--forward",
        "--fwd",
        action="append",
        default=[],
        metavar="FILE",
        help="a forward model; repeat for each run (default: the template head)",
    )
    parser.add_argument(
        "--fit-head", choices=["coregistration", "skull", "both"], help="estimate these by free energy (slow)"
    )
    add_data_options(parser)
    _add_noise(parser.add_argument_group("noise", "Each FILE is a covariance (*-cov.fif), epochs or raw data."))
    _add_fmri(parser.add_argument_group("fMRI priors"))


def _add_noise(group: Any) -> None:
    group.add_argument(
        "--cov", "--noise-cov", metavar="FILE", help="what whitens (default: the baseline of epochs, else white noise)"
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
    group.add_argument("--subjects-dir", metavar="DIR", help="FreeSurfer's (default: MNE's SUBJECTS_DIR)")
    group.add_argument("--mri-to-mni", metavar="FILE", help="a 4 x 4 matrix in mm, as text")


def _add_outputs(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("-o", "--out", metavar="FILE", help=out)
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
    parser.add_argument("--nifti", metavar="FILE", help="write one condition's currents in a volume as NIfTI")
    parser.add_argument("--whitening", metavar="FILE", help="draw the whitened response, as PNG, PDF or SVG")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
