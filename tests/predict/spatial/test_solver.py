import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import expit
from scipy.stats import zscore
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression

from peb.predict.spatial import SpatialClassifier, SpatialRegressor
from peb.predict.spatial.losses import Logistic

PENALTIES = ["tv-l1", "graph-net", "lasso", "elastic-net"]


def small(seed, samples=25, features=8):
    """Standardised features and outcome, and a random graph that has at least one edge."""
    rng = np.random.default_rng(seed)
    X = zscore(rng.standard_normal((samples, features)).cumsum(axis=1))
    graph = np.triu(rng.random((features, features)) < 0.3, 1)
    graph[0, 1] = True
    return X, zscore(X[:, :3].sum(axis=1) + rng.standard_normal(samples)), graph | graph.T


def objective(model, X, y, w, b, rounding=0.0):
    """The documented formula, written densely. `rounding` smooths its kinks."""
    graph, ratio, z = model.adjacency, 1 if model.penalty == "lasso" else model.l1_ratio, X @ w + b
    v = np.sum(graph * (w[:, None] - w) ** 2, axis=1) / graph.sum(axis=1).mean()
    terms = {"tv-l1": np.sqrt(v + rounding**2), "graph-net": v / 2}.get(model.penalty, w**2 / 2)
    loss = (y - z) ** 2 / 2 if isinstance(model, SpatialRegressor) else np.logaddexp(0, -y * z)
    return loss.mean() + model.alpha * np.sum(ratio * np.hypot(w, rounding) + (1 - ratio) * terms)


def reached(model, X, y):
    model.fit(X, y)
    return objective(model, X, y, model.coef_.ravel(), model.intercept_)


@pytest.mark.parametrize("penalty", PENALTIES[:2])
@pytest.mark.parametrize("kind", [SpatialRegressor, SpatialClassifier])
def test_the_minimum_is_that_of_a_general_optimiser(kind, penalty):
    X, y, graph = small(0)
    y = y if kind is SpatialRegressor else np.sign(y)
    model, best = kind(graph, penalty, alpha=0.05, l1_ratio=0.4, tol=1e-7), np.zeros(9)
    for rounding in (1e-2, 1e-4, 1e-6):
        best = minimize(lambda x, r: objective(model, X, y, x[1:], x[0], r), best, (rounding,), tol=1e-9).x
    assert reached(model, X, y) <= objective(model, X, y, best[1:], best[0]) * (1 + 1e-7)
    np.testing.assert_allclose(model.coef_.ravel(), best[1:], atol=1e-3)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
@pytest.mark.parametrize(("penalty", "peer"), [("lasso", Lasso()), ("elastic-net", ElasticNet(l1_ratio=0.4))])
def test_the_plain_penalties_give_the_weights_and_zeros_of_scikit_learn(penalty, peer, shape):
    X, y, _ = small(1, *shape)
    ours = SpatialRegressor(penalty=penalty, alpha=0.05, l1_ratio=0.4, tol=1e-9).fit(X, y).coef_
    theirs = peer.set_params(alpha=0.05, tol=1e-12, max_iter=100_000).fit(X, y).coef_
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    np.testing.assert_array_equal(ours == 0, theirs == 0)


def test_the_logistic_lasso_is_that_of_liblinear():
    X, y, _ = small(2, 40)
    ours = SpatialClassifier(penalty="lasso", alpha=0.02, tol=1e-8).fit(X, y > 0.5)
    options = {"solver": "liblinear", "intercept_scaling": 1e3, "tol": 1e-8, "max_iter": 10_000, "random_state": 0}
    theirs = LogisticRegression(C=1 / (0.02 * 40), l1_ratio=1, **options).fit(X, y > 0.5)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=2e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(st.integers(0, 999), st.sampled_from(PENALTIES), st.booleans(), st.integers(1, 30), st.floats(-2.5, 0))
def test_the_gap_bounds_the_error_wherever_the_solver_is_stopped(seed, penalty, classes, iterations, exponent):
    X, y, graph = small(seed, 12, 6 + seed % 12)
    kind, y = (SpatialClassifier, np.sign(y)) if classes else (SpatialRegressor, y)
    options = {"alpha": 10**exponent, "l1_ratio": 0.4, "tol": 1e-6}
    early = kind(graph, penalty, max_iter=iterations, **options)
    stopped, least = reached(early, X, y), reached(kind(graph, penalty, max_iter=2000, **options), X, y)
    assert stopped - least <= early.dual_gap_ * stopped + 1e-12


@given(st.floats(-100, 100), st.floats(0, 1), st.floats(-8, 1))
def test_the_logistic_step_is_the_root_that_bisection_finds(z, doubt, exponent):
    step, one = 10**exponent, np.ones((1, 1))
    root = brentq(lambda at: expit(-at) - doubt - step * (at - z), -1e9, 1e9, maxiter=500)
    slope = Logistic(one, one > 0).ascend(-doubt * one, z * one, step * one)
    assert slope.item() == pytest.approx(-expit(-root), abs=1e-9)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_ten_times_tighter_tolerance_moves_the_map_by_under_one_per_cent(images, grid, penalty):
    usual, tight = (SpatialRegressor(grid, penalty, tol=tol).fit(*images[:2]) for tol in (1e-4, 1e-5))
    assert usual.dual_gap_ <= 1e-4 and tight.dual_gap_ <= 1e-5
    assert np.linalg.norm(usual.coef_ - tight.coef_) < 0.01 * np.linalg.norm(tight.coef_)


def test_a_map_is_exactly_empty_where_total_variation_outweighs_the_only_feature_that_helps():
    X = zscore(np.random.default_rng(0).standard_normal((200, 30)))
    # The slope of 1 at feature 15 beats the l1 term alone from alpha = 2 down, and both terms only below about 0.7.
    for alpha in (0.9, 1.2, 1.7):
        assert not SpatialRegressor(alpha=alpha).fit(X, X[:, 15]).coef_.any()


def test_a_fit_without_its_certificate_warns(images, grid):
    with pytest.warns(ConvergenceWarning, match="after 5 iterations.*raise max_iter"):
        model = SpatialRegressor(grid, alpha=0.01, max_iter=5).fit(*images[:2])
    assert model.dual_gap_ > model.tol
