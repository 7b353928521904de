"""What was done to get a result, in prose for a paper."""

import re
from collections.abc import Callable, Iterable, Sequence

from peb.anatomy.fsaverage import is_template
from peb.group import Group
from peb.results import Comparison, Inversion

# By the first word of a prior's name in a result's settings.
_PRIORS = {
    "msp": "a few patches on a faint background, found by a search over all sources that builds on multiple "
    "sparse priors (Friston et al., 2008)",
    "iid": "independent sources, as in the minimum norm (Hämäläinen and Ilmoniemi, 1994)",
    "coh": "sources that are correlated with their neighbours",
    "ebb": "variances from an empirical Bayesian beamformer (Belardinelli et al., 2012)",
    "fmri": "the clusters of an fMRI map (Henson et al., 2010)",
    "labels": "regions given as labels",
    "variances": "a given map of variances",
    "patterns": "given patterns of current",
}
_NOISE = {
    "emptyroom": "an empty-room covariance",
    "baseline": "a baseline covariance",
    "whitenoise": "white noise",
    "noisecovariance": "a given covariance",
}
_CHANNELS = {"mag": "magnetometers", "grad": "gradiometers", "eeg": "EEG electrodes"}
_ORIENTATIONS = {"fixed": "fixed", "loose": "loosely constrained to the cortical normal", "free": "free"}


def methods_text(result: Inversion | Comparison | Group) -> str:
    """A paragraph that says how `result` was made. Where its fits differ in a matter, each way is told."""
    if isinstance(result, Comparison):
        fits, told = {f"model {name}": fit for name, fit in result.fits.items()}, _of_comparison(result)
    elif isinstance(result, Group):
        fits = {f"subject {name}": fit for name, fit in zip(result.names, result.fits, strict=True)}
        told = _of_group(result)
    else:
        fits, told = {"": result}, f"The source prior was {_priors(result)}."
    sentences = [
        *(_for_each(fits, tell) for tell in (_software, _sources)),
        _channels(list(fits.values())),
        *(_for_each(fits, tell) for tell in (_runs, _activity, _whitening)),
        _modes(list(fits.values())),
        told,
        *(_for_each(fits, tell) for tell in (_noise, _fusion, _head)),
        "The weights of the covariance components were estimated by restricted maximum likelihood, and the log "
        "evidence was approximated by the free energy (Friston et al., 2007).",
        _for_each(fits, lambda fit: "" if fit.converged else "The fit did not converge."),
    ]
    return " ".join(filter(None, sentences))


def _for_each(fits: dict[str, Inversion], tell: Callable[[Inversion], str]) -> str:
    """What `tell` says of the `fits`: once if they agree, and otherwise with whom each version is true of."""
    holders: dict[str, list[str]] = {}
    for name, fit in fits.items():
        holders.setdefault(tell(fit), []).append(name)
    if len(holders) == 1:
        return next(iter(holders))
    return " ".join(
        f"For {_listed(names) if len(names) <= 3 else f'{len(names)} of the {len(fits)} fits'}: {sentence}"
        for sentence, names in holders.items()
        if sentence
    )


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _span(numbers: Iterable[float]) -> str:
    low, *_, high = sorted([round(number) for number in numbers] * 2)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _in_words(names: Sequence[str], known: dict[str, str]) -> str:
    """Each of the priors in words, followed by how it was called."""
    kinds = (re.findall(r"[a-z]+", f"{name.lower()} own")[0] for name in names)
    return "; plus ".join(
        f"{known.get(kind, 'a custom component')} [{name}]" for kind, name in zip(kinds, names, strict=True)
    )


def _software(fit: Inversion) -> str:
    return (
        f"Sources were estimated by parametric empirical Bayes (Phillips et al., 2005) with peb "
        f"{fit.versions['peb-meeg']} and MNE-Python {fit.versions['mne']} (Gramfort et al., 2013)."
    )


def _sources(fit: Inversion) -> str:
    space, orientation = fit.filter.space, fit.settings["orientation"]
    where = {"surface": "on the cortex", "mixed": "on the cortex and in a volume"}.get(space.kind, "in a volume")
    whose = " of the fsaverage template (Fischl et al., 1999)" if is_template(space) else ""
    turned = _ORIENTATIONS[orientation if space.on_surface.any() or orientation == "fixed" else "free"]
    turned += " on the cortex and free elsewhere" if space.kind == "mixed" and orientation != "free" else ""
    return f"The sources lay {where}{whose}, and their orientations were {turned}."


def _channels(fits: list[Inversion]) -> str:
    counts = {name: [fit.filter.channels.types.count(kind) for fit in fits] for kind, name in _CHANNELS.items()}
    used = _listed(f"{_span(numbers)} {name}" for name, numbers in counts.items() if any(numbers))
    return f"The lead field joined {_span(len(fit.filter.space) for fit in fits)} sources to {used}."


