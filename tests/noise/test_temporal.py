import numpy as np
import pytest
from scipy import fft

from peb.noise.modes import temporal_modes
from peb.noise.temporal import from_baseline, left_over

ORDERS = np.arange(40)
BUMP = np.exp(-0.5 * ((ORDERS - 8) / 2) ** 2)


@pytest.mark.parametrize("size", [0, 5, 50])
def test_the_spectrum_of_the_noise_is_found_under_a_signal(size):
    rng, spectrum = np.random.default_rng(0), 1 / (1 + ORDERS)
    data = rng.standard_normal((100, 40)) * np.sqrt(spectrum) + size * np.outer(rng.standard_normal(100), BUMP)
    np.testing.assert_allclose(left_over([data]), spectrum, rtol=0.5)


def test_the_baseline_of_a_random_walk_predicts_its_window():
    walks = np.cumsum(np.random.default_rng(0).standard_normal((4000, 120)), axis=1)
    walks -= walks[:, :40].mean(axis=1, keepdims=True)
    before, after = (np.mean(fft.dct(part, norm="ortho") ** 2, axis=0) for part in (walks[:, :40], walks[:, 40:]))
    expected = from_baseline(before[1:16], ORDERS[1:16], 40, 60, ORDERS[:30], 80)
    np.testing.assert_allclose(expected, after[:30], rtol=0.7)


def test_a_spike_is_a_mode_with_its_own_power():
    rng, course = np.random.default_rng(0), BUMP / np.linalg.norm(BUMP)
    found = temporal_modes([rng.standard_normal((100, 40)) + 3 * np.outer(rng.choice([-1, 1], 100), course)])
    assert abs(found.courses[:, 0] @ course) > 0.95
    assert found.signals[0] == pytest.approx(900, rel=0.2)
    assert found.signals[1] <= np.sqrt(4000)
    np.testing.assert_allclose(found.courses.T @ found.courses, np.eye(len(found.signals)), atol=1e-8)
    assert np.sum(found.courses[20:, 1] ** 2) < 0.1


def test_an_error_in_the_covariance_makes_few_modes_however_wide_the_band():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((60, 2000)) * np.sqrt(np.linspace(0.5, 1.5, 60))[:, None]
    data[:, :40] += 8 * np.outer(rng.standard_normal(60), BUMP)
    assert len(temporal_modes([data]).signals) < 15
