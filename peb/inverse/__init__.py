"""`invert`, `compare` and their results."""

from peb.inverse.api import compare, invert
from peb.inverse.comparison import Comparison
from peb.inverse.model import Model
from peb.inverse.result import Inversion, read_inversion

__all__ = ["Comparison", "Inversion", "Model", "compare", "invert", "read_inversion"]
