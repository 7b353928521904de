import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.prediction.regression import ageing
from peb.predict import EvidenceRidge, OpportunisticStack, evaluate
from peb.predict.shuffling import shuffled


def test_predictions_are_scikit_learns():
    X, age, _ = ageing(60, 0)
    found = evaluate(Ridge(), X, age, cv=KFold(4))
    expected = cross_val_predict(Ridge(), X, age, cv=KFold(4))
    np.testing.assert_allclose(found.predictions["predicted"], expected)
    np.testing.assert_allclose(found.predictions["dummy"][:15], age[15:].mean())
    assert found.scores.loc["model", "mean_absolute_error"] == pytest.approx(np.abs(expected - age).mean())
    assert found.folds.loc[1, "model"] == pytest.approx(np.abs(expected - age)[:15].mean())


@pytest.mark.parametrize("model", [EvidenceRidge(), OpportunisticStack()], ids=["ridge", "stack"])
def test_altering_test_people_leaves_the_others_predictions_and_deltas(model):
    X, age, _ = ageing(60, 1)
    before = evaluate(model, X, age, cv=KFold(2), delta=True).predictions
    X[:15], age[:15] = 100 * X[:15] + 7, age[:15] + 300
    after = evaluate(model, X, age, cv=KFold(2), delta=True).predictions
    pd.testing.assert_frame_equal(after[15:30], before[15:30])
    assert np.all(after["predicted"][30:] != before["predicted"][30:])


def test_shuffled_outcomes_score_at_chance():
    X, age, blocks = ageing(100, 2, 0.3)
    rng = np.random.default_rng(0)
    scores = [evaluate(OpportunisticStack(blocks), X, rng.permutation(age), cv=2).scores for _ in range(3)]
    assert -0.3 < np.mean([each.loc["model", "r2"] for each in scores]) < 0.03


def test_the_delta_does_not_follow_age():
    X, age, _ = ageing(300, 3)
    table = evaluate(EvidenceRidge(), X[:, 60:120], age, delta=True).predictions
    assert np.corrcoef(table["predicted"] - age, age)[0, 1] < -0.4
    assert abs(np.corrcoef(table["delta"], age)[0, 1]) < 0.1


def test_the_p_value_is_small_only_with_an_effect():
    rng = np.random.default_rng(0)
    X, sites = rng.normal(size=(60, 3)), np.arange(60) % 3
    effect = evaluate(LogisticRegression(), X, np.where(X[:, 0] > 0, "a", "b"), groups=sites, permutations=19)
    assert effect.p_value == 0.05
    assert effect.null.mean() == pytest.approx(0.5, abs=0.06)
    nulls = [evaluate(Ridge(), X, rng.normal(size=60), cv=2, permutations=9).p_value for _ in range(20)]
    assert np.mean(nulls) == pytest.approx(0.55, abs=0.17)


def test_a_persons_rows_are_never_split():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20, 4)).repeat(3, axis=0), pd.Index(np.arange(20).repeat(3), name="id"))
    outcome = rng.normal(size=20).repeat(3)
    assert not np.any(evaluate(KNeighborsRegressor(1), table, outcome).predictions["predicted"] == outcome)
    with pytest.raises(ValueError, match="split a subject"):
        evaluate(Ridge(), table, outcome, groups=np.arange(60) % 3)


@given(st.lists(st.integers(1, 4), min_size=8, max_size=12), st.integers(0, 99))
def test_an_age_moves_with_its_person_within_a_site_and_a_stimulus_within_a_person(trials, seed):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(len(trials)), [each + 1 for each in trials]))
    sites, stimuli = subjects % 2, np.arange(len(subjects))
    ages = shuffled(subjects, [sites, subjects], rng)
    assert len(set(zip(subjects, ages, strict=True))) == len(set(ages)) == len(trials)
    np.testing.assert_array_equal(ages % 2, sites)
    moved = shuffled(stimuli, [sites, subjects], rng)
    np.testing.assert_array_equal(subjects[moved], subjects)
    assert sorted(moved) == list(stimuli) != list(moved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": pd.Series([1.0, 2, 3, 4], list("abdc"))}, "another order"),
        ({"y": [1, np.nan, 2, 3]}, "missing value"),
        ({"y": [1, 1, 1, 1]}, "same for all"),
        ({"groups": [0, 0, 0, 0]}, "two or more"),
        ({"groups": [0, 1]}, "each of 4 rows"),
        ({"cv": ShuffleSplit(2, random_state=0)}, "exactly once"),
        ({"permutations": -1}, "number of shuffles"),
    ],
)
def test_what_cannot_be_validated_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(Ridge(), pd.DataFrame(np.eye(4), list("abcd")), **{"y": [1.0, 2, 3, 4], **change})
