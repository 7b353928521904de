from .api import compare_group as compare_group, invert_group as invert_group
from .comparison import GroupComparison as GroupComparison
from .priors import GroupPriors as GroupPriors, read_group_priors as read_group_priors
from .result import Group as Group, read_group as read_group
