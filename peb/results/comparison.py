"""Models ranked by their evidence on the same data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import mne
import pandas as pd
from scipy.special import softmax

from peb.anatomy.atlas import Atlas
from peb.anatomy.freesurfer import SubjectsDir
from peb.io.files import FilePath
from peb.results.inversion import Inversion
from peb.results.tables import format_number, notebook_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The fits of several models to one reduction of the data, by name. All are equally probable beforehand.

    `held_out_error`, if it was asked for, is the share of the sensors' power that each model's currents fail to predict
    in regions of sensors that it was not fitted to: 0 is perfect, and 1 is no better than no current at all.
    """

    fits: dict[str, Inversion]
    held_out_error: pd.Series | None = None

    def __post_init__(self) -> None:
        if not self.fits or not all(isinstance(fit, Inversion) for fit in self.fits.values()):
            raise TypeError("A comparison needs results of peb.invert by name, as in {'a': fit_a, 'b': fit_b}.")
        (first, reference), *others = self.fits.items()
        for name, fit in others:
            if not reference.was_fitted_to(fit.fingerprint):
                raise ValueError(
                    f"{first!r} and {name!r} were fitted to different data (recording, channels, covariance, window, "
                    "band, modes or head model), so their free energies do not compare; fit both with peb.compare."
                )

    @classmethod
    def from_fits(cls, fits: Mapping[str, Inversion]) -> Comparison:
        """Compare fits made one by one. Fits to different data are refused."""
        if not isinstance(fits, Mapping):
            raise TypeError(f"fits is a {type(fits).__name__}; name them, as in {{'a': fit_a, 'b': fit_b}}.")
        return cls(dict(fits))

    def __repr__(self) -> str:
        return self.to_data_frame().to_string(float_format=format_number)

    def _repr_html_(self) -> str:
        return notebook_html(f"<Comparison | best: {self.best}>", self.to_data_frame().reset_index())

    @property
    def free_energy(self) -> pd.Series:
        """Each model's log evidence, in nats. A difference of 3 is odds of 20 to 1."""
        return pd.Series({name: fit.free_energy for name, fit in self.fits.items()}, name="free_energy")

    @property
    def probability(self) -> pd.Series:
        """Each model's posterior probability."""
        return pd.Series(softmax(self.free_energy), self.free_energy.index, name="probability")

    @property
    def best(self) -> str:
        """The name of the model with the most evidence."""
        return self.free_energy.idxmax()

    def to_data_frame(self) -> pd.DataFrame:
        """A row for each model, the best first."""
        energy = self.free_energy
        difference = (energy - energy.max()).rename("difference")
        table = pd.concat([energy, difference, self.probability, self.held_out_error], axis=1)
        for column in ("accuracy", "complexity", "variance_explained", "converged"):
            table[column] = [getattr(fit, column) for fit in self.fits.values()]
        return table.rename_axis("model").sort_values("free_energy", ascending=False)

    def average(self, condition: str | None = None) -> mne.SourceEstimate:
        """The models' currents weighted by their probabilities, in A m, on the best model's sources.

        With several conditions, name one. Head models are matched by vertex number.
        """
        fits = {name: fit if condition is None else fit[condition] for name, fit in self.fits.items()}
        space, average = fits[self.best].filter.space, fits[self.best].stc * 0
        for name, probability in self.probability.items():
            average.data += probability * space.align(fits[name].stc, f"Model {name!r}")
        return average

    def plot(self) -> Figure:
        """Draw each model's evidence as a bar."""
        from peb import report

        return report.plot_comparison(self)

    def report(
        self, path: FilePath, *, overwrite: bool = False, labels: Atlas = None, subjects_dir: SubjectsDir = None
    ) -> None:
        """Write the ranking, the best fit in full and the others in brief as one self-contained HTML file.

        `labels` and `subjects_dir` give the sources anatomical names; see `peb.report.source_table`.
        """
        from peb import report

        report.write_report(self, path, overwrite=overwrite, labels=labels, subjects_dir=subjects_dir)
