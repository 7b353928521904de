"""Refuse, before any work, the files that a command could not or should not write."""

import os
from collections.abc import Iterable
from pathlib import Path

from peb.io.files import FilePath, writable

# None stands for an option that was not given.
type Names = Iterable[FilePath | None]


def free_outputs(outputs: Names, inputs: Names, overwrite: bool) -> list[Path]:
    """The paths of those `outputs` that were given, if all can be written and none is one of the `inputs`."""
    paths = [writable(name, overwrite) for name in outputs if name]
    require_apart(paths, inputs)
    if locked := [path.parent for path in paths if not os.access(path.parent, os.W_OK)]:
        raise PermissionError(f"The folder {locked[0].resolve()} cannot be written to; name a file in another.")
    return paths


def require_apart(outputs: Names, inputs: Names) -> None:
    """No output may be an input, or another output."""
    taken = {Path(name).expanduser().resolve() for name in inputs if name}
    for name in filter(None, outputs):
        if (path := Path(name).expanduser().resolve()) in taken:
            raise ValueError(f"{name} is named twice among the inputs and outputs; give each output its own name.")
        taken.add(path)
