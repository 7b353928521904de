"""The two calls that fit models to a recording."""

from collections.abc import Mapping, Sequence
from copy import replace
from functools import partial
from typing import Any

import mne

from peb.anatomy.freesurfer import SubjectsDir
from peb.forward.lead_fields import Forwards
from peb.inverse.fitting import fit_prepared
from peb.inverse.held_out import held_out_errors, sensor_regions
from peb.inverse.inputs import Data, gather
from peb.inverse.model import COMPARED, Model, Noise, Priors, named_models
from peb.inverse.options import Options
from peb.inverse.prepare import prepare
from peb.inverse.validation.refits import Refits
from peb.reml.threads import few_threads
from peb.results.comparison import Comparison
from peb.results.inversion import Inversion


def invert(
    evoked: Data,
    forward: Forwards,
    noise_cov: mne.Covariance | None = None,
    *,
    priors: Priors | None = None,
    noise: Noise = None,
    fit_head: bool | str = False,
    subjects_dir: SubjectsDir = None,
    **options: Any,
) -> Inversion:
    """Estimate source currents and their uncertainty, with the weights of all covariance components learned by ReML.

    Parameters
    ----------
    evoked : mne.Evoked, mne.Epochs, mne.io.Raw or a list of them
        MEG, EEG or both. A list is a list of conditions, which share one filter.
    forward : mne.Forward or a list of them
        On a surface, volume or mixed source space. Without an MRI, see `peb.forward.template_forward`. With a list,
        each entry of `evoked` has its own lead field, and entries with the same comment are runs of one condition.
    noise_cov : mne.Covariance, optional
        Of single trials, as MNE estimates it. For a response, the trials' residuals or the baseline update it or stand
        in for it. Ongoing activity takes it from the epochs' samples before 0 s, or else has white noise.
    priors : str, prior object, mne.Label or a list of them
        "msp" (multiple sparse priors), "iid" (minimum norm), "coh" (smooth), "ebb" (beamformer), or see `peb.priors`.
        The default is "msp" for an evoked response, and "ebb-depth" for induced or total activity.
    noise : list of noise components, optional
        Learned beside the covariance, such as ``[peb.priors.EmptyRoom(raw)]``, or an `mne.Covariance`.
    fit_head : bool, "coregistration" or "skull"
        Estimate the head's position among the sensors, the skull's conductivity, or both, by free energy. This takes
        up to 100 fits. See ``fit.head``.
    subjects_dir : path, optional
        FreeSurfer's, for the medial wall, anatomical names, and fMRI or group priors that have none of their own. By
        default MNE's ``SUBJECTS_DIR``.
    tmin, tmax : float, optional
        The window, in seconds, that the priors are fitted to: by default from 0 on. The filter is applied to all times.
    fmin, fmax : float, optional
        The band, in Hz, that the priors are fitted to.
    activity : {"evoked", "induced", "total"}, optional
        Fit the priors to the average, to the covariance of the trials around it, or to that of the trials themselves.
        By default "total" for Raw data, and for epochs with a band or no samples before 0 s; otherwise "evoked".
    orientation : {"loose", "fixed", "free"}, optional
        How far cortical currents may leave the normal. The default is "loose", or "fixed" for a fixed forward model.
    baseline : "auto", None or (start, stop)
        "auto" subtracts the mean before 0 s unless the data were baseline-corrected or high-passed at 0.5 Hz or more.
    rank : int or dict, optional
        An upper limit on the rank, such as ``{"meg": 64}``. By default it is found from the data and the covariance.
    n_modes : (int or None, int or None)
        The numbers of spatial and temporal modes. By default, those that sources reach and that exceed the noise.
    head_error_mm : float, optional
        How far the head model misplaces a source, as a standard deviation along each axis. By default 3, or 7 where the
        cortex is the template's. It sets the error of the patches' fields, and widens the map, the radii and the bands.
    random_state : int or numpy.random.Generator, optional
        Seeds the sign flips of ``fit.validate()``, which by default have a fixed seed. The fit draws no random numbers.

    Returns
    -------
    Inversion
    """
    model = Model(priors=priors, noise=noise, fit_head=fit_head)
    return _fit(evoked, forward, noise_cov, {"": model}, options | {"subjects_dir": subjects_dir}).fits[""]


def compare(
    evoked: Data,
    forward: Forwards,
    noise_cov: mne.Covariance | None = None,
    *,
    models: Mapping[str, Priors | Model] | Sequence[str] = COMPARED,
    held_out: bool = False,
    subjects_dir: SubjectsDir = None,
    **options: Any,
) -> Comparison:
    """Fit several models to one reduction of the data, and rank them by free energy.

    Parameters
    ----------
    evoked, forward, noise_cov, subjects_dir, **options
        As for `peb.invert`.
    models : dict or list of str
        By name, each a `priors` value or a `peb.Model`. By default, the four named priors.
    held_out : bool
        Also refit every model without each of eight regions of sensors, and give its error in predicting them.

    Returns
    -------
    Comparison
    """
    return _fit(evoked, forward, noise_cov, named_models(models), options | {"subjects_dir": subjects_dir}, held_out)


def _fit(
    data: Data,
    forward: Forwards,
    noise_cov: mne.Covariance | None,
    models: dict[str, Model],
    options: dict[str, Any],
    held_out: bool = False,
) -> Comparison:
    # The fits keep these arguments, and the caller may use their lists again.
    data, forward = (list(each) if isinstance(each, list) else each for each in (data, forward))
    gathered = partial(gather, data, forward, noise_cov, models, Options.named(options))
    with few_threads():
        inputs = gathered()
        regions = sensor_regions(inputs) if held_out else []
        reduction, fits = fit_prepared(prepare(inputs))
        fits = {name: replace(fit, validator=Refits(gathered, name)) for name, fit in fits.items()}
        return Comparison(fits, held_out_errors(reduction, inputs, regions) if held_out else None)
