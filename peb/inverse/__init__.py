"""`invert` and `compare`: prepare the data, learn the weights, and form the posterior."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
