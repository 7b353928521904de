"""Fit models to the reduced data."""

from collections.abc import Callable
from copy import replace
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from mne.utils import logger
from scipy import sparse

from peb import reml
from peb.forward.lead_fields import lead_field
from peb.forward.variations import SKULL, Variations
from peb.fusion.modalities import silent_modality
from peb.inverse.head_search import Head, search_head
from peb.inverse.learning import Learned, learn
from peb.inverse.model import Model
from peb.inverse.options import Options
from peb.inverse.prepare import Prepared, orientation_of, prepare, sensor_terms
from peb.inverse.reduction import Reduction
from peb.inverse.terms import total, weight_table
from peb.priors import Problem
from peb.reml.gain import ModalityGain
from peb.results.filter import Filter
from peb.results.inversion import Inversion
from peb.results.sensor_fit import SensorFit
from peb.results.source_table import Moments, SourceTable, summarise


def fit_prepared(prepared: Prepared) -> tuple[Reduction, dict[str, Inversion]]:
    """Fit each of the models. If a modality proves silent, start again without it."""
    inputs, reduction, problems = prepared
    fits = {
        name: _fit_model(reduction, problems[id(each.forward)], each, inputs.options)
        for name, each in inputs.models.items()
    }
    silent = silent_modality(max(fits.values(), key=lambda fit: fit.free_energy).modalities)
    if silent.empty:
        return reduction, fits
    modality = silent["modality"].item()
    logger.warning(f"peb: leaving out the {modality} channels, which show almost nothing of the others' response")
    reduction, fits = fit_prepared(prepare(inputs.without(reduction.modalities.masks[modality])))
    return reduction, {
        name: replace(fit, modalities=pd.concat([fit.modalities, silent], ignore_index=True))
        for name, fit in fits.items()
    }


def _fit_model(reduction: Reduction, problem: Problem, model: Model, options: Options) -> Inversion:
    """Learn the model's head and weights, and build the filter that they give."""
    noise, samples = sensor_terms(reduction, problem, model), reduction.samples
    # The skull is what makes the gain wrong, and the two could not be told apart.
    gain = (
        ModalityGain()
        if SKULL.keys() & model.head_parameters(reduction.channels)
        else reduction.modalities.unknown_gain()
    )
    fit = partial(learn, noise=noise, model=model, gain=gain)
    problem, head = _fit_head(reduction, problem, model, fit)
    learned = fit(problem)
    if not learned.evidence.converged:
        logger.warning("peb: the fit did not converge; see fit.converged")
    hyperparameters = weight_table(learned.terms, reduction.unit**2 * reduction.temporal.per_sample_scale)
    # The filter meets single time points. With the weights of the temporal modes it would pass far too much noise.
    learned = learned.per_sample(reduction.temporal.per_sample_scale)
    posterior = _posterior(learned)
    sensors = _sensor_fit(reduction, posterior.fitted, options)
    return Inversion(
        filter=_filter(reduction, learned, posterior),
        sensors=sensors,
        conditions=reduction.conditions,
        ongoing=np.empty(0) if options.activity == "evoked" else _ongoing(reduction, learned, posterior),
        source_table=_source_table(learned, posterior, reduction.unit),
        hyperparameters=hyperparameters,
        modalities=_modalities(reduction, learned, posterior.fitted, sensors.projector),
        head=head.table(),
        free_energy=learned.evidence.free_energy + reduction.temporal.rest - reduction.temporal.cost - head.cost,
        accuracy=learned.evidence.accuracy + reduction.temporal.rest,
        n_samples=reduction.n_samples,
        converged=learned.evidence.converged,
        variance_explained=float(1 - np.sum((samples - posterior.fitted @ samples) ** 2) / np.sum(samples**2)),
        fingerprint=reduction.fingerprint,
        settings=_settings(reduction, problem, model, options),
        versions=dict(_versions()),
        subjects_dir=options.subjects_dir,
    )


