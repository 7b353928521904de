import numpy as np
import pytest

from peb import reml
from peb.reml.gain import ModalityGain, estimate_modes
from peb.reml.modes import Modes

NOISE, SPIKE = reml.Diagonal(np.ones(20)), reml.LowRank(np.eye(20)[0])
HYPERPRIOR = reml.Hyperprior(np.array([-6.0, -16]), np.array([25.0, 64]))


def fit(power, optional):
    scatter = 10 * np.diag(np.r_[power, np.ones(19)])
    modes = Modes.of_root(np.sqrt(scatter), 10)
    found = estimate_modes(
        modes, [NOISE], [SPIKE], ModalityGain(), optional=[optional], hyperprior=HYPERPRIOR, tol=1e-9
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


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_a_gain_on_half_of_the_sensors_is_recovered(factor):
    rng, part = np.random.default_rng(0), np.diag(np.arange(20) >= 10).astype(float)
    fields = rng.standard_normal((20, 3))
    data = (fields + (factor - 1) * part @ fields) @ rng.standard_normal((3, 200)) + rng.standard_normal((20, 200))
    vague, modes = reml.Hyperprior(-3.0, 25.0), Modes(data, np.ones(200))
    found, gain = estimate_modes(modes, [NOISE], [reml.LowRank(fields)], ModalityGain(part), hyperprior=vague, tol=1e-6)
    assert abs(gain.log - np.log(factor)) < 3 * gain.log_std < 0.2
    np.testing.assert_allclose(found.weights, 1, rtol=0.2)
