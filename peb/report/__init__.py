"""Figures and HTML reports, made with matplotlib alone: no display and no OpenGL."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
