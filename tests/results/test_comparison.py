import mne
import numpy as np
import pytest

import peb
from tests.scenes import mixed, mni, respond


@pytest.fixture(scope="module")
def table(both, forward):
    return peb.compare(both[0], forward, both[1])


def test_patches_favour_the_sparse_model(table, fit):
    assert table.best == "msp"
    assert table.free_energy["msp"] == fit.free_energy
    assert table.probability.sum() == pytest.approx(1)
    assert table.to_data_frame().index[0] == "msp"
    assert fit.complexity > table.fits["iid"].complexity + 2 * np.log(100)


@pytest.mark.parametrize("truth", ["iid", "msp"])
def test_the_generating_model_wins(forward, truth):
    info, times, wins = peb.simulate.sensors(meg=False), np.arange(-20, 80) / 200, []
    waves = 6e-8 * np.exp(-0.5 * ((times - np.c_[[0.1, 0.2]]) / 0.02) ** 2)
    for rng in map(np.random.default_rng, range(20)):
        if truth == "iid":
            stc = peb.simulate.diffuse(forward, waves, sfreq=200.0, tmin=-0.1, random_state=rng)
        else:
            stc = peb.simulate.patches(forward, rng.choice(mni(forward), 2), waves, sfreq=200.0, tmin=-0.1)
        evoked, cov = peb.simulate.recording(forward, info, stc, nave=100, random_state=rng)
        wins.append(peb.compare(evoked, forward, cov, models=["iid", "msp"]).best == truth)
    assert np.mean(wins) >= 0.9


def test_average_weighs_models_by_their_probability(eeg, forward):
    models = {"a": "iid", "b": peb.priors.IID(depth=0.05)}
    table = peb.compare(eeg[0], forward, eeg[1], models=models)
    odds = np.exp(table.free_energy["a"] - table.free_energy["b"])
    assert 0.01 < odds < 100
    expected = (odds * table.fits["a"].stc.data + table.fits["b"].stc.data) / (1 + odds)
    np.testing.assert_allclose(table.average().data, expected, atol=1e-20)


def test_the_right_head_wins_on_one_shared_reduction(forward):
    info = peb.simulate.sensors(montage=None)
    evoked, cov = respond(forward, info)
    info["dev_head_t"]["trans"][1, 3] += 0.012
    models = {"right": "msp", "moved": peb.Model(forward=peb.forward.template_forward(info, spacing="oct5"))}
    table = peb.compare(evoked, forward, cov, models=models)
    assert table.probability["right"] > 0.99
    assert isinstance(table.average(), mne.SourceEstimate)


def test_a_noise_component_raises_the_evidence_when_it_is_there(eeg, forward):
    evoked, cov = eeg
    evoked.data += np.random.default_rng(0).normal(0, 1e-6, evoked.data.shape)
    models = {"plain": "iid", "white": peb.Model(priors="iid", noise=[peb.priors.WhiteNoise()])}
    assert peb.compare(evoked, forward, cov, models=models).probability["white"] > 0.99


def test_separate_fits_to_the_same_data_compare(both, forward, fit, table):
    joined = peb.Comparison.from_fits({"msp": fit, "iid": peb.invert(both[0], forward, both[1], priors="iid")})
    assert joined.free_energy.to_dict() == table.free_energy[["msp", "iid"]].to_dict()


@pytest.mark.parametrize("change", ["window", "band", "channel", "covariance", "recording", "scale", "modes"])
def test_fits_to_different_data_are_refused(both, forward, info, fit, change):
    evoked, cov = {
        "channel": (both[0].copy().drop_channels("1"), both[1]),
        "covariance": (both[0], None),
        "recording": respond(forward, info, seed=1),
        "scale": mixed(*both, 10 * np.eye(info["nchan"])),
    }.get(change, both)
    options = {"window": {"tmax": 0.39}, "band": {"fmax": 60}, "modes": {"n_modes": (None, 2)}}.get(change, {})
    with pytest.raises(ValueError, match=r"different data.*peb\.compare"):
        peb.Comparison.from_fits({"a": fit, "b": peb.invert(evoked, forward, cov, priors="iid", **options)})
