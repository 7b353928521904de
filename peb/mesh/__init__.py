"""Graphs on a cortical mesh or a voxel grid: distances, Gaussian patches and parcels. Arrays only."""

from peb.mesh.graph import decimated_graph, neighbour_graph, parcellate, surface_graph
from peb.mesh.patches import Patches, cell_centres, gaussian_patches

__all__ = [
    "Patches",
    "cell_centres",
    "decimated_graph",
    "gaussian_patches",
    "neighbour_graph",
    "parcellate",
    "surface_graph",
]
