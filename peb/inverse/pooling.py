"""Pool people in a reference space, and learn the source priors there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy import sparse

from peb import reml
from peb.forward.correspondence import Match, SubjectsDir, common_outline, match, outline, registered, taken
from peb.forward.sources import Sources, read_sources
from peb.fusion.reference import alignment, reference_field
from peb.inverse.findings import gather_patches
from peb.inverse.fitting import Posed, pose, sensor_terms
from peb.inverse.group_priors import Columns, GroupPriors
from peb.inverse.inputs import Data, Forwards, gather
from peb.inverse.learning import Learned, learn
from peb.inverse.model import Model, Noise, Priors
from peb.inverse.options import Options
from peb.inverse.terms import Term, weight_table
from peb.inverse.threads import few_threads
from peb.priors import MSP, Problem
from peb.priors.base import HYPERPRIOR
from peb.reml.estimate import scatter_of
from peb.reml.gain import Gain, estimate_with_gain

# The reference is learned from the fields of this many evenly spread sources and orientations.
_SAMPLED = 900
# A person's noise is learned to this many nats.
_TOLERANCE = 0.5
# No direction of the reference space is taken to have less than this share of the mean noise.
_CLEANEST = 1e-3
# However sure the group's source, a person has it with no more than this probability.
_PREVALENCE = 0.75


@dataclass(frozen=True, eq=False)
class Member:
    """What the group needs of one person, in that person's spatial modes.

    `gain`, `spread`, `samples` and `n_samples` are as in `Problem`, and `correction` puts the gain between the
    modalities into the first. `noise` is the learned covariance, and `far` that of far fields, at any scale.
    """

    sources: Sources
    outline: dict[str, Any]
    gain: np.ndarray
    correction: np.ndarray
    spread: np.ndarray
    samples: np.ndarray
    n_samples: float
    noise: np.ndarray
    far: np.ndarray
    activity: str


def make_member(
    data: Data,
    forward: Forwards,
    noise_cov: mne.Covariance | None = None,
    *,
    priors: Priors | None = None,
    noise: Noise = None,
    subjects_dir: SubjectsDir = None,
    **options: Any,
) -> Member:
    """One person's part in `pool`. The arguments are those of `peb.invert`."""
    with few_threads():
        return member_of(
            pose(gather(data, forward, noise_cov, {"": Model(priors=priors, noise=noise)}, Options.named(options))), ""
        )


def member_of(posed: Posed, name: str) -> Member:
    """Learn the person's own noise under the model of this `name`, beside a minimum norm."""
    reduction, model = posed.reduction, posed.inputs.models[name]
    problem, size = posed.problems[id(model.forward)], len(reduction.samples)
    terms = sensor_terms(reduction, problem, model)
    evidence, gain = estimate_with_gain(
        scatter_of(problem.samples),
        [term.in_sensors for term in terms if term.of_noise],
        [reml.Diagonal(reduction.modalities.powers)],
        reduction.modalities.unknown_gain(),
        n_samples=problem.n_samples,
        hyperprior=HYPERPRIOR,
        tol=_TOLERANCE,
    )
    return Member(
        sources=problem.sources,
        outline=outline(problem.forward),
        gain=problem.gain,
        correction=gain.before(np.eye(size)),
        spread=problem.spread,
        samples=problem.samples,
        n_samples=problem.n_samples,
        noise=evidence.covariance
        - evidence.weights[-1] * gain.apply(reml.Diagonal(reduction.modalities.powers)).dense(),
        far=sum((term.in_sensors.dense() for term in terms if not term.of_noise), np.zeros((size, size))),
        activity=str(posed.inputs.options.activity),
    )


def pool(
    members: Sequence[Member],
    *,
    priors: Priors | None = None,
    reference: int | None = None,
    subjects_dir: SubjectsDir = None,
) -> GroupPriors:
    """Learn `priors` on the aligned data of all `members`, which are read one at a time.

    The reference space is built from everyone's lead field, or is that of member number `reference`.
    """
    if not len(members):
        raise ValueError("The group is empty; pass at least one person.")
    if reference is not None and reference not in range(len(members)):
        raise ValueError(f"reference is {reference!r}; pass None, or a person's number from 0 to {len(members) - 1}.")
    people, activities, counts = zip(
        *((each.sources, each.activity, each.gain.shape[1]) for each in members), strict=True
    )
    if len(set(activities)) > 1:
        raise ValueError(
            f"The people's data hold {' and '.join(sorted(set(activities)))} activity; set activity= for all."
        )
    common = common_outline(people, _Outlines(members))
    space, model = read_sources(common), Model(priors=priors).settled(common, activities[0])
    sphere = registered(space, subjects_dir)
    matches = [match(space, sphere, each, subjects_dir) for each in people]
    with few_threads():
        problem, noise = _Aligner(common, space, min(counts)).pooled(members, matches, reference)
        learned = learn(problem, noise, model.source_priors(), Gain())
    settings = {"priors": model.describe()["priors"], "people": len(members), "reference": reference}
    return _group_priors(learned, model, sphere, settings, subjects_dir)


