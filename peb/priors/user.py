"""Priors made of the user's own variances, patterns and labels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import mne
import numpy as np

from peb.anatomy.sources import Sources
from peb.priors.base import Prior, Problem, SourceComponent

type AnyLabel = mne.Label | mne.BiHemiLabel
type SourceMap = np.ndarray | mne.SourceEstimate | mne.VolSourceEstimate | mne.MixedSourceEstimate


@dataclass(frozen=True, eq=False)
class _Columns(Prior):
    """A component for each column of the user's `values`."""

    values: SourceMap = field(repr=False)

    def fewest_components(self) -> int:
        return int(np.prod(np.shape(self.values)[1:]))


@dataclass(frozen=True, eq=False)
class Variances(_Columns):
    """Independent sources with the variances given, up to a learned weight.

    Parameters
    ----------
    values : array of shape (sources,) or (sources, components), or a source estimate
        Each column, or time point, is one component. An array follows the forward model's sources; an estimate is
        matched by vertex number, and is zero elsewhere.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    name: str = field(default="variances", kw_only=True)

    def components(self, problem: Problem) -> list[SourceComponent]:
        columns = _columns(self.values, problem.sources, self.name)
        if (least := min(column.min() for column in columns.values())) < 0:
            raise ValueError(f"The prior {self.name!r} holds the variance {least:g}; square it, or use Patterns.")
        return [SourceComponent(name, problem.independent(column)) for name, column in columns.items()]


@dataclass(frozen=True, eq=False)
class Patterns(_Columns):
    """Sources that move together in the signed patterns given, each with a learned weight.

    Parameters
    ----------
    values : array of shape (sources,) or (sources, patterns), or a source estimate
        As for `Variances`.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    name: str = field(default="pattern", kw_only=True)

    def components(self, problem: Problem) -> list[SourceComponent]:
        columns = _columns(self.values, problem.sources, self.name)
        return [SourceComponent(name, problem.coherent(column[:, None])) for name, column in columns.items()]


@dataclass(frozen=True, eq=False)
class Labels(Prior):
    """A component for each label.

    Parameters
    ----------
    labels : mne.Label or a sequence of them
        Each must hold a source of the forward model.
    coherent : bool
        Whether a label's sources move together. By default they are independent.
    """

    labels: AnyLabel | Sequence[AnyLabel] = field(repr=False)
    _: KW_ONLY
    coherent: bool = False

    def fewest_components(self) -> int:
        return len(label_list(self.labels))

    def components(self, problem: Problem) -> list[SourceComponent]:
        members = [(name, inside.astype(float)) for name, inside in label_members(self.labels, problem.sources)]
        return [
            SourceComponent(name, problem.coherent(inside[:, None]) if self.coherent else problem.independent(inside))
            for name, inside in members
        ]


def label_members(labels: AnyLabel | Sequence[AnyLabel], sources: Sources) -> list[tuple[str, np.ndarray]]:
    """Each label's name and the mask of its sources, refused if it has none."""
    members = [(each.name or f"label {at}", sources.in_label(each)) for at, each in enumerate(label_list(labels), 1)]
    if empty := [name for name, inside in members if not inside.any()]:
        raise ValueError(f"Label {empty[0]!r} holds no source of the forward model; grow it, or leave it out.")
    return members


def label_list(labels: AnyLabel | Sequence[AnyLabel]) -> list[AnyLabel]:
    """One label or several as a list, refused if it holds anything else."""
    listed = list(labels) if isinstance(labels, Sequence) else [labels]
    if strangers := [each for each in listed if not isinstance(each, AnyLabel.__value__)]:
        raise TypeError(f"A label is a {type(strangers[0]).__name__}; pass mne.Label objects, as from mne.read_label.")
    return listed


def _columns(values: Any, sources: Sources, name: str) -> dict[str, np.ndarray]:
    if hasattr(values, "vertices"):
        matrix = sources.align(values, f"The prior {name!r}")
    else:
        matrix = np.c_[np.asarray(values, float)]
    if matrix.ndim != 2 or len(matrix) != len(sources) or not matrix.size:
        raise ValueError(
            f"The prior {name!r} has shape {matrix.shape}; give a row for each of the {len(sources)} sources."
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"The prior {name!r} holds NaN or infinity; put 0 where it has nothing to say.")
    # The weight is learned, so any scale will do; this one keeps A m and (A m)² within single precision.
    matrix = matrix / np.maximum(np.abs(matrix).max(axis=0), np.finfo(float).tiny)
    return {name if matrix.shape[1] == 1 else f"{name} {at}": column for at, column in enumerate(matrix.T, 1)}
