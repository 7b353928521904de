"""Tables of named features, with a row for each subject or trial, for prediction and decoding."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
