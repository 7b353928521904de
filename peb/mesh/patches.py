"""A geodesic Gaussian patch at every vertex, in time and memory linear in the vertices.

A Gaussian of width w is the convolution of two of width w/√2. The middle point of that convolution needs sampling only
at a spacing of about its width, so every vertex touches the same few sample points (nodes) however fine the mesh is.
"""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import sparse

# Both in units of the narrower Gaussian's width: how far it is followed, and how far apart the nodes are.
_REACH = 2.6
_NODE_SPACING = 1.0


@dataclass(frozen=True, eq=False)
class Patches:
    """The symmetric matrix G = R R', whose column v is the patch at vertex v and sums to 1.

    Attributes
    ----------
    root : scipy.sparse.csr_array, shape (vertices, nodes)
        R.
    """

    root: sparse.csr_array

    def smooth(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """G `values`: each patch's weighted mean of `values` of shape (vertices, features)."""
        values = np.ascontiguousarray(values)
        out = np.empty_like(values) if out is None else out
        _smooth(self.root.indptr, self.root.indices, self.root.data, self.root.shape[1], values, out)
        return out

    def at(self, centres: np.ndarray) -> sparse.csr_array:
        """The patches at `centres`, one in each row."""
        return self.root[centres] @ self._by_node

    @cached_property
    def _by_node(self) -> sparse.csr_array:
        return self.root.T.tocsr()


def gaussian_patches(graph: sparse.csr_array, width: float, kept: np.ndarray | None = None) -> Patches:
    """A patch exp(-d² / 2 w²) of the distance d along a graph, at every vertex.

    Parameters
    ----------
    graph : scipy.sparse.csr_array, shape (vertices, vertices)
        The lengths of the edges.
    width : float
        w, in the units of the edges. 0 gives single vertices.
    kept : ndarray, optional
        The patches lie on these vertices alone, though paths still run through the others.

    Returns
    -------
    Patches
    """
    kept = np.arange(graph.shape[0]) if kept is None else kept
    if width == 0:
        return Patches(sparse.eye_array(len(kept), format="csr", dtype=np.float32))
    narrow = width / np.sqrt(2)
    starts, vertices, distances = _explore(
        graph.indptr, graph.indices, graph.data, kept, _NODE_SPACING * narrow, _REACH * narrow
    )
    bumps = np.exp(-0.5 * (distances / narrow) ** 2)
    root = sparse.csc_array((bumps, vertices, starts), shape=(graph.shape[0], len(starts) - 1)).tocsr()[kept]
    root.data /= np.repeat(root.sum(axis=1), np.diff(root.indptr))
    root.data /= np.sqrt(root.sum(axis=0))[root.indices]
    return Patches(root.astype(np.float32))


def cell_centres(graph: sparse.csr_array, spacing: float, kept: np.ndarray) -> np.ndarray:
    """Choose vertices that lie some way apart, and give every vertex the nearest of them.

    Parameters
    ----------
    graph : scipy.sparse.csr_array, shape (vertices, vertices)
        The lengths of the edges.
    spacing : float
        How far apart, in the units of the edges.
    kept : ndarray, shape (kept,)
        The rising numbers of the vertices that count.

    Returns
    -------
    ndarray, shape (kept,)
        Positions in `kept`.
    """
    starts, vertices, distances = _explore(graph.indptr, graph.indices, graph.data, kept, spacing, spacing)
    nodes, furthest_first = np.repeat(vertices[starts[:-1]], np.diff(starts)), np.argsort(-distances, kind="stable")
    nearest = np.empty(graph.shape[0], int)
    nearest[vertices[furthest_first]] = nodes[furthest_first]
    return np.searchsorted(kept, nearest[kept])


@numba.njit(cache=True)
def _explore(
    indptr: np.ndarray, indices: np.ndarray, lengths: np.ndarray, kept: np.ndarray, spacing: float, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose nodes `spacing` apart among `kept`, and list the vertices within `reach` of each, with their distances."""
    size = len(indptr) - 1
    covered, queued = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    distance = np.full(size, np.inf)
    queue, reached = np.empty(size + 1, np.int32), np.empty(size, np.int32)
    starts, vertices, distances = [0], [np.int32(0)][:0], [0.0][:0]
    for node in kept:
        if covered[node]:
            continue
        # On a mesh, breadth-first relaxation revisits few vertices and beats a heap.
        distance[node], queue[0], reached[0] = 0.0, node, node
        head, tail, count = 0, 1, 1
        while head != tail:
            here = queue[head]
            head, queued[here] = head + 1 if head < size else 0, False
            for edge in range(indptr[here], indptr[here + 1]):
                there, length = indices[edge], distance[here] + lengths[edge]
                if length <= reach and length < distance[there]:
                    if distance[there] == np.inf:
                        reached[count] = there
                        count += 1
                    distance[there] = length
                    if not queued[there]:
                        queue[tail], queued[there] = there, True
                        tail = tail + 1 if tail < size else 0
        for vertex in reached[:count]:
            vertices.append(vertex)
            distances.append(distance[vertex])
            covered[vertex] |= distance[vertex] < spacing
            distance[vertex] = np.inf
        starts.append(len(vertices))
    return np.array(starts, np.int32), np.array(vertices), np.array(distances)


@numba.njit(cache=True, fastmath=True)
def _smooth(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, n_nodes: int, values: np.ndarray, out: np.ndarray
) -> None:
    nodes = np.zeros((n_nodes, values.shape[1]), values.dtype)
    for vertex in range(len(values)):
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            node, weight = indices[entry], weights[entry]
            for feature in range(values.shape[1]):
                nodes[node, feature] += weight * values[vertex, feature]
    for vertex in range(len(values)):
        out[vertex] = 0
        for entry in range(indptr[vertex], indptr[vertex + 1]):
            node, weight = indices[entry], weights[entry]
            for feature in range(values.shape[1]):
                out[vertex, feature] += weight * nodes[node, feature]
