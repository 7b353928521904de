"""A model's covariance components with their learned weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from peb import reml
from peb.forward.accuracy import far_fields, head_error
from peb.inverse.model import Model
from peb.inverse.reduction import Reduction
from peb.inverse.tables import Z_95
from peb.priors import MSP, Problem
from peb.priors.base import HYPERPRIOR
from peb.priors.dictionary import Patch
from peb.reml.components import outer
from peb.reml.estimate import scatter_of
from peb.reml.search import search

# Several times the finest atlas in common use.
MAX_COMPONENTS = 2000
# ReML stops when a step promises fewer nats than this.
_TOLERANCE = 1e-6
# A covariance has structure beyond the sensors' own noise if that makes up more than this share of some direction.
_STRUCTURED = 0.5
# The field of a wrong head model looks like diffuse activity. Up to this many times its expected share of the patches'
# power, the background is put down to that, and gives no current.
_MODEL_ERROR = 5.0


@dataclass(frozen=True, eq=False)
class Term:
    """`weight` times a component `in_sensors`. Only a source component has a `factor`."""

    name: str
    in_sensors: reml.Component
    factor: sparse.csc_array | None = None
    weight: float = 1.0
    log_std: float = 0.0
    details: Mapping[str, float] = field(default_factory=dict)

    @property
    def power(self) -> float:
        """What it adds to the variance of the modes."""
        return self.weight * self.in_sensors.trace()


@dataclass(frozen=True, eq=False)
class Learned:
    """A model's `terms` and their `evidence`.

    With a sparse prior, `patches` are the sources found, each with one of the last terms. `doubt` is the prior variance
    that each source and orientation would have if what was put down to model error were current after all.
    """

    terms: list[Term]
    evidence: reml.Estimate
    patches: list[Patch] | None = None
    doubt: np.ndarray | float = 0.0

    def diluted(self, share: float) -> "Learned":
        """The same with `share` of every source variance."""
        terms = [term if term.factor is None else replace(term, weight=share * term.weight) for term in self.terms]
        return replace(self, terms=terms, doubt=share * self.doubt)


def learn(reduction: Reduction, problem: Problem, model: Model) -> Learned:
    """Learn the weights of the model's components, and search for patches if it has a sparse prior."""
    priors = sorted(model.source_priors(), key=lambda prior: isinstance(prior, MSP))
    parts = [component for prior in priors for component in prior.components(problem)]
    nothing = reml.Diagonal(np.zeros(len(problem.samples)))
    empty = [
        Term(part.name, nothing, part.factor, 0.0, details=part.details) for part in parts if not part.factor.shape[1]
    ]
    parts = [part for part in parts if part.factor.shape[1]]
    if not 0 < len(parts) <= MAX_COMPONENTS:
        raise ValueError(f"The priors have {len(parts)} components; give from 1 to the limit of {MAX_COMPONENTS}.")
    terms, msp = _noise_terms(reduction, model), priors[-1]
    # Patches would bend to fit a far field, and put a strong current at the bottom of the brain.
    if isinstance(msp, MSP) and (far := far_fields(problem.forward, reduction.channels)).any():
        terms.append(Term("far field", reml.LowRank(reduction.operator @ far)))
    beliefs = [HYPERPRIOR] * len(terms) + [part.hyperprior for part in parts]
    hyperprior = reml.Hyperprior(*np.transpose([(each.mean, each.variance) for each in beliefs]))
    terms += [Term(part.name, part.in_sensors(problem), part.factor, details=part.details) for part in parts]
    samples, components = problem.samples, [term.in_sensors for term in terms]
    cost = sum(part.cost for part in parts)
    if not isinstance(msp, MSP):
        evidence = reml.estimate(
            scatter_of(samples), components, n_samples=samples.shape[1], hyperprior=hyperprior, tol=_TOLERANCE
        )
        return Learned(_weighted(terms, evidence) + empty, evidence.charged(cost))
    dictionary, error = msp.dictionary(problem), head_error(problem.sources).power
    choices, evidence = search(
        samples, components, dictionary.candidates(), hyperprior=hyperprior, share=error, most=msp.max_sources
    )
    *terms, background = _weighted(terms, evidence)
    return _with_patches(
        [*terms, *empty, background], evidence.charged(cost), list(map(dictionary.patch, choices)), problem
    )


def weight_table(terms: Sequence[Term], variance: float) -> pd.DataFrame:
    """`Inversion.hyperparameters`, where a source weight of 1 stands for `variance` (A m)²."""
    of_sources = np.array([term.factor is not None for term in terms])
    weights = np.array([term.weight for term in terms]) * np.where(of_sources, variance, 1)
    margins, powers = np.exp([Z_95 * term.log_std for term in terms]), np.array([term.power for term in terms])
    columns = {
        "component": [term.name for term in terms],
        "level": np.where(of_sources, "source", "sensor"),
        "weight": weights,
        "weight_low": weights / margins,
        "weight_high": weights * margins,
        "share": powers / powers.sum(),
    }
    return pd.DataFrame(columns).join(pd.DataFrame([dict(term.details) for term in terms]))


def _noise_terms(reduction: Reduction, model: Model) -> list[Term]:
    whitening, operator = reduction.whitening, reduction.operator
    several, measured = len(whitening.modalities) > 1, whitening.shared is not None
    terms = [Term("noise", reml.Diagonal(np.ones(len(operator))))] if measured or not several else []
    if whitening.shared is not None and whitening.shared.max() > _STRUCTURED:
        # Ongoing activity has another spectrum than the sensors' own noise, so its weight in a response differs.
        rotation = operator @ whitening.covariance @ whitening.whitener.T
        terms.append(Term("ongoing activity", reml.Diagonal(whitening.shared).transform(rotation)))
    for name in whitening.modalities if several else ():
        terms.append(Term(f"{name} noise", reml.Dense(whitening.block(name, operator))))
    for prior in model.noise_priors():
        matrices = prior.covariances(reduction.channels)
        terms += [Term(name, reml.Dense(operator @ matrix @ operator.T)) for name, matrix in matrices.items()]
    return terms


def _weighted(terms: list[Term], evidence: reml.Estimate) -> list[Term]:
    learned = zip(terms, evidence.weights, evidence.log_std, strict=True)
    return [replace(term, weight=weight, log_std=log_std) for term, weight, log_std in learned]


def _with_patches(terms: list[Term], evidence: reml.Estimate, patches: list[Patch], problem: Problem) -> Learned:
    """Add a term for each patch, strongest first, and part the background into model error and current."""
    *terms, background = terms
    assert background.factor is not None
    found = []
    for patch in patches:
        choice = patch.choice
        weight = choice.weights.sum()
        factor = problem.coherent((patch.shapes * np.sqrt(choice.weights / weight)[:, None]).T)
        found.append(Term("", outer(problem.fields(factor)), factor, weight, choice.log_std(problem.samples.shape[1])))
    order = np.argsort([-term.power for term in found])
    most = _MODEL_ERROR * head_error(problem.sources).power * sum(term.power for term in found)
    error = min(background.weight, most / background.in_sensors.trace())
    terms += [replace(background, name="model error", factor=None, weight=error)] if found else []
    terms += [replace(background, weight=background.weight - error)]
    terms += [replace(found[at], name=f"patch {number}") for number, at in enumerate(order, 1)]
    return Learned(terms, evidence, [patches[at] for at in order], error * background.factor.power(2).sum(axis=1))
