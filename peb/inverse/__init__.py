"""`invert`, `compare`, their counterparts for a group, and their results."""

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
