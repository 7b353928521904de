"""The two calls that fit models to a group."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import replace
from typing import Any

import mne

from peb.anatomy.freesurfer import SubjectsDir
from peb.forward.lead_fields import Forwards
from peb.group.comparison import GroupComparison
from peb.group.members import member_of
from peb.group.pooling import pool
from peb.group.priors import GroupPriors
from peb.group.result import Group
from peb.inverse.fitting import fit_prepared
from peb.inverse.inputs import Data, checked_arguments, gather
from peb.inverse.model import COMPARED, Model, Noise, Priors, named_models
from peb.inverse.options import Options
from peb.inverse.prepare import Prepared, prepare
from peb.reml.threads import few_threads
from peb.results.inversion import Inversion

type Subjects = Sequence[Data] | Mapping[str, Data]
type Heads = mne.Forward | Sequence[Forwards] | Mapping[str, Forwards]
type Covariances = mne.Covariance | Sequence[mne.Covariance | None] | Mapping[str, mne.Covariance | None] | None
type _Subject = tuple[Data, Forwards, mne.Covariance | None]


def invert_group(
    evokeds: Subjects,
    forwards: Heads,
    noise_covs: Covariances = None,
    *,
    priors: Priors | None = None,
    noise: Noise | Mapping[str, Noise] = None,
    fit_head: bool | str = False,
    reference: int | str | None = None,
    subjects_dir: SubjectsDir = None,
    **options: Any,
) -> Group:
    """Learn the source priors on everyone's data in a reference space, and then fit each subject under them.

    Parameters
    ----------
    evokeds : list or dict
        An entry for each subject: whatever `peb.invert` takes, such as a list of conditions. A dict names the subjects.
    forwards, noise_covs : list or dict
        Each subject's, or one for all. Subjects may differ in anatomy, channels, trial counts, system and modalities.
    priors, fit_head, **options
        As for `peb.invert`. Arrays, labels and maps refer to the common sources. With `GroupPriors`, nothing is pooled.
    noise : list of noise components, or a dict of such lists
        For everyone, or by name for each subject.
    reference : int or str, optional
        The number or name of the subject whose lead field is the reference. By default it is built from everyone's.
    subjects_dir : path, optional
        As for `peb.invert`, and for the spherical registration of subjects whose meshes differ.

    Returns
    -------
    Group
    """
    subjects = _subjects(evokeds, forwards, noise_covs)
    noises = _each(noise, list(subjects), "noise") if isinstance(noise, Mapping) else [noise] * len(subjects)
    models = [{"": Model(priors=priors, noise=each, fit_head=fit_head)} for each in noises]
    return _fit(subjects, models, reference, Options.named(options | {"subjects_dir": subjects_dir}))[""]


def compare_group(
    evokeds: Subjects,
    forwards: Heads,
    noise_covs: Covariances = None,
    *,
    models: Mapping[str, Priors | Model] | Sequence[str] = COMPARED,
    reference: int | str | None = None,
    subjects_dir: SubjectsDir = None,
    **options: Any,
) -> GroupComparison:
    """Invert a group under several models, and rank them as fixed and as random effects.

    Parameters
    ----------
    evokeds, forwards, noise_covs, reference, subjects_dir, **options
        As for `peb.invert_group`.
    models : dict or list of str
        As for `peb.compare`.

    Returns
    -------
    GroupComparison
    """
    subjects, named = _subjects(evokeds, forwards, noise_covs), named_models(models)
    if any(model.forward is not None for model in named.values()):
        raise ValueError("A model of a group cannot have a forward model of its own; pass one for each subject.")
    groups = _fit(subjects, [named] * len(subjects), reference, Options.named(options | {"subjects_dir": subjects_dir}))
    return GroupComparison.from_groups(groups)


def _subjects(evokeds: Subjects, forwards: Heads, noise_covs: Covariances) -> dict[str, _Subject]:
    if not isinstance(evokeds, list | tuple | Mapping) or isinstance(evokeds, mne.Forward | mne.Covariance):
        raise TypeError(
            f"evokeds is a {type(evokeds).__name__}; pass a list with an entry for each subject, or a dict."
        )
    names: list[Any] = list(evokeds) if isinstance(evokeds, Mapping) else list(range(len(evokeds)))
    if not names:
        raise ValueError("The group is empty; pass at least one subject.")
    given = {"evokeds": evokeds, "forwards": forwards, "noise_covs": noise_covs}
    return dict(
        zip(map(str, names), zip(*(_each(value, names, key) for key, value in given.items()), strict=True), strict=True)
    )


def _each(value: Any, names: list[Any], argument: str) -> list[Any]:
    """An entry for each subject, from a list, a dict, or one value for all."""
    if isinstance(value, mne.Forward | mne.Covariance) or not isinstance(value, list | tuple | Mapping):
        return [value] * len(names)
    if isinstance(value, Mapping):
        by_name = {str(name): entry for name, entry in value.items()}
        if missing := [name for name in map(str, names) if name not in by_name]:
            raise ValueError(f"{argument} has no entry for subject {missing[0]!r}; add one.")
        return [by_name[str(name)] for name in names]
    if len(value) != len(names):
        raise ValueError(
            f"{argument} has {len(value)} entries for {len(names)} subjects; pass one for each, or one for all."
        )
    return list(value)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Say whose input an error is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"Subject {name!r}: {error}") from error


def _fit(
    subjects: dict[str, _Subject],
    models: list[dict[str, Model]],
    reference: int | str | None,
    options: Options,
) -> dict[str, Group]:
    subjects_dir = options.subjects_dir
    if isinstance(reference, str):
        if reference not in subjects:
            raise ValueError(f"reference is {reference!r}; name one of {list(subjects)}.")
        reference = list(subjects).index(reference)
    for (subject, given), own in zip(subjects.items(), models, strict=True):
        with _about(subject):
            checked_arguments(*given, own)
    prepared: dict[str, Prepared] = {}
    priors = {}
    with few_threads():
        for (subject, given), own in zip(subjects.items(), models, strict=True):
            with _about(subject):
                prepared[subject] = prepare(gather(*given, own, options), prepared.values())
        for name, model in models[0].items():
            if isinstance(model.priors, GroupPriors):
                priors[name] = replace(model.priors, subjects_dir=subjects_dir or model.priors.subjects_dir)
                continue
            members = [member_of(each, name) for each in prepared.values()]
            priors[name] = pool(members, priors=model.priors, reference=reference, subjects_dir=subjects_dir)
            del members
        fits: dict[str, dict[str, Inversion]] = {}
        for subject in subjects:
            # Each lead field is let go as its filter, which is as large, is made.
            with _about(subject):
                fits[subject] = fit_prepared(prepared.pop(subject).under(priors))[1]
    return {
        name: Group.from_fits({subject: own[name] for subject, own in fits.items()}, priors[name]) for name in priors
    }
