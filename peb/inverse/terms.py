"""A model's covariance components with their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from peb import reml
from peb.inverse.model import Model
from peb.inverse.reduction import Reduction
from peb.priors.base import HYPERPRIOR
from peb.results.tables import Z_95

# The variance of the log of a response's noise level, which the noise model has measured.
_KNOWN = 0.01


@dataclass(frozen=True, eq=False)
class Term:
    """`weight` times a component `in_sensors`. Only a source component has a `factor`.

    A term `of_noise` is there whether or not any source is active. One that the model names also has its
    covariance `with_channels`, of shape (channels, modes). One is `off` if the data say less of its weight than
    the hyperprior does, which happens only where it makes no difference to them.
    """

    name: str
    in_sensors: reml.Component
    factor: sparse.csc_array | None = None
    weight: float = 1.0
    log_std: float = 0.0
    of_noise: bool = False
    off: bool = False
    hyperprior: reml.Hyperprior = HYPERPRIOR
    with_channels: np.ndarray | None = None
    details: Mapping[str, float] = field(default_factory=dict)

    @property
    def power(self) -> float:
        """What it adds to the variance of the modes."""
        return self.weight * self.in_sensors.trace()


def total(terms: Sequence[Term]) -> np.ndarray:
    """The covariance that `terms` give the modes."""
    return np.asarray(sum(term.weight * term.in_sensors.dense() for term in terms))


def beliefs(terms: Sequence[Term]) -> reml.Hyperprior:
    """The hyperpriors of the `terms` as one."""
    return reml.Hyperprior(*np.transpose([(term.hyperprior.mean, term.hyperprior.variance) for term in terms]))


def noise_terms(reduction: Reduction, model: Model) -> list[Term]:
    """Those that every model has, the joint noise first, and then the model's own."""
    whitening, operator = reduction.whitening, reduction.operator
    several, (modes, _, _, level, *_) = len(whitening.modalities) > 1, reduction.temporal
    terms = []
    if level is not None or whitening.measured is not None or not several:
        # Left free, the noise could take the place of any prior whose fields look white.
        known = HYPERPRIOR if level is None else reml.Hyperprior(np.log(level * len(operator) / modes.power), _KNOWN)
        terms.append(Term("noise", reml.Diagonal(np.ones(len(operator))), of_noise=True, hyperprior=known))
    for name in whitening.modalities if several else ():
        terms.append(Term(f"{name} noise", reml.Dense(whitening.block(name, operator)), of_noise=True))
    for prior in model.noise_priors():
        for name, matrix in prior.covariances(reduction.sensors).items():
            if np.shape(matrix) != whitening.covariance.shape or not np.any(matrix):
                raise ValueError(
                    f"The noise {name!r} is empty or has shape {np.shape(matrix)}; give a covariance of the "
                    f"{len(whitening.covariance)} channels within the band."
                )
            half = whitening.projector @ reduction.runs.covariance(matrix, reduction.shares) @ operator.T
            terms.append(Term(name, reml.Dense(operator @ half), of_noise=True, with_channels=half))
    return terms


def weight_table(terms: Sequence[Term], variance: float) -> pd.DataFrame:
    """`Inversion.hyperparameters`, where a source weight of 1 stands for `variance` (A m)²."""
    of_sources = np.array([term.factor is not None for term in terms])
    weights = np.array([term.weight for term in terms]) * np.where(of_sources, variance, 1)
    margins, powers = np.exp([Z_95 * term.log_std for term in terms]), np.array([term.power for term in terms])
    on = np.array([not term.off for term in terms])
    columns = {
        "component": [term.name for term in terms],
        "level": np.where(of_sources, "source", "sensor"),
        "weight": on * weights,
        "weight_low": on * weights / margins,
        "weight_high": weights * margins,
        "share": on * powers / (on @ powers),
    }
    further = dict.fromkeys(name for term in terms for name in term.details)
    return pd.DataFrame(columns | {name: [term.details.get(name, np.nan) for term in terms] for name in further})
