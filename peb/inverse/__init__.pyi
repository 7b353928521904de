from .api import compare as compare, invert as invert
from .model import Model as Model
