"""Source priors that were learned on a group, for its members and for anyone new."""

from copy import replace
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from peb.anatomy.correspondence import Match, match, taken
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.sources import Sources
from peb.io import schema, storage
from peb.io.files import FilePath
from peb.priors import IID, MSP, Prior, Problem, SourceComponent

# Subjects' sources lie about this far, in mm, from where the registration puts the group's.
_SCATTER = 6.5
# However sure the group's source, a subject has it with no more than this probability.
_PREVALENCE = 0.95


@dataclass(frozen=True, eq=False)
class Columns:
    """A sparse matrix over the common sources, in compressed columns."""

    values: np.ndarray
    rows: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray | sparse.sparray) -> Columns:
        """From a matrix of shape (common sources, columns)."""
        packed = sparse.csc_array(matrix)
        return cls(packed.data, packed.indices, packed.indptr)

    def on(self, found: Match) -> sparse.csc_array:
        """With a row for each of one subject's sources."""
        # Their -1 picks a further row of zeros.
        matrix = sparse.csc_array((self.values, self.rows, self.starts), (len(found.own) + 1, len(self.starts) - 1))
        return matrix[found.common]


@dataclass(frozen=True, eq=False, repr=False)
class GroupPriors(Prior):
    """What `peb.invert_group` learned from the pooled data. Pass it as `priors` to fit anyone under it.

    Each subject also keeps what the same priors give alone, so a source that the group lacks is still found.

    Attributes
    ----------
    space : Sources
        The common sources. `sphere` has them on the registered spheres, and `edges` joins their neighbours.
    centres, probabilities : Columns, ndarray
        For each source that the sparse prior found, where it may be centred, and how probable it is.
    activity : ndarray
        See `Group.probability`.
    variances, patterns : ndarray, Columns
        The other priors with their learned weights: independent sources, and sources that move together.
    widths_mm, max_sources, allowed
        Those of the sparse prior; `widths_mm` is empty without one.
    cost : float
        What learning these priors adds to the complexity of the group, in nats.
    hyperparameters : DataFrame
        Of the pooled fit. The weights are relative, as everyone's data are scaled to the same power.
    """

    space: Sources
    sphere: np.ndarray
    edges: np.ndarray
    centres: Columns
    probabilities: np.ndarray
    activity: np.ndarray
    variances: np.ndarray
    patterns: Columns
    widths_mm: np.ndarray
    max_sources: int
    allowed: np.ndarray
    cost: float
    hyperparameters: pd.DataFrame
    settings: dict[str, Any]
    subjects_dir: SubjectsDir = None
    matches: dict[tuple, Match] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<GroupPriors | {' + '.join(self.settings['priors'])} of {self.settings['subjects']} subjects>"

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write them to an HDF5 file, which holds nobody's recording. See `peb.read_group_priors`."""
        storage.write(self, schema.GROUP_PRIORS, path, overwrite)

    def match(self, sources: Sources, subjects_dir: SubjectsDir = None) -> Match:
        """How one subject's `sources` correspond to the common ones. `subjects_dir` serves if these have none."""
        return match(self.space, self.sphere, sources, self.subjects_dir or subjects_dir, self.matches)

    def parts(self) -> list[Prior]:
        steady: list[Prior] = [self] if self.variances.any() or len(self.patterns.values) else []
        if len(self.widths_mm):
            return [*steady, _Patches(widths_mm=self.widths_mm.tolist(), max_sources=self.max_sources, group=self)]
        return steady if np.ptp(self.variances) == 0 and not len(self.patterns.values) else [*steady, IID()]

    def components(self, problem: Problem) -> list[SourceComponent]:
        found = self.match(problem.sources, problem.subjects_dir)
        factors = [problem.independent(taken(self.variances, found.common)), problem.coherent(self.patterns.on(found))]
        return [SourceComponent("group", sparse.hstack(factors, format="csc"))]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Patches(MSP):
    """The sparse prior, with a patch expected near each of the group's."""

    group: GroupPriors

    def foreseen(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        found = self.group.match(problem.sources, problem.subjects_dir)
        chances = problem.patches(_SCATTER).smooth(self.group.centres.on(found).toarray().astype(np.float32))
        expected = (chances / (1 / (_PREVALENCE * self.group.probabilities) - 1)).T
        return ~taken(~self.group.allowed, found.common), expected


def read_group_priors(path: FilePath, *, subjects_dir: SubjectsDir = None) -> GroupPriors:
    """Read what `GroupPriors.save` wrote.

    Parameters
    ----------
    path : path
        The HDF5 file.
    subjects_dir : path, optional
        FreeSurfer's, for the registration of subjects with another anatomy.

    Returns
    -------
    GroupPriors
    """
    return replace(storage.read(GroupPriors, schema.GROUP_PRIORS, path), subjects_dir=subjects_dir)
