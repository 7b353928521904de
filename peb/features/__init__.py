"""Tables of named features, with a row for each person or trial, for prediction and decoding."""

from peb.features.export import read, write
from peb.features.extraction import KINDS, extract
from peb.features.table import blocks, covariances, join

__all__ = ["KINDS", "blocks", "covariances", "extract", "join", "read", "write"]
