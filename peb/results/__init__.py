"""What a fit holds, and what can be read from it: the filter, sources, power and labels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
