import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import linalg
from threadpoolctl import threadpool_info, threadpool_limits

from peb.predict.covariance import CovarianceFeatures
from tests.predict.covariance.cohorts import exact, sampled, spoiled

METHODS = ("riemann", "spoc", "diag", "upper")
X, y = sampled()


def products(features):
    """What a linear model sees, whatever the basis."""
    return features @ features.T


def test_a_tangent_vector_is_as_long_as_the_distance_to_the_geometric_mean():
    rng = np.random.default_rng(0)
    mixing, logs = rng.standard_normal((4, 4)), rng.standard_normal((30, 4))
    features = CovarianceFeatures().fit_transform((mixing * np.exp(logs)[:, None]) @ mixing.T)
    np.testing.assert_allclose(products(features), products(logs - logs.mean(axis=0)), atol=1e-8)


def test_tangent_vectors_of_sample_covariances_are_those_of_pyriemann():
    from pyriemann.tangentspace import TangentSpace

    ours, theirs = (products(each.fit_transform(X[:60])) for each in (CovarianceFeatures(), TangentSpace()))
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_the_first_csp_filter_is_that_of_the_generalised_eigenproblem():
    labels = y > 0
    filters = linalg.eigh(X[labels].mean(axis=0), X.mean(axis=0))[1]
    truth = np.log(filters[:, -1] @ X @ filters[:, -1])
    found = CovarianceFeatures("csp", n_components=1).fit_transform(X, labels)
    assert found.shape == (len(X), 1)
    assert np.corrcoef(found[:, 0], truth)[0, 1] > 0.99


@given(st.sampled_from(METHODS), st.integers(0, 1000), st.integers(-30, 10))
def test_units_and_the_order_of_people_and_channels_change_nothing(method, seed, exponent):
    rng, matrices = np.random.default_rng(seed), spoiled(X[:24], "interpolated", seed)
    units = 10.0 ** (exponent / 2) * rng.choice([1, 1e-2, 1e8], 16)
    subjects, channels = rng.permutation(24), rng.permutation(16)
    other = (matrices * np.outer(units, units))[np.ix_(subjects, channels, channels)]
    plain = CovarianceFeatures(method).fit_transform(matrices, y[:24])
    changed = CovarianceFeatures(method).fit_transform(other, y[subjects])
    np.testing.assert_allclose(products(changed), products(plain[subjects]), rtol=1e-5, atol=1e-5)


@given(st.sampled_from(METHODS), st.integers(0, 1000), st.integers(1, 6), st.integers(1, 5))
def test_any_ranks_and_flat_channels_give_finite_features(method, seed, channels, subjects):
    rng = np.random.default_rng(seed)
    roots = rng.standard_normal((2 * subjects, channels, channels))
    keep = (rng.random((2 * subjects, channels, 1)) < 0.6) & (rng.random((2 * subjects, 1, channels)) < 0.6)
    keep[np.arange(2 * subjects), rng.integers(channels, size=2 * subjects), 0] = True
    train, test = np.split((roots * keep) @ (roots * keep).mT, 2)
    assert np.isfinite(CovarianceFeatures(method).fit(train, y[:subjects]).transform(test)).all()


@pytest.mark.parametrize("scale", [1, 1e-26, 3e7])
def test_the_rank_of_rounded_matrices_is_found_in_each_band(scale):
    bands = np.stack([X, spoiled(X, "none"), exact(channels=16, distance=0.3, subjects=160)[0]], axis=1)
    fitted = CovarianceFeatures().fit(scale * bands.astype(np.float32).astype(float))
    assert fitted.ranks_.tolist() == [16, 15, 5]
    assert np.bincount(fitted.blocks_).tolist() == [136, 120, 15]


def test_people_with_bad_channels_of_their_own_do_not_lower_the_rank():
    matrices = spoiled(X, "interpolated")
    matrices[0] = np.outer(matrices[0, 0], matrices[0, 0])
    assert CovarianceFeatures().fit(matrices).ranks_ == 15


def test_a_given_rank_is_kept():
    assert CovarianceFeatures(rank=4).fit_transform(X).shape == (160, 10)


@pytest.mark.parametrize("method", ["riemann", "spoc", "diag"])
@pytest.mark.parametrize("power", [0, 1e-20])
def test_a_source_without_power_is_no_outlier(method, power):
    powers = np.random.default_rng(0).lognormal(size=(41, 6))
    powers[-1, 2] = power
    matrices = powers[:, None] * np.eye(6)
    features = CovarianceFeatures(method).fit(matrices[:40], y[:40]).transform(matrices)
    assert np.abs(features[-1]).max() < np.abs(features[:-1]).max()


def test_threads_give_the_same_features_and_are_handed_back():
    bands = np.stack([X, X[::-1], X], axis=1)
    with threadpool_limits(1):
        alone = CovarianceFeatures().fit_transform(bands)
    with threadpool_limits(2):
        before = threadpool_info()
        np.testing.assert_array_equal(CovarianceFeatures().fit_transform(bands), alone)
        assert threadpool_info() == before


def changed(at, value):
    matrices = X[:20].copy()
    matrices[at] = value
    return matrices


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        (X[0], r"shape \(16, 16\); expected"),
        (X[:, :, :5], "expected .subjects, bands"),
        (X[:0], "shape"),
        (X.astype(complex), "real part"),
        (changed((3, 1, 2), np.nan), "row 3 in band 0 holds NaN"),
        (1e-26 * changed((4, 2, 1), 0), "row 4 .* not symmetric"),
        (changed(5, 0), "row 5 .* all zero"),
        (changed(6, -X[6]), "row 6 .* negative variance"),
        (changed((7, [0, 1], [1, 0]), 100), "negative eigenvalue"),
    ],
)
def test_what_is_no_covariance_is_refused(matrices, message):
    for call in (CovarianceFeatures().fit, CovarianceFeatures().fit(X[:20]).transform):
        with pytest.raises((ValueError, TypeError), match=message):
            call(matrices)


@pytest.mark.parametrize(
    ("options", "outcome", "message"),
    [
        ({"method": "tangent"}, y, "one of riemann"),
        ({"rank": 0}, y, "positive whole"),
        ({"rank": 17}, y, "at most 16"),
        ({"method": "spoc"}, None, "pass y"),
        ({"method": "spoc"}, ["a", "b"] * 80, "method='csp'"),
        ({"method": "spoc"}, y * np.nan, "NaN"),
        ({"method": "spoc"}, y[1:], "inconsistent"),
    ],
)
def test_wrong_options_and_outcomes_are_refused(options, outcome, message):
    with pytest.raises(ValueError, match=message):
        CovarianceFeatures(**options).fit(X, outcome)


def test_other_channels_than_in_training_are_refused():
    with pytest.raises(ValueError, match="as in training"):
        CovarianceFeatures().fit(X).transform(X[:, 1:, 1:])


def test_an_interpolated_channel_is_as_missing_as_a_flat_one():
    interpolation, zeroing = np.eye(16), np.diag(1.0 * (np.arange(16) != 6))
    interpolation[6] = (interpolation[5] + interpolation[7]) / 2
    fitted = CovarianceFeatures().fit(X[:100])
    interpolated, flat = (fitted.transform(step @ X[100:] @ step.T) for step in (interpolation, zeroing))
    assert np.isclose(interpolated, flat, atol=1e-6).all(axis=1).mean() > 0.9
