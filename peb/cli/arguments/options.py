"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from textwrap import dedent, indent
from typing import Any

PRIOR_NAMES = "any of msp, iid, coh, ebb and ebb-depth (default: msp for a response, else ebb-depth)"
SUBJECTS_DIR = "FreeSurfer's, for anatomical names and registration (default: MNE's SUBJECTS_DIR)"


def add_command(commands: Any, name: str, summary: str, *, examples: str = "") -> ArgumentParser:
    """A subcommand with the options that all have, and `examples` of it, one to a line.

    The function `run` of the module of that `name` in `peb.cli.commands` carries it out.
    """
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog="examples:\n" + indent(dedent(examples).strip(), "  "),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
    level = parser.add_mutually_exclusive_group()
    level.add_argument("-v", "--verbose", action="store_true", help="show the log, and the traceback of an error")
    level.add_argument("-q", "--quiet", action="store_true", help="show no progress and no warnings")
    return parser


def add_data_options(parser: ArgumentParser) -> Any:
    """Which of the data are read, and how the priors are fitted to them. Gives the first of the two groups."""
    data = parser.add_argument_group("data")
    data.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="NAME",
        help="a name or a tag; repeat for more (default: all)",
    )
    data.add_argument("--channels", choices=["meg", "eeg", "mag", "grad"], help="use only these sensors")
    data.add_argument("--bads", nargs="+", action="extend", default=[], metavar="NAME", help="channels to leave out")
    data.add_argument("--montage", metavar="NAME|FILE", help="electrode positions, such as easycap-M1 or cap.elc")
    fit = parser.add_argument_group("fit")
    for name, meaning in (("tmin", "start"), ("tmax", "end")):
        fit.add_argument(f"--{name}", type=float, metavar="S", help=f"the {meaning} of the window, in seconds")
    for name, meaning in (("fmin", "lower"), ("fmax", "upper")):
        fit.add_argument(f"--{name}", type=float, metavar="HZ", help=f"the {meaning} edge of the band")
    fit.add_argument(
        "--activity",
        choices=["evoked", "induced", "total"],
        help="what to fit in epochs (default: total with a band or without a baseline, else evoked)",
    )
    fit.add_argument("--orientation", choices=["fixed", "loose", "free"], help="of the currents (default: loose)")
    baseline = fit.add_mutually_exclusive_group()
    baseline.add_argument(
        "--baseline",
        nargs=2,
        type=float,
        metavar=("START", "END"),
        help="subtract this mean, in seconds (default: that before 0, unless the data were corrected or high-passed)",
    )
    baseline.add_argument("--no-baseline", action="store_true", help="subtract nothing")
    for system in ("meg", "eeg"):
        fit.add_argument(
            f"--rank-{system}", type=int, metavar="N", help="an upper limit (default: found from the data)"
        )
    for kind in ("spatial", "temporal"):
        fit.add_argument(
            f"--{kind}-modes", type=int, metavar="N", help="how many to keep (default: found from the data)"
        )
    fit.add_argument(
        "--head-error-mm", type=float, metavar="MM", help="of the head model (default: 3, and 7 on the template)"
    )
    return data


def data_options(arguments: Namespace) -> dict[str, Any]:
    """Those of `add_data_options` that make a `Choice`."""
    names = ("channels", "bads", "montage")
    return {"conditions": arguments.condition, **{name: getattr(arguments, name) for name in names}}


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """Those of `add_data_options` that `peb.invert` takes, if they were given."""
    ranks = {"meg": arguments.rank_meg, "eeg": arguments.rank_eeg}
    modes = (arguments.spatial_modes, arguments.temporal_modes)
    given = {
        name: getattr(arguments, name)
        for name in ("tmin", "tmax", "fmin", "fmax", "activity", "orientation", "head_error_mm")
    } | {
        "baseline": arguments.baseline and tuple(arguments.baseline),
        "rank": {system: rank for system, rank in ranks.items() if rank is not None} or None,
        "n_modes": None if modes == (None, None) else modes,
    }
    given = {name: value for name, value in given.items() if value is not None}
    return given | {"baseline": None} if arguments.no_baseline else given
