"""Bring one file for each subject up to date, and remember who failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peb.cli.cohort.ledger import Ledger
from peb.cli.cohort.workers import Jobs, Outcomes, workers
from peb.io.progress import progress


class Target(NamedTuple):
    """The file `path`, which `write` makes from `recipe` when given a draft."""

    path: Path
    recipe: str
    write: Callable[[Path], None]

    def update(self, ledger: Ledger) -> None:
        """Write the file, unless it is up to date."""
        if not ledger.holds(self.path, self.recipe):
            with ledger.writing(self.path, self.recipe) as draft:
                self.write(draft)


@dataclass(eq=False)
class Run:
    """`computed` lists those whom the latest stage had to redo, and `failed` says by id why others dropped out."""

    ledger: Ledger
    execute: Callable[[Jobs], Outcomes]
    computed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def stage(self, title: str, targets: dict[str, Target]) -> dict[str, Target]:
        """Bring the `targets` up to date, and give those that now are."""
        due = {name: each for name, each in targets.items() if not self.ledger.holds(each.path, each.recipe)}
        progress.info(f"peb: {title}: {len(due)} to do, {len(targets) - len(due)} up to date")
        outcomes = self.execute({name: partial(target.update, self.ledger) for name, target in due.items()})
        for count, (name, reason) in enumerate(outcomes, 1):
            if not (reason or due[name].path.exists()):
                reason = f"{due[name].path} was written, but is not here; the workers must share this file system."
            progress.info(f"peb: {title} {count}/{len(due)}: {name} {f'failed: {reason}' if reason else 'done'}")
            self.failed |= {name: reason} if reason else {}
        made = {name: target for name, target in targets.items() if name not in self.failed}
        if not made:
            name = next(iter(targets))
            raise ValueError(f"The {title} stage gave no result. For {name}: {self.failed[name]}")
        self.computed = [name for name in made if name in due]
        return made


@contextmanager
def started(ledger: Ledger, n_jobs: int | None, scheduler: str | None) -> Iterator[Run]:
    """A run whose workers and folder are ready."""
    with workers(n_jobs, scheduler) as execute, ledger.opened():
        yield Run(ledger, execute)