def _fit_head(
    reduction: Reduction, problem: Problem, model: Model, fit: Callable[[Problem], Learned]
) -> tuple[Problem, Head]:
    forward, channels, scales = problem.forward, reduction.channels, model.head_parameters(reduction.channels)
    if not scales:
        return problem, Head({}, {}, 0.0)
    variations = Variations(reduction.sensors.info, forward, channels, scales)

    def varied(values: dict[str, float]) -> Problem:
        operator = reduction.unit * reduction.operator @ variations(values)
        return replace(problem, gain=lead_field(forward, channels, operator, problem.sources, problem.gain.shape[1]))

    head = search_head(lambda values: fit(varied(values)).evidence.free_energy, scales)
    return varied(head.values), head


def _posterior(learned: Learned) -> reml.Posterior:
    noise, gain = total([term for term in learned.terms if term.factor is None]), learned.problem.gain
    steady, patches = (
        [np.sqrt(term.weight) * term.factor for term in terms if term.factor is not None and term.weight]
        for terms in (learned.steady, learned.sparse)
    )
    chances = [patch.probability * patch.chances for patch in learned.patches or []]
    gain = gain.reshape(-1, gain.shape[2]).T
    factor = sparse.hstack([sparse.csc_array((gain.shape[1], 0)), *steady])
    return reml.posterior(gain, factor, noise, list(map(reml.Alternatives, patches, chances, strict=False)))


def _modalities(reduction: Reduction, learned: Learned, fitted: np.ndarray, projector: np.ndarray) -> pd.DataFrame:
    signal, others, noise = (
        total(list(filter(test, learned.terms)))
        for test in (lambda term: term.factor is not None, lambda term: term.factor is None, lambda term: term.of_noise)
    )
    whitening, modalities, samples = reduction.whitening, reduction.modalities, reduction.operator @ reduction.recorded
    recorded, currents = projector @ reduction.recorded, fitted @ samples
    # Interference that the model knows must not make a sound modality look silent.
    for term in learned.terms:
        if term.with_channels is not None:
            recorded -= term.weight * term.with_channels @ np.linalg.solve(others, samples - currents)
    return modalities.table(
        learned.gain, recorded / whitening.scales[:, None], currents, noise, np.linalg.solve(others, signal).T
    )


def _ongoing(reduction: Reduction, learned: Learned, posterior: reml.Posterior) -> np.ndarray:
    currents = posterior.filter @ reduction.samples.astype(np.float32)
    return reduction.unit * np.sqrt(_as_reported(learned.problem, np.sum(currents**2, axis=1)) / reduction.n_samples)


def _as_reported(problem: Problem, variances: np.ndarray) -> np.ndarray:
    """For each source: along the normal on a surface, and in all directions in a volume."""
    variances = variances.reshape(problem.spread.shape).astype(float)
    return np.where(problem.sources.on_surface, variances[:, 0], variances.sum(axis=1))


def _filter(reduction: Reduction, learned: Learned, posterior: reml.Posterior) -> Filter:
    problem = learned.problem

    def as_reported(variances: np.ndarray) -> np.ndarray:
        return reduction.unit**2 * _as_reported(problem, variances)

    passed, measured = posterior.noise_variance.copy(), reduction.whitening.measured
    if measured is not None:
        rows, noise = posterior.filter[passed > 0], reduction.operator @ measured @ reduction.operator.T
        passed[passed > 0] = np.vecdot(rows @ noise.astype(np.float32), rows)
    power = sum(term.power for term in learned.terms if term.factor is not None)
    unresolved = posterior.variance - posterior.noise_variance
    if learned.sparse:
        steady = (term.weight * term.factor.power(2).sum(axis=1) for term in learned.steady if term.factor is not None)
        unresolved = np.minimum(unresolved, sum(steady))
    patch_courses, patch_variances = _patch_uncertainty(learned, posterior)
    return Filter(
        channels=reduction.channels,
        runs=reduction.runs,
        space=problem.sources,
        operator=reduction.unit * reduction.operator,
        weights=posterior.filter.reshape(problem.gain.shape),
        noise_variance=as_reported(posterior.noise_variance),
        unresolved_variance=as_reported(unresolved + learned.model_error_variance),
        null_variance=as_reported(passed),
        courses=np.linalg.qr(reduction.samples)[0].T / (reduction.unit * np.sqrt(power)),
        patch_courses=patch_courses,
        patch_variances=patch_variances,
        nave=reduction.nave,
    )


