"""Voronoi cells and connected clusters, along a mesh or through voxels."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

# In voxels: just past the centres that share a face, and those that share an edge.
_FACES, _EDGES = 1.1, 1.5


def nearest_seeds(graph: sparse.csr_array, seeds: np.ndarray, limit: float) -> np.ndarray:
    """The Voronoi cells of some vertices along a graph.

    Parameters
    ----------
    graph : scipy.sparse.csr_array, shape (vertices, vertices)
        The lengths of the edges.
    seeds : ndarray, shape (seeds,)
        Vertex numbers.
    limit : float
        How far a cell may reach.

    Returns
    -------
    ndarray, shape (vertices,)
        The position in `seeds` of the nearest one, or -1 if none is within `limit`.
    """
    positions = np.full(graph.shape[0] + 1, -1)
    positions[seeds] = np.arange(len(seeds))
    return positions[dijkstra(graph, indices=seeds, limit=limit, min_only=True, return_predecessors=True)[2].clip(-1)]


def nearest_through(voxels: np.ndarray, axes: np.ndarray, seeds: np.ndarray, limit: float) -> np.ndarray:
    """Voronoi cells along paths that stay within some voxels, and step from face to face.

    Parameters
    ----------
    voxels : ndarray, shape (voxels, 3)
        Their indices.
    axes : ndarray, shape (3, 3)
        A voxel's sides as columns, in the units of `limit`.
    seeds : ndarray, shape (seeds, 3)
        In voxel coordinates. Each enters at the eight centres around it.
    limit : float
        How far a cell may reach.

    Returns
    -------
    ndarray, shape (voxels,)
        The position in `seeds` of the nearest one, or -1 if none is within `limit`.
    """
    points, tree = np.r_[voxels, seeds], KDTree(voxels, balanced_tree=False)
    steps = tree.query_pairs(_FACES, output_type="ndarray").T
    entries = KDTree(seeds).sparse_distance_matrix(tree, np.nextafter(1, 0), p=np.inf, output_type="ndarray")
    ends = np.c_[steps, steps[::-1], [len(voxels) + entries["i"], entries["j"]]].astype(np.int32)
    lengths = np.linalg.norm((points[ends[0]] - points[ends[1]]) @ axes.T, axis=1) + np.finfo(float).tiny
    graph = sparse.csr_array((lengths, tuple(ends)), shape=(len(points),) * 2)
    return nearest_seeds(graph, len(voxels) + np.arange(len(seeds)), limit)[: len(voxels)]


def voxel_graph(voxels: np.ndarray) -> sparse.csr_array:
    """Join the voxels that share a face or an edge.

    Parameters
    ----------
    voxels : ndarray, shape (voxels, 3)
        Their indices.

    Returns
    -------
    scipy.sparse.csr_array
        Has a 1 for each pair, above the diagonal only.
    """
    ends = KDTree(voxels, balanced_tree=False).query_pairs(_EDGES, output_type="ndarray").T
    return sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(voxels),) * 2)


def connected_clusters(graph: sparse.csr_array, kinds: np.ndarray) -> np.ndarray:
    """Gather neighbours of the same kind into clusters.

    Parameters
    ----------
    graph : scipy.sparse.csr_array, shape (vertices, vertices)
        Not zero between neighbours.
    kinds : ndarray, shape (vertices,)
        Of each vertex.

    Returns
    -------
    ndarray, shape (vertices,)
        The cluster of each, from 0.
    """
    ends = np.array(graph.nonzero(), np.int32)
    ends = ends[:, kinds[ends[0]] == kinds[ends[1]]]
    alike = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=graph.shape)
    return connected_components(alike, directed=False)[1]
