import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from peb.predict.subjects import RecentredXdawn, with_people

IDS, LABELS = np.repeat(np.arange(4), 40), np.array(["other", "target"] * 80)
WAVE = np.sin(np.linspace(0, 2 * np.pi, 30))


def cohort(seed=0):
    """A response under a mixing, a gain and three loud artefacts for each subject, on an average reference."""
    rng = np.random.default_rng(seed)
    sources = rng.standard_normal((4, 40, 10, 30))
    sources[:, 1::2, 0] += WAVE
    subjects = (np.eye(10) + 0.1 * rng.standard_normal((4, 1, 10, 10))) @ sources
    subjects += 2 * rng.standard_normal((4, 1, 10, 3)) @ rng.standard_normal((4, 40, 3, 30))
    trials = np.concatenate(1e-6 * rng.lognormal(size=(4, 1, 1, 1)) * subjects)
    return trials - trials.mean(axis=1, keepdims=True)


TRIALS = cohort()
X = with_people(TRIALS, IDS)
MODEL = RecentredXdawn(2).fit(X[:120], LABELS[:120])


def accuracy(rows, labels=LABELS, step=MODEL):
    return cross_val_score(
        make_pipeline(step, RidgeClassifier()), rows, labels, groups=IDS, cv=LeaveOneGroupOut()
    ).mean()


def test_recentring_beats_pooling_on_people_left_out():
    from pyriemann.estimation import XdawnCovariances
    from pyriemann.tangentspace import TangentSpace

    assert accuracy(X) > 0.1 + accuracy(TRIALS[:, 1:], step=make_pipeline(XdawnCovariances(2), TangentSpace()))


def test_the_target_s_first_prototype_is_the_response():
    assert abs(np.corrcoef(MODEL.prototypes_[2], WAVE)[0, 1]) > 0.95


def test_shuffled_labels_give_chance():
    assert accuracy(X, np.random.default_rng(0).permutation(LABELS)) == pytest.approx(0.5, abs=0.1)


def test_rounded_people_with_their_own_bad_channels_are_decoded():
    trials = TRIALS.copy()
    trials[IDS == 1, 4] = trials[IDS == 1][:, [3, 5]].mean(axis=1)
    trials[IDS == 2, 7] = 0
    assert accuracy(with_people(trials.astype(np.float32), IDS)) > accuracy(X) - 0.07


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(-3, 3))
def test_a_new_person_s_features_ignore_their_gain_offsets_and_company(seed, gain):
    rng = np.random.default_rng(seed)
    trials, order = TRIALS.copy(), rng.permutation(160)
    trials[120:] = 10**gain * (trials[120:] + 1e-4 * rng.standard_normal((40, 10, 1)))
    mixed = MODEL.transform(with_people(trials, IDS)[order])[np.argsort(order)]
    np.testing.assert_allclose(mixed[120:], MODEL.transform(X[120:]), atol=1e-7)


def test_a_new_person_is_centred_and_forgotten():
    before = pickle.dumps(MODEL)
    features = MODEL.transform(X[120:])
    assert np.linalg.norm(features.mean(axis=0)) < 0.05 * np.linalg.norm(features, axis=1).mean()
    assert pickle.dumps(MODEL) == before


def test_a_known_person_can_come_one_trial_at_a_time():
    np.testing.assert_allclose(pickle.loads(pickle.dumps(MODEL)).transform(X[:1]), MODEL.transform(X)[:1], atol=1e-10)


def test_more_filters_than_channels_or_times_give_finite_features():
    assert np.isfinite(RecentredXdawn(20).fit_transform(with_people(TRIALS[:, :3, :5], IDS), LABELS)).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TRIALS, "whose each row is"),
        (X[-3:], "'3' has 3 trial"),
        (with_people(TRIALS[:, 0], IDS), "trials, channels, times"),
        (with_people(TRIALS[..., 1:], IDS), "as in training"),
        (with_people(0 * TRIALS, IDS), "flat"),
    ],
)
def test_bad_input_is_refused(rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MODEL.transform(rows)
