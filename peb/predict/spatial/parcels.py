"""Ward's clusters of neighbouring features, at several sizes from one tree."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import ward_tree


def ward_clusters(X: np.ndarray, graph: sparse.csr_array, sizes: Sequence[int]) -> np.ndarray:
    """The cluster number of each column of `X`, with a row for each of the mean `sizes` of a cluster.

    Each connected part of `graph` has its own tree; scikit-learn would join the hemispheres.
    """
    parts = connected_components(graph, directed=False)[1]
    clusters = np.tile(parts, (len(sizes), 1))
    for part in np.flatnonzero(np.bincount(parts) > 1):
        members = np.flatnonzero(parts == part)
        merges = ward_tree(X.T[members], connectivity=graph[members][:, members])[0]
        for row, size in zip(clusters, sizes, strict=True):
            row[members] = row.max() + 1 + _after(merges[: len(members) * (size - 1) // size], len(members))
    return np.array([np.unique(row, return_inverse=True)[1] for row in clusters])


def cluster_means(X: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Of shape (samples, clusters)."""
    return X @ sparse.csr_array((1 / np.bincount(clusters)[clusters], (np.arange(len(clusters)), clusters)))


def _after(merges: np.ndarray, leaves: int) -> np.ndarray:
    """The cluster of each leaf after `merges`, each of which joins two nodes into the next new one."""
    nodes = leaves + len(merges)
    ends = (merges.ravel(), np.repeat(np.arange(leaves, nodes), 2))
    links = sparse.csr_array((np.ones(merges.size), ends), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1][:leaves]
