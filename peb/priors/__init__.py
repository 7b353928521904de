"""Source priors and noise components. Subclass `Prior` or `NoisePrior` to add one."""

from peb.priors.base import NoisePrior, Prior, Problem, SourceComponent
from peb.priors.distributed import COH, EBB, IID
from peb.priors.sensor import WhiteNoise
from peb.priors.sparse import MSP
from peb.priors.user import Labels, Patterns, Variances

__all__ = [
    "COH",
    "EBB",
    "IID",
    "MSP",
    "Labels",
    "NoisePrior",
    "Patterns",
    "Prior",
    "Problem",
    "SourceComponent",
    "Variances",
    "WhiteNoise",
]
