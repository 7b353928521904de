"""The two calls that fit models to a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

import mne

from peb.inverse.comparison import Comparison
from peb.inverse.fitting import fit_models
from peb.inverse.held_out import held_out_errors
from peb.inverse.model import NAMED_PRIORS, Model, Noise, Priors
from peb.inverse.options import Options
from peb.inverse.recording import as_evokeds
from peb.inverse.result import Inversion
from peb.inverse.threads import few_threads

Data: TypeAlias = mne.Evoked | mne.BaseEpochs | Sequence[mne.Evoked | mne.BaseEpochs]


def invert(
    evoked: Data,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    *,
    priors: Priors = "msp",
    noise: Noise = None,
    fit_head: bool | str = False,
    **options: Any,
) -> Inversion:
    """Estimate source currents and their uncertainty, with the weights of all covariance components learned by ReML.

    Parameters
    ----------
    evoked : mne.Evoked, mne.Epochs or a list of them
        MEG, EEG or both. A list is a list of conditions, which share one filter. Epochs are averaged.
    forward : mne.Forward
        On a surface, volume or mixed source space. Without an MRI, see `peb.forward.template_forward`.
    noise_cov : mne.Covariance, optional
        Of single trials, as MNE estimates it. Without one, each type of sensor gets white noise.
    priors : str, prior object, mne.Label or a list of them
        "msp" (multiple sparse priors), "iid" (minimum norm), "coh" (smooth), "ebb" (beamformer), or see `peb.priors`.
    noise : list of noise components, optional
        Learned beside the covariance, such as ``[peb.priors.WhiteNoise()]``.
    fit_head : bool, "coregistration" or "skull"
        Estimate the head's position among the sensors, the skull's conductivity, or both, by free energy. This takes
        up to 100 fits. See ``fit.head``.
    tmin, tmax : float, optional
        The window, in seconds, that the priors are fitted to: by default from 0 on. The filter is applied to all times.
    fmin, fmax : float, optional
        The band, in Hz, that the priors are fitted to.
    orientation : {"loose", "fixed", "free"}, optional
        How far cortical currents may leave the normal. The default is "loose", or "fixed" for a fixed forward model.
    baseline : "auto", None or (start, stop)
        "auto" subtracts the mean before 0 s unless the data were baseline-corrected or high-passed at 0.5 Hz or more.
    rank : int or dict, optional
        An upper limit on the rank, such as ``{"meg": 64}``. By default it is found from the data and the covariance.
    n_modes : (int or None, int or None)
        The numbers of spatial and temporal modes. By default, those that sources reach and that exceed the noise.
    random_state
        Has no effect: the fit draws no random numbers.

    Returns
    -------
    Inversion
    """
    model = Model(priors=priors, noise=noise, fit_head=fit_head)
    return _fit(evoked, forward, noise_cov, {"": model}, options).fits[""]


def compare(
    evoked: Data,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    *,
    models: Mapping[str, Priors | Model] | Sequence[str] = tuple(NAMED_PRIORS),
    held_out: bool = False,
    **options: Any,
) -> Comparison:
    """Fit several models to one reduction of the data, and rank them by free energy.

    Parameters
    ----------
    evoked, forward, noise_cov, **options
        As for `peb.invert`.
    models : dict or list of str
        By name, each a `priors` value or a `peb.Model`. By default, the four named priors.
    held_out : bool
        Also refit every model without each of eight regions of sensors, and give its error in predicting them.

    Returns
    -------
    Comparison
    """
    if isinstance(models, list | tuple) and all(isinstance(name, str) for name in models):
        models = {name: name for name in models}
    if not isinstance(models, Mapping) or not models:
        raise ValueError(f"models is {models!r}; name each one, as in {{'sparse': 'msp', 'both': ['iid', 'coh']}}.")
    named = {name: model if isinstance(model, Model) else Model(priors=model) for name, model in models.items()}
    return _fit(evoked, forward, noise_cov, named, options, held_out)


def _fit(
    evoked: Data,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None,
    models: dict[str, Model],
    given: dict[str, Any],
    held_out: bool = False,
) -> Comparison:
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise TypeError(f"Unknown option {unknown[0]!r}; choose from {', '.join(known)}.")
    options, evokeds = Options(**given), as_evokeds(evoked)
    models = {name: replace(each, forward=forward) if each.forward is None else each for name, each in models.items()}
    for model in models.values():
        _require(model.forward, mne.Forward, "forward")
    _require(noise_cov, mne.Covariance | None, "noise_cov")
    with few_threads():
        reduction, fits = fit_models(evokeds, noise_cov, models, options)
        return Comparison(fits, held_out_errors(reduction, evokeds, noise_cov, models, options) if held_out else None)


def _require(value: object, kind: Any, name: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(
            f"{name} is a {type(value).__name__}; the arguments are (evoked, forward, noise_cov), as read by "
            "mne.read_evokeds, mne.read_forward_solution and mne.read_cov."
        )
