"""The result of inverting a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
import pandas as pd
from scipy import sparse

from peb import mesh
from peb.anatomy.atlas import Atlas
from peb.anatomy.correspondence import taken
from peb.anatomy.freesurfer import SubjectsDir
from peb.group.priors import GroupPriors
from peb.io import schema, storage
from peb.io.files import FilePath
from peb.priors.base import require_width
from peb.results.inversion import Inversion
from peb.results.tables import notebook_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Each subject's fit under the priors of the group. ``group["name"]`` is one subject's.

    Attributes
    ----------
    names, fits : tuple of str, tuple of Inversion
        In the order of the input. Subjects in a list are named by their number, from 0.
    priors : GroupPriors
        ``priors.space`` holds the common sources.
    rows : ndarray, shape (subjects, common sources)
        The subject's source that stands for each common one, or -1.
    """

    names: tuple[str, ...]
    fits: tuple[Inversion, ...]
    priors: GroupPriors
    rows: np.ndarray

    @classmethod
    def from_fits(cls, fits: Mapping[str, Inversion], priors: GroupPriors) -> Group:
        """Join fits, by name, on the common sources of `priors`."""
        if not (isinstance(fits, Mapping) and fits and all(isinstance(fit, Inversion) for fit in fits.values())):
            raise TypeError("A group needs results of peb.invert by name, as in {'01': fit_a, '02': fit_b}.")
        rows = np.array([priors.match(fit.filter.space, fit.subjects_dir).own for fit in fits.values()])
        return cls(tuple(map(str, fits)), tuple(fits.values()), priors, rows)

    def __repr__(self) -> str:
        return (
            f"<Group | {len(self.fits)} subjects, {' + '.join(self.priors.settings['priors'])}, "
            f"{len(self.priors.space)} common sources, free energy {self.free_energy:.1f}>"
        )

    def _repr_html_(self) -> str:
        return notebook_html(repr(self), self.sources, self.to_data_frame().reset_index())

    def __getitem__(self, name: str) -> Inversion:
        if name not in self.names:
            raise KeyError(f"Nobody is named {name!r}; choose from {list(self.names)}, or index group.fits.")
        return self.fits[self.names.index(name)]

    @property
    def free_energies(self) -> pd.Series:
        """Each subject's log evidence in nats, less an equal share of what learning the priors cost."""
        energies = pd.Series([fit.free_energy for fit in self.fits], self.names, name="free_energy")
        return energies - self.priors.cost / self.priors.settings["subjects"]

    @property
    def free_energy(self) -> float:
        """The log evidence of the whole group, in nats."""
        return float(self.free_energies.sum())

    @cached_property
    def probability(self) -> mne.SourceEstimate | None:
        """The probability that each common source lies in a patch of the pooled fit; None without a sparse prior."""
        return self._map(self.priors.activity)

    @cached_property
    def prevalence(self) -> mne.SourceEstimate | None:
        """The mean of the subjects' own probability maps: the expected share of them that is active at each source."""
        if self.probability is None:
            return None
        maps = (taken(fit.source_table.activity, rows) for fit, rows in zip(self.fits, self.rows, strict=True))
        return self._map(sum(maps, np.zeros(len(self.priors.space))) / len(self.fits))

    @cached_property
    def sources(self) -> pd.DataFrame:
        """A row for each source of the pooled fit, strongest first: its common `source`, `probability` and position."""
        columns, space = self.priors.centres, self.priors.space
        spans = map(slice, columns.starts[:-1], columns.starts[1:], strict=False)
        found = np.array([columns.rows[span][columns.values[span].argmax()] for span in spans], int)
        return pd.DataFrame({"source": found, "probability": self.priors.probabilities} | space.coordinates(found))

    @cached_property
    def adjacency(self) -> sparse.coo_array:
        """Which common sources are neighbours, as MNE's cluster tests take it."""
        edges, size = self.priors.edges, len(self.priors.space)
        return sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), (size, size))

    def estimates(
        self, of: str | Sequence[mne.SourceEstimate] | None = None, *, magnitude: bool = False, smooth_mm: float = 0.0
    ) -> list[mne.SourceEstimate]:
        """Each subject's estimate on the common sources; zero at those that the subject lacks.

        Parameters
        ----------
        of : str or a list of source estimates, optional
            A condition, which must be named if there are several. Or an estimate on each subject's own sources, such as
            a map of power or a contrast.
        magnitude : bool
            Take absolute values first. Where folds differ between subjects, the signs of their currents do too.
        smooth_mm : float
            The geodesic standard deviation of a Gaussian to smooth with.
        """
        require_width(smooth_mm)
        if not (of is None or isinstance(of, str) or len(of) == len(self.fits)):
            raise ValueError(f"There are {len(of)} estimates for {len(self.fits)} subjects; pass one for each.")
        space, estimates = self.priors.space, []
        patches = mesh.gaussian_patches(mesh.edge_graph(space.positions, *self.priors.edges), smooth_mm / 1e3)
        for number, (fit, rows) in enumerate(zip(self.fits, self.rows, strict=True)):
            # A fit that is restricted to a condition is a copy, so its estimate is not kept.
            stc: Any = fit[of or fit.only.name].stc if of is None or isinstance(of, str) else of[number]
            data = taken(fit.filter.space.align(stc, f"The estimate of {self.names[number]!r}"), rows)
            estimates.append(space.estimate(patches.smooth(np.abs(data) if magnitude else data), stc.tmin, stc.tstep))
        return estimates

    def to_array(
        self, of: str | Sequence[mne.SourceEstimate] | None = None, *, magnitude: bool = False, smooth_mm: float = 0.0
    ) -> np.ndarray:
        """`estimates` in the shape (subjects, times, sources) that MNE's cluster tests take, beside `adjacency`."""
        estimates = self.estimates(of, magnitude=magnitude, smooth_mm=smooth_mm)
        first = estimates[0]
        for name, each in zip(self.names, estimates, strict=True):
            if each.shape != first.shape or not np.allclose(each.times, first.times, rtol=0, atol=first.tstep / 2):
                raise ValueError(f"{name!r} and {self.names[0]!r} differ in their times; crop and resample them alike.")
        return np.array([each.data.T for each in estimates])

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the priors and every fit to one HDF5 file. See `peb.read_group`."""
        storage.write(self, schema.GROUP, path, overwrite)

    def plot(self) -> Figure:
        """Draw the subjects' mean current, and its time course around the group's sources."""
        from peb import report

        return report.plot_group(self)

    def report(
        self, path: FilePath, *, overwrite: bool = False, labels: Atlas = None, subjects_dir: SubjectsDir = None
    ) -> None:
        """Write the maps, the sources, a row for each subject and the methods as one self-contained HTML file.

        `labels` and `subjects_dir` give the sources anatomical names; see `peb.report.source_table`.
        """
        from peb import report

        report.write_report(self, path, overwrite=overwrite, labels=labels, subjects_dir=subjects_dir)

    def to_data_frame(self) -> pd.DataFrame:
        """A row for each subject."""
        columns = {
            "channels": [repr(fit.filter.channels) for fit in self.fits],
            "sources_found": [len(fit.source_table.centres) for fit in self.fits],
            "variance_explained": [fit.variance_explained for fit in self.fits],
            "converged": [fit.converged for fit in self.fits],
        }
        return self.free_energies.to_frame().assign(**columns).rename_axis("person")

    def _map(self, values: np.ndarray) -> mne.SourceEstimate | None:
        return self.priors.space.estimate(values[:, None], 0.0, 1.0) if len(self.priors.widths_mm) else None


def read_group(path: FilePath) -> Group:
    """Read a result that `Group.save` wrote."""
    return storage.read(Group, schema.GROUP, path)