def _runs(fit: Inversion) -> str:
    count = len(fit.filter.runs.maps)
    return f"Each of {count} runs had its own lead field, and was aligned to the most central one." if count else ""


def _activity(fit: Inversion) -> str:
    settings, (low, high), window = fit.settings, fit.sensors.band, ""
    if fit.conditions:
        spans = [1e3 * each.times[fit.window(each)] for each in fit.conditions]
        first, last = (round(edge(map(edge, spans))) for edge in (min, max))
        window = f" at {first} ms" if first == last else f" from {first} to {last} ms"
    elif settings["tmin"] is not None or settings["tmax"] is not None:
        window = f" from {settings['tmin'] or 0:g} s" + (
            " on" if settings["tmax"] is None else f" to {settings['tmax']:g} s"
        )
    if len(fit.ongoing):
        kind = "induced activity (Friston et al., 2006)" if settings["activity"] == "induced" else "total activity"
        return f"The priors were fitted to the {kind} at {low:g} to {high:.4g} Hz{window}."
    edges = [f"{word} {settings[name]:g} Hz" for name, word in (("fmin", "above"), ("fmax", "below")) if settings[name]]
    what = "response" if (count := settings["conditions"]) == 1 else f"responses of {count} conditions together"
    return f"The priors were fitted to the evoked {what}{window}{', ' + _listed(edges) if edges else ''}."


def _whitening(fit: Inversion) -> str:
    referenced = "EEG was taken to the average reference. " if "eeg" in fit.filter.channels.types else ""
    if not len(fit.ongoing) and "head_error_mm" in fit.settings:
        known = "a noise covariance" if fit.sensors.has_covariance else "a prior of ongoing activity and sensor noise"
        given = "" if fit.sensors.has_covariance else "No noise covariance was given. "
        return (
            f"{referenced}{given}The data were whitened with {known}, updated by the trials' residuals or the baseline "
            "where there were any."
        )
    if fit.sensors.has_covariance:
        return f"{referenced}The data were whitened with a noise covariance."
    return f"{referenced}No noise covariance was given, so each type of sensor was taken to have white noise."


def _modes(fits: list[Inversion]) -> str:
    samples = _span(fit.n_samples for fit in fits)
    kind = "effectively independent sample" if len(fits[0].ongoing) else "temporal mode"
    return (
        f"The data had rank {_span(len(fit.sensors.whitener) for fit in fits)}, and were reduced to "
        f"{_span(len(fit.filter.operator) for fit in fits)} spatial modes and {samples} {kind}{'s' * (samples != '1')}."
    )


def _noise(fit: Inversion) -> str:
    parts = [_in_words(names, _NOISE)] if (names := fit.settings["noise"]) else []
    parts += ["the EEG's uniform far fields"] * ("far field" in set(fit.hyperparameters["component"]))
    return f"The noise model also held {'; plus '.join(parts)}." if parts else ""


def _fusion(fit: Inversion) -> str:
    silent = fit.modalities.loc[fit.modalities["weight"] == 0, "modality"]
    sentences = [f"The {name} channels showed almost no response and were left out." for name in silent]
    if "eeg" in (types := set(fit.filter.channels.types)) and len(types) > 1:
        sentences.append("MEG and EEG were fused under common sources, each with its own noise (Henson et al., 2009).")
    return " ".join(sentences)


def _head(fit: Inversion) -> str:
    if not len(fit.head):
        return ""
    parts = {"the skull's conductivity" if "skull" in name else "the coregistration" for name in fit.head["parameter"]}
    return f"Free energy also chose {_listed(sorted(parts))} (after López et al., 2012)."


def _priors(fit: Inversion) -> str:
    parts = []
    for name in fit.settings["priors"]:
        if pooled := re.fullmatch(r"<GroupPriors \| (.+) of (\d+) subjects>", name):
            learned = f"as learned on {pooled[2]} subjects (after Litvak and Friston, 2008)"
            parts.append(f"{_in_words(pooled[1].split(' + '), _PRIORS)}, {learned}")
        else:
            parts.append(_in_words([name], _PRIORS))
    return "; plus ".join(parts)


def _of_comparison(comparison: Comparison) -> str:
    models = [f"Model {name} had {_priors(fit)}." for name, fit in comparison.fits.items()]
    tested = "Each was also refitted without each region of sensors in turn, and scored on predicting that region."
    return " ".join(
        [
            "All models were fitted to this one reduction, and compared by free energy with equal prior probabilities.",
            *models,
            *([] if comparison.held_out_error is None else [tested]),
        ]
    )


def _of_group(group: Group) -> str:
    settings = group.priors.settings
    return (
        f"The source prior was {_in_words(settings['priors'], _PRIORS)}. It was learned on the data of "
        f"{settings['subjects']} subjects, aligned in a reference space with {len(group.priors.space):,} common "
        f"sources (after Litvak and Friston, 2008), and each of the {len(group.fits)} subjects here was then fitted "
        "under it."
    )
