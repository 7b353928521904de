"""The arguments and help of `peb demo`."""

from typing import Any

from peb.cli.arguments.options import add_command

_EXAMPLES = """
    peb demo
    peb demo --seed 3 --report demo.html
"""


def add_demo_command(commands: Any) -> None:
    """The command that needs no data."""
    summary = "simulate MEG and EEG, and compare the priors"
    parser = add_command(commands, "demo", summary, examples=_EXAMPLES)
    parser.add_argument("--seed", type=int, default=0, help="of the simulated noise (default: 0)")
    parser.add_argument("--report", metavar="FILE", help="the report (default: peb-demo.html, or the next free name)")
