"""What long work says of itself: the step that it is at, and in one line why it failed."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# From Python this follows MNE's logger, whose child it is. The command gives it a level of its own.
progress = logging.getLogger("mne.peb")

# A step is announced once it has lasted this many seconds, on a terminal and in a log, and then again and again.
_FIRST_ON_TERMINAL, _FIRST_IN_LOG, _AGAIN = 1.5, 10.0, 20.0
# The library's remedies are calls. These have a counterpart in the command.
_OPTIONS = {"info['bads']": "--bads", "subjects_dir": "--subjects-dir", "mri_to_mni": "--mri-to-mni"}


def reason(error: BaseException) -> str:
    """What went wrong, in one line."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        return f"Out of memory ({text or 'no size given'}); use fewer trials, sources or jobs, or a larger machine."
    if not (text and isinstance(error, ValueError | TypeError | OSError | ImportError)):
        return f"Unexpected {type(error).__name__}: {text} (--verbose shows where)"
    options = [option for name, option in _OPTIONS.items() if name in text and option not in text]
    return f"{text} (In the command: {', '.join(options)}.)" if options else text


@contextmanager
def step(doing: str | Callable[[], str]) -> Iterator[None]:
    """Say what is being done, if it takes long."""
    done, start = threading.Event(), time.monotonic()

    def announce() -> None:
        pause = _FIRST_ON_TERMINAL if sys.stderr.isatty() else _FIRST_IN_LOG
        while not done.wait(pause):
            progress.info(f"peb: {doing() if callable(doing) else doing} ({time.monotonic() - start:.0f} s so far)")
            pause = _AGAIN

    announcer = threading.Thread(target=announce, daemon=True)
    announcer.start()
    try:
        yield
    finally:
        done.set()
        announcer.join()
