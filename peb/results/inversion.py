"""The result of an inversion."""

from collections.abc import Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import mne
import numpy as np
import pandas as pd

from peb.anatomy.atlas import Atlas
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.volume import volume_image
from peb.io import schema, storage
from peb.io.files import FilePath, atomic
from peb.priors.user import AnyLabel
from peb.results.applying import label_courses, source_courses
from peb.results.filter import Filter
from peb.results.power import BANDS, Power, source_power
from peb.results.recording import Condition, Recording
from peb.results.sensor_fit import SensorFit
from peb.results.source_table import SourceTable
from peb.results.tables import notebook_html
from peb.results.validation import Validation
from peb.sensors.spectra import Band, Window

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Two reductions of the same data agree to this, even across machines and after single precision.
_SAME_DATA = 1e-4


class Validator(Protocol):
    """Holds what a fit was made from, checks the fit when it is first called, and keeps the `result`."""

    result: Validation | None

    def __call__(self, fit: Inversion) -> Validation: ...


@dataclass(frozen=True, eq=False, repr=False)
class Inversion:
    """Source currents, their uncertainty, and the evidence for the model that gave them.

    With several conditions, ``fit["name"]`` is the same fit restricted to one.

    Attributes
    ----------
    free_energy, accuracy, complexity : float
        The log evidence in nats, and its two parts: free energy is accuracy minus complexity. Only differences between
        fits to the same data mean anything; see `peb.compare`.
    converged : bool
        Whether ReML, and the sparse search if there was one, converged.
    variance_explained : float
        The share of the whitened temporal modes' power that the currents reproduce.
    hyperparameters : DataFrame
        A row for each component: its `level` (sensor or source), its `weight` with the 95% interval `weight_low` to
        `weight_high`, and its `share` of the modelled variance at the sensors.
    modalities : DataFrame
        A row for each kind of sensor: its `weight` (1 over its noise's multiple of the covariance), the `gain` found on
        its lead field with `gain_std`, its `variance_explained` (less any further noise components), and its
        `precision_share` of what the data add to the sources' posterior precision.
    n_samples : float
        The number of independent samples that the priors were fitted to.
    ongoing : ndarray, shape (sources,)
        For induced or resting activity, its root mean square current in A m within the band; otherwise empty.
    head : DataFrame
        With `fit_head`, a row for each `parameter` of the head: its `estimate` and the 95% interval `low` to `high`.
    settings, versions : dict
        The options of the call with the number of `conditions` that it fitted, and the libraries that ran it.
    subjects_dir : path or None
        That of the call, in which reports look for anatomical names. It is not saved.
    validator : callable or None
        Refers to the arguments of the call, for `validate`. It is not saved.
    """

    filter: Filter
    sensors: SensorFit
    conditions: tuple[Condition, ...]
    ongoing: np.ndarray
    source_table: SourceTable
    hyperparameters: pd.DataFrame
    modalities: pd.DataFrame
    head: pd.DataFrame
    free_energy: float
    accuracy: float
    n_samples: float
    converged: bool
    variance_explained: float
    fingerprint: np.ndarray
    settings: dict[str, Any]
    versions: dict[str, str]
    subjects_dir: SubjectsDir = None
    validator: Validator | None = None

    def __repr__(self) -> str:
        found = f", {len(self.sources)} sources found" if len(self.sources) else ""
        return (
            f"<Inversion | {' + '.join(self.settings['priors'])}, {self.filter.channels}, {len(self.conditions)} "
            f"condition(s){found}, free energy {self.free_energy:.1f}{'' if self.converged else ', NOT converged'}>"
        )

    def _repr_html_(self) -> str:
        return notebook_html(repr(self), self.sources if len(self.sources) else self.hyperparameters)

    def __getitem__(self, name: str) -> Inversion:
        chosen = tuple(condition for condition in self.conditions if condition.name == name)
        if not chosen:
            raise KeyError(f"No condition is named {name!r}; choose from {[each.name for each in self.conditions]}.")
        return replace(self, conditions=chosen)

    @property
    def complexity(self) -> float:
        return self.accuracy - self.free_energy

    @cached_property
    def stcs(self) -> dict[str, mne.SourceEstimate]:
        """`stc` for each condition."""
        return {each.name: self._estimate(self.filter.currents(each.data), each) for each in self.conditions}

    @property
    def stc(self) -> mne.SourceEstimate:
        """The posterior mean current in A m: signed along the normal on a surface, and a magnitude in a volume."""
        return self.stcs[self.only.name]

    @cached_property
    def vector(self) -> mne.VectorSourceEstimate:
        """The posterior mean currents as vectors in the head frame, in A m."""
        return self._estimate(self.filter.vectors(self.only.data), self.only)

    @cached_property
    def std(self) -> mne.SourceEstimate:
        """The posterior standard deviation of `stc`, in A m."""
        return self._estimate(self.filter.std(self.only.data, self.only.nave), self.only)

    @cached_property
    def dspm(self) -> mne.SourceEstimate:
        """`stc` over the standard deviation that noise alone would give it; 0 where the prior allows no current."""
        noise = self.filter.null_std(self.only.nave)[:, None]
        return self._estimate(self.filter.currents(self.only.data) / np.where(noise > 0, noise, np.inf), self.only)

    @cached_property
    def probability(self) -> mne.SourceEstimate | None:
        """The posterior probability that each source lies within an active patch; None without a sparse prior."""
        activity = self.source_table.activity
        return self.filter.space.estimate(activity[:, None], 0.0, 1.0) if len(activity) else None

    @cached_property
    def sources(self) -> pd.DataFrame:
        """A row for each source that a sparse prior found, strongest first.

        `source` is its row in ``stc.data``; 95% of the posterior of its centre lies within `radius_95_mm` of that.
        `extent_mm` is its full width at half maximum. `peak_nam` is its largest net dipole moment, reached at
        `peak_time` in `peak_condition`. `x_mm`, `y_mm` and `z_mm` are in the MRI frame.
        """
        return self.source_table.table(self.filter, [(each, self.window(each)) for each in self.conditions])

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The net dipole moment of each of `sources` over time, and its posterior standard deviation, in A m.

        Both have shape (sources found, times), along the direction in which the moment is strongest; on the cortex,
        outwards at the centre. Unlike the current at one vertex, it hardly depends on a patch's place and width.
        """
        return self.source_table.courses(self.filter, self.only)

    @property
    def at_sensors(self) -> tuple[np.ndarray, np.ndarray]:
        """The data after referencing and projection, and the field of the currents, in the sensors' units.

        Both have shape (channels, times), with a row for each of ``fit.filter.channels.names``.
        """
        return self.sensors.projector @ self.only.data, self.sensors.fields @ (self.filter.operator @ self.only.data)

    def window(self, condition: Condition) -> np.ndarray:
        """A mask of the samples of one of `conditions` that the priors were fitted to."""
        return condition.window(self.settings["tmin"], self.settings["tmax"])

    def apply(
        self, other: Recording, *, labels: AnyLabel | Sequence[AnyLabel] | None = None, run: int | None = None
    ) -> mne.SourceEstimate | Sequence[mne.SourceEstimate] | np.ndarray:
        """Put Evoked, Epochs or Raw data through the same baseline rule and filter.

        Parameters
        ----------
        labels : mne.Label or a sequence of them, optional
            Give only each label's mean current, with one sign for each source that the normals decide.
        run : int, optional
            After a fit to several runs, whose lead field the data have. By default the sensor positions tell.

        Returns
        -------
        A source estimate, or a sequence of one for each epoch; past 0.5 GB, each is made only when it is asked for.
        With `labels`, an array in A m of shape (labels, times) or (epochs, labels, times).
        """
        arguments = self.filter, other, self._run_of(other, run), self.settings["baseline"]
        return source_courses(*arguments) if labels is None else label_courses(*arguments, labels)

    def power(
        self,
        data: Recording,
        bands: Mapping[str, Band] = BANDS,
        *,
        labels: AnyLabel | Sequence[AnyLabel] | None = None,
        windows: Mapping[str, Window] | None = None,
        per_trial: bool = False,
        run: int | None = None,
    ) -> Power:
        """The evoked, induced and total power of the currents in Epochs, Raw or Evoked data, in (A m)².

        Parameters
        ----------
        bands : dict
            By name, the lower and upper edge in Hz. By default delta to gamma.
        labels : mne.Label or a sequence of them, optional
            Average the power of each label's sources.
        windows : dict, optional
            By name, the start and end in seconds. By default all of the data, except spans annotated as bad.
        per_trial : bool
            Also keep each epoch's total power.
        run : int, optional
            As for `apply`.
        """
        windows = {"all": (None, None)} if windows is None else windows
        return source_power(self.filter, data, self._run_of(data, run), bands, windows, labels, per_trial)

    def validate(self) -> Validation:
        """Check the fit on its own data: by held-out sensors and, if it was given trials, split halves and sign flips.

        This refits the model ten times and the minimum norm eight, with all conditions. The result is kept, and
        `report` shows it from then on.
        """
        if self.validator is None:
            raise ValueError(
                "This fit was read from a file or is a member of a group, so it lacks its data; fit them with "
                "peb.invert and validate that, or run peb invert --validate."
            )
        return self.validator(self)

    @property
    def validation(self) -> Validation | None:
        """The result of `validate`, or None until that has been called."""
        return None if self.validator is None else self.validator.result

    def was_fitted_to(self, fingerprint: np.ndarray) -> bool:
        """Whether the data with this `fingerprint` are those of the fit, reduced in the same way."""
        return np.allclose(fingerprint, self.fingerprint, rtol=_SAME_DATA, atol=0)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the whole result to an HDF5 file, by custom named ``*-peb.h5``. See `peb.read_inversion`."""
        storage.write(self, schema.INVERSION, path, overwrite)

    def save_nifti(self, path: FilePath, stc: mne.VolSourceEstimate | None = None, *, overwrite: bool = False) -> None:
        """Write the volume's part of `stc`, or of another estimate such as `std`, as a NIfTI image over time."""
        if not str(path).endswith((".nii", ".nii.gz")):
            raise ValueError(f"{path} is not the name of a NIfTI file; end it in .nii or .nii.gz.")
        image = volume_image(self.filter.space, self.stc if stc is None else stc)
        with atomic(path, overwrite) as draft:
            image.to_filename(draft)

    def plot(self) -> Figure:
        """Draw the cortical map and the time courses of each condition. Needs no display or OpenGL."""
        from peb import report

        return report.plot_inversion(self)

    def report(
        self, path: FilePath, *, overwrite: bool = False, labels: Atlas = None, subjects_dir: SubjectsDir = None
    ) -> None:
        """Write the figures, tables and methods as one self-contained HTML file.

        `labels` and `subjects_dir` give the sources anatomical names; see `peb.report.source_table`.
        """
        from peb import report

        report.write_report(self, path, overwrite=overwrite, labels=labels, subjects_dir=subjects_dir)

    @property
    def only(self) -> Condition:
        """The one condition, refused if there are several or none."""
        if not self.conditions:
            raise ValueError("A fit to Raw data has no average; use fit.power(raw, bands), or fit.apply(raw).")
        if len(self.conditions) > 1:
            raise ValueError(
                f"This fit has {len(self.conditions)} conditions; use fit.stcs, fit.apply(evoked), or choose one as in "
                f"fit[{self.conditions[0].name!r}].stc."
            )
        return self.conditions[0]

    def _run_of(self, other: Recording, run: int | None) -> int:
        if not isinstance(other, Recording.__value__):
            raise TypeError(f"Cannot apply a filter to a {type(other).__name__}; pass Evoked, Epochs or Raw data.")
        return self.filter.run_of(other.info, run)

    def _estimate(self, data: np.ndarray, condition: Condition) -> mne.SourceEstimate:
        return self.filter.space.estimate(data, condition.tmin, 1 / condition.sfreq)


def read_inversion(path: FilePath) -> Inversion:
    """Read a result that `Inversion.save` wrote. It needs neither the recording nor the forward model."""
    return storage.read(Inversion, schema.INVERSION, path)
