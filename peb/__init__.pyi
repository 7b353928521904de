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
from .inverse import (
    Comparison as Comparison,
    Group as Group,
    GroupComparison as GroupComparison,
    GroupPriors as GroupPriors,
    Inversion as Inversion,
    Model as Model,
    Power as Power,
    compare as compare,
    compare_group as compare_group,
    invert as invert,
    invert_group as invert_group,
    read_group as read_group,
    read_group_priors as read_group_priors,
    read_inversion as read_inversion,
)

__version__: str
