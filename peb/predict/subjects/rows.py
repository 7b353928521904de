"""Rows that know whose they are. scikit-learn's cross-validation passes nothing but X to `predict`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array


def with_people(X: ArrayLike, subjects: ArrayLike) -> np.ndarray:
    """`X` with each row's subject attached, so that the two stay together through any split.

    Parameters
    ----------
    X : array-like, shape (rows, ...)
    subjects : array-like, shape (rows,)
        Ids, which are compared as text.

    Returns
    -------
    ndarray, shape (rows,)
        A structured array with the fields "data" and "subject".
    """
    data, ids = check_array(X, dtype=[np.float64, np.float32], allow_nd=True, input_name="X"), np.asarray(subjects)
    if ids.shape != data.shape[:1]:
        raise ValueError(f"subjects has shape {ids.shape}; expected one id for each of the {len(data)} rows of X.")
    if (missing := pd.isna(np.asarray(subjects, object))).any():
        raise ValueError(f"Row {missing.argmax()} has no subject; give every row an id.")
    ids = ids.astype(str)
    rows = np.empty(len(ids), [("data", data.dtype, data.shape[1:]), ("person", ids.dtype)])
    rows["data"], rows["person"] = data, ids
    return rows


def by_subject(X: ArrayLike, axes: tuple[str, ...]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The data, which must have these `axes`, and the numbers of each subject's rows, by sorted id."""
    if isinstance(X, pd.DataFrame) and "id" in X.index.names:
        X = with_people(X, X.index.get_level_values("id"))
    if not isinstance(X, np.ndarray) or X.dtype.names != ("data", "person"):
        raise TypeError(
            "X does not say whose each row is. Pass peb.predict.with_people(X, ids), or a table indexed by 'id', "
            "and put this step first in a pipeline."
        )
    data = X["data"]
    if data.ndim != len(axes) or not data.size:
        raise ValueError(f"The data have shape {data.shape}; expected ({', '.join(axes)}).")
    ids, counts = np.unique(X["person"], return_counts=True)
    rows = np.split(np.argsort(X["person"], kind="stable"), np.cumsum(counts)[:-1])
    return data, dict(zip(ids.tolist(), rows, strict=True))


def check_shape(data: np.ndarray, trained: tuple[int, ...]) -> None:
    if data.shape[1:] != trained:
        raise ValueError(f"Each row has shape {data.shape[1:]}; expected {trained}, laid out as in training.")
