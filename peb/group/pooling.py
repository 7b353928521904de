"""Pool subjects in a reference space, and learn the source priors there."""

from collections.abc import Sequence
from copy import replace
from typing import Any

import numpy as np
from scipy import sparse

from peb.anatomy.correspondence import Match, common_outline, match, registered
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.sources import read_sources
from peb.group.aligning import Aligner
from peb.group.members import Member
from peb.group.priors import Columns, GroupPriors
from peb.inverse.learning import Learned, learn
from peb.inverse.model import Model, Priors
from peb.inverse.terms import weight_table
from peb.reml.gain import ModalityGain
from peb.reml.threads import few_threads
from peb.results.source_table import activity, gather_patches

# Only patches of this probability are handed to the subjects.
_SURE = 0.9
# What the sparse prior adds to its patches is learned anew for each subject.
_OWN = ("model error", "background")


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
        raise ValueError("The group is empty; pass at least one subject.")
    if reference is not None and reference not in range(len(members)):
        raise ValueError(f"reference is {reference!r}; pass None, or a subject's number from 0 to {len(members) - 1}.")
    subjects, activities, counts = zip(
        *((each.sources, each.activity, each.gain.shape[1]) for each in members), strict=True
    )
    if len(set(activities)) > 1:
        raise ValueError(
            f"The subjects' data hold {' and '.join(sorted(set(activities)))} activity; set activity= for all."
        )
    common = common_outline(subjects, lambda number: members[number].outline.forward())
    space, model = read_sources(common), Model(priors=priors).settled(common, activities[0])
    sphere = registered(space, subjects_dir)
    known: dict[tuple, Match] = {}
    matches = [match(space, sphere, each, subjects_dir, known) for each in subjects]
    with few_threads():
        problem, noise = Aligner(common, space, min(counts)).pooled(members, matches, reference)
        learned = learn(replace(problem, subjects_dir=subjects_dir), noise, model, ModalityGain())
    settings = {"priors": model.describe()["priors"], "subjects": len(members), "reference": reference}
    return replace(_group_priors(learned, model, sphere, settings), subjects_dir=subjects_dir, matches=known)


def _group_priors(learned: Learned, model: Model, sphere: np.ndarray, settings: dict[str, Any]) -> GroupPriors:
    sure = [at for at, patch in enumerate(learned.patches or []) if patch.claim >= _SURE]
    problem, patches = learned.problem, [(learned.patches or [])[at] for at in sure]
    msp = model.sparse_prior()
    steady = [term for term in learned.steady if term.factor is not None and term.weight and term.name not in _OWN]
    variances, patterns = np.zeros(len(problem.sources)), [sparse.csc_array((len(problem.sources), 0))]
    for term in steady:
        assert term.factor is not None
        independent, coherent = problem.along_normals(term.factor)
        variances, patterns = variances + term.weight * independent, [*patterns, np.sqrt(term.weight) * coherent]
    groups = gather_patches(patches, np.ones((len(patches), 1, 1)), problem)
    centres = np.zeros((len(problem.sources), len(groups)))
    for number, group in enumerate(groups):
        for at in group:
            np.add.at(centres[:, number], patches[at].centres, learned.sparse[sure[at]].power * patches[at].chances)
    graph, rows = problem.graph
    return GroupPriors(
        space=problem.sources,
        sphere=sphere,
        edges=np.array(graph[rows][:, rows].nonzero()),
        centres=Columns.of(centres / centres.sum(axis=0)),
        probabilities=np.array([max(patches[at].claim for at in group) for group in groups]),
        activity=activity(patches, problem),
        variances=variances,
        patterns=Columns.of(sparse.hstack(patterns)),
        widths_mm=np.array(msp.widths_mm if msp else [], float),
        max_sources=msp.max_sources if msp else 0,
        allowed=msp.allowed(problem) | (problem.power == 0) if msp else np.ones(len(variances), bool),
        cost=learned.evidence.complexity,
        hyperparameters=weight_table(learned.terms, 1.0),
        settings=settings,
    )
