import numpy as np
import pytest
from scipy import special, stats

from peb.search.response import Whitened


def evidence(course, dof):
    return Whitened(np.array([course]), dof).evidence(np.ones(1))


def test_one_sample_has_the_bayes_factor_of_scaled_t_densities():
    scales = np.sqrt(1 + np.exp(np.linspace(-1, 9, 21)))
    expected = np.mean(stats.t.pdf(5.0, 12, scale=scales)) / stats.t.pdf(5.0, 12)
    assert evidence([5.0], 12) == pytest.approx(np.log(expected))


@pytest.mark.parametrize("dof", [4, 20, 100])
def test_noise_of_an_uncertain_level_gives_odds_of_20_in_fewer_than_one_of_20_draws(dof):
    rng = np.random.default_rng(0)
    courses = rng.standard_normal((300, 32)) / np.sqrt(rng.chisquare(dof, (300, 1)) / dof)
    assert np.mean([evidence(course, dof) > np.log(20) for course in courses]) < 0.05


def test_the_same_response_counts_for_less_where_the_noise_is_less_known():
    course = np.random.default_rng(0).standard_normal(64) + 6 * np.exp(-0.5 * ((np.arange(64) - 20) / 2) ** 2)
    vague, fair, known = (evidence(course, dof) for dof in (4, 20, 100))
    assert vague < fair < known
    assert special.expit(known) > 0.999
