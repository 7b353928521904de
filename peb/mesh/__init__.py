"""Graphs on a cortical mesh or a voxel grid: distances, Gaussian patches, parcels and clusters. Arrays only."""

from peb.mesh.graph import decimated_graph, edge_graph, neighbour_graph, parcellate, surface_graph
from peb.mesh.patches import Patches, cell_centres, gaussian_patches
from peb.mesh.voronoi import connected_clusters, nearest_seeds, nearest_through, voxel_graph

__all__ = [
    "Patches",
    "cell_centres",
    "connected_clusters",
    "decimated_graph",
    "edge_graph",
    "gaussian_patches",
    "nearest_seeds",
    "nearest_through",
    "neighbour_graph",
    "parcellate",
    "surface_graph",
    "voxel_graph",
]
