"""The `peb` command. Nothing heavy is imported until the arguments are known to be good."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from peb.cli.arguments import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = make_parser().parse_args(argv)
    if arguments.command == "demo":
        # Compiling MNE's forward solver takes half a minute, far more than it saves on the demo's small head.
        os.environ.setdefault("MNE_USE_NUMBA", "false")
    import mne

    try:
        with mne.use_log_level("info" if arguments.verbose else "warning"):
            return import_module(arguments.module).run(arguments)
    except (ValueError, TypeError, OSError) as error:
        if arguments.verbose:
            raise
        print(f"peb: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
