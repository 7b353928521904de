"""Symmetric sparse graphs whose entries are edge lengths."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

# Reaches the diagonal of a grid cell, √3 of the spacing, and stops short of the next point but one.
_NEIGHBOUR_REACH = 1.8
# A sparse matrix takes an edge of length zero for no edge.
_SHORTEST_EDGE = 1e-9


def edge_graph(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> sparse.csr_array:
    """Join pairs of points.

    Parameters
    ----------
    points : ndarray, shape (vertices, 3)
        Their positions.
    first, second : ndarray, shape (edges,)
        The rows of `points` at the two ends of each edge.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with the lengths of the edges in the units of `points`.
    """
    ends = np.array([np.r_[first, second], np.r_[second, first]], np.int32)
    ends = ends[:, ends[0] != ends[1]]
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(points),) * 2)
    spans = np.repeat(points, np.diff(graph.indptr), axis=0) - points[graph.indices]
    graph.data = np.maximum(np.sqrt(np.einsum("ij,ij->i", spans, spans)), _SHORTEST_EDGE)
    return graph


def surface_graph(points: np.ndarray, triangles: np.ndarray) -> sparse.csr_array:
    """The edges of a mesh.

    Parameters
    ----------
    points : ndarray, shape (vertices, 3)
        Their positions.
    triangles : ndarray, shape (faces, 3)
        Rows of `points`.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with the lengths of the edges in the units of `points`.
    """
    return edge_graph(points, triangles.ravel(), np.roll(triangles, 1, axis=1).ravel())


def decimated_graph(points: np.ndarray, triangles: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    """A graph on some vertices of a mesh, which are neighbours where their geodesic Voronoi cells touch.

    Parameters
    ----------
    points, triangles : ndarray
        As for `surface_graph`.
    kept : ndarray, shape (kept,)
        Rising rows of `points`.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with the lengths of the edges in the units of `points`.
    """
    full = surface_graph(points, triangles)
    owners = dijkstra(full, indices=kept, min_only=True, return_predecessors=True)[2]
    ends = owners[np.array(full.nonzero())]
    first, second = np.searchsorted(kept, ends[:, (ends >= 0).all(axis=0)])
    return edge_graph(points[kept], first, second)


def neighbour_graph(points: np.ndarray) -> sparse.csr_array:
    """Join each point of a grid to those around it.

    Parameters
    ----------
    points : ndarray, shape (vertices, 3)
        Their positions.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with the lengths of the edges in the units of `points`.
    """
    tree = KDTree(points)
    spacing = np.median(tree.query(points, 2)[0][:, 1]) if len(points) > 1 else 0.0
    return edge_graph(points, *tree.query_pairs(_NEIGHBOUR_REACH * spacing, output_type="ndarray").T)


def parcellate(graph: sparse.csr_array, n_parcels: int) -> np.ndarray:
    """Cut a connected graph into the Voronoi cells of seeds that lie far apart.

    Parameters
    ----------
    graph : scipy.sparse.csr_array, shape (vertices, vertices)
        The lengths of the edges.
    n_parcels : int
        How many.

    Returns
    -------
    ndarray, shape (vertices,)
        The parcel of each, from 0.
    """
    if not 1 <= n_parcels <= graph.shape[0]:
        raise ValueError(f"Cannot cut {graph.shape[0]} vertices into {n_parcels} parcels; ask for a number in between.")
    parcels, nearest = np.zeros(graph.shape[0], int), np.full(graph.shape[0], np.inf)
    for number in range(n_parcels):
        distances = dijkstra(graph, indices=nearest.argmax(), limit=nearest.max())
        parcels[distances < nearest] = number
        nearest = np.minimum(nearest, distances)
    return parcels
