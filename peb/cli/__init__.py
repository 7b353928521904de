"""The `peb` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import io
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from peb.cli.arguments import make_parser
from peb.cli.messages import say, speaking
from peb.io.progress import reason

# By custom, the exit status after bad arguments, Ctrl-C and a closed pipe.
_USAGE, _INTERRUPTED, _CLOSED = 2, 130, 141
# Imports make millions of objects that last. Looking for cycles after every 700, as Python does, finds none.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = make_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return _USAGE
    if argv is not None:
        return _run(arguments)
    # A name that the terminal cannot show must not cost the result.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = _run(arguments)
    # The process is about to end, and need not search its objects once more.
    gc.freeze()
    return status


def _run(arguments: Namespace) -> int:
    try:
        with speaking(arguments.quiet):
            status = import_module(f"peb.cli.commands.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        say("interrupted" + ("; run the same command again to resume" if "scheduler" in arguments else ""))
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        say("error: the output was closed before all was printed")
        return _CLOSED
    except Exception as error:
        if arguments.verbose:
            traceback.print_exc()
        say(f"error: {reason(error)}")
        return 1
    return status
