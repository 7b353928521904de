from tests.command import cap, coarse, invert

__all__ = ["cap", "coarse", "invert"]
