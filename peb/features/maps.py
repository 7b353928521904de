"""Where a table's columns lie in the brain: which are neighbours, and a value for each as a source estimate."""

from collections.abc import Iterator, Sequence

import mne
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from peb.anatomy.sources import Sources, read_sources, source_graph
from peb.features.table import blocks
from peb.priors.user import AnyLabel
from peb.results.labels import label_masks

type Labels = AnyLabel | Sequence[AnyLabel] | None

# The kinds of feature whose items are sources or labels, but for the one that describes the whole brain.
_PLACED_KINDS, _WHOLE = ("power", "variability", "slope"), "brain"


def adjacency(table: pd.DataFrame, forward: mne.Forward, *, labels: Labels = None) -> sparse.csr_array:
    """Which columns of `table` are neighbours, for `peb.predict.SpatialRegressor` and its kin.

    Parameters
    ----------
    table : DataFrame
        From `extract`, or any choice of its columns in any order.
    forward, labels
        Those that the table was made with.

    Returns
    -------
    sparse array, shape (columns, columns)
        1 between sources, or labels, of one block that touch. A column that has no one place has no neighbour.
    """
    placed = [members for _, members in _placed_blocks(table, forward, labels)]
    graph, rows = source_graph(forward)
    graph = graph[rows][:, rows]
    touching = sparse.triu(sum(members @ graph @ members.T for members in placed), k=1)
    if not touching.nnz and labels is None:
        raise ValueError("No two of the table's sources are neighbours; pass the forward model that it was made with.")
    return sparse.csr_array(touching + touching.T > 0, dtype=float)


def to_sources(
    values: ArrayLike, table: pd.DataFrame, forward: mne.Forward, *, labels: Labels = None
) -> dict[str, mne.SourceEstimate]:
    """A map over the columns of `table`, such as a model's weights, as a source estimate for each block.

    Parameters
    ----------
    values : array, shape (columns,) or (maps, columns)
        Each map becomes a time point. A Series is matched to the columns by name.
    table, forward, labels
        As for `adjacency`.

    Returns
    -------
    dict
        By the names of the blocks whose columns are sources or labels. A label's value fills it, overlapping labels are
        averaged, and a source that no column covers is 0.
    """
    placed, space = list(_placed_blocks(table, forward, labels)), read_sources(forward)
    maps = np.atleast_2d(np.asarray(values[table.columns] if isinstance(values, pd.Series) else values, float))
    if maps.shape[1:] != table.shape[1:]:
        raise ValueError(
            f"The map has shape {np.shape(values)}; give a value for each of the {table.shape[1]} columns."
        )
    return {
        name: space.estimate(members.T @ maps.T / members.sum(axis=0).clip(1)[:, None], 0, 1)
        for name, members in placed
    }


def source_names(space: Sources) -> list[str]:
    """The item of each source in a column's name."""
    parts = np.where(space.on_surface, np.where(space.parts, "rh", "lh"), space.parts.astype(str))
    return [f"{space.subject or 'source'}-{part}-{vertex}" for part, vertex in zip(parts, space.vertices, strict=True)]


def _placed_blocks(table: pd.DataFrame, forward: mne.Forward, labels: Labels) -> Iterator[tuple[str, sparse.csr_array]]:
    """Each block's name, and a matrix of shape (columns, sources) that is 1 at the sources of that block's columns."""
    if not (isinstance(table, pd.DataFrame) and isinstance(forward, mne.Forward)):
        raise TypeError(
            f"table is a {type(table).__name__} and forward a {type(forward).__name__}; pass the DataFrame from "
            "peb.features.extract, then its mne.Forward."
        )
    known, masks = _places(read_sources(forward), labels)
    numbers, names = blocks(table)
    items = np.array([str(column).partition(":")[2] for column in table.columns])
    placed = np.isin([name.partition(".")[0] for name in names], _PLACED_KINDS)[numbers] & (items != _WHOLE)
    if not placed.any():
        raise ValueError("No column of the table is a source or a label; extract the kind 'power'.")
    rows = pd.Series(range(len(known)), known).reindex(items, fill_value=-1).to_numpy()
    if len(lost := table.columns[placed & (rows < 0)]):
        raise ValueError(
            f"{len(lost)} column(s), such as {lost[0]!r}, name none of these sources or labels; pass the forward model "
            "and the labels= that the table was made with."
        )
    for number in np.unique(numbers[placed]):
        columns = np.flatnonzero(placed & (numbers == number))
        choice = sparse.csr_array((np.ones(len(columns)), (columns, rows[columns])), shape=(len(items), len(known)))
        yield names[number], choice @ masks


def _places(space: Sources, labels: Labels) -> tuple[list[str], sparse.csr_array]:
    names, masks = source_names(space), sparse.eye_array(len(space), format="csr")
    if labels is None:
        return names, masks
    label_names, inside = label_masks(labels, space)
    return [*names, *label_names], sparse.vstack([masks, inside], format="csr")
