"""`invert`, `compare`, their counterparts for a group, and their results.

Names are imported when first used, so that `peb.inverse.files` and `peb.inverse.tables` can be had without MNE.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from peb.inverse.api import compare, invert
    from peb.inverse.comparison import Comparison
    from peb.inverse.group import Group, read_group
    from peb.inverse.group_api import compare_group, invert_group
    from peb.inverse.group_comparison import GroupComparison
    from peb.inverse.group_priors import GroupPriors, read_group_priors
    from peb.inverse.model import Model
    from peb.inverse.power import Power
    from peb.inverse.result import Inversion, read_inversion

__all__ = [
    "Comparison",
    "Group",
    "GroupComparison",
    "GroupPriors",
    "Inversion",
    "Model",
    "Power",
    "compare",
    "compare_group",
    "invert",
    "invert_group",
    "read_group",
    "read_group_priors",
    "read_inversion",
]
# Those that only a group needs come last.
_MODULES = ("model", "power", "result", "comparison", "api", "group_priors", "group", "group_comparison", "group_api")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'peb.inverse' has no attribute {name!r}")
    return next(getattr(home, name) for each in _MODULES if hasattr(home := import_module(f"{__name__}.{each}"), name))


def __dir__() -> list[str]:
    return __all__
