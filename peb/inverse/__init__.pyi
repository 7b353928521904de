from .api import compare as compare, invert as invert
from .comparison import Comparison as Comparison
from .group import Group as Group, read_group as read_group
from .group_api import compare_group as compare_group, invert_group as invert_group
from .group_comparison import GroupComparison as GroupComparison
from .group_priors import GroupPriors as GroupPriors, read_group_priors as read_group_priors
from .model import Model as Model
from .power import Power as Power
from .result import Inversion as Inversion, read_inversion as read_inversion
