"""Restricted maximum likelihood with log-normal hyperpriors, and its free energy."""

from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from peb.reml.ascent import Objective, ascend
from peb.reml.components import Component, covariance_array, finite_array
from peb.reml.likelihood import make_likelihood

# Room for the most source and noise components of a model together. A step takes time as the cube of this.
MAX_COMPONENTS = 5000


@dataclass(frozen=True)
class Hyperprior:
    """A Gaussian prior on λ, the log of the share of the data's power that a component carries.

    Parameters
    ----------
    mean, variance : float or ndarray, shape (components,)
        One number for all, or one for each. Under the default, a component is off unless the data ask for it.
    """

    mean: float | np.ndarray = -32.0
    variance: float | np.ndarray = 256.0

    def __post_init__(self) -> None:
        if not (np.all(np.isfinite(self.mean + self.variance)) and np.all(np.greater(self.variance, 0))):
            raise ValueError(f"{self} is no Gaussian; give a finite mean and a finite, positive variance.")


@dataclass(frozen=True, eq=False)
class Estimate:
    """Learned weights and their evidence.

    Attributes
    ----------
    weights : ndarray, shape (components,)
        h, in the units of the data's variance over the component's.
    log_shares : ndarray, shape (components,)
        λ, the log of each component's share of the data's power.
    precision : ndarray, shape (components, components)
        The posterior precision of λ: expected information plus the hyperprior's.
    covariance : ndarray, shape (size, size)
        The fitted covariance, floor included.
    free_energy, accuracy, complexity : float
        In nats. The free energy, a Laplace approximation to the log evidence, is accuracy minus complexity. Complexity
        is the Kullback-Leibler divergence of the posterior of λ from its prior.
    converged : bool
        Whether the ascent ended at a maximum.
    history : ndarray
        The objective at every iterate. It never falls.
    """

    weights: np.ndarray
    log_shares: np.ndarray = field(repr=False)
    precision: np.ndarray = field(repr=False)
    covariance: np.ndarray = field(repr=False)
    free_energy: float
    accuracy: float = field(repr=False)
    complexity: float = field(repr=False)
    converged: bool
    history: np.ndarray = field(repr=False)

    @property
    def log_std(self) -> np.ndarray:
        """The posterior standard deviation of each log weight."""
        return np.sqrt(np.diag(np.linalg.inv(self.precision)))

    def charged(self, cost: float) -> Estimate:
        """The same with `cost` nats more complexity, for a choice that was made by looking at the data."""
        return replace(self, free_energy=self.free_energy - cost, complexity=self.complexity + cost)


