"""Voronoi cells and connected clusters, along a mesh or through voxels."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

# In voxels: just past the centres that share a face, and those that share an edge.
_FACES, _EDGES = 1.1, 1.5


def nearest_seeds(graph: sparse.csr_array, seeds: np.ndarray, limit: float) -> np.ndarray:
    """For each vertex, the position in `seeds` of the nearest one along `graph`, or -1 if none is within `limit`."""
    positions = np.full(graph.shape[0] + 1, -1)
    positions[seeds] = np.arange(len(seeds))
    return positions[dijkstra(graph, indices=seeds, limit=limit, min_only=True, return_predecessors=True)[2].clip(-1)]


def nearest_through(voxels: np.ndarray, axes: np.ndarray, seeds: np.ndarray, limit: float) -> np.ndarray:
    """`nearest_seeds` along paths that stay within `voxels`, of shape (voxels, 3), and step from face to face.

    `seeds`, of shape (seeds, 3), are in voxel coordinates too, and enter at the eight centres around them. The columns
    of `axes` are a voxel's sides, in the units of `limit`.
    """
    points, tree = np.r_[voxels, seeds], KDTree(voxels, balanced_tree=False)
    steps = tree.query_pairs(_FACES, output_type="ndarray").T
    entries = KDTree(seeds).sparse_distance_matrix(tree, np.nextafter(1, 0), p=np.inf, output_type="ndarray")
    ends = np.c_[steps, steps[::-1], [len(voxels) + entries["i"], entries["j"]]].astype(np.int32)
    lengths = np.linalg.norm((points[ends[0]] - points[ends[1]]) @ axes.T, axis=1) + np.finfo(float).tiny
    graph = sparse.csr_array((lengths, tuple(ends)), shape=(len(points),) * 2)
    return nearest_seeds(graph, len(voxels) + np.arange(len(seeds)), limit)[: len(voxels)]


def voxel_graph(voxels: np.ndarray) -> sparse.csr_array:
    """Join those `voxels`, of shape (voxels, 3), that share a face or an edge."""
    ends = KDTree(voxels, balanced_tree=False).query_pairs(_EDGES, output_type="ndarray").T
    return sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(voxels),) * 2)


def connected_clusters(graph: sparse.csr_array, kinds: np.ndarray) -> np.ndarray:
    """The cluster number of each vertex. Neighbours share one if they are of the same kind."""
    ends = np.array(graph.nonzero(), np.int32)
    ends = ends[:, kinds[ends[0]] == kinds[ends[1]]]
    alike = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=graph.shape)
    return connected_components(alike, directed=False)[1]
