import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import ortho_group
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from peb.predict.subjects import Hyperalignment, with_people

IDS, LABELS = np.repeat(np.arange(5), 30), np.arange(150) % 3


def cohort(seed=0, features=12, rows=60):
    """Four shared sources under a mixing for each subject: calibration by subject, and trials."""
    rng = np.random.default_rng(seed)
    film, patterns = rng.standard_normal((rows, 4)), 1.5 * np.eye(3, 4)
    mixings = rng.standard_normal((5, 4, features))
    subjects = np.vstack([film, patterns[LABELS[:30]]]) @ mixings + 0.5 * rng.standard_normal((5, rows + 30, features))
    return dict(enumerate(subjects[:, :rows])), np.vstack(subjects[:, rows:])


CALIBRATION, TRIALS = cohort()
X = with_people(TRIALS, IDS)


@given(st.integers(0, 1000), st.integers(2, 8))
def test_a_new_person_who_is_a_rotated_copy_is_aligned_exactly(seed, features):
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((25, features))
    subjects = [rng.lognormal() * shared @ ortho_group.rvs(features, random_state=rng) + at for at in range(3)]
    rows = with_people(np.vstack([each[20:] for each in subjects]), np.repeat(range(3), 5))
    model = Hyperalignment({at: each[:20] for at, each in enumerate(subjects)}, whiten=False).fit(rows[:10])
    first, _, new = np.split(model.transform(rows), 3)
    np.testing.assert_allclose(new, first, atol=1e-7)
    truth = (shared[20:] - shared[:20].mean(axis=0)) / np.sqrt(shared[:20].var(axis=0).mean())
    np.testing.assert_allclose(new @ new.T, truth @ truth.T, atol=1e-7)


@pytest.mark.parametrize("features", [12, 100])
def test_one_person_s_template_is_whitened_as_by_scikit_learn(features):
    calibration, trials = cohort(features=features)
    rows = (calibration[0] - calibration[0].mean(axis=0)) / calibration[0].std(axis=0)
    template = Hyperalignment(calibration).fit(with_people(trials[:30], IDS[:30])).template_
    np.testing.assert_allclose(template @ template.T, rows @ np.linalg.solve(ledoit_wolf(rows)[0], rows.T), atol=1e-8)


@pytest.mark.parametrize("features", [12, 100])
def test_alignment_beats_pooling_on_people_left_out(features):
    calibration, trials = cohort(features=features)
    trials = trials - trials.mean(axis=1, keepdims=True)
    calibration = {subject: rows - rows.mean(axis=1, keepdims=True) for subject, rows in calibration.items()}
    pipeline, folds = make_pipeline(Hyperalignment(calibration), RidgeClassifier()), LeaveOneGroupOut()
    assert cross_val_score(pipeline, with_people(trials, IDS), LABELS, groups=IDS, cv=folds).mean() > 0.9
    assert cross_val_score(RidgeClassifier(), trials, LABELS, groups=IDS, cv=folds).mean() < 0.6


def test_a_test_person_s_calibration_does_not_reach_the_template_and_can_come_later():
    everyone = Hyperalignment(CALIBRATION, n_components=4).fit(X[IDS < 4])
    early = Hyperalignment({subject: CALIBRATION[subject] for subject in range(4)}, n_components=4).fit(X[IDS < 4])
    np.testing.assert_array_equal(everyone.template_, early.template_)
    with pytest.raises(ValueError, match="0 entries for subject '4'"):
        early.transform(X)
    later = pickle.loads(pickle.dumps(early)).set_params(calibration=CALIBRATION)
    np.testing.assert_allclose(later.transform(X[-1:]), everyone.transform(X)[-1:])


def test_units_names_and_a_table_s_order_change_nothing():
    units, order = np.repeat([1e-13, 1e-5], 6), np.random.default_rng(0).permutation(150)
    names = np.array(["e", "007", "c", "b", "a"])
    table = pd.DataFrame(TRIALS * units, pd.MultiIndex.from_arrays([names[IDS], LABELS], names=["id", "event"]))
    named = Hyperalignment({names[at]: rows * units for at, rows in CALIBRATION.items()}, n_components=4)
    plain = Hyperalignment(CALIBRATION, n_components=4).fit_transform(X)
    np.testing.assert_allclose(named.fit_transform(table.iloc[order]), plain[order], atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hyperalignment(CALIBRATION).fit(TRIALS), "whose each row is"),
        (lambda: Hyperalignment(CALIBRATION).fit(X).transform(TRIALS), "whose each row is"),
        (lambda: Hyperalignment(CALIBRATION).fit(X).transform(with_people(TRIALS[:, 1:], IDS)), "as in training"),
        (lambda: Hyperalignment(list(CALIBRATION.values())).fit(X), "dict of arrays"),
        (lambda: Hyperalignment(CALIBRATION | {2: CALIBRATION[2][1:]}).fit(X), "'2' has shape"),
        (lambda: Hyperalignment(CALIBRATION | {2: CALIBRATION[2] * np.nan}).fit(X), "'2' contains NaN"),
        (lambda: Hyperalignment(CALIBRATION | {2: CALIBRATION[2] * 0}).fit(X), "constant"),
        (lambda: Hyperalignment(CALIBRATION, n_components=13).fit(X), "<= 12"),
        (lambda: with_people(TRIALS, IDS[1:]), "one id for each"),
        (lambda: with_people(TRIALS[:2], ["a", np.nan]), "Row 1 has no subject"),
        (lambda: with_people(TRIALS[:2], pd.array(["a", None], "string")), "Row 1 has no subject"),
        (lambda: with_people(TRIALS * np.nan, IDS), "NaN"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
