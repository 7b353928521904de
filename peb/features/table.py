"""What the names in a table of features mean. A column is ``block:item``, and a block is ``kind.band.window``."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

TRIAL_LEVELS = ("id", "run", "trial", "event")


def block_name(kind: str, band: str | None, window: str | None) -> str:
    """Without the parts that are None."""
    name = ".".join(str(part) for part in (kind, band, window) if part is not None)
    if ":" in name:
        raise ValueError(f"A colon ends the name of a block, and {name!r} holds one; rename the band or the window.")
    return name


def column_names(block: str, items: Iterable[str]) -> list[str]:
    """Of the `items` in one block."""
    return [f"{block}:{item}" for item in items]


def pair_names(names: Sequence[str], entries: tuple[np.ndarray, ...]) -> list[str]:
    """The items for the `entries`, rows and columns, of a matrix over `names`."""
    return [f"{names[row]}|{names[column]}" for row, column in zip(*entries, strict=True)]


def blocks(table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """The block number of each column, and the name of each block, such as ``"power.alpha"``."""
    numbers, names = pd.Index([str(name).partition(":")[0] for name in table.columns]).factorize()
    return numbers, list(names)


def join(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The tables of several subjects, one below the other. What a subject lacks is NaN."""
    tables = list(tables)
    if not tables:
        raise ValueError("There are no tables to join; pass those of peb.features.extract.")
    if len({tuple(table.index.names) for table in tables}) > 1:
        raise ValueError("Some tables have a row for each trial and some do not; extract all with the same per_trial.")
    counts = Counter(subject for table in tables for subject in table.index.unique("id"))
    if repeated := [subject for subject, count in counts.items() if count > 1]:
        raise ValueError(f"The id {repeated[0]!r} is in more than one table; give extract each one's person=.")
    joined = pd.concat(tables)
    numbers, names = blocks(joined)
    known = joined.notna().to_numpy()
    for number, name in enumerate(names):
        inside = known[:, numbers == number]
        if name.startswith("power.") and not inside[inside.any(axis=1)].all(axis=0).any():
            raise ValueError("The subjects have no source or label in common; use labels that all their heads share.")
    return joined.iloc[:, np.argsort(numbers, kind="stable")]


def covariances(table: pd.DataFrame) -> tuple[np.ndarray, list[str], list[str]]:
    """The sensor covariances in a table, on the channels that everyone has.

    Returns
    -------
    matrices : ndarray, shape (rows, bands, channels, channels)
        In µV, fT and fT/cm, squared. NaN for a row without this block.
    bands, channels : list of str
        With windows, each of `bands` is ``band.window``.
    """
    chosen = [name for name in blocks(table)[1] if name.startswith("covariance.")]
    if not chosen:
        raise ValueError("The table holds no sensor covariance; extract the kind 'covariance'.")
    items = [name.partition(":")[2] for name in table.columns if name.startswith(f"{chosen[0]}:")]
    every = sorted(name for item in items if item == f"{(name := item[: len(item) // 2])}|{name}")
    known = table[column_names(chosen[0], (f"{name}|{name}" for name in every))].notna().to_numpy()
    channels = [name for name, common in zip(every, known[known.any(axis=1)].all(axis=0), strict=True) if common]
    if not channels:
        raise ValueError("The rows have no channel in common; choose those of one kind of recording.")
    if len(channels) < len(every):
        logging.getLogger("mne").warning(
            f"peb: leaving out {len(every) - len(channels)} channel(s) that not everyone has"
        )
    rows, columns = upper = np.triu_indices(len(channels))
    matrices, pairs = np.empty((len(table), len(chosen), len(channels), len(channels))), pair_names(channels, upper)
    for at, block in enumerate(chosen):
        matrices[:, at, rows, columns] = matrices[:, at, columns, rows] = table[column_names(block, pairs)].to_numpy()
    return matrices, [name.partition(".")[2] for name in chosen], channels
