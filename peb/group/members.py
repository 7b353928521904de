"""What a group needs of each of its subjects."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np

from peb import reml
from peb.anatomy.outline import Outline
from peb.anatomy.sources import Sources
from peb.forward.lead_fields import Forwards
from peb.group.responses import Response
from peb.inverse.inputs import Data, gather
from peb.inverse.model import Model, Noise, Priors
from peb.inverse.options import Options
from peb.inverse.prepare import Prepared, prepare, sensor_terms
from peb.inverse.reduction import Reduction
from peb.inverse.response import band_spectrum
from peb.inverse.terms import Term, beliefs
from peb.reml.gain import estimate_modes
from peb.reml.threads import few_threads
from peb.results.recording import Condition

# A subject's noise is learned to this many nats.
_TOLERANCE = 0.5


@dataclass(frozen=True, eq=False)
class Member:
    """One subject, in that subject's spatial modes.

    `gain`, `spread`, `samples` and `n_samples` are as in `Problem`, and `correction` puts the gain between the
    modalities into the first. `responses` is empty for ongoing activity. `noise` is the learned covariance, and `far`
    that of far fields, at any scale.
    """

    sources: Sources
    outline: Outline
    gain: np.ndarray
    correction: np.ndarray
    spread: np.ndarray
    samples: np.ndarray
    n_samples: float
    responses: tuple[Response, ...]
    noise: np.ndarray
    far: np.ndarray
    activity: str


def make_member(
    data: Data,
    forward: Forwards,
    noise_cov: mne.Covariance | None = None,
    *,
    priors: Priors | None = None,
    noise: Noise = None,
    **options: Any,
) -> Member:
    """One subject's part in `peb.group.pooling.pool`. The arguments are those of `peb.invert`."""
    with few_threads():
        inputs = gather(data, forward, noise_cov, {"": Model(priors=priors, noise=noise)}, Options.named(options))
        return member_of(prepare(inputs), "")


def member_of(prepared: Prepared, name: str) -> Member:
    """Learn the subject's own noise under the model of this `name`, beside a minimum norm."""
    reduction, model, options = prepared.reduction, prepared.inputs.models[name], prepared.inputs.options
    problem, size = prepared.problems[id(model.forward)], len(reduction.samples)
    terms, diffuse = sensor_terms(reduction, problem, model), Term("", reml.Diagonal(reduction.modalities.powers))
    noises = [term for term in terms if term.of_noise]
    evidence, gain = estimate_modes(
        problem.modes,
        [term.in_sensors for term in noises],
        [diffuse.in_sensors],
        reduction.modalities.unknown_gain(),
        hyperprior=beliefs([*noises, diffuse]),
        tol=_TOLERANCE,
    )
    return Member(
        sources=problem.sources,
        outline=Outline.of(problem.forward),
        gain=problem.gain,
        correction=gain.before(np.eye(size)),
        spread=problem.spread,
        samples=problem.samples,
        n_samples=problem.n_samples,
        responses=tuple(
            _response(each, reduction, options) for each in reduction.conditions if options.activity == "evoked"
        ),
        noise=evidence.covariance,
        far=sum((term.in_sensors.dense() for term in terms if not term.of_noise), np.zeros((size, size))),
        activity=str(options.activity),
    )


def _response(condition: Condition, reduction: Reduction, options: Options) -> Response:
    window = condition.window(options.tmin, options.tmax)
    data = np.sqrt(condition.nave / reduction.nave) * reduction.operator @ condition.data[:, window]
    frequencies = band_spectrum(data, condition, options)[1]
    return Response(data, condition.times[window], 1 / condition.sfreq, (frequencies[0], frequencies[-1]))
