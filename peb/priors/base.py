"""What a prior is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal

import mne
import numpy as np
from scipy import sparse

from peb import mesh, reml
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.fsaverage import medial_wall
from peb.anatomy.sources import Sources, source_graph
from peb.forward.accuracy import HeadError
from peb.mesh.frames import lean_directions
from peb.reml.components import outer
from peb.reml.modes import Modes
from peb.search.response import Whitened
from peb.sensors.channels import Channels
from peb.sensors.spectra import Band

# Wider than this, in mm, a patch covers a lobe. A smaller number than the least was probably meant in metres.
_WIDTHS = (0.1, 50.0)
# Any share of the power from all to a millionth is plausible, and a component that is needed costs about 3 nats.
HYPERPRIOR = reml.Hyperprior(-6.0, 25.0)
# Several times the finest atlas in common use.
MAX_COMPONENTS = 2000


@dataclass(frozen=True, eq=False)
class Problem:
    """The reduced inverse problem.

    Attributes
    ----------
    forward : mne.Forward
        The head model.
    sources : Sources
        Their `positions` in the MRI frame, in m, their `vertices`, and the `frames` whose first row is the normal.
    gain : ndarray, shape (sources, orientations, modes)
        The field of a unit current along each source's frame, in single precision. There are 1 or 3 orientations.
    spread : ndarray, shape (sources, orientations)
        The prior standard deviation of each orientation, relative to the first.
    modes : Modes
        The data; see `samples` and `n_samples`.
    head : HeadError
        How wrong the head model is expected to be.
    whitened : Whitened or None
        Of a response, the whole window with white noise.
    anatomy : dict
        Keeps the graph, the medial wall and the patches. Trial heads share it, as do subjects with one forward model.
    subjects_dir : path or None
        FreeSurfer's, if the caller gave one.
    """

    forward: mne.Forward
    sources: Sources
    gain: np.ndarray
    spread: np.ndarray
    modes: Modes
    head: HeadError
    whitened: Whitened | None = None
    anatomy: dict[tuple, Any] = field(default_factory=dict, repr=False)
    subjects_dir: SubjectsDir = None

    @property
    def samples(self) -> np.ndarray:
        """Of shape (modes, columns). Their outer product is the scatter of `n_samples` independent samples."""
        return self.modes.data

    @property
    def n_samples(self) -> float:
        """Their number, which need not be whole."""
        return self.modes.n_samples

    @property
    def graph(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Distances in m between neighbours, and the graph's rows that are sources."""
        return self._once("graph", lambda: source_graph(self.forward))

    @property
    def medial_wall(self) -> np.ndarray:
        """A mask of the sources that are known not to be cortex."""
        return self._once("medial wall", lambda: medial_wall(self.sources, self.subjects_dir))

    @cached_property
    def power(self) -> np.ndarray:
        """The power that each source puts into the modes for a unit variance, shape (sources,)."""
        return np.sum(np.einsum("ijk,ijk->ij", self.gain, self.gain) * self.spread**2, axis=1)

    def patches(self, width_mm: float) -> mesh.Patches:
        """A geodesic Gaussian of this standard deviation at every source."""
        graph, rows = self.graph
        return self._once(width_mm, lambda: mesh.gaussian_patches(graph, width_mm / 1e3, rows))

    def independent(self, variances: np.ndarray) -> sparse.csc_array:
        """The factor of independent sources with these `variances`, of shape (sources,)."""
        deviations = (np.sqrt(variances)[:, None] * self.spread).ravel()
        rows = np.flatnonzero(deviations)
        return sparse.csc_array((deviations[rows], rows, np.arange(len(rows) + 1)), (len(deviations), len(rows)))

    def coherent(self, patterns: np.ndarray | sparse.sparray) -> sparse.csc_array:
        """The factor of sources that move together in each column of `patterns`, of shape (sources, patterns).

        A pattern follows the normals. Where the orientation is not fixed, it can also lean as a whole.
        """
        patterns = sparse.csc_array(patterns)
        if self.spread.shape[1] == 1:
            return patterns
        (size, count), rows, values = patterns.shape, patterns.indices, patterns.data
        columns = np.repeat(np.arange(count), np.diff(patterns.indptr))
        totals = np.maximum(np.bincount(columns, np.abs(values), count), np.finfo(float).tiny)
        directions = lean_directions(patterns.T @ self.sources.frames[:, 0] / totals[:, None])
        leans = directions[columns] @ self.sources.frames[rows].transpose(0, 2, 1)
        leans *= (self.spread[rows, 1] * values)[:, None, None]
        lean_rows = (3 * rows[:, None] + np.arange(3)).ravel()
        parts = [(values, 3 * rows, patterns.indptr)]
        parts += [(leans[:, side].ravel(), lean_rows, 3 * patterns.indptr) for side in range(2)]
        return sparse.hstack([sparse.csc_array(part, (3 * size, count)) for part in parts], format="csc")

    def along_normals(self, factor: sparse.csc_array) -> tuple[np.ndarray, sparse.csc_array]:
        """The variances that `independent` made `factor` from, and the patterns that `coherent` did; one is zero."""
        orientations = self.spread.shape[1]
        normal = factor[::orientations]
        if np.diff(factor.indptr).max(initial=0) <= 1:
            return normal.power(2).sum(axis=1), normal[:, :0]
        return np.zeros(len(self.sources)), normal[:, : factor.shape[1] // orientations]

    def fields(self, factor: sparse.csc_array) -> np.ndarray:
        """The field of each column of a factor, shape (modes, columns)."""
        return (factor.T.astype(np.float32) @ self.gain.reshape(-1, self.gain.shape[2])).T

    def _once(self, name: str | float, make: Callable[[], Any]) -> Any:
        if (key := (self.sources, name)) not in self.anatomy:
            self.anatomy[key] = make()
        return self.anatomy[key]


@dataclass(frozen=True, eq=False)
class SourceComponent:
    """A source covariance A A' of unknown weight.

    Parameters
    ----------
    name : str
        Of its row in ``fit.hyperparameters``.
    factor : scipy.sparse.csc_array
        A, from `Problem.independent` or `Problem.coherent`.
    cost : float
        The nats of free energy that it pays, if it was shaped by the data.
    hyperprior : peb.reml.Hyperprior
        The belief about its share of the data's power.
    details : dict
        Further columns of its row. With those, a factor without columns is only listed, with a weight of 0.
    optional : bool
        Whether it is switched off if the free energy is higher without it.
    """

    name: str
    factor: sparse.csc_array
    cost: float = 0.0
    hyperprior: reml.Hyperprior = HYPERPRIOR
    details: Mapping[str, float] = field(default_factory=dict)
    optional: bool = False

    def in_sensors(self, problem: Problem) -> reml.Component:
        """L A A' L'."""
        fields = problem.fields(self.factor)
        if not fields.any():
            raise ValueError(f"The prior {self.name!r} has no source that the sensors can see; leave it out.")
        return outer(fields)


class Prior(ABC):
    """A belief about the sources, as covariance components.

    Attributes
    ----------
    solver : {"reml", "search"}
        What it needs. ReML learns a weight for each component. The sparse search also chooses patches from the prior's
        ``dictionary(problem)``, at most ``max_sources`` of them; a model has at most one such prior.
    """

    solver: ClassVar[Literal["reml", "search"]] = "reml"

    @abstractmethod
    def components(self, problem: Problem) -> list[SourceComponent]:
        """The components whose weights are to be learned."""

    def parts(self) -> list[Prior]:
        """The priors that this one stands for."""
        return [self]

    def fewest_components(self) -> int:
        """How many components it is known to have before any data are seen, so that too many are refused at once."""
        return 1

    def is_hint(self) -> bool:
        """Whether it only says where sources are likely.

        Such a prior is never fitted alone, but on a minimum norm. Beside the sparse prior, its components get no
        weights and make patches more probable instead.
        """
        return False


@dataclass(frozen=True, eq=False)
class Sensors:
    """What a `NoisePrior` is told of the data.

    Attributes
    ----------
    channels : Channels
        Those in use, by their `names` and `types`.
    info : mne.Info
        Of the data.
    band : (float, float)
        What the priors are fitted to, in Hz.
    """

    channels: Channels
    info: mne.Info
    band: Band


class NoisePrior(ABC):
    """A belief about the sensor noise, as covariance components."""

    @abstractmethod
    def covariances(self, sensors: Sensors) -> dict[str, np.ndarray]:
        """Matrices of shape (channels, channels) by name, in the sensors' units or any multiple."""

    def unknown(self, channels: Channels) -> set[str]:
        """Those of `channels` that must be left out of the fit, because this noise was not measured on them."""
        return set()


def require_few(n_components: int) -> None:
    """Refuse more components than the limit."""
    if n_components > MAX_COMPONENTS:
        raise ValueError(
            f"{n_components} components are past the limit of {MAX_COMPONENTS}; merge some, or raise a map's threshold "
            "or extent."
        )


def require_width(width_mm: object) -> None:
    """Refuse a patch width that is not 0 or a plausible number of millimetres."""
    if not (isinstance(width_mm, Real) and (width_mm == 0 or _WIDTHS[0] <= float(width_mm) <= _WIDTHS[1])):
        raise ValueError(f"A patch width is {width_mm!r}; give 0, or {_WIDTHS[0]} to {_WIDTHS[1]:g} millimetres.")
