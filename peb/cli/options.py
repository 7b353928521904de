"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from textwrap import dedent, indent
from typing import Any


def add_command(
    commands: Any, name: str, summary: str, module: str = "peb.cli.commands", *, examples: str = ""
) -> ArgumentParser:
    """A subcommand with the options that all have, and `examples` of it, one to a line.

    The function `run` of `module` carries it out.
    """
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog="examples:\n" + indent(dedent(examples).strip(), "  "),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.set_defaults(module=module)
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the log, and the traceback of an error")
    return parser


def add_data_options(parser: ArgumentParser) -> None:
    """Which of the data the priors are fitted to."""
    group = parser.add_argument_group("data")
    group.add_argument("--condition", action="append", metavar="NAME", help="fit this condition; repeat for more")
    group.add_argument("--channels", choices=["meg", "eeg", "mag", "grad"], help="use only these sensors")
    group.add_argument("--bads", nargs="+", default=[], metavar="NAME", help="further channels to leave out")
    for name, meaning in (("tmin", "start"), ("tmax", "end")):
        group.add_argument(f"--{name}", type=float, metavar="S", help=f"the {meaning} of the window, in seconds")
    for name, meaning in (("fmin", "lower"), ("fmax", "upper")):
        group.add_argument(f"--{name}", type=float, metavar="HZ", help=f"the {meaning} edge of the band")
    group.add_argument(
        "--activity",
        choices=["evoked", "induced", "total"],
        help="what to fit in epochs (default: total with a band or without a baseline, else evoked)",
    )
    group.add_argument("--orientation", choices=["fixed", "loose", "free"], help="of the currents (default: loose)")


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """Those of `add_data_options` that `peb.invert` takes."""
    return {name: getattr(arguments, name) for name in ("tmin", "tmax", "fmin", "fmax", "activity", "orientation")}
