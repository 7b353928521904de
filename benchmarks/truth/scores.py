"""How well an estimate matches a case. Estimates are signed currents of shape (sources of `head.forward()`, times)."""

from functools import cache

import mne
import numpy as np
import ot
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

import peb
from benchmarks.truth import head
from benchmarks.truth.cases import ACTIVE, Case, cortex, fixed

# A diffuse solver is given the best of these cuts, each a share of its map's maximum.
CUTS = (0.0, 0.25, 0.5, 0.75)
# A source reported with this probability counts as a claim.
SURE = 0.9
# Where the true map has more sources than this, both maps are pooled in cubes of this side (m) to fit in memory.
_MOST_SOURCES, _CUBE = 10_000, 0.008


def earth_movers(case: Case, estimate: np.ndarray, cut: float = 0.0) -> float:
    """The earth mover's distance in mm between the true and the estimated RMS map, the estimate cut below `cut`."""
    found, truth = (np.linalg.norm(currents[:, ACTIVE], axis=1) for currents in (estimate, case.currents))
    if not np.isfinite(found).all() or not found.any():
        raise ValueError(f"{case.name}: the estimate is empty or not finite")
    return map_distance(head.forward()["source_rr"], found, cortex()["source_rr"], truth, cut)


def error_alone(case: Case, kind: str) -> float:
    """The default's error in mm on only the "meg" or the "eeg" channels of a case that has both."""
    return earth_movers(case, peb.invert(case.evoked.copy().pick(kind), case.forward, case.noise_cov).stc.data)


def map_distance(
    places: np.ndarray, found: np.ndarray, true_places: np.ndarray, truth: np.ndarray, cut: float = 0.0
) -> float:
    """The earth mover's distance in mm between the maps `found` and `truth`, at their positions in m."""
    kept, real = found > max(cut, 1e-6) * found.max(), truth > 0
    maps = [(places[kept], found[kept]), (true_places[real], truth[real])]
    if real.sum() > _MOST_SOURCES:
        maps = [_pooled(*each) for each in maps]
    (places, masses), (true_places, true_masses) = maps
    cost = ot.dist(places, true_places, "euclidean")
    return 1e3 * ot.emd2(masses / masses.sum(), true_masses / true_masses.sum(), cost, numItermax=10**7)


def _pooled(places: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cubes = np.unique(np.floor(places / _CUBE), axis=0, return_inverse=True)[1]
    totals = np.bincount(cubes, masses)
    return np.transpose([np.bincount(cubes, masses * axis) / totals for axis in places.T]), totals


def waveform_r(case: Case, estimate: np.ndarray) -> float:
    """The mean absolute correlation of each true waveform with the estimate's leading one within 20 mm."""
    correlations = []
    for centre, waveform in zip(case.centres, case.waveforms[:, ACTIVE], strict=True):
        near = estimate[np.linalg.norm(head.forward()["source_rr"] - centre, axis=1) < 0.02][:, ACTIVE]
        leading = np.linalg.svd(near, full_matrices=False)[2][0]
        correlations.append(abs(np.corrcoef(leading, waveform)[0, 1]) if near.any() else 0.0)
    return float(np.mean(correlations))


def moment_ratio(case: Case, estimate: np.ndarray) -> float:
    """Estimated over true net dipole moment within 25 mm of each true source, signed; the median over sources."""

    def net(forward: mne.Forward, currents: np.ndarray, centre: np.ndarray) -> np.ndarray:
        near = np.linalg.norm(forward["source_rr"] - centre, axis=1) < 0.025
        return (forward["source_nn"][near].T @ currents[near][:, ACTIVE]).ravel()

    pairs = [(net(fixed("oct6"), estimate, c), net(cortex(), case.currents, c)) for c in case.centres]
    return float(np.median([found @ true / (true @ true) for found, true in pairs]))


@cache
def _nearest_inverted() -> np.ndarray:
    """For each fine source, the nearest inverted one in its hemisphere."""
    (left, right), fine = (
        [hemi["rr"][hemi["vertno"]] for hemi in forward["src"]] for forward in (head.forward(), cortex())
    )
    return np.r_[KDTree(left).query(fine[0])[1], len(left) + KDTree(right).query(fine[1])[1]]


def band_coverage(case: Case, estimate: np.ndarray, std: np.ndarray) -> float:
    """The share of true currents within the 95% bands, each summed onto the nearest inverted source.

    Only sources that truly are active count, at the times when their true current is above half its peak. Elsewhere a
    sparse estimate covers the zeros for nothing.
    """
    truth = np.zeros(estimate.shape)
    np.add.at(truth, _nearest_inverted(), case.currents)
    counted = np.abs(truth) > 0.5 * np.abs(truth).max(axis=1, keepdims=True)
    return float(np.mean((np.abs(estimate - truth) <= 1.96 * std)[counted]))


def claimed(sources: pd.DataFrame) -> pd.DataFrame:
    return sources[sources["probability"] >= SURE]


def claims(case: Case, sources: pd.DataFrame) -> dict:
    """The radii of the sure sources, and how many hold a true centre. A true source bears out one claim only."""
    sure = claimed(sources)
    places, radii = head.forward()["source_rr"][sure["source"].to_numpy(int)], sure["radius_95_mm"].to_numpy(float)
    inside = 1e3 * np.linalg.norm(places[:, None] - case.centres, axis=2) <= radii[:, None]
    covered = inside[linear_sum_assignment(inside, maximize=True)].sum()
    return {"radii": radii.tolist(), "covered": int(covered), "true": len(case.centres)}
