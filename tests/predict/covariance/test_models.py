import pickle
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from peb.predict.covariance import CovarianceClassifier, CovarianceFeatures, CovarianceRegressor
from tests.predict.covariance.cohorts import error, exact, sampled, spoiled

METHODS = ("riemann", "spoc", "diag", "upper")
X, y = sampled()
TRAIN, TEST = slice(100), slice(100, None)


def held_out(method, matrices, outcome):
    model = CovarianceRegressor(method).fit(matrices[:-20], outcome[:-20])
    return error(model, matrices[-20:], outcome[-20:])


@pytest.mark.parametrize("distance", [1, 3])
def test_under_mixing_riemann_and_spoc_stay_exact_and_the_others_fail(distance):
    errors = {method: held_out(method, *exact(distance=distance)) for method in METHODS}
    assert max(errors["riemann"], errors["spoc"]) < 1e-5
    assert min(errors["diag"], errors["upper"]) > 0.1


def test_without_mixing_the_diagonal_is_exact():
    assert held_out("diag", *exact(distance=0)) < 1e-8


@pytest.mark.parametrize("method", ["riemann", "spoc"])
def test_fewer_sources_than_channels_in_single_precision_and_tesla_stay_exact(method):
    matrices, outcome = exact(distance=0.5, channels=20)
    assert held_out(method, (1e-26 * matrices).astype(np.float32), outcome) < 1e-3


# "diag" cannot see that components are gone, and loses what they held.
@pytest.mark.parametrize(
    ("method", "how"),
    [
        *product(["riemann", "spoc"], ["interpolated", "flat", "ica", "ica, interpolated"]),
        ("diag", "interpolated"),
        ("diag", "flat"),
    ],
)
@pytest.mark.parametrize("training", ["none", "interpolated"])
def test_people_of_lower_rank_are_predicted_nearly_as_well(method, how, training):
    model = CovarianceRegressor(method).fit(spoiled(X[TRAIN], training).astype(np.float32), y[TRAIN])
    clean, lower = (error(model, spoiled(X[TEST], each, 1).astype(np.float32), y[TEST]) for each in ("none", how))
    assert lower < clean + 0.2 * np.abs(y[TEST]).mean()


def test_a_subspace_that_differs_between_people_gives_the_usual_rank():
    rng = np.random.default_rng(0)
    # As in Maxwell filtering, each head position has its own basis for the same components.
    bases = rng.standard_normal((40, 16)) + 0.02 * rng.standard_normal((len(X), 40, 16))
    matrices = (1e-26 * bases @ X @ bases.mT).astype(np.float32)
    model = CovarianceRegressor().fit(matrices[TRAIN], y[TRAIN])
    assert model.features_.ranks_ == 16
    assert error(model, matrices[TEST], y[TEST]) < 1.3 * error(model.fit(X[TRAIN], y[TRAIN]), X[TEST], y[TEST])


def test_one_rhythm_is_found_under_the_sampling_noise_of_many_channels():
    rng = np.random.default_rng(0)
    signals = rng.standard_normal((60, 40, 200))
    signals[:, 0] *= 5 * np.exp(y[:60, None] / 2)
    signals = rng.standard_normal((40, 40)) @ signals
    assert held_out("riemann", signals @ signals.mT, y[:60]) < 0.4


def test_identical_people_give_the_mean():
    assert CovarianceRegressor().fit(X[[0] * 9], y[:9]).predict(X[9:11]) == pytest.approx(y[:9].mean())


def test_bands_that_hold_nothing_count_for_little():
    bands = np.stack([X[::-1], X, np.roll(X, 7, axis=0)], axis=1)
    model = CovarianceRegressor().fit(bands[TRAIN], y[TRAIN])
    assert model.relevance_[1] > 0.75 * model.relevance_.sum()
    assert CovarianceClassifier().fit(bands[TRAIN], y[TRAIN] > 0).score(bands[TEST], y[TEST] > 0) > 0.85


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("names", [["young", "old"], ["young", "middle", "old"]])
def test_classes_are_named_and_scored_alike(method, names):
    labels = np.array(names)[np.digitize(y, np.quantile(y, np.arange(1, len(names)) / len(names)))]
    model = CovarianceClassifier(method).fit(X[TRAIN], labels[TRAIN].tolist())
    found, scores, chances = (call(X[TEST]) for call in (model.predict, model.decision_function, model.predict_proba))
    assert np.mean(found == labels[TEST]) > 1 / len(names) + 0.2
    assert log_loss(labels[TEST], chances) < 0.8 * np.log(len(names))
    np.testing.assert_array_equal(model.classes_[chances.argmax(axis=1)], found)
    np.testing.assert_array_equal(model.classes_[scores.argmax(axis=1) if scores.ndim > 1 else 1 * (scores > 0)], found)


@pytest.mark.parametrize("method", ["riemann", "spoc"])
def test_shuffled_outcomes_give_chance_scores_and_modest_probabilities(method):
    rng, bands = np.random.default_rng(0), np.stack([X, X[::-1], np.roll(X, 7, axis=0)], axis=1)
    shuffled, rare = rng.permutation(y), rng.permutation(y > 0.7)
    assert cross_val_score(CovarianceRegressor(method), bands, shuffled, cv=2).mean() < 0.05
    chances = CovarianceClassifier(method).fit(bands[TRAIN], rare[TRAIN]).predict_proba(bands[TEST])
    prior = log_loss(rare[TEST], np.full(60, rare[TRAIN].mean()))
    assert log_loss(rare[TEST], chances) == pytest.approx(prior, abs=0.06)


@pytest.mark.parametrize("method", METHODS)
def test_test_people_change_neither_the_model_nor_each_other(method):
    matrices = X.copy()
    matrices.flags.writeable = False
    model = CovarianceRegressor(method).fit(matrices[TRAIN], y[TRAIN])
    before, alone = pickle.dumps(model), model.predict(matrices[-1:])
    crowd = np.concatenate([1e6 * spoiled(X[TEST], "flat"), X[-1:]])
    np.testing.assert_allclose(model.predict(crowd)[-1:], alone, rtol=1e-10)
    assert pickle.dumps(model) == before
    np.testing.assert_array_equal(pickle.loads(before).predict(matrices[-1:]), alone)


def test_a_grouped_search_over_a_pipeline_finds_an_exact_method():
    matrices, outcome = exact()
    pipeline = make_pipeline(CovarianceFeatures(), RidgeCV([1e-6, 1]))
    for model, name in ((pipeline, "covariancefeatures__method"), (CovarianceRegressor(), "method")):
        search = GridSearchCV(model, {name: ["upper", "spoc", "diag"]}, cv=GroupKFold(3))
        assert search.fit(matrices, outcome, groups=np.arange(80) // 4).best_params_ == {name: "spoc"}


@pytest.mark.parametrize("kind", [CovarianceRegressor, CovarianceClassifier])
def test_a_clone_is_not_fitted(kind):
    with pytest.raises(NotFittedError):
        clone(kind(rank=3).fit(X, y > 0)).predict(X)


@pytest.mark.parametrize("kind", [CovarianceRegressor, CovarianceClassifier])
@pytest.mark.parametrize(("outcome", "message"), [(np.r_[np.nan, y[1:] > 0], "NaN"), (y[1:] > 0, "inconsistent")])
def test_an_outcome_that_is_missing_for_someone_is_refused(kind, outcome, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, outcome)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="two or more"):
        CovarianceClassifier().fit(X, ["a"] * len(X))
