"""The command's arguments and help."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

_EXAMPLES = """examples:
  peb demo
  peb invert a-ave.fif --forward a-fwd.fif --cov a-cov.fif --report a.html
  peb invert eeg-ave.fif --condition tone --tmin 0.05 --tmax 0.2
  peb compare a-ave.fif --forward a-fwd.fif --cov a-cov.fif --models iid iid+coh msp
"""


def make_parser() -> ArgumentParser:
    """The parser of `peb invert`, `peb compare` and `peb demo`."""
    description = "Bayesian M/EEG source imaging by parametric empirical Bayes."
    parser = ArgumentParser("peb", None, description, _EXAMPLES, formatter_class=RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)

    invert = _command(commands, "invert", "estimate the sources of an evoked response")
    _add_inputs(invert)
    invert.add_argument("--priors", nargs="+", default=["msp"], help="any of msp (the default), iid, coh and ebb")
    _add_outputs(invert, "the result file (default: DATA's name with -peb.h5, in the current folder)")

    compare = _command(commands, "compare", "rank priors by free energy")
    _add_inputs(compare)
    models = ["msp", "iid", "coh", "ebb"]
    compare.add_argument("--models", nargs="+", default=models, help="priors, or sums like iid+coh (default: all four)")
    compare.add_argument("--held-out", action="store_true", help="also give the error in predicting held-out sensors")
    _add_outputs(compare, "save the best model's result")

    demo = _command(commands, "demo", "simulate MEG and EEG on the template head, and compare the priors")
    demo.add_argument("--seed", type=int, default=0, help="of the simulated noise (default: 0)")
    demo.add_argument(
        "--report", metavar="FILE", help="the HTML report (default: peb-demo.html, or the next free name)"
    )
    return parser


def _command(commands: Any, name: str, summary: str) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the log, and the traceback of an error")
    return parser


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="evoked responses (*-ave.fif), or epochs (*-epo.fif) to average")
    parser.add_argument("--forward", "--fwd", metavar="FILE", help="a forward model (default: the template head)")
    parser.add_argument("--cov", "--noise-cov", metavar="FILE", help="a noise covariance (default: white noise)")
    parser.add_argument("--condition", action="append", metavar="NAME", help="fit this condition; repeat for more")
    parser.add_argument("--channels", choices=["meg", "eeg", "mag", "grad"], help="use only these sensors")
    parser.add_argument("--bads", nargs="+", default=[], metavar="NAME", help="further channels to leave out")
    for name, meaning in (("tmin", "start"), ("tmax", "end")):
        parser.add_argument(f"--{name}", type=float, metavar="S", help=f"the {meaning} of the window, in seconds")
    for name, meaning in (("fmin", "lower"), ("fmax", "upper")):
        parser.add_argument(f"--{name}", type=float, metavar="HZ", help=f"the {meaning} edge of the band")
    parser.add_argument("--orientation", choices=["fixed", "loose", "free"], help="of the currents (default: loose)")
    parser.add_argument(
        "--fit-head", choices=["coregistration", "skull", "both"], help="estimate these by free energy (slow)"
    )


def _add_outputs(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("-o", "--out", metavar="FILE", help=out)
    parser.add_argument("--report", metavar="FILE", help="write an HTML report")
    parser.add_argument("--nifti", metavar="FILE", help="write one condition's currents in a volume as NIfTI")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
