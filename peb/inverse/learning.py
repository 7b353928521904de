"""Learn the weights of a model's components, the gain between the modalities, and the patches of a sparse prior."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from peb import reml
from peb.fusion.modalities import meg_gain
from peb.inverse.model import Model
from peb.inverse.terms import Term, beliefs
from peb.priors import Problem
from peb.priors.base import require_few
from peb.priors.hints import Hints
from peb.reml.components import outer
from peb.reml.gain import ModalityGain, estimate_modes
from peb.search.dictionary import Patch
from peb.search.selection import search

# ReML stops when a step promises fewer nats than this.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Learned:
    """The `steady` terms and their `evidence`. `problem` has the `gain` in the fields of sources that can be active.

    With a sparse prior, `patches` are the sources found, each with its term in `sparse`.
    `model_error_variance` is what each source and orientation would have if the terms without current were current.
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
            [term if term.of_noise else replace(term, weight=share * term.weight) for term in terms]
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
    sources = [
        Term(part.name, part.in_sensors(problem), part.factor, hyperprior=part.hyperprior, details=part.details)
        for part in parts
    ]
    noise, far = [term for term in noise if term.of_noise], [term for term in noise if not term.of_noise]
    terms, n_noise = [*noise, *sources[:-1], *far, sources[-1]], len(noise)
    hyperprior = beliefs(terms)
    components = [term.in_sensors for term in terms[:n_noise]], [term.in_sensors for term in terms[n_noise:]]
    cost = sum(part.cost for part in parts)
    if msp is None:
        optional = [part.optional for part in parts]
        evidence, gain = estimate_modes(
            problem.modes, *components, gain, optional=optional, hyperprior=hyperprior, tol=_TOLERANCE
        )
        return _with_gain(Learned(problem, _weighted(terms, evidence) + empty, evidence.charged(cost), gain))
    dictionary = msp.dictionary(problem)
    hints = Hints([component for prior in maps for component in prior.components(problem)], problem)
    dictionary.hinted = hints.rates(dictionary.chances)
    settings = {
        "held": len(far) + 1,
        "whitened": problem.whitened,
        "error": problem.head.power,
        "most": msp.max_sources,
    }
    patches, evidence, gain, error = search(
        problem.modes, *components, dictionary, gain, hyperprior=hyperprior, **settings
    )
    for part, weight, log_std in hints.credit(patches):
        empty.append(Term(part.name, nothing, part.factor, weight, log_std, details=part.details))
    *terms, background = _weighted(terms, evidence)
    learned = Learned(problem, [*terms, *empty, background], evidence.charged(cost), gain, [])
    return _with_gain(_with_patches(learned, patches, error, dictionary.leans) if patches else learned)


def _weighted(terms: list[Term], evidence: reml.Estimate) -> list[Term]:
    learned = zip(terms, evidence.weights, evidence.log_std, np.diag(evidence.precision), strict=False)
    return [
        replace(
            term, weight=weight, log_std=log_std, off=bool(precision * term.hyperprior.variance < 2 and precision < 1)
        )
        for term, weight, log_std, precision in learned
    ]


def _with_gain(learned: Learned) -> Learned:
    """Put the gain into the lead field, and into all terms but those of noise."""
    problem, gain = learned.problem, learned.gain
    if not gain.log:
        return learned
    matrix, unit = meg_gain(gain) * gain.matrix, meg_gain(gain) ** -2
    fields, active = problem.gain.reshape(-1, len(matrix)), np.zeros(problem.spread.size, bool)
    for term in learned.terms:
        if term.factor is not None and term.weight:
            active[term.factor.indices] = True
    corrected = np.zeros(fields.shape, np.float32)
    corrected[active] = fields[active] @ matrix.T.astype(np.float32)
    steady, patches = (
        [
            term
            if term.of_noise
            else replace(term, in_sensors=term.in_sensors.transform(matrix), weight=unit * term.weight)
            for term in terms
        ]
        for terms in (learned.steady, learned.sparse)
    )
    problem, variance = (
        replace(problem, gain=corrected.reshape(problem.gain.shape)),
        unit * learned.model_error_variance,
    )
    return replace(learned, problem=problem, steady=steady, sparse=patches, model_error_variance=variance)


def _with_patches(learned: Learned, patches: list[Patch], error: np.ndarray, leans: bool) -> Learned:
    """Add a term for each patch, strongest first, and one for their `error`, which is current if it `leans`.

    Beside patches, the background is what averaging left of the ongoing activity, and gives no current.
    """
    (*terms, background), problem, found = learned.steady, learned.problem, []
    assert background.factor is not None
    for patch in patches:
        weight = patch.weights.sum()
        factor = sparse.csc_array(patch.currents * np.sqrt(patch.weights / weight))
        found.append(Term("", outer(problem.fields(factor)), factor, weight, patch.log_std(problem.n_samples)))
    order, last = np.argsort([-term.power for term in found]), len(learned.evidence.weights) - 1
    factor = sparse.diags_array(np.sqrt(error), format="csc")[:, np.flatnonzero(error)]
    share = learned.evidence.weights[last], learned.evidence.log_std[last]
    terms.append(Term("model error", outer(problem.fields(factor)), factor if leans else None, *share))
    return replace(
        learned,
        steady=[*terms, replace(background, factor=None)],
        patches=[patches[at] for at in order],
        sparse=[replace(found[at], name=f"patch {number}") for number, at in enumerate(order, 1)],
        model_error_variance=background.weight * background.factor.power(2).sum(axis=1)
        + share[0] * error * (not leans),
    )
