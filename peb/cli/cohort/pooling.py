"""The stages of `peb group` that learn the priors: read each subject, and pool those who can be matched."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from peb.anatomy.correspondence import on_same_mesh, registered
from peb.anatomy.freesurfer import anatomy_files
from peb.anatomy.sources import Sources
from peb.cli.cohort.jobs import Settings, read_subject
from peb.cli.cohort.ledger import file_stem, recipe
from peb.cli.cohort.stages import Run, Target
from peb.cli.cohort.subjects import Subject
from peb.group.members import Member, make_member
from peb.group.pooling import pool
from peb.io import schema, storage

_UNMATCHED = (
    "These sources, of subject {!r}, are not on the others' mesh or grid, and no surf/lh.sphere.reg and rh.sphere.reg "
    "relate the two; add --subjects-dir, or make the forward model as the others' were made."
)


def learn_priors(run: Run, subjects: Sequence[Subject], settings: Settings, reference: str | None, path: Path) -> str:
    """Write the priors of those who can be read and matched to `path`, and give their origin."""
    targets = {
        subject.id: Target(
            run.ledger.folder / f"{file_stem(subject.id)}-member.h5",
            recipe(asdict(subject), asdict(settings)),
            partial(_write_member, subject, settings, run.ledger.folder),
        )
        for subject in sorted(subjects, key=lambda subject: subject.id)
    }
    members = run.stage("reading", targets)
    stored = _Members([targets[name].path for name in members])
    spaces = {name: member.sources for name, member in zip(members, stored, strict=True)}
    for name in _unmatched(spaces, settings.subjects_dir):
        run.failed[name] = _UNMATCHED.format(spaces[name].subject)
        del members[name]
    if reference in run.failed:
        raise ValueError(f"The reference {reference!r} failed; mend that, or choose another. {run.failed[reference]}")
    number = None if reference is None else list(members).index(reference)
    write = partial(_write_priors, [targets[name].path for name in members], settings, number)
    priors = Target(path, recipe(list(members.values()), number), write)
    # A run of its own keeps this job's name apart from the subjects'.
    return Run(run.ledger, run.drafts, run.execute).stage("pooling", {"the group": priors})["the group"]


def _unmatched(spaces: dict[str, Sources], subjects_dir: str | None) -> list[str]:
    """Those outside the majority that shares a mesh or is registered. Without a majority the pooling refuses all."""
    largest = {each.mesh: each for each in sorted(spaces.values(), key=len)}
    camps = [
        {name for name, each in spaces.items() if each.mesh == mesh and on_same_mesh(largest[mesh], each)}
        for mesh in largest
    ]
    if max(map(len, camps)) < len(spaces):
        camps.insert(0, {name for name, each in spaces.items() if len(registered(each, subjects_dir))})
    kept = max(camps, key=len)
    return [name for name in spaces if name not in kept] if 2 * len(kept) > len(spaces) else []


def _write_member(subject: Subject, settings: Settings, store: Path, draft: Path) -> list[Path]:
    *inputs, options = read_subject(subject, settings, store)
    member = make_member(*inputs, priors=settings.priors or None, **options)
    storage.write(member, schema.MEMBER, draft, overwrite=False)
    return anatomy_files(member.sources.subject, settings.subjects_dir)


def _write_priors(members: list[Path], settings: Settings, reference: int | None, draft: Path) -> None:
    priors = settings.priors or None
    pool(_Members(members), priors=priors, reference=reference, subjects_dir=settings.subjects_dir).save(draft)


@dataclass(frozen=True)
class _Members(Sequence):
    """Each is read when it is asked for, and is not kept."""

    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: Any) -> Any:
        return storage.read(Member, schema.MEMBER, self.paths[number])
