import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize_scalar

from peb.reml.modes import Modes
from peb.search.scan import Probe


def scene(seed, n_modes=5):
    rng = np.random.default_rng(seed)
    fields, powers = rng.standard_normal((3, 20)), np.geomspace(3, 0.2, n_modes)
    data = np.outer(fields[0], 3 * np.sqrt(powers) * rng.choice([-1, 1], n_modes)) + rng.standard_normal((20, n_modes))
    modes, signal = Modes(data, powers, dof=30.0), np.outer(fields[2], fields[2])
    basis = modes.given(np.eye(20), signal)

    def gain(field, variance):
        return modes.given(np.eye(20), signal + variance * np.outer(field, field)).value - basis.value

    return Probe(modes, basis, basis.axes, np.log(50), 1.0), fields.astype(np.float32), gain


@given(st.integers(0, 10**6), st.sampled_from([1, 5, 40]))
def test_a_gain_is_the_rise_of_the_whole_likelihood_at_the_best_variance(seed, n_modes):
    probe, fields, gain = scene(seed, n_modes)
    scores = probe(fields[:2])
    np.testing.assert_allclose(
        scores.gain, [*map(gain, fields[:2].astype(float), scores.variance, strict=True)], 1e-3, 1e-2
    )
    best = -minimize_scalar(lambda log: -gain(fields[0], np.exp(log)), bounds=(-8, 8)).fun
    assert scores.gain[0] == pytest.approx(best, abs=0.1)
    assert scores.evidence[0] > scores.evidence[1]


def test_the_energy_is_the_sum_of_the_squared_amplitudes():
    probe, fields, _ = scene(0)
    assert probe(fields[:1]).energy[0] == pytest.approx(9 * probe.modes.powers.sum(), rel=0.15)


def test_a_free_source_turns_to_the_true_direction():
    probe, fields, _ = scene(0)
    axes = np.linalg.qr(np.random.default_rng(1).standard_normal((3, 3)))[0]
    others = np.random.default_rng(2).standard_normal((2, 20))
    (direction,) = probe.directions((axes @ np.vstack([fields[0], others]))[None].astype(np.float32))
    assert abs(direction @ axes[:, 0]) > 0.98
