"""Restricted maximum likelihood for covariance components, on plain arrays."""

from peb.reml.components import Component, Dense, Diagonal, LowRank
from peb.reml.estimate import Estimate, Hyperprior, estimate
from peb.reml.posterior import Alternatives, Posterior, posterior

__all__ = [
    "Alternatives",
    "Component",
    "Dense",
    "Diagonal",
    "Estimate",
    "Hyperprior",
    "LowRank",
    "Posterior",
    "estimate",
    "posterior",
]
