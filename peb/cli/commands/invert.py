"""What `peb invert` does."""

import re
from argparse import Namespace
from pathlib import Path

from peb.cli.commands._fit import fit_and_print


def run(arguments: Namespace) -> int:
    """Fit one model and save it; return the exit status."""
    if not arguments.out:
        arguments.out = re.sub(r"([-_](ave|epo|raw))?\.\w+(\.gz)?$", "", Path(arguments.data[0]).name) + "-peb.h5"
    fit_and_print(
        arguments,
        lambda default, _: ["+".join(arguments.priors or [default])],
        held_out=False,
        reported=lambda comparison: comparison.fits[comparison.best],
    )
    return 0
