"""How many threads the linear algebra of a fit may use."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

# The products of a fit are too small to share among more threads.
_MOST_THREADS = 4


@contextmanager
def few_threads() -> Iterator[None]:
    """Cap NumPy's threads. SciPy's wheels bring a second pool, which would only compete with them; it gets one."""
    with ExitStack() as stack:
        for library in _libraries().info():
            most = 1 if "scipy" in str(Path(library["filepath"]).parent) else _MOST_THREADS
            pool = _libraries().select(filepath=library["filepath"])
            stack.enter_context(pool.limit(limits=min(most, library["num_threads"])))
        yield


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
