"""The command's arguments and help. Nothing here imports a numerical library."""

from argparse import SUPPRESS, Action, ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

import peb
from peb.cli.arguments.cohort import add_cohort_commands
from peb.cli.arguments.demo import add_demo_command
from peb.cli.arguments.fit import add_fit_commands
from peb.cli.arguments.predict import add_predict_command

_EXAMPLES = """examples:
  peb demo
  peb invert a-ave.fif --forward a-fwd.fif --cov a-cov.fif --report a.html
  peb compare a-ave.fif --forward a-fwd.fif --cov a-cov.fif --models iid iid+coh msp
  peb group subjects.csv --out results --tmin 0.05 --tmax 0.2
  peb features subjects.csv --out features.csv --features power slope alpha_peak
  peb predict features.csv --participants participants.tsv --target age

Each command has its own help, as in: peb invert --help
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"peb: error: {' '.join(message.split())}; see {self.prog} --help\n")


class _Version(Action):
    """Looking the version up takes longer than all the rest of the help, so it is done only on request."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"peb {peb.__version__}")
        parser.exit()


def make_parser() -> ArgumentParser:
    """The parser of `peb` and its commands."""
    description = "Bayesian M/EEG source imaging by parametric empirical Bayes."
    parser = _Parser("peb", None, description, _EXAMPLES, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    add_fit_commands(commands)
    add_cohort_commands(commands)
    add_predict_command(commands)
    add_demo_command(commands)
    return parser
