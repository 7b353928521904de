"""Source priors and noise components. Subclass `Prior` or `NoisePrior` to add one."""

from peb.priors.base import NoisePrior, Prior, Problem, Sensors, SourceComponent
from peb.priors.distributed import COH, EBB, IID
from peb.priors.fmri import FMRI
from peb.priors.sensor import Baseline, EmptyRoom, NoiseCovariance, WhiteNoise
from peb.priors.sparse import MSP
from peb.priors.user import Labels, Patterns, Variances

__all__ = [
    "COH",
    "EBB",
    "FMRI",
    "IID",
    "MSP",
    "Baseline",
    "EmptyRoom",
    "Labels",
    "NoiseCovariance",
    "NoisePrior",
    "Patterns",
    "Prior",
    "Problem",
    "Sensors",
    "SourceComponent",
    "Variances",
    "WhiteNoise",
]
