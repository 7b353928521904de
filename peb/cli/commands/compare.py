"""What `peb compare` does."""

from argparse import Namespace

from peb.cli.commands._fit import fit_and_print
from peb.inverse.model import COMPARED


def run(arguments: Namespace) -> int:
    """Fit several models and rank them; return the exit status."""
    names = (lambda *_: arguments.models) if arguments.models else _default_models
    fit_and_print(arguments, names, held_out=arguments.held_out, reported=lambda comparison: comparison)
    return 0


def _default_models(default: str, extras: list[str]) -> list[str]:
    """The named priors; or, with further components, what each of them and all together add."""
    if not extras:
        return list(COMPARED)
    additions = [], *([each] for each in extras), extras
    return ["+".join([base, *more]) for base in dict.fromkeys([default, "iid"]) for more in additions]
