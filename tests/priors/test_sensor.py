import mne
import numpy as np
import pytest

import peb
from peb.priors import Baseline, EmptyRoom, NoiseCovariance, Sensors
from peb.sensors.channels import Channels
from tests.scenes import assert_finds_both, projector


def sensors_of(info, band=(1, 40)):
    return Sensors(Channels(tuple(info.ch_names), tuple(info.get_channel_types())), info, band)


@pytest.fixture(scope="module")
def room(info):
    """Six patterns of slow interference and one of a 70 Hz hum, on every channel, over faint white noise."""
    rng = np.random.default_rng(0)
    scales = np.select([np.equal(info.get_channel_types(), kind) for kind in ("mag", "grad")], [4e-14, 25e-13], 1e-6)
    patterns = scales[:, None] * rng.standard_normal((len(scales), 7))
    slow = mne.filter.filter_data(rng.standard_normal((6, 6000)), info["sfreq"], 2, 20)
    courses = np.vstack([slow, 5 * np.sin(2 * np.pi * 70 * np.arange(6000) / info["sfreq"])])
    data = patterns @ courses + 0.01 * scales[:, None] * rng.standard_normal((len(scales), 6000))
    return mne.io.RawArray(data, info), patterns, slow


@pytest.fixture
def disturbed(both, room):
    evoked, rows = both[0].copy(), mne.pick_types(both[0].info, meg=True)
    courses = mne.filter.filter_data(np.random.default_rng(1).standard_normal((6, 1000)), 200, 2, 20)
    evoked.data[rows] += 0.3 * room[1][rows, :6] @ courses[:, 400:500]
    return evoked


def test_an_empty_room_gets_the_band_of_the_data_and_touches_no_eeg(room, info):
    (matrix,) = EmptyRoom(room[0]).covariances(sensors_of(info, (0, 40))).values()
    meg = mne.pick_types(info, meg=True)
    expected = np.cov(room[1][meg, :6] @ room[2])
    scales = np.outer(*[np.sqrt(np.diag(expected))] * 2)
    np.testing.assert_allclose(matrix[np.ix_(meg, meg)] / scales, expected / scales, atol=0.1)
    assert not matrix[mne.pick_types(info, eeg=True)].any()


@pytest.mark.parametrize("as_covariance", [False, True])
def test_interference_is_put_down_to_the_empty_room(disturbed, both, forward, room, as_covariance):
    source = mne.compute_raw_covariance(room[0].copy().filter(1, 40)) if as_covariance else room[0]
    models = {"plain": "msp", "room": peb.Model(noise=[peb.priors.WhiteNoise(), EmptyRoom(source)])}
    table = peb.compare(disturbed, forward, both[1], models=models)
    assert table.free_energy["room"] > table.free_energy["plain"] + 100
    assert_finds_both(table.fits["room"], forward)
    assert table.fits["room"].hyperparameters.set_index("component").loc["empty room", "share"] > 0.1
    assert table.fits["room"].modalities["variance_explained"].min() > 0.4


def test_what_a_projector_removes_from_the_data_is_removed_from_the_empty_room(disturbed, both, forward, room):
    names, rows = disturbed.copy().pick("mag").ch_names, mne.pick_types(disturbed.info, meg="mag")
    vector = np.random.default_rng(2).standard_normal(len(rows))
    evoked = disturbed.add_proj(projector(names, vector / np.linalg.norm(vector))).apply_proj()
    loud = room[0].copy()
    loud[rows] = loud.get_data(rows) + 1e-11 * np.outer(vector, np.sin(60 * loud.times))
    energies = [
        peb.invert(evoked, forward, both[1], priors="iid", noise=EmptyRoom(raw)).free_energy for raw in (room[0], loud)
    ]
    assert energies[0] == pytest.approx(energies[1], abs=0.01)


def test_a_channel_that_is_bad_in_the_empty_room_is_left_out(both, forward, room):
    raw = room[0].copy()
    raw.info["bads"] = [raw.ch_names[3], raw.ch_names[-1]]
    raw[3] = np.nan
    used = peb.invert(both[0], forward, both[1], priors="iid", noise=EmptyRoom(raw)).filter.channels.names
    assert set(raw.ch_names) - set(used) == {raw.ch_names[3]}


def test_a_baseline_holds_only_the_samples_before_zero(info):
    data = np.random.default_rng(0).standard_normal((40, info["nchan"], 100)) * np.where(np.arange(100) < 50, 1, 9)
    epochs = mne.EpochsArray(data, info, tmin=-0.25)
    (matrix,) = Baseline(epochs).covariances(sensors_of(info, (0, 100))).values()
    assert np.diag(matrix).mean() == pytest.approx(1, abs=0.05)


def test_the_baselines_of_averages_are_pooled_as_the_noise_of_single_trials(info):
    trials = np.random.default_rng(0).standard_normal((40, info["nchan"], 100)) + 9 * (np.arange(100) > 50)
    few, many = (mne.EpochsArray(each, info, tmin=-0.25).average() for each in (trials[:4], 3 * trials[4:]))
    for source, variance in ((few, 1), (many, 9), ([few, many], 5)):
        (matrix,) = Baseline(source).covariances(sensors_of(info, (0, 100))).values()
        assert np.diag(matrix).mean() == pytest.approx(variance, rel=0.06)
    many.info["bads"] = many.ch_names[:1]
    assert Baseline([few, many]).unknown(sensors_of(info).channels) == {many.ch_names[0]}
    with pytest.raises(ValueError, match="no samples before 0 s"):
        Baseline([few, few.copy().crop(0)]).covariances(sensors_of(info))
    for source, message in (([], "is an empty list"), ([few, "a-ave.fif"], "holds a str")):
        with pytest.raises(TypeError, match=message):
            Baseline(source)


def test_a_covariance_as_a_component_does_the_work_of_one_that_whitens(both, forward):
    models = {"white": "msp", "own": peb.Model(noise=both[1]), "named": peb.Model(noise=Baseline(both[1]))}
    table = peb.compare(both[0], forward, models=models)
    assert table.free_energy["own"] == pytest.approx(table.free_energy["named"])
    assert table.free_energy["own"] > table.free_energy["white"] + 10
    assert_finds_both(table.fits["own"], forward)


def test_noise_that_does_not_suit_the_data_is_refused(eeg, forward, room, info):
    with pytest.raises(ValueError, match="no good mag or grad channel in common"):
        peb.invert(eeg[0], forward, eeg[1], noise=EmptyRoom(room[0]))
    with pytest.raises(TypeError, match="is a str; pass an mne"):
        NoiseCovariance("room-cov.fif")
    with pytest.raises(ValueError, match="no samples before 0 s"):
        Baseline(room[0]).covariances(sensors_of(info))
    filtered = {"proc_history": [{"max_info": {"sss_info": {"nfree": 70}}}]}
    with pytest.raises(ValueError, match="Maxwell-filtered and the noise 'empty room' was not"):
        EmptyRoom(room[0]).covariances(Sensors(sensors_of(info).channels, filtered, (1, 40)))