class _Outlines(Sequence):
    """Those of the members, each read when it is asked for."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, number: Any) -> Any:
        return self.members[number].outline


class _Aligner:
    """Takes members to the sources of `space` in so many `orientations`, and to the modes of a reference."""

    def __init__(self, common: dict[str, Any], space: Sources, orientations: int) -> None:
        self.common, self.space, self.orientations = common, space, orientations
        # The normals alone span the fields of a folded cortex.
        self.columns = 1 if space.on_surface.all() else orientations
        self.sample = np.linspace(0, len(space) - 1, min(len(space), _SAMPLED // self.columns)).astype(int)

    def pooled(
        self, members: Sequence[Member], matches: Sequence[Match], chosen: int | None
    ) -> tuple[Problem, list[Term]]:
        """Everyone's aligned data under the mean aligned lead field, or the `chosen` one's, and their noise."""
        lenders = range(len(members)) if chosen is None else [chosen]
        reference = reference_field(self._sampled(members[number], matches[number]) for number in lenders)
        size, count = len(reference), 0.0
        gain, spread = (
            np.zeros((len(self.space), self.orientations, size), np.float32),
            np.zeros((len(self.space), self.orientations)),
        )
        (scatter, noise, far), seen = np.zeros((3, size, size)), np.zeros(len(self.space))
        for number, (member, found) in enumerate(zip(members, matches, strict=True)):
            aligning = alignment(reference, self._sampled(member, found))
            if number in lenders:
                fields = member.gain.reshape(-1, len(member.noise)) @ (aligning @ member.correction).T.astype(
                    np.float32
                )
                gain += self._turned(fields.reshape(*member.gain.shape[:2], size), member, found.own, slice(None))
                spread, seen = (
                    np.maximum(spread, taken(member.spread, found.own)[:, : self.orientations]),
                    seen + (found.own >= 0),
                )
            # Everyone's samples get the same power, so that nobody's strong response or artefact decides for all.
            aligning *= np.sqrt(member.n_samples) / np.linalg.norm(aligning @ member.samples)
            scatter += aligning @ member.samples @ (aligning @ member.samples).T
            noise += member.n_samples * aligning @ member.noise @ aligning.T
            far, count = far + _unit_trace(aligning @ member.far @ aligning.T), count + member.n_samples
        powers, axes = np.linalg.eigh(noise / count)
        whitener = axes.T / np.sqrt(powers + _CLEANEST * powers.mean())[:, None]
        whitener = np.linalg.eigh(whitener @ reference @ (whitener @ reference).T)[1].T[::-1] @ whitener
        gain = (gain.reshape(-1, size) @ whitener.T.astype(np.float32)).reshape(gain.shape)
        gain /= (seen.clip(1) * np.linalg.norm(whitener @ reference) / np.sqrt(reference.shape[1]))[:, None, None]
        powers, axes = np.linalg.eigh(whitener @ scatter @ whitener.T)
        samples = (axes * np.sqrt(powers.clip(0)))[:, ::-1][:, : int(np.ceil(count))]
        terms = [Term("noise", reml.Diagonal(np.ones(size)))]
        terms += [Term("far field", reml.Dense(whitener @ far @ whitener.T))] if far.any() else []
        return Problem(self.common, self.space, gain, spread, samples, count), terms

    def _sampled(self, member: Member, found: Match) -> np.ndarray:
        fields = self._turned(member.gain, member, found.own, self.sample)[:, : self.columns]
        return member.correction @ fields.reshape(-1, fields.shape[2]).T

    def _turned(self, fields: np.ndarray, member: Member, own: np.ndarray, picked: np.ndarray | slice) -> np.ndarray:
        """The member's `fields` at the `picked` common sources: along its own normals, and the nearest to their tangents."""
        fields = taken(fields[:, : self.orientations], own[picked])
        if self.orientations > 1:
            to_own = member.outline["mri_head_t"]["trans"] @ np.linalg.inv(self.common["mri_head_t"]["trans"])
            along = np.einsum(
                "ijk,ik->ji", member.sources.frames[own[picked], 1:], self.space.frames[picked, 1] @ to_own[:3, :3].T
            )
            angles = np.arctan2(along[1], along[0]).astype(np.float32)
            turns = np.transpose([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]], (2, 0, 1))
            fields[:, 1:] = turns @ fields[:, 1:]
        return fields


def _unit_trace(matrix: np.ndarray) -> np.ndarray:
    return matrix / (np.trace(matrix) or 1)


def _group_priors(
    learned: Learned, model: Model, sphere: np.ndarray, settings: dict[str, Any], subjects_dir: SubjectsDir
) -> GroupPriors:
    problem, patches = learned.problem, learned.patches or []
    msp = next((prior for prior in model.source_priors() if isinstance(prior, MSP)), None)
    steady = [term for term in learned.steady[: -1 if msp else None] if term.factor is not None and term.weight]
    variances, patterns = np.zeros(len(problem.sources)), [sparse.csc_array((len(problem.sources), 0))]
    for term in steady:
        assert term.factor is not None
        independent, coherent = problem.along_normals(term.factor)
        variances, patterns = variances + term.weight * independent, [*patterns, np.sqrt(term.weight) * coherent]
    groups = gather_patches(patches, np.ones((len(patches), 1, 1)), problem.sources)
    centres = np.zeros((len(problem.sources), len(groups)))
    for number, group in enumerate(groups):
        for at in group:
            np.add.at(centres[:, number], patches[at].centres, learned.sparse[at].power * patches[at].choice.chances)
    graph, rows = problem.graph
    return GroupPriors(
        space=problem.sources,
        sphere=sphere,
        edges=np.array(graph[rows][:, rows].nonzero()),
        centres=Columns.of(centres / centres.sum(axis=0)),
        probabilities=np.array([_PREVALENCE * max(patches[at].choice.probability for at in group) for group in groups]),
        variances=variances,
        patterns=Columns.of(sparse.hstack(patterns)),
        widths_mm=np.array(msp.widths_mm if msp else [], float),
        max_sources=msp.max_sources if msp else 0,
        allowed=msp.allowed(problem) | (problem.power == 0) if msp else np.ones(len(variances), bool),
        cost=learned.evidence.complexity,
        hyperparameters=weight_table(learned.terms, 1.0),
        settings=settings,
        subjects_dir=subjects_dir,
    )
