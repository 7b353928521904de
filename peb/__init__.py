"""Bayesian M/EEG source imaging by parametric empirical Bayes.

Names are imported when first used, so that the command starts at once and `peb.reml` does not load MNE.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from peb import features, forward, fusion, mesh, noise, predict, priors, reml, report, simulate
    from peb.inverse import (
        Comparison,
        Group,
        GroupComparison,
        GroupPriors,
        Inversion,
        Model,
        Power,
        compare,
        compare_group,
        invert,
        invert_group,
        read_group,
        read_group_priors,
        read_inversion,
    )

_MODULES = ("features", "forward", "fusion", "mesh", "noise", "predict", "priors", "reml", "report", "simulate")
__all__ = [
    "Comparison",
    "Group",
    "GroupComparison",
    "GroupPriors",
    "Inversion",
    "Model",
    "Power",
    "compare",
    "compare_group",
    "features",
    "forward",
    "fusion",
    "invert",
    "invert_group",
    "mesh",
    "noise",
    "predict",
    "priors",
    "read_group",
    "read_group_priors",
    "read_inversion",
    "reml",
    "report",
    "simulate",
]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("peb-meeg")
    if name not in __all__:
        raise AttributeError(f"module 'peb' has no attribute {name!r}")
    return import_module(f"peb.{name}") if name in _MODULES else getattr(import_module("peb.inverse"), name)


def __dir__() -> list[str]:
    return __all__
