"""Fit models to the reduced data."""

from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version

import mne
import numpy as np
from mne.utils import logger
from scipy import sparse

from peb import reml
from peb.forward.gain import is_fixed, lead_field
from peb.forward.sources import read_sources
from peb.forward.variations import Variations
from peb.inverse.filter import Filter
from peb.inverse.findings import Findings, summarise
from peb.inverse.head_search import Head, search_head
from peb.inverse.model import Model
from peb.inverse.options import ORIENTATIONS, Options
from peb.inverse.reduction import Reduction, reduce_data
from peb.inverse.result import Inversion
from peb.inverse.terms import Learned, learn, weight_table
from peb.priors import Problem


def fit_models(
    evokeds: dict[str, mne.Evoked], noise_cov: mne.Covariance | None, models: dict[str, Model], options: Options
) -> tuple[Reduction, dict[str, Inversion]]:
    """Reduce the data once, and fit each of the `models`, which must name their forward models."""
    forwards = {id(model.forward): model.forward for model in models.values()}
    reduction = reduce_data(evokeds, list(forwards.values()), noise_cov, options)
    problems = {key: _pose_problem(reduction, forward, options) for key, forward in forwards.items()}
    fits = {name: _fit_model(reduction, problems[id(each.forward)], each, options) for name, each in models.items()}
    return reduction, fits


def _pose_problem(reduction: Reduction, forward: mne.Forward, options: Options) -> Problem:
    """The reduced lead field of `forward` in the chosen orientation."""
    sources = read_sources(forward)
    orientation = _orientation(forward, options)
    if is_fixed(forward) and orientation != "fixed":
        raise ValueError(
            f"orientation={orientation!r} needs a free forward model; call mne.convert_forward_solution on it first."
        )
    if orientation == "fixed" and not (is_fixed(forward) or sources.on_surface.any()):
        raise ValueError("Sources in a volume have no normal to be fixed to; pass orientation='free'.")
    lean = np.sqrt(ORIENTATIONS[orientation])
    leans = np.where(sources.on_surface | is_fixed(forward), lean, 1.0)
    spread = np.c_[np.ones(len(sources)), leans, leans][:, : 3 if leans.any() else 1]
    gain = lead_field(forward, reduction.channels, reduction.unit * reduction.operator, sources, spread.shape[1])
    return Problem(forward, sources, gain, spread, reduction.samples)


def _fit_model(reduction: Reduction, problem: Problem, model: Model, options: Options) -> Inversion:
    """Learn the model's head and weights, and build the filter that they give."""
    problem, head = _fit_head(reduction, problem, model)
    learned, samples = learn(reduction, problem, model), reduction.samples
    if not learned.evidence.converged:
        logger.warning("peb: the fit did not converge; see fit.converged")
    hyperparameters = weight_table(learned.terms, reduction.unit**2 * reduction.dilution)
    # The filter meets single time points. With the weights of the temporal modes it would pass far too much noise.
    learned = learned.diluted(reduction.dilution)
    posterior = _posterior(problem, learned)
    residual = samples - posterior.fitted @ samples
    return Inversion(
        filter=_filter(reduction, problem, learned, posterior),
        conditions=reduction.conditions,
        findings=_findings(problem, learned, posterior),
        hyperparameters=hyperparameters,
        head=head.table(),
        free_energy=learned.evidence.free_energy - head.cost,
        accuracy=learned.evidence.accuracy,
        converged=learned.evidence.converged,
        variance_explained=float(1 - np.sum(residual**2) / np.sum(samples**2)),
        fingerprint=reduction.fingerprint,
        settings=model.describe() | asdict(options) | {"orientation": _orientation(problem.forward, options)},
        versions=dict(_versions()),
    )


def _fit_head(reduction: Reduction, problem: Problem, model: Model) -> tuple[Problem, Head]:
    forward, channels, scales = problem.forward, reduction.channels, model.head_parameters(reduction.channels)
    if not scales:
        return problem, Head({}, {}, 0.0)
    variations = Variations(reduction.infos[0], forward, channels, scales)

    def varied(values: dict[str, float]) -> Problem:
        operator = reduction.unit * reduction.operator @ variations(values)
        return replace(problem, gain=lead_field(forward, channels, operator, problem.sources, problem.gain.shape[1]))

    head = search_head(lambda values: learn(reduction, varied(values), model).evidence.free_energy, scales)
    return varied(head.values), head


def _posterior(problem: Problem, learned: Learned) -> reml.Posterior:
    noise = sum(term.weight * term.in_sensors.dense() for term in learned.terms if term.factor is None)
    factors = [np.sqrt(term.weight) * term.factor for term in learned.terms if term.factor is not None and term.weight]
    chances = [patch.choice.probability * patch.choice.chances for patch in learned.patches or []]
    count = len(factors) - len(chances)
    gain = problem.gain.reshape(-1, problem.gain.shape[2]).T
    steady = sparse.hstack([sparse.csc_array((gain.shape[1], 0)), *factors[:count]])
    return reml.posterior(gain, steady, np.asarray(noise), list(map(reml.Alternatives, factors[count:], chances)))


def _orientation(forward: mne.Forward, options: Options) -> str:
    return options.orientation or ("fixed" if is_fixed(forward) else "loose")


def _filter(reduction: Reduction, problem: Problem, learned: Learned, posterior: reml.Posterior) -> Filter:
    def as_reported(variances: np.ndarray) -> np.ndarray:
        variances = reduction.unit**2 * variances.reshape(problem.spread.shape)
        return np.where(problem.sources.on_surface, variances[:, 0], variances.sum(axis=1))

    passed = np.einsum("ij,ij->i", posterior.filter, posterior.filter).astype(float)
    power = sum(term.power for term in learned.terms if term.factor is not None)
    return Filter(
        channels=reduction.channels,
        space=problem.sources,
        operator=reduction.unit * reduction.operator,
        weights=posterior.filter.reshape(problem.gain.shape),
        noise_variance=as_reported(posterior.noise_variance),
        unresolved_variance=as_reported(posterior.variance - posterior.noise_variance + learned.doubt),
        null_variance=as_reported(passed if reduction.whitening.shared is not None else posterior.noise_variance),
        courses=np.linalg.qr(reduction.samples)[0].T / (reduction.unit * np.sqrt(power)),
        nave=reduction.nave,
    )


def _findings(problem: Problem, learned: Learned, posterior: reml.Posterior) -> Findings:
    if learned.patches is None:
        return Findings()
    directions = problem.sources.frames[:, : problem.spread.shape[1]].reshape(-1, 3)
    patches = zip(learned.terms[len(learned.terms) - len(learned.patches) :], posterior.amplitudes, strict=True)
    moments = [np.sqrt(term.weight) * (directions.T @ term.factor) @ amplitudes for term, amplitudes in patches]
    return summarise(learned.patches, np.array(moments), problem)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("peb-meeg", "mne", "numpy", "scipy", "numba")}
