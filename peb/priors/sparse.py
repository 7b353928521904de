"""Multiple sparse priors: a few cortical patches, chosen from one at every source at several widths."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from peb import mesh
from peb.forward.anatomy import medial_wall
from peb.priors.base import Prior, Problem, SourceComponent, lean_directions, require_width
from peb.priors.distributed import IID
from peb.priors.user import AnyLabel, label_list
from peb.reml.candidates import Candidates
from peb.reml.picking import Choice

_MOST_WIDTHS, _MOST_SOURCES = 20, 100
# Without depth weighting, the few sources just under the sensors would be all of the background.
_BACKGROUND_DEPTH = 0.8
# The coarse scan visits patches this far apart, in m.
_LEADER_SPACING = 0.008


@dataclass(frozen=True, kw_only=True, eq=False)
class MSP(Prior):
    """A few patches of cortex, on a faint background: ``"msp"``.

    Parameters
    ----------
    widths_mm : sequence of float
        The geodesic standard deviations of the Gaussian patches that every source offers.
    max_sources : int
        The most patches that may be active.
    exclude : mne.Label or a sequence of them
        Where no patch may be centred, such as the medial wall. That of fsaverage is always left out.
    """

    widths_mm: Sequence[float] = (4.0, 7.0, 10.0)
    max_sources: int = 12
    exclude: AnyLabel | Sequence[AnyLabel] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if np.ndim(self.widths_mm) != 1 or not 1 <= len(self.widths_mm) <= _MOST_WIDTHS:
            raise ValueError(f"widths_mm is {self.widths_mm!r}; list 1 to {_MOST_WIDTHS} widths, such as (4, 7, 10).")
        for width in self.widths_mm:
            require_width(width)
        if not (isinstance(self.max_sources, Integral) and 1 <= self.max_sources <= _MOST_SOURCES):
            raise ValueError(f"max_sources is {self.max_sources!r}; give an integer from 1 to {_MOST_SOURCES}.")
        label_list(self.exclude)

    def components(self, problem: Problem) -> list[SourceComponent]:
        """The background alone. The patches come from a search of the `dictionary`."""
        return [SourceComponent("background", IID(depth=_BACKGROUND_DEPTH).components(problem)[0].factor)]

    def dictionary(self, problem: Problem) -> "Dictionary":
        """Every patch on offer."""
        allowed = (problem.power > 0) & ~medial_wall(problem.sources)
        for label in label_list(self.exclude):
            allowed &= ~problem.sources.in_label(label)
        if not allowed.any():
            raise ValueError("No source is left for a patch to be centred on; exclude less.")
        return Dictionary(problem, np.sort(np.array(self.widths_mm, float)), allowed)


@dataclass(frozen=True, eq=False)
class Patch:
    """One active patch. For each candidate of its `choice`: the centre, the width, and a row over the sources."""

    choice: Choice
    centres: np.ndarray
    widths_mm: np.ndarray
    shapes: sparse.csr_array


class Dictionary:
    """A patch at each `allowed` source at each of `widths_mm`. Number w · sources + s has width w and centre s."""

    def __init__(self, problem: Problem, widths_mm: np.ndarray, allowed: np.ndarray) -> None:
        self.problem, self.widths_mm, self.allowed = problem, widths_mm, allowed
        self.patches = [problem.patches(width) for width in widths_mm]

    def patch(self, choice: Choice) -> Patch:
        """A choice among the `candidates`, on the cortex."""
        widths, centres = np.divmod(choice.candidates, len(self.allowed))
        rows = sparse.vstack([each.at(centres[widths == at]) for at, each in enumerate(self.patches)], format="csr")
        return Patch(choice, centres, self.widths_mm[widths], rows[np.argsort(np.argsort(widths, kind="stable"))])

    def candidates(self) -> Candidates:
        """The patches as the search sees them."""
        gain, spread, count = self.problem.gain, self.problem.spread.astype(np.float32), len(self.allowed)
        normal = np.empty((len(self.patches), count, gain.shape[2]), np.float32)
        points = np.ascontiguousarray(gain[:, 0])
        for patches, out in zip(self.patches, normal, strict=True):
            patches.smooth(points, out)
        frames = self.problem.sources.frames
        mean_normals = np.array([patches.smooth(frames[:, 0].astype(np.float32)) for patches in self.patches])

        def fields(numbers: np.ndarray) -> np.ndarray:
            widths, centres = np.divmod(numbers, count)
            columns = gain[centres]
            if gain.shape[1] > 1:
                # The normals turn within a patch, but the field of a uniform lean hardly does: its centre's will serve.
                leans = lean_directions(mean_normals[widths, centres]) @ frames[centres].transpose(0, 2, 1)
                columns[:, 1:] = (leans * spread[centres, 1:, None]).astype(np.float32) @ columns
            columns[:, 0] = normal[widths, centres]
            return columns

        leaders = self._leaders()
        copies, middle = len(self.patches), len(self.patches) // 2 * count
        prior = np.tile(self.allowed / (copies * self.allowed.sum()), copies)
        return Candidates(
            fields, prior, middle + np.tile(leaders, copies), middle + np.tile(self._mirrors(leaders), copies)
        )

    def _leaders(self) -> np.ndarray:
        """A patch that can lean stands well for its neighbours. One that cannot stands only for its own centre."""
        own = np.arange(len(self.allowed))
        graph, rows = self.problem.graph
        nearby = mesh.cell_centres(graph, _LEADER_SPACING, rows)
        return np.where(self.problem.spread[:, 1:].any(axis=1) & self.allowed[nearby], nearby, own)

    def _mirrors(self, leaders: np.ndarray) -> np.ndarray:
        """For each source, the leader nearest to its own leader's image across the midline."""
        used, inverse = np.unique(leaders, return_inverse=True)
        positions = self.problem.sources.positions[used]
        images = positions * [-1, 1, 1] + [positions[:, 0].min() + positions[:, 0].max(), 0, 0]
        return used[KDTree(positions).query(images)[1]][inverse]
