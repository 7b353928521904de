"""Bring the tree of an older file up to the current version, one step at a time.

A step knows only the names of its two versions, and no class, so it keeps working whatever becomes of the code.
"""

from collections.abc import Callable

from peb.io import schema
from peb.io.hdf5 import Header, Tree


def _to_version_2(kind: str, tree: Tree) -> None:
    for fit in _inversions(kind, tree):
        fit["source_table"] = fit.pop("findings")
    for priors in _group_priors(kind, tree):
        priors["settings"]["subjects"] = priors["settings"].pop("people")


_STEPS: tuple[Callable[[str, Tree], None], ...] = (_to_version_2,)
FORMAT_VERSION = len(_STEPS) + 1


def migrate(tree: Tree, header: Header) -> None:
    """Change `tree` in place."""
    for step in _STEPS[header.format_version - 1 :]:
        step(header.format, tree)


def _inversions(kind: str, tree: Tree) -> list[Tree]:
    return list(tree["fits"].values()) if kind == schema.GROUP.name else [tree] * (kind == schema.INVERSION.name)


def _group_priors(kind: str, tree: Tree) -> list[Tree]:
    return [tree["priors"]] if kind == schema.GROUP.name else [tree] * (kind == schema.GROUP_PRIORS.name)
