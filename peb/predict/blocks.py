"""Which columns of a feature matrix belong together."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# Each block costs a weight or a model of its own. Five bands of every kind of feature in ten windows are 200.
MOST_BLOCKS = 1000


def block_columns(
    blocks: ArrayLike | None, n_features: int, names: Sequence | None = None
) -> dict[Hashable, np.ndarray]:
    """The column numbers of each block, in the order of the blocks' sorted numbers or names.

    Without `blocks`, columns whose `names` are ``block:item`` are parted by name, and the rest are the block "other".
    If none is so named, all are block 0.
    """
    if blocks is None:
        parts = [str(name).partition(":") for name in ([] if names is None else names)]
        named = [block if colon else "other" for block, colon, _ in parts]
        blocks = named if any(colon for _, colon, _ in parts) else np.zeros(n_features, int)
    labels = np.asarray(blocks)
    if labels.shape != (n_features,) or pd.isna(labels).any():
        raise ValueError(
            f"blocks has shape {labels.shape} for {n_features} columns; give one block number or name for each column."
        )
    keys, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(keys) > MOST_BLOCKS:
        raise ValueError(f"There are {len(keys)} blocks, and the limit is {MOST_BLOCKS}; merge some.")
    return dict(zip(keys.tolist(), np.split(np.argsort(numbers, kind="stable"), np.cumsum(counts)[:-1]), strict=True))
