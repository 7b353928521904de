from .export import read as read, write as write
from .extraction import KINDS as KINDS, extract as extract
from .maps import adjacency as adjacency, to_sources as to_sources
from .table import blocks as blocks, covariances as covariances, join as join
