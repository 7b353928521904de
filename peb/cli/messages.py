"""What the command says on standard error: progress, warnings, errors and MNE's log."""

import logging
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from peb.io.progress import progress


def say(text: str) -> None:
    """One line, whatever the level."""
    print("peb:", *text.split(), file=sys.stderr, flush=True)


@contextmanager
def speaking(quiet: bool) -> Iterator[None]:
    """Show progress, and each warning as one line, unless `quiet`."""
    handler, level = logging.StreamHandler(), progress.level
    progress.addHandler(handler)
    progress.setLevel(logging.ERROR if quiet else logging.INFO)
    progress.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: None if quiet else say(f"warning: {message}")
            yield
    finally:
        progress.removeHandler(handler)
        progress.setLevel(level)
        progress.propagate = True


@contextmanager
def mne_log(arguments: Namespace) -> Iterator[None]:
    """MNE's log at the level that the user chose, by default its warnings alone. Standard output is kept clear."""
    import mne

    chosen = "info" if arguments.verbose else "error" if arguments.quiet else mne.get_config("MNE_LOGGING_LEVEL")
    with mne.use_log_level(chosen or "warning"), redirect_stdout(sys.stderr):
        if chosen:
            progress.setLevel(logging.NOTSET)
        yield
