"""Sparse linear models on a cortical mesh, a voxel grid or any other graph, and maps of what they use."""

from peb.predict.spatial.estimators import SpatialClassifier, SpatialRegressor
from peb.predict.spatial.forward_model import patterns
from peb.predict.spatial.images import grid_adjacency, to_image
from peb.predict.spatial.selection import RandomizedWard, StabilitySelection

__all__ = [
    "RandomizedWard",
    "SpatialClassifier",
    "SpatialRegressor",
    "StabilitySelection",
    "grid_adjacency",
    "patterns",
    "to_image",
]
