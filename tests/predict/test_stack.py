import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.prediction.regression import ageing, stacking
from peb.predict import BrainAge, EvidenceRidge, OpportunisticStack, OpportunisticStackClassifier
from peb.predict.missing import ConditionalMean


@parametrize_with_checks([OpportunisticStack(), OpportunisticStackClassifier(), BrainAge(EvidenceRidge())])
def test_they_are_scikit_learn_estimators(estimator, check):
    check(estimator)


def test_the_stack_beats_its_best_block_and_dropping_people():
    errors = pd.DataFrame(stacking(120, seed) for seed in range(3)).mean()
    assert errors["stack"] < 0.9 * errors["best block"]
    assert errors["30% missing, stack"] < 0.95 * errors["30% missing, incomplete subjects dropped"]


def test_blocks_are_found_from_what_is_missing():
    X, age, blocks = ageing(80, 0, 0.3)
    np.testing.assert_allclose(
        OpportunisticStack().fit(X, age).predict(X), OpportunisticStack(blocks).fit(X, age).predict(X)
    )


def test_everyone_gets_a_prediction_whatever_they_lack():
    X, age, blocks = ageing(100, 1, 0.3)
    X[:80, blocks == 3], X[::3, 5], X[:80, 7], X[-1] = np.nan, np.nan, np.nan, np.nan
    stack = OpportunisticStack(blocks).fit(X[:80], age[:80])
    assert stack.blocks_ == [0, 1, 2]
    assert np.abs(stack.predict(X[80:]) - age[80:]).mean() < 0.8 * np.abs(age[80:] - age[:80].mean()).mean()
    assert stack.predict(X[-1:]) == pytest.approx(age[:80].mean(), abs=8)


def test_a_class_that_a_block_never_saw_is_still_predicted():
    X, age, blocks = ageing(300, 2, 0.1)
    stage = np.array(["young", "middle", "old"])[np.digitize(age, [41, 65])]
    X[np.ix_(stage == "middle", blocks == 1)] = np.nan
    stack = OpportunisticStackClassifier(blocks).fit(X[:200], stage[:200])
    assert stack.score(X[200:], stage[200:]) > 0.7
    assert stack.importance(X[200:], stage[200:]).min() > 0


@pytest.fixture
def twins():
    """Each subject twice, with an outcome that only their twin gives away."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 5)).repeat(2, axis=0), rng.normal(size=40).repeat(2), np.arange(40).repeat(2)


def test_out_of_fold_predictions_respect_groups(twins):
    X, y, subjects = twins
    table, stack = pd.DataFrame(X, pd.Index(subjects, name="id")), OpportunisticStack(estimator=KNeighborsRegressor(1))
    assert np.mean(stack.fit(X, y).out_of_fold_[:, 0] == y) > 0.5
    assert not np.any(stack.fit(X, y, groups=subjects).out_of_fold_[:, 0] == y)
    assert not np.any(stack.fit(table, y).out_of_fold_[:, 0] == y)
    with pytest.raises(ValueError, match="splits a group"), pytest.warns(UserWarning, match="groups"):
        OpportunisticStack(cv=KFold(3, shuffle=True, random_state=0)).fit(X, y, groups=subjects)


def test_groups_are_routed_through_a_search(twins):
    X, y, subjects = twins
    stack = OpportunisticStack(estimator=KNeighborsRegressor(1), final_estimator=ExtraTreesRegressor(3))
    search = GridSearchCV(stack, {"cv": [2, 3]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            search, X, y, cv=GroupKFold(2), params={"groups": subjects}, return_estimator=True, return_indices=True
        )
    assert not np.any(found["estimator"][0].best_estimator_.out_of_fold_[:, 0] == y[found["indices"]["train"][0]])


def test_importance_is_nil_for_a_block_of_noise():
    X, age, blocks = ageing(300, 3, 0.2)
    X[:, blocks == 1] = np.random.default_rng(0).normal(size=(300, 60))
    importance = OpportunisticStack(blocks).fit(X[:200], age[:200]).importance(X[200:], age[200:])
    assert abs(importance[1]) < 0.3
    assert importance[0] > 3


@given(st.integers(0, 999))
def test_a_missing_value_becomes_its_gaussian_expectation(seed):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((30, 4)) < 0.3, np.nan, rng.normal(size=(30, 4)) @ rng.normal(size=(4, 4)))
    model = ConditionalMean().fit(X)
    for row, filled in zip(X, model.transform(X), strict=True):
        seen = ~np.isnan(row)
        pull = np.linalg.solve(model.covariance_[np.ix_(seen, seen)], (row - model.mean_)[seen])
        np.testing.assert_allclose(filled, model.mean_ + model.covariance_[:, seen] @ pull, atol=1e-9)


def test_the_gaussian_is_recovered_though_high_values_go_missing():
    truth = np.array([[1, 0.8], [0.8, 1]])
    X = np.random.default_rng(0).multivariate_normal([0, 0], truth, 5000)
    X[X[:, 0] > 0.3, 1] = np.nan
    model = ConditionalMean().fit(X)
    np.testing.assert_allclose(np.r_[model.covariance_, [model.mean_]], np.r_[truth, [[0, 0]]], atol=0.06)
