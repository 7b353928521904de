"""Bring one file for each subject up to date, and remember who failed.

A job writes only a draft, in a folder of its own run. The process that holds the lock then puts the draft in place, so
a job that outlives its run, as on a cluster, cannot touch the results of the next.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peb.cli.cohort.ledger import Ledger
from peb.cli.cohort.workers import Jobs, Outcomes, workers
from peb.io.files import WriteError, atomic
from peb.io.progress import progress


class Target(NamedTuple):
    """The file `path`, which `write` makes from `recipe` when given a draft.

    `write` may return further files that the result depends on, which the recipe could not know of.
    """

    path: Path
    recipe: str
    write: Callable[[Path], Sequence[Path] | None]

    def draft(self, drafts: Path) -> Sequence[Path]:
        """Write the file under its own name in the folder `drafts`, and give those further files."""
        try:
            # A cluster may run a job twice.
            with atomic(drafts / self.path.name, overwrite=True) as draft:
                return self.write(draft) or ()
        except WriteError as error:
            if Path(error.filename).parent != drafts:
                raise
            raise WriteError(error.errno, error.strerror, str(self.path)) from error


@dataclass(eq=False)
class Run:
    """`computed` lists those whom the latest stage had to redo, and `failed` says by id why others dropped out."""

    ledger: Ledger
    drafts: Path
    execute: Callable[[Jobs], Outcomes]
    computed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def stage(self, title: str, targets: dict[str, Target]) -> dict[str, str]:
        """Bring the `targets` up to date on the workers, and give the origin of each one that now is."""
        origins = {name: self.ledger.origin(each.path, each.recipe) for name, each in targets.items()}
        due = {name: each for name, each in targets.items() if not origins[name]}
        progress.info(f"peb: {title}: {len(due)} to do, {len(targets) - len(due)} up to date")
        outcomes = self.execute({name: partial(target.draft, self.drafts) for name, target in due.items()})
        for count, (name, reason, further) in enumerate(outcomes, 1):
            if not (reason or (self.drafts / due[name].path.name).exists()):
                reason = f"{due[name].path} was written, but is not here; the workers must share this file system."
            if reason:
                self.failed[name] = reason
            else:
                origins[name] = self._adopt(due[name], further)
            progress.info(f"peb: {title} {count}/{len(due)}: {name} {f'failed: {reason}' if reason else 'done'}")
        made = {name: origin for name, origin in origins.items() if origin}
        if not made:
            name = next(iter(targets))
            raise ValueError(f"The {title} stage gave no result. For {name}: {self.failed[name]}")
        self.computed = [name for name in made if name in due]
        return made

    def update(self, target: Target) -> None:
        """Write one file in this process, unless it is up to date."""
        if not self.ledger.origin(target.path, target.recipe):
            self._adopt(target, target.draft(self.drafts))

    def _adopt(self, target: Target, further: Sequence[Path]) -> str:
        return self.ledger.adopt(self.drafts / target.path.name, target.path, target.recipe, further)


@contextmanager
def started(ledger: Ledger, n_jobs: int | None, scheduler: str | None) -> Iterator[Run]:
    """A run whose workers are ready, and which has its folder to itself."""
    with workers(n_jobs, scheduler) as execute, ledger.opened() as drafts:
        yield Run(ledger, drafts, execute)
