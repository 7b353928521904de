import numpy as np
import pytest

from peb import reml
from peb.reml.gain import ModalityGain
from peb.reml.pruning import estimate_and_prune

NOISE, SPIKE = reml.Diagonal(np.ones(20)), reml.LowRank(np.eye(20)[0])
HYPERPRIOR = reml.Hyperprior(np.array([-6.0, -16]), np.array([25.0, 64]))


def fit(power, optional):
    scatter = 10 * np.diag(np.r_[power, np.ones(19)])
    found = estimate_and_prune(
        scatter, [NOISE], [SPIKE], ModalityGain(), [optional], n_samples=10, hyperprior=HYPERPRIOR
    )[0]
    return found, reml.estimate(scatter, [NOISE], n_samples=10, hyperprior=reml.Hyperprior(-6.0, 25.0))


def test_an_optional_component_that_lowers_the_evidence_is_switched_off():
    (kept, without), pruned = fit(2.3, False), fit(2.3, True)[0]
    assert kept.weights[1] > 0.5
    assert kept.free_energy < without.free_energy - 0.5
    assert pruned.weights[1] < 1e-9
    assert pruned.free_energy == pytest.approx(without.free_energy, abs=1e-3)


def test_an_optional_component_that_earns_its_complexity_stays():
    np.testing.assert_array_equal(fit(6.0, True)[0].weights, fit(6.0, False)[0].weights)
