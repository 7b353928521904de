"""Run a whole cohort, from Python or the command, and take up a run where it stopped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import replace
from dataclasses import asdict, dataclass, field
from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from peb import features
from peb.anatomy.atlas import USUAL_ATLAS
from peb.anatomy.freesurfer import anatomy_files
from peb.cli.cohort import jobs
from peb.cli.cohort.jobs import Settings
from peb.cli.cohort.ledger import Ledger, file_stem, recipe
from peb.cli.cohort.pooling import learn_priors
from peb.cli.cohort.rows import read_rows
from peb.cli.cohort.stages import Target, started
from peb.cli.cohort.subjects import Subject
from peb.features.export import table_format
from peb.features.extraction import checked_kinds
from peb.group import Group, read_group_priors
from peb.io.files import FilePath
from peb.results import read_inversion
from peb.results.power import BANDS, checked_bands
from peb.sensors.spectra import Band, Window

# Starting processes takes seconds: as long as the work on files of this many bytes, if each subject counts for as many
# more as the second number.
_WORTH_SHARING, _BYTES_A_SUBJECT = 500e6, 25e6


@dataclass(frozen=True, eq=False)
class Outcome[Result]:
    """The `result` of those who succeeded, the `files` and folders that hold it, and by id why the others `failed`.

    `computed` lists the subjects whose results had to be made; those of the rest were up to date.
    """

    result: Result = field(repr=False)
    files: list[Path]
    computed: list[str]
    failed: dict[str, str]


def run_features(
    subjects: Sequence[Subject],
    out: FilePath,
    settings: Settings | None = None,
    *,
    kinds: str | Sequence[str] = "power",
    bands: Mapping[str, Band] = BANDS,
    labels: int | str | None = 50,
    windows: Mapping[str, Window] | None = None,
    per_trial: bool = False,
    orthogonalize: bool = True,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Outcome[pd.DataFrame]:
    """Fit each subject, and write everyone's features as one table.

    Parameters
    ----------
    subjects : list of Subject
        From `read_people` or `find_people`.
    out : path
        As for `peb.features.write`. What is needed to resume is kept beside it, in a folder ending in ``.peb-work``.
        While one run uses that, another is refused with a `BlockingIOError`.
    kinds, bands, windows, per_trial, orthogonalize
        As for `peb.features.extract`.
    labels : int, str or None
        The template's parcels to a hemisphere, or the name of a FreeSurfer parcellation; None for every source.
    n_jobs : int, optional
        Local processes of one thread each; by default one for each core, or none for a small cohort.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers see the same files.
    overwrite : bool
        Also replace files that this run did not write.
    """
    settings, out = _checked(subjects, settings), Path(out).expanduser().absolute()
    if not (isinstance(labels, str | None) or (isinstance(labels, Integral) and labels > 0)):
        raise ValueError(f"labels is {labels!r}; pass a positive number of parcels, a parcellation's name, or None.")
    request = {
        "kinds": checked_kinds(kinds, labels is not None),
        "bands": checked_bands(bands, np.inf),
        "labels": labels,
        "windows": windows and dict(windows),
        "per_trial": per_trial,
        "orthogonalize": orthogonalize,
    }
    table_format(out)
    ledger = Ledger(out.with_suffix(".peb-work"), overwrite)
    ledger.require_free(out)
    targets = {
        subject.id: Target(
            ledger.folder / f"{file_stem(subject.id)}-features.npz",
            recipe(asdict(subject), asdict(settings), request),
            partial(jobs.write_features, subject, settings, request, ledger.folder),
        )
        for subject in subjects
    }
    with started(ledger, _n_jobs(subjects, n_jobs, scheduler), scheduler) as run:
        made = run.stage("features", targets)
        table = features.join(read_rows((targets[name].path for name in made), ledger.folder))
        run.update(Target(out, recipe(list(made.values())), partial(features.write, table)))
    return Outcome(table, [out], run.computed, run.failed)


def run_group(
    subjects: Sequence[Subject],
    out: FilePath,
    settings: Settings | None = None,
    *,
    reference: str | None = None,
    report: FilePath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Outcome[Group]:
    """Learn the priors on everyone, unless `settings` brings some, and fit each subject under them.

    Parameters
    ----------
    out : path
        The folder for ``group-priors.h5``, ``group-peb.h5`` and ``people/ID-peb.h5``.
    reference : str, optional
        The id of the subject whose lead field is the reference. By default it is built from everyone's.
    report : path, optional
        An HTML report to write.
    subjects, n_jobs, scheduler, overwrite
        As for `run_features`.
    """
    settings, out = _checked(subjects, settings), Path(out).expanduser().absolute()
    if reference is not None and settings.group_priors:
        raise ValueError("Saved group priors need no reference; give only one of the two.")
    if reference not in (None, *(subject.id for subject in subjects)):
        raise ValueError(f"The reference is {reference!r}; name one of the subjects, such as {subjects[0].id!r}.")
    if out.is_file():
        raise NotADirectoryError(f"{out} is a file; name a folder for the results.")
    (out / "people").mkdir(parents=True, exist_ok=True)
    ledger, saved, whole = Ledger(out / "peb-work", overwrite), out / "group-priors.h5", out / "group-peb.h5"
    own = {subject.id: out / "people" / f"{file_stem(subject.id)}-peb.h5" for subject in subjects}
    page = Path(report).expanduser().absolute() if report else None
    shared = [*([] if settings.group_priors else [saved]), whole, *([page] if page else [])]
    if len(set(paths := [*shared, *own.values()])) < len(paths):
        raise ValueError(f"{page} is also the name of a result; give the report its own.")
    for path in paths:
        ledger.require_free(path)
    with started(ledger, _n_jobs(subjects, n_jobs, scheduler), scheduler) as run:
        learned = None if settings.group_priors else learn_priors(run, subjects, settings, reference, saved)
        fitting = replace(settings, group_priors=settings.group_priors or saved)
        targets = {
            subject.id: Target(
                own[subject.id],
                recipe(asdict(subject), asdict(settings), learned),
                partial(jobs.write_fit, subject, fitting, ledger.folder if learned else None),
            )
            for subject in subjects
            if subject.id not in run.failed
        }
        made = run.stage("fit", targets)
        priors = read_group_priors(settings.group_priors or saved, subjects_dir=settings.subjects_dir)
        group = Group.from_fits({name: read_inversion(own[name]) for name in made}, priors)
        joined = recipe(list(made.values()))
        run.update(Target(whole, joined, group.save))
        if page:
            atlas = anatomy_files(priors.space.subject, settings.subjects_dir, USUAL_ATLAS)
            run.update(Target(page, recipe(joined, atlas), group.report))
    return Outcome(group, [out / "people", *shared], run.computed, run.failed)


def _n_jobs(subjects: Sequence[Subject], n_jobs: int | None, scheduler: str | None) -> int | None:
    if n_jobs is not None or scheduler:
        return n_jobs
    # A recording that is a folder, or a header beside its data, is of unknown size.
    files = [path for subject in subjects for path in subject.files]
    known = all(path.suffix == ".fif" and path.is_file() for path in files)
    return (
        1
        if known and sum(path.stat().st_size for path in files) + _BYTES_A_SUBJECT * len(subjects) < _WORTH_SHARING
        else None
    )


def _checked(subjects: Sequence[Subject], settings: Settings | None) -> Settings:
    if isinstance(subjects, str | Path) or not subjects:
        raise TypeError(
            f"subjects is {subjects!r}; pass the list that read_people(table) or find_people(folder) gives."
        )
    # Many file systems ignore case.
    counts = Counter(subject.id.casefold() for subject in subjects)
    if alike := [subject.id for subject in subjects if counts[subject.id.casefold()] > 1]:
        raise ValueError(f"The ids {alike} are the same but for case; spell each subject's in one way of its own.")
    return (settings or Settings()).checked()
