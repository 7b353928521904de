import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import linalg, stats
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.prediction.regression import accuracy, linear
from peb.predict import EvidenceRidge


@parametrize_with_checks([EvidenceRidge()])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rows", [40, 300])
def test_it_is_ridge_under_its_penalties_with_the_gaussian_posterior(rows):
    X, y, blocks = linear(rows + 20, [5, 30, 60], [0.4, 0.3, 0], 0)
    model = EvidenceRidge(blocks).fit(X[:rows], y[:rows])
    Z = (X - X[:rows].mean(axis=0)) / X[:rows].std(axis=0) / np.sqrt(model.penalties_[blocks])
    mean, std = model.predict(X[rows:], return_std=True)
    np.testing.assert_allclose(mean, Ridge(1).fit(Z[:rows], y[:rows]).predict(Z[rows:]), atol=1e-7)
    weights = np.linalg.inv(Z[:rows].T @ Z[:rows] + np.eye(95))
    known = model.noise_variance_ * (1 + 1 / rows + np.einsum("ij,jk,ik->i", Z[rows:], weights, Z[rows:]))
    assert np.all(std**2 > known)
    assert np.median(std**2 / known) < 1.15


def test_the_evidence_is_the_integral_over_the_variances():
    X, y, _ = linear(120, [15], [0.6], 1)
    contrasts = linalg.null_space(np.ones((1, 120))).T
    Z, z = contrasts @ stats.zscore(X), contrasts @ y
    spectrum, axes = np.linalg.eigh(Z @ Z.T / np.mean(np.sum(Z**2, axis=1)))
    grid, step = np.linspace(-6, 4, 201, retstep=True)
    noise, signal = np.meshgrid(grid, grid)
    variances = z.var(mean=0) * (np.exp(noise)[..., None] + np.exp(signal)[..., None] * spectrum)
    joint = stats.norm.logpdf(z @ axes, scale=np.sqrt(variances)).sum(axis=-1)
    joint += stats.norm.logpdf([noise, signal], np.log(0.5), 3).sum(axis=0)
    assert EvidenceRidge().fit(X, y).evidence_ == pytest.approx(np.log(np.exp(joint).sum() * step**2), abs=0.15)


def test_relevance_finds_each_blocks_share():
    fits = [EvidenceRidge(b).fit(X, y) for X, y, b in (linear(400, [40] * 3, [0.6, 0.2, 0], s) for s in range(4))]
    np.testing.assert_allclose(np.mean([fit.relevance_ for fit in fits], axis=0), [0.6, 0.2, 0], atol=0.08)


def test_it_beats_one_penalty_and_its_intervals_cover():
    found = pd.DataFrame(accuracy(100, [20, 60, 200], [0.4, 0.3, 0], seed) for seed in range(10)).mean()
    assert found["EvidenceRidge"] < 0.9 * found["RidgeCV"]
    assert 0.92 < found["coverage"] < 0.98


@given(st.integers(0, 99), st.sampled_from([1e-26, 1.0, 1e12]), st.sampled_from([1e-9, 1.0, 1e6]))
def test_units_offsets_and_the_order_of_columns_change_nothing(seed, unit, outcome_unit):
    X, y, blocks = linear(30, [4, 20], [0.5, 0.2], seed)
    order = np.random.default_rng(seed).permutation(24)
    moved = unit * (X[:, order] + 50)
    mean, std = EvidenceRidge(blocks[order]).fit(moved, outcome_unit * (y + 3)).predict(moved, return_std=True)
    expected = EvidenceRidge(blocks).fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose([mean / outcome_unit - 3, std / outcome_unit], expected, atol=1e-5)


def test_an_exact_outcome_is_fitted_exactly_beside_repeated_and_silent_columns():
    X, y, _ = linear(80, [10, 10], [0.5, 0.5], 0)
    X, blocks = np.c_[X, X, np.zeros((80, 3))], np.repeat([0, 1, 2], [20, 20, 3])
    model = EvidenceRidge(blocks).fit(X[:60], y[:60])
    np.testing.assert_allclose(model.predict(X[60:]), y[60:], atol=1e-6)
    assert (model.relevance_[2], model.penalties_[2]) == (0, np.inf)


def test_a_tables_blocks_come_from_its_names():
    X, y, blocks = linear(50, [3, 4, 1], [0.5, 0.1, 0], 0)
    names = [f"power.alpha:{i}" for i in range(3)] + [f"slope:{i}" for i in range(4)] + ["education"]
    model = EvidenceRidge().fit(pd.DataFrame(X, columns=names), y)
    assert model.blocks_ == ["other", "power.alpha", "slope"]
    np.testing.assert_allclose(model.coef_, EvidenceRidge(blocks).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize(("blocks", "cause"), [([0, 1], "for each column"), (np.arange(1001), "limit is 1000")])
def test_wrong_blocks_are_refused(blocks, cause):
    with pytest.raises(ValueError, match=cause):
        EvidenceRidge(blocks).fit(np.eye(5, 1001), np.arange(5))
