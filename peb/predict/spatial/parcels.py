"""Ward's clusters of neighbouring features, at several sizes from one tree."""

import heapq
from collections.abc import Sequence

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def ward_clusters(X: np.ndarray, graph: sparse.csr_array, sizes: Sequence[int]) -> np.ndarray:
    """The cluster number of each column of `X`, with a row for each of the mean `sizes` of a cluster.

    Each connected part of `graph` has its own tree, so no cluster joins the hemispheres.
    """
    parts = connected_components(graph, directed=False)[1]
    clusters = np.tile(parts, (len(sizes), 1))
    for part in np.flatnonzero(np.bincount(parts) > 1):
        members = np.flatnonzero(parts == part)
        within = graph[members][:, members]
        merges = ward_merges(np.ascontiguousarray(X.T[members]), within.indptr.astype(int), within.indices.astype(int))
        for row, size in zip(clusters, sizes, strict=True):
            row[members] = row.max() + 1 + _after(merges[: len(members) * (size - 1) // size], len(members))
    return np.array([np.unique(row, return_inverse=True)[1] for row in clusters])


@numba.njit(cache=True, fastmath=True)
def ward_merges(points: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The children of scikit-learn's `ward_tree`, many times sooner, for a connected graph in compressed rows.

    Each merge joins the two neighbouring clusters that add least to the sum of squares, n m |a - b|² / (n + m).
    """
    leaves = len(points)
    means, sizes = np.concatenate((points, np.empty_like(points))), np.ones(2 * leaves)
    owners, merges = np.arange(2 * leaves), np.empty((leaves - 1, 2), np.int64)
    around = [columns[starts[leaf] : starts[leaf + 1]] for leaf in range(leaves)]
    costs = [(_cost(means, sizes, a, b), a, b) for a in range(leaves) for b in around[a] if a < b]
    heapq.heapify(costs)
    for node in range(leaves, 2 * leaves - 1):
        _, a, b = heapq.heappop(costs)
        while owners[a] != a or owners[b] != b:
            _, a, b = heapq.heappop(costs)
        merges[node - leaves], sizes[node] = (a, b), sizes[a] + sizes[b]
        means[node] = (sizes[a] * means[a] + sizes[b] * means[b]) / sizes[node]
        owners[a] = owners[b] = node
        others = np.concatenate((around[a], around[b]))
        for at in range(len(others)):
            while owners[others[at]] != others[at]:
                others[at] = owners[others[at]]
        # The new node has the highest number, and is not its own neighbour.
        around.append(np.unique(others)[:-1])
        for other in around[node]:
            heapq.heappush(costs, (_cost(means, sizes, other, node), other, node))
    return merges


@numba.njit(cache=True, fastmath=True)
def _cost(means: np.ndarray, sizes: np.ndarray, a: int, b: int) -> float:
    squares = 0.0
    for at in range(means.shape[1]):
        squares += (means[a, at] - means[b, at]) ** 2
    return squares / (1 / sizes[a] + 1 / sizes[b])


def cluster_means(X: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Of shape (samples, clusters)."""
    return X @ sparse.csr_array((1 / np.bincount(clusters)[clusters], (np.arange(len(clusters)), clusters)))


def _after(merges: np.ndarray, leaves: int) -> np.ndarray:
    """The cluster of each leaf after `merges`, each of which joins two nodes into the next new one."""
    nodes = leaves + len(merges)
    ends = (merges.ravel(), np.repeat(np.arange(leaves, nodes), 2))
    links = sparse.csr_array((np.ones(merges.size), ends), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1][:leaves]
