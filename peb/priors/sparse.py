"""Multiple sparse priors: a few cortical patches, chosen from one at every source at several widths."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from peb.priors.base import Prior, Problem, SourceComponent, require_width
from peb.priors.distributed import IID
from peb.priors.user import AnyLabel, label_list
from peb.search.dictionary import Cortex, Dictionary

_MOST_WIDTHS, _MOST_SOURCES = 20, 100
# Without depth weighting, the few sources just under the sensors would be all of the background.
_BACKGROUND_DEPTH = 0.7


@dataclass(frozen=True, kw_only=True, eq=False)
class MSP(Prior):
    """A few patches of cortex, on a faint background: ``"msp"``.

    Parameters
    ----------
    widths_mm : sequence of float
        The geodesic standard deviations of the Gaussian patches that every source offers.
    max_sources : int
        The most patches that may be active. A fit that wants more has not converged.
    exclude : mne.Label or a sequence of them
        Where no patch may be centred, besides the medial wall. That is known for fsaverage, and for a subject with
        FreeSurfer's cortex labels in the `subjects_dir` of `peb.invert`.
    """

    solver = "search"

    widths_mm: Sequence[float] = (4.5, 6.5, 9.0, 13.0, 18.0)
    max_sources: int = 20
    exclude: AnyLabel | Sequence[AnyLabel] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if np.ndim(self.widths_mm) != 1 or not 1 <= len(self.widths_mm) <= _MOST_WIDTHS:
            raise ValueError(f"widths_mm is {self.widths_mm!r}; list 1 to {_MOST_WIDTHS} widths, such as (4, 6, 9).")
        for width in self.widths_mm:
            require_width(width)
        if not (isinstance(self.max_sources, Integral) and 1 <= self.max_sources <= _MOST_SOURCES):
            raise ValueError(f"max_sources is {self.max_sources!r}; give an integer from 1 to {_MOST_SOURCES}.")
        label_list(self.exclude)

    def components(self, problem: Problem) -> list[SourceComponent]:
        """The background alone. The patches come from a search of the `dictionary`."""
        return [SourceComponent("background", IID(depth=_BACKGROUND_DEPTH).components(problem)[0].factor)]

    def allowed(self, problem: Problem) -> np.ndarray:
        """A mask of the sources that a patch may be centred on."""
        allowed = (problem.power > 0) & ~problem.medial_wall
        for label in label_list(self.exclude):
            allowed &= ~problem.sources.in_label(label)
        return allowed

    def foreseen(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        """What is known beforehand: a mask of where patches can be, and the odds of each expected one."""
        return np.ones(len(problem.sources), bool), np.zeros((0, len(problem.sources)))

    def dictionary(self, problem: Problem) -> Dictionary:
        """Every patch on offer."""
        possible, expected = self.foreseen(problem)
        if not (allowed := possible & self.allowed(problem)).any():
            raise ValueError("No source is left for a patch to be centred on; exclude less.")
        sources, across = problem.sources, problem.forward["mri_head_t"]["trans"][:3, 0]
        free = (problem.spread[:, 1:] == 1).any(axis=1)
        geometry = sources.positions, sources.frames, free, sources.on_surface, problem.graph, problem.patches, across
        cortex = Cortex(problem.gain, *geometry)
        return Dictionary(cortex, np.sort(np.array(self.widths_mm, float)), allowed, expected)
