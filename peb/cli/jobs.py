"""The work on one person of a cohort. Each job reads files and writes one, so that any machine can run it."""

import operator
import pickle
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

import mne
import numpy as np

from peb import features
from peb.cli.inputs import read_inputs, read_noise
from peb.cli.people import Person
from peb.forward import template_labels
from peb.forward.anatomy import SUBJECT
from peb.forward.sources import Sources
from peb.inverse import Inversion, Model, invert, read_group_priors
from peb.inverse.inputs import Forwards
from peb.inverse.members import make_member
from peb.inverse.options import Options
from peb.inverse.pooling import pool
from peb.inverse.recording import Recording
from peb.noise import select_covariance


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How everyone is read and fitted.

    Attributes
    ----------
    conditions, channels, bads
        As the command's ``--condition``, ``--channels`` and ``--bads``.
    priors : sequence of str
        Any of "msp", "iid", "coh", "ebb" and "ebb-depth"; by default as for `peb.invert`.
    group_priors : Path, optional
        A file of saved group priors, to use instead.
    subjects_dir : str, optional
        FreeSurfer's.
    options : dict
        Further options of `peb.invert`, such as `tmin`.
    """

    conditions: Sequence[str] = ()
    channels: str | None = None
    bads: Sequence[str] = ()
    priors: Sequence[str] = ()
    group_priors: Path | None = None
    subjects_dir: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def checked(self) -> "Settings":
        """The same with absolute paths, refused if it would fail for everyone."""
        priors = [self.priors] if isinstance(self.priors, str) else list(self.priors)
        if not all(isinstance(name, str) for name in priors):
            raise TypeError(f"priors is {self.priors!r}; a cohort takes their names, or a file as group_priors.")
        if priors and self.group_priors:
            raise ValueError("Group priors take the place of other priors; give only one of the two.")
        Options.named(self.options), Model(priors=priors or None).source_priors()
        saved, folder = (
            Path(name).expanduser().absolute() if name else None
            for name in (self.group_priors, self.subjects_dir or mne.get_config("SUBJECTS_DIR"))
        )
        if saved:
            read_group_priors(saved)
        return replace(self, priors=priors, group_priors=saved, subjects_dir=str(folder) if folder else None)


def write_features(person: Person, settings: Settings, request: dict[str, Any], draft: Path) -> None:
    """`request` has the options of `peb.features.extract`, with `labels` as `run_features` takes them."""
    recordings, forward, noise_cov, options = _read(person, settings)
    if not (options.get("activity") or isinstance(recordings[0], mne.Evoked)):
        # A filter fitted to the conditions' averages would carry the trials' events into their features.
        options["activity"] = "total"
    fit = _fit(recordings, forward, noise_cov, settings, options)
    labels = _labels(request["labels"], fit.filter.space, settings.subjects_dir)
    runs = range(len(recordings)) if len(fit.filter.runs.maps) else None
    request = request | {"labels": labels, "person": person.id, "runs": runs}
    features.write(features.extract(fit, recordings, **request), draft)


def write_fit(person: Person, settings: Settings, draft: Path) -> None:
    """The person's result."""
    recordings, forward, noise_cov, options = _read(person, settings)
    _fit(recordings, forward, noise_cov, settings, options).save(draft)


def write_member(person: Person, settings: Settings, draft: Path) -> None:
    """The person's part in the pooled fit."""
    *inputs, options = _read(person, settings)
    member = make_member(*inputs, priors=settings.priors or None, **options)
    draft.write_bytes(pickle.dumps(member))


def write_priors(members: list[Path], settings: Settings, reference: int | None, draft: Path) -> None:
    """The priors of the group whose `members` `write_member` wrote."""
    priors = settings.priors or None
    pool(_Members(members), priors=priors, reference=reference, subjects_dir=settings.subjects_dir).save(draft)


@dataclass(frozen=True)
class _Members(Sequence):
    """Each is read when it is asked for, and is not kept."""

    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: Any) -> Any:
        return pickle.loads(self.paths[number].read_bytes())


def _read(
    person: Person, settings: Settings
) -> tuple[list[Recording], Forwards, mne.Covariance | None, dict[str, Any]]:
    if person.problem:
        raise ValueError(person.problem)
    choice = Namespace(condition=settings.conditions, channels=settings.channels, bads=[*settings.bads, *person.bads])
    forwards = person.forwards[:1] if len(set(person.forwards)) == 1 else person.forwards
    recordings, forward = read_inputs(person.data, forwards, choice)
    noises = map(read_noise, person.covariances)
    covariances = [each if isinstance(each, mne.Covariance) else select_covariance(each) for each in noises]
    noise_cov = reduce(operator.add, covariances) if covariances else None
    return recordings, forward, noise_cov, settings.options | person.options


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
    """Those of `choice` that hold a source; the person's table lacks the others."""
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
