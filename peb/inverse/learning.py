"""Learn the weights of a model's components, the gain between the modalities, and the patches of a sparse prior."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field

import numpy as np

from peb import reml
from peb.forward.accuracy import head_error
from peb.fusion.modalities import meg_gain
from peb.inverse.model import Model
from peb.inverse.terms import Term
from peb.priors import Problem
from peb.priors.base import HYPERPRIOR, require_few
from peb.priors.hints import Hints
from peb.reml.components import outer
from peb.reml.estimate import scatter_of
from peb.reml.gain import ModalityGain
from peb.reml.pruning import estimate_and_prune
from peb.search.dictionary import Patch
from peb.search.selection import search

# ReML stops when a step promises fewer nats than this.
_TOLERANCE = 1e-6
# The field of a wrong head model looks like diffuse activity. Up to this many times its expected share of the patches'
# power, the background is put down to that, and gives no current.
_MODEL_ERROR = 5.0


@dataclass(frozen=True, eq=False)
class Learned:
    """The `steady` terms and their `evidence`. `problem` has the `gain` in the fields of sources that can be active.

    With a sparse prior, `patches` are the sources found, each with its term in `sparse`.
    `model_error_variance` is what each source and orientation would have if the model error were current after all.
    """

    problem: Problem
    steady: list[Term]
    evidence: reml.Estimate
    gain: ModalityGain
    patches: list[Patch] | None = None
    sparse: list[Term] = field(default_factory=list)
    model_error_variance: np.ndarray | float = 0.0

    @property
    def terms(self) -> list[Term]:
        """All of them."""
        return self.steady + self.sparse

    def per_sample(self, share: float) -> Learned:
        """The same with `share` of every source variance."""
        steady, sparse = (
            [term if term.factor is None else replace(term, weight=share * term.weight) for term in terms]
            for terms in (self.steady, self.sparse)
        )
        return replace(self, steady=steady, sparse=sparse, model_error_variance=share * self.model_error_variance)


def learn(problem: Problem, noise: Sequence[Term], model: Model, gain: ModalityGain) -> Learned:
    """Fit the `noise` terms and the components of the model's priors, with the solver that those need."""
    msp = model.sparse_prior()
    priors = sorted(model.source_priors(), key=lambda prior: prior is msp)
    maps = [prior for prior in priors if prior.is_hint() and msp]
    offered = [component for prior in priors if prior not in maps for component in prior.components(problem)]
    parts = [part for part in offered if part.factor.shape[1] or not part.details]
    nothing = reml.Diagonal(np.zeros(len(problem.samples)))
    if not parts:
        raise ValueError("The priors have no component; give at least one.")
    require_few(len(parts))
    empty = [Term(part.name, nothing, part.factor, 0.0, details=part.details) for part in offered if part not in parts]
    sources = [Term(part.name, part.in_sensors(problem), part.factor, details=part.details) for part in parts]
    beliefs = [HYPERPRIOR] * len(noise) + [part.hyperprior for part in parts]
    hyperprior = reml.Hyperprior(*np.transpose([(each.mean, each.variance) for each in beliefs]))
    components = [term.in_sensors for term in noise], [term.in_sensors for term in sources]
    count, cost = problem.n_samples, sum(part.cost for part in parts)
    if msp is None:
        scatter, optional = scatter_of(problem.samples), [part.optional for part in parts]
        evidence, gain = estimate_and_prune(
            scatter, *components, gain, optional, n_samples=count, hyperprior=hyperprior, tol=_TOLERANCE
        )
        return _with_gain(
            Learned(problem, _weighted([*noise, *sources], evidence) + empty, evidence.charged(cost), gain), len(noise)
        )
    dictionary, error = msp.dictionary(problem), head_error(problem.sources).power
    hints = Hints([component for prior in maps for component in prior.components(problem)], problem)
    choices, evidence, gain = search(
        problem.samples,
        *components,
        hints.favour(dictionary.candidates()),
        gain,
        n_samples=count,
        hyperprior=hyperprior,
        share=error,
        most=msp.max_sources,
    )
    patches = list(map(dictionary.patch, choices))
    for part, weight, log_std in hints.credit(patches):
        empty.append(Term(part.name, nothing, part.factor, weight, log_std, details=part.details))
    *terms, background = _weighted([*noise, *sources], evidence)
    learned = Learned(problem, [*terms, *empty, background], evidence.charged(cost), gain)
    return _with_gain(_with_patches(learned, patches), len(noise))


def _weighted(terms: list[Term], evidence: reml.Estimate) -> list[Term]:
    learned = zip(terms, evidence.weights, evidence.log_std, strict=True)
    return [replace(term, weight=weight, log_std=log_std) for term, weight, log_std in learned]


def _with_gain(learned: Learned, n_noise: int) -> Learned:
    """Put the gain into the lead field, and into all terms but the first `n_noise`."""
    problem, gain = learned.problem, learned.gain
    if not gain.log:
        return learned
    matrix, unit = meg_gain(gain) * gain.matrix, (gain.scale * meg_gain(gain)) ** -2
    fields, active = problem.gain.reshape(-1, len(matrix)), np.zeros(problem.spread.size, bool)
    for term in learned.terms:
        if term.factor is not None and term.weight:
            active[term.factor.indices] = True
    corrected = np.zeros(fields.shape, np.float32)
    corrected[active] = fields[active] @ matrix.T.astype(np.float32)
    steady, sparse = (
        [replace(term, in_sensors=term.in_sensors.transform(matrix), weight=unit * term.weight) for term in terms]
        for terms in (learned.steady[n_noise:], learned.sparse)
    )
    problem = replace(problem, gain=corrected.reshape(problem.gain.shape))
    return replace(
        learned,
        problem=problem,
        steady=learned.steady[:n_noise] + steady,
        sparse=sparse,
        model_error_variance=unit * learned.model_error_variance,
    )


def _with_patches(learned: Learned, patches: list[Patch]) -> Learned:
    """Add a term for each patch, strongest first, and part the background into model error and current."""
    (*terms, background), problem, found = learned.steady, learned.problem, []
    assert background.factor is not None
    for choice, shapes in ((patch.choice, patch.shapes) for patch in patches):
        factor = problem.coherent((shapes * np.sqrt(choice.weights / choice.weights.sum())[:, None]).T)
        weight = choice.weights.sum()
        found.append(Term("", outer(problem.fields(factor)), factor, weight, choice.log_std(problem.n_samples)))
    order = np.argsort([-term.power for term in found])
    most = _MODEL_ERROR * head_error(problem.sources).power * sum(term.power for term in found)
    error = min(background.weight, most / background.in_sensors.trace())
    terms += [replace(background, name="model error", factor=None, weight=error)] if found else []
    return replace(
        learned,
        steady=[*terms, replace(background, weight=background.weight - error)],
        patches=[patches[at] for at in order],
        sparse=[replace(found[at], name=f"patch {number}") for number, at in enumerate(order, 1)],
        model_error_variance=error * background.factor.power(2).sum(axis=1),
    )