def _patch_uncertainty(learned: Learned, posterior: reml.Posterior) -> tuple[np.ndarray, np.ndarray]:
    """See `Filter`. A patch's map errs by its spread over the candidates, and by the head's unseen shift."""
    problem, courses, maps = learned.problem, [], []
    if not learned.sparse:
        return np.empty(0), np.empty(0)
    for term, amplitudes in zip(learned.sparse, posterior.amplitudes, strict=True):
        factor, mixture = (
            np.sqrt(term.weight) * term.factor,
            np.linalg.svd(amplitudes @ problem.samples, False)[0][:, 0],
        )
        courses.append(mixture @ amplitudes)
        maps += [
            np.sqrt(_as_reported(problem, (factor @ mixture) ** 2)),
            _as_reported(problem, factor.power(2).sum(axis=1)),
        ]
    means, shifted = np.transpose(maps[::2]), problem.head.shifted(np.transpose(maps), problem.sources.positions)
    variances = shifted[:, 1::2] - 2 * shifted[:, ::2] * means + means**2
    return np.array(courses), variances.clip(0).astype(np.float32)


def _sensor_fit(reduction: Reduction, fitted: np.ndarray, options: Options) -> SensorFit:
    whitening, sensors = reduction.whitening, reduction.sensors
    projector, ongoing = whitening.projector, np.empty(0)
    fields = projector @ (whitening.scales[:, None] * reduction.modalities.patterns @ fitted)
    if options.activity != "evoked":
        both = [projector @ reduction.recorded, fields @ reduction.samples]
        ongoing = np.array([np.linalg.norm(each, axis=1) for each in both]) / np.sqrt(reduction.n_samples)
    places, measured = sensors.channels.around_head(sensors.info), whitening.measured is not None
    return SensorFit(places, projector, fields / reduction.unit, whitening.whitener, measured, sensors.band, ongoing)


def _source_table(learned: Learned, posterior: reml.Posterior, unit: float) -> SourceTable:
    if learned.patches is None:
        return SourceTable()
    problem = learned.problem
    directions = problem.sources.frames[:, : problem.spread.shape[1]].reshape(-1, 3)
    filters, with_modes = np.zeros((2, len(learned.sparse), 3, len(problem.samples)))
    covariances = np.zeros((len(learned.sparse), 3, 3))
    for at, (term, amplitudes) in enumerate(zip(learned.sparse, posterior.amplitudes, strict=True)):
        factor = np.sqrt(term.weight) * term.factor
        net = directions.T @ factor
        filters[at], covariances[at] = net @ amplitudes, net @ net.T
        with_modes[at] = problem.fields(sparse.csc_array(factor @ net.T)).T
    signal = total([term for term in learned.terms if term.factor is not None])
    noise = total([term for term in learned.terms if term.factor is None])
    moments = Moments(filters, with_modes, covariances, signal, noise, unit)
    return summarise(learned.patches, moments, problem)


def _settings(reduction: Reduction, problem: Problem, model: Model, options: Options) -> dict[str, Any]:
    # `random_state` has no effect, and may be a generator, which no file can hold. No file holds a path.
    given = {name: value for name, value in asdict(options).items() if name not in ("random_state", "subjects_dir")}
    settled = {"orientation": orientation_of(problem.forward, options), "conditions": len(reduction.conditions)}
    return model.describe() | given | settled


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("peb-meeg", "mne", "numpy", "scipy", "numba")}
