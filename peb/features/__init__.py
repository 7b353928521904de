"""Tables of named features, with a row for each person or trial, for prediction and decoding."""

from peb.features.export import read, write
from peb.features.extraction import KINDS, extract
from peb.features.maps import adjacency, to_sources
from peb.features.table import blocks, covariances, join

__all__ = ["KINDS", "adjacency", "blocks", "covariances", "extract", "join", "read", "to_sources", "write"]
