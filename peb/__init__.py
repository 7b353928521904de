"""Bayesian M/EEG source imaging by parametric empirical Bayes."""

import lazy_loader

__version__ = "0.1.0"
# The names in __init__.pyi are imported when first used, so that the command starts at once and arrays need no MNE.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
