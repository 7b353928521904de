"""The work on one subject of a cohort. Each job reads files and writes one, so that any machine can run it.

A job returns the further files that its result depends on, as `peb.cli.cohort.stages.Target` asks.
"""

import operator
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import Any

import mne
import numpy as np

from peb import features
from peb.anatomy.freesurfer import anatomy_files, checked_subjects_dir, subjects_root
from peb.anatomy.fsaverage import SUBJECT
from peb.anatomy.sources import Sources
from peb.cli.cohort.rows import write_rows
from peb.cli.cohort.subjects import Subject
from peb.forward import template_labels
from peb.forward.lead_fields import Forwards
from peb.group import read_group_priors
from peb.inverse import Model, invert
from peb.inverse.options import Options
from peb.io.formats import read_baseline
from peb.io.heads import read_heads
from peb.io.runs import Choice, read_montage, read_runs
from peb.noise import select_covariance
from peb.results import Inversion
from peb.results.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Settings(Choice):
    """How everyone is read and fitted.

    Attributes
    ----------
    conditions, channels, bads, montage
        As the command's ``--condition``, ``--channels``, ``--bads`` and ``--montage``.
    priors : sequence of str
        Any of "msp", "iid", "coh", "ebb" and "ebb-depth"; by default as for `peb.invert`.
    group_priors : Path, optional
        A file of saved group priors, to use instead.
    subjects_dir : str, optional
        FreeSurfer's.
    options : dict
        Further options of `peb.invert`, such as `tmin`.
    """

    priors: Sequence[str] = ()
    group_priors: Path | None = None
    subjects_dir: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def checked(self) -> Settings:
        """The same with absolute paths, refused if it would fail for everyone."""
        priors = [self.priors] if isinstance(self.priors, str) else list(self.priors)
        if not all(isinstance(name, str) for name in priors):
            raise TypeError(f"priors is {self.priors!r}; a cohort takes their names, or a file as group_priors.")
        if priors and self.group_priors:
            raise ValueError("Group priors take the place of other priors; give only one of the two.")
        Options.named(self.options), Model(priors=priors or None).source_priors()
        if "subjects_dir" in self.options:
            raise ValueError("options holds subjects_dir; pass it to Settings itself.")
        saved = Path(self.group_priors).expanduser().absolute() if self.group_priors else None
        if saved:
            read_group_priors(saved)
        # A stale SUBJECTS_DIR troubles nobody who does not need it, but a misspelt option is refused.
        folder = subjects_root(checked_subjects_dir(self.subjects_dir))
        montage, subjects_dir = self.montage, str(folder.absolute()) if folder and folder.is_dir() else None
        if montage:
            read_montage(montage)
            montage = file if (file := Path(montage).expanduser().absolute()).is_file() else montage
        return replace(self, montage=montage, priors=priors, group_priors=saved, subjects_dir=subjects_dir)


def write_features(
    subject: Subject, settings: Settings, request: dict[str, Any], store: Path, draft: Path
) -> list[Path]:
    """`request` has the options of `peb.features.extract`, with `labels` as `run_features` takes them.

    The folder `store` keeps the names of the columns.
    """
    recordings, forward, noise_cov, options = read_subject(subject, settings)
    if not (options.get("activity") or isinstance(recordings[0], mne.Evoked)):
        # A filter fitted to the conditions' averages would carry the trials' events into their features.
        options["activity"] = "total"
    fit = _fit(recordings, forward, noise_cov, settings, options)
    labels = _labels(request["labels"], fit.filter.space, settings.subjects_dir)
    runs = range(len(recordings)) if len(fit.filter.runs.maps) else None
    own: dict[str, Any] = request | {"labels": labels, "person": subject.id, "runs": runs}
    table = features.extract(fit, recordings, **own)
    atlas = request["labels"] if isinstance(request["labels"], str) else None
    return [write_rows(table, draft, store), *anatomy_files(fit.filter.space.subject, settings.subjects_dir, atlas)]


def write_fit(subject: Subject, settings: Settings, store: Path | None, draft: Path) -> list[Path]:
    """The subject's result. `store` is as for `read_heads`."""
    recordings, forward, noise_cov, options = read_subject(subject, settings, store)
    fit = _fit(recordings, forward, noise_cov, settings, options)
    fit.save(draft)
    return anatomy_files(fit.filter.space.subject, settings.subjects_dir)


def read_subject(
    subject: Subject, settings: Settings, store: Path | None = None
) -> tuple[list[Recording], Forwards, mne.Covariance | None, dict[str, Any]]:
    """The arguments of `peb.invert`, and its options."""
    if subject.problem:
        raise ValueError(subject.problem)
    runs = read_runs(subject.data, replace(settings, bads=[*settings.bads, *subject.bads]))
    recordings, forward = [recording for run in runs for recording in run], read_heads(runs, subject.forwards, store)
    noises = map(read_baseline, subject.covariances)
    covariances = [each if isinstance(each, mne.Covariance) else select_covariance(each) for each in noises]
    noise_cov = reduce(operator.add, covariances) if covariances else None
    return recordings, forward, noise_cov, settings.options | subject.options | {"subjects_dir": settings.subjects_dir}


def _fit(
    recordings: list[Recording],
    forward: Forwards,
    noise_cov: mne.Covariance | None,
    settings: Settings,
    options: dict[str, Any],
) -> Inversion:
    saved = settings.group_priors and read_group_priors(settings.group_priors, subjects_dir=settings.subjects_dir)
    return invert(recordings, forward, noise_cov, priors=saved or settings.priors or None, **options)


_template_labels = cache(template_labels)


def _labels(choice: int | str | None, sources: Sources, subjects_dir: str | None) -> list[mne.Label] | None:
    """Those of `choice` that hold a source; the subject's table lacks the others."""
    if choice is None:
        return None
    if not sources.on_surface.any():
        raise ValueError("Labels lie on the cortex, and these sources in a volume; pass --labels none.")
    if isinstance(choice, str):
        labels = mne.read_labels_from_annot(sources.subject, choice, subjects_dir=subjects_dir, verbose="error")
        labels = [label for label in labels if not label.name.lower().startswith(("unknown", "???"))]
    else:
        labels = _template_labels(choice)
        # The template's mesh has only the first of the vertices of FreeSurfer's fsaverage.
        if sources.subject != SUBJECT or np.median(sources.vertices) > max(label.vertices.max() for label in labels):
            raise ValueError(
                f"The template's parcels do not fit this mesh of subject {sources.subject!r}; name a parcellation, as "
                "in --labels aparc --subjects-dir DIR."
            )
    return [label for label in labels if sources.in_label(label).any()]
