from . import (
    features as features,
    forward as forward,
    fusion as fusion,
    mesh as mesh,
    noise as noise,
    predict as predict,
    priors as priors,
    reml as reml,
    report as report,
    simulate as simulate,
)
from .group import (
    Group as Group,
    GroupComparison as GroupComparison,
    GroupPriors as GroupPriors,
    compare_group as compare_group,
    invert_group as invert_group,
    read_group as read_group,
    read_group_priors as read_group_priors,
)
from .inverse import Model as Model, compare as compare, invert as invert
from .results import (
    Comparison as Comparison,
    Inversion as Inversion,
    Power as Power,
    Validation as Validation,
    read_inversion as read_inversion,
)

__version__: str
