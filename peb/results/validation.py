"""The evidence, on the data of a fit, that it can be trusted."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from peb.results.tables import format_number, notebook_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What the checks add to each source.
COLUMNS = ("odd_mm", "even_mm", "correlation", "p")
# A source's time course in a half sums the currents this near, in mm: about as far as half the trials misplace it.
NEAR_MM = 20.0


class Courses(NamedTuple):
    """At `times` in seconds, the net `moments` in A m, of shape (sources found, odd and even, times)."""

    times: np.ndarray
    moments: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """What `Inversion.validate` found. A figure that the data cannot give is NaN, and `notes` says why.

    Attributes
    ----------
    held_out_error : Series
        For the "fit" and the "minimum norm", the share of the sensors' power that the currents fail to predict in
        regions of sensors that they were not fitted to: 0 is perfect, and 1 is no better than no current at all.
    sources : DataFrame
        The `source` and `probability` of each row of ``fit.sources``. `odd_mm` and `even_mm` are the distances to the
        nearest source of fits to the odd and the even trials, NaN if that half lists none. `correlation` is that of the
        halves' `time_courses`. `p` comes from sign flips of the trials, and is corrected over positions.
    map_correlation : float
        Between the halves' maps of the root mean square current.
    time_courses : dict
        By condition, the `times` of the window and each half's net `moments` within 20 mm of each source, in A m, of
        shape (sources found, 2, times).
    notes : tuple of str
        Which checks were left out, and what they need.
    """

    held_out_error: pd.Series
    sources: pd.DataFrame
    map_correlation: float = np.nan
    time_courses: dict[str, Courses] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        table = self.tested
        rows = [table.to_string(index=False, float_format=format_number, na_rep="")] if len(table) else []
        return "\n".join([self._heading(), *rows, *self.notes])

    def _repr_html_(self) -> str:
        return notebook_html(" ".join([self._heading(), *self.notes]), self.tested)

    @property
    def tested(self) -> pd.DataFrame:
        """`sources` without the columns that are empty, and without rows if no check of them was possible."""
        table = self.sources.dropna(axis="columns", how="all")
        return table if table.columns.isin(COLUMNS).any() else self.sources[:0]

    def to_data_frame(self) -> pd.DataFrame:
        """A copy of `sources`, whose rows are those of ``fit.sources``."""
        return self.sources.copy()

    def plot(self) -> Figure:
        """Draw the held-out errors, and the halves' time courses of each source."""
        from peb import report

        return report.plot_validation(self)

    def _heading(self) -> str:
        ours, plain = self.held_out_error
        parts = [f"held-out error {ours:.1%} (minimum norm {plain:.1%})"] if np.isfinite(ours) else []
        parts += [f"the halves' maps correlate {self.map_correlation:.2f}"] if np.isfinite(self.map_correlation) else []
        return f"<Validation | {', '.join(parts) or 'no check was possible'}>"
