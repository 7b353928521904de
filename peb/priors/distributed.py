"""Priors of one component that covers every source."""

from dataclasses import dataclass

import numpy as np

from peb.priors.base import Prior, Problem, SourceComponent, require_width

# Depth weighting stops at this quantile of the sources' power, so that the all but silent ones are not blown up.
_DEEPEST = 0.1
# An orientation with less than this share of its source's power, such as a radial one in MEG, is not steered at.
_SILENT = 1e-3


@dataclass(frozen=True, kw_only=True)
class IID(Prior):
    """Independent sources of equal variance: the minimum norm, ``"iid"``.

    Parameters
    ----------
    depth : float
        From 0 to 1. Each variance is divided by this power of the source's whitened field power.
    """

    depth: float = 0.0

    def __post_init__(self) -> None:
        _require_depth(self.depth)

    def components(self, problem: Problem) -> list[SourceComponent]:
        return [SourceComponent("iid", problem.independent(_depth_weights(problem, self.depth)))]


@dataclass(frozen=True, kw_only=True)
class COH(Prior):
    """Sources that are correlated with their neighbours on the cortex: the smooth prior, ``"coh"``.

    Parameters
    ----------
    width_mm : float
        The correlation falls with the geodesic distance as a Gaussian of this standard deviation.
    """

    width_mm: float = 8.0

    def __post_init__(self) -> None:
        require_width(self.width_mm)

    def components(self, problem: Problem) -> list[SourceComponent]:
        root = problem.patches(self.width_mm).root
        return [SourceComponent("coh", problem.coherent(root / np.sqrt(root.power(2).sum(axis=1))[:, None]))]


@dataclass(frozen=True, kw_only=True)
class EBB(Prior):
    """Independent sources whose variances a beamformer reads from the data: ``"ebb"``.

    With l a source's field at its best orientation and C the data's covariance plus the noise's, the variance is
    l'l / l'C⁻¹l - 1 in units of the noise. The data shape this prior and are then scored by it, so it pays as if
    each independent sample had chosen one of the spatial modes: a rule of thumb for its gain on diffuse activity.

    Parameters
    ----------
    depth : float
        As for `IID`. ``"ebb-depth"``, the default for induced and resting activity, has 0.7.
    """

    depth: float = 0.0

    def __post_init__(self) -> None:
        _require_depth(self.depth)

    def components(self, problem: Problem) -> list[SourceComponent]:
        size, count = problem.samples.shape
        patterns, strengths, _ = np.linalg.svd(problem.samples, full_matrices=False)
        powers = strengths**2 / problem.n_samples
        # The weaker half of the spatial modes holds little but noise.
        noise = max(np.mean(problem.samples[size // 2 :] ** 2) * count / problem.n_samples, _SILENT * powers[0] / size)
        gain = problem.gain * (problem.spread > 0)[:, :, None]
        passed = gain @ (patterns * np.sqrt(powers / (powers + noise))).astype(np.float32)
        products = (gain @ gain.transpose(0, 2, 1)).astype(float)
        slack = _SILENT * np.trace(products, axis1=1, axis2=2) + np.finfo(np.float32).tiny
        steered = np.linalg.solve(np.linalg.cholesky(products + slack[:, None, None] * np.eye(gain.shape[1])), passed)
        matches = np.linalg.eigvalsh(steered @ steered.transpose(0, 2, 1))[:, -1].clip(0, 1 - _SILENT)
        variances = matches / (1 - matches) * _depth_weights(problem, self.depth)
        return [SourceComponent("ebb", problem.independent(variances), problem.n_samples * np.log(size))]


def _require_depth(depth: float) -> None:
    if not 0 <= depth <= 1:
        raise ValueError(f"depth is {depth}; give an exponent from 0 to 1.")


def _depth_weights(problem: Problem, depth: float) -> np.ndarray:
    seen = problem.power[problem.power > 0]
    return (np.maximum(problem.power, np.quantile(seen, _DEEPEST)) / np.median(seen)) ** -depth