def estimate(
    scatter: np.ndarray,
    components: Sequence[Component],
    *,
    n_samples: float,
    floor: Component | None = None,
    fixed_effects: np.ndarray | None = None,
    hyperprior: Hyperprior | None = None,
    start: np.ndarray | None = None,
    tol: float = 1e-9,
    max_iter: int = 500,
) -> Estimate:
    """Learn the weights h of C = V + Σ h_i Q_i from the scatter S of N Gaussian samples.

    With h_i = exp(λ_i) tr S / (N tr Q_i), this maximises

        G(λ) = -½ tr(C⁻¹S) - ½ N log det(2πC) - ½ (λ - η)' Π₀ (λ - η)

    and reports the free energy F = max G - ½ log det(Π Π₀⁻¹), where Π is the expected precision of λ.

    Parameters
    ----------
    scatter : ndarray, shape (size, size)
        S = Y Y', not divided by N.
    components : sequence of Diagonal, LowRank or Dense
        The Q_i.
    n_samples : float
        N, the number of independent samples in S.
    floor : Diagonal, LowRank or Dense, optional
        V, a covariance of known weight.
    fixed_effects : ndarray, shape (size, effects), optional
        Patterns whose amplitudes are unknown in every sample. The likelihood is that of their orthogonal complement.
    hyperprior : Hyperprior, optional
        η and the diagonal of Π₀⁻¹.
    start : ndarray, shape (components,), optional
        Weights to start from; equal shares by default.
    tol : float
        Stop when the next step promises fewer nats than this.
    max_iter : int
        Give up after this many steps, and say so in `converged`.

    Returns
    -------
    Estimate
    """
    if not 0 < len(components) <= MAX_COMPONENTS:
        raise ValueError(
            f"There are {len(components)} components; pass at least one, up to the limit of {MAX_COMPONENTS}."
        )
    scatter, hyperprior = covariance_array(scatter, "scatter"), hyperprior or Hyperprior()
    _check(len(scatter), components, floor, n_samples)
    seen, seen_floor = components, floor
    if fixed_effects is not None:
        complement = _complement(fixed_effects, len(scatter))
        scatter, seen = complement @ scatter @ complement.T, [each.transform(complement) for each in components]
        seen_floor = floor and floor.transform(complement)
    traces = np.array([each.trace() for each in seen])
    empty = np.flatnonzero(traces <= np.finfo(float).eps * np.array([each.trace() for each in components]))
    if len(empty):
        raise ValueError(f"Component {empty[0]} has no variance outside the fixed effects, if any; leave it out.")
    if not np.trace(scatter) > 0:
        raise ValueError("scatter is all zeros; pass data with some variance.")

    units, ones = np.trace(scatter) / (n_samples * traces), np.ones(len(traces))
    likelihood = make_likelihood(scatter, n_samples, seen, seen_floor if seen_floor and seen_floor.trace() else None)
    objective = Objective(likelihood, units, hyperprior.mean * ones, hyperprior.variance * ones)
    shares = ones / len(ones) if start is None else np.maximum(start / units, np.finfo(float).eps)

    def covariance(weights: np.ndarray) -> np.ndarray:
        weighted = (weight * component.dense() for weight, component in zip(weights, components, strict=True))
        return sum(weighted, np.zeros((components[0].size,) * 2) if floor is None else floor.dense())

    return maximise(objective, np.log(shares), covariance, tol, max_iter)


def maximise(
    objective: Objective,
    start: np.ndarray,
    covariance: Callable[[np.ndarray], np.ndarray],
    tol: float,
    max_iter: int = 500,
) -> Estimate:
    """Ascend from the log shares `start`. The function `covariance` gives that of any weights."""
    point, history, converged = ascend(objective, start, tol, max_iter)
    relative = objective.relative_precision(point)
    spread = 0.5 * (np.trace(np.linalg.inv(relative)) - len(relative))
    free_energy, accuracy = objective.free_energy(point), float(point.likelihood.value + spread)
    weights = objective.units * np.exp(point.log_weights)
    return Estimate(
        weights=weights,
        log_shares=point.log_weights,
        precision=point.precision,
        covariance=covariance(weights),
        free_energy=free_energy,
        accuracy=accuracy,
        complexity=accuracy - free_energy,
        converged=bool(converged),
        history=np.array(history),
    )


def root_of(scatter: np.ndarray) -> np.ndarray:
    """Columns whose outer product is `scatter`, the longest first."""
    powers, axes = np.linalg.eigh(scatter)
    return (axes * np.sqrt(powers.clip(0)))[:, ::-1]


def _check(size: int, components: Sequence[Component], floor: Component | None, n_samples: float) -> None:
    if not 0 < n_samples < np.inf:
        raise ValueError(f"n_samples is {n_samples}; pass the positive number of samples in the scatter.")
    for each in [*components] if floor is None else [*components, floor]:
        if not isinstance(each, Component):
            raise TypeError(f"A component is a {type(each).__name__}; wrap it in Diagonal, LowRank or Dense.")
        if each.size != size:
            raise ValueError(f"A component has {each.size} rows and the scatter has {size}; make them agree.")


def _complement(fixed_effects: np.ndarray, size: int) -> np.ndarray:
    """Orthonormal rows that the fixed effects do not reach."""
    effects = finite_array(np.c_[fixed_effects], 2, "fixed_effects")
    complement = linalg.null_space(effects.T).T
    if len(effects) != size or not len(complement):
        raise ValueError(f"fixed_effects has shape {effects.shape}; it needs {size} rows and fewer columns than that.")
    return complement
