"""Run a job for each subject, in local processes or on a Dask cluster. One that fails leaves the others alone."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, redirect_stdout
from functools import partial
from numbers import Integral
from typing import Any

import joblib
import mne
from mne.utils import logger
from threadpoolctl import threadpool_limits

from peb.io.progress import progress, reason

type Jobs = Mapping[str, Callable[[], Any]]
# Each job's name as it ends, why it failed (empty if it did not), and what it returned.
type Outcomes = Iterator[tuple[str, str, Any]]

# The seconds that a scheduler has to answer.
_PATIENCE = 10
# The seconds between a worker's looks for its parent.
_WATCH = 0.5
_DIED = "Its process died, perhaps for lack of memory; run fewer jobs at once, or give the workers more."


@contextmanager
def workers(n_jobs: int | None, scheduler: str | None) -> Iterator[Callable[[Jobs], Outcomes]]:
    """A function that runs jobs: on the cluster at `scheduler`, or in `n_jobs` processes, by default one a core."""
    if n_jobs is not None and (scheduler or not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"The number of jobs is {n_jobs}; pass 1 or more, or -1 for every core; with Dask, none.")
    if scheduler is None:
        yield partial(_locally, joblib.effective_n_jobs(n_jobs or -1))
        return
    try:
        import distributed
    except ImportError as error:
        raise ValueError("--scheduler needs Dask; pip install 'dask[distributed]' here and on the workers.") from error
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {scheduler}; start one with `dask scheduler`, and pass the address that it "
            f"prints. ({error})"
        ) from error
    with client:
        yield partial(_on_cluster, client)


def _attempt(name: str, job: Callable[[], Any], level: int) -> tuple[str, str, Any]:
    # One thread a job: the cores are shared out by subject, and rounding is then the same however the jobs are run.
    with threadpool_limits(1), mne.use_log_level(level), redirect_stdout(sys.stderr):
        try:
            return name, "", job()
        except Exception as error:  # whatever went wrong, it is this subject's alone
            logger.info(traceback.format_exc())
            return name, reason(error), None


def _end_with(parent: int) -> None:
    """End this worker when `parent` has ended. One that is killed cannot say so, but its children get another."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH)
        os._exit(1)

    # On Windows a process keeps the number of its first parent, which may be a launcher.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _locally(n_jobs: int, jobs: Jobs) -> Outcomes:
    # A process that dies takes its pool with it. The jobs that may have been running are then tried one at a time.
    pending, suspects, n_jobs = dict(jobs), 0, min(n_jobs, len(jobs))
    while pending:
        names = list(pending)[: 1 if suspects else None]
        calls = [joblib.delayed(_attempt)(name, pending[name], logger.level) for name in names]
        with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)):
            parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        try:
            for outcome in parallel(calls):
                del pending[outcome[0]]
                yield outcome
            suspects = max(suspects - 1, 0)
        except BrokenExecutor:
            suspects = 2 * n_jobs if len(names) > 1 else 0
            if len(names) == 1:
                del pending[names[0]]
                yield names[0], _DIED, None


def _on_cluster(client: Any, jobs: Jobs) -> Outcomes:
    from distributed import KilledWorker, as_completed

    if jobs and not client.nthreads():
        progress.info("peb: waiting for a worker to join the scheduler")
    futures = {client.submit(_attempt, name, job, logger.level, pure=False): name for name, job in jobs.items()}
    for future in as_completed(futures, loop=client.loop):
        try:
            yield future.result()
        except CancelledError as error:
            raise ConnectionError("The Dask scheduler was lost; run the same command again to resume.") from error
        except KilledWorker:
            yield futures[future], _DIED, None
        except Exception as error:  # the job never began, as on a worker without peb
            yield futures[future], reason(error), None
        future.release()
