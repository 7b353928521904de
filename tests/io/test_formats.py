"""Files of other names and makers, and the choice of conditions in them."""

from datetime import UTC, datetime
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import savemat

from peb.io.formats import read_data, read_noise
from peb.io.runs import Choice, read_runs
from tests.scenes import PLACES

TAGS = {"auditory/left": 1, "auditory/right": 2, "visual/left": 3, "007": 4, "unused": 5}


@pytest.fixture
def epochs(cap, invert):
    """Eight trials whose sizes tell them apart."""
    events = np.c_[200 * np.arange(8), np.zeros(8, int), np.tile([1, 2, 3, 4], 2)]
    data = cap[0].data * np.arange(1, 9)[:, None, None]
    return mne.EpochsArray(data, cap[0].info, events, cap[0].tmin, TAGS, on_missing="ignore")


def assert_holds(recording, expected):
    assert isinstance(recording, mne.Evoked) == isinstance(expected, mne.Evoked)
    np.testing.assert_allclose(recording.get_data(), expected.get_data(), atol=1e-10)
    np.testing.assert_allclose(recording.times, expected.times, atol=1e-6)


@pytest.mark.parametrize("name", ["plain.fif", "plain.fif.gz", "raw-epo-ave-cov.fif", "UPPER.FIF", "no ending"])
def test_a_fif_file_is_read_by_its_content(cap, epochs, name):
    raw, packed = mne.io.RawArray(cap[0].data, cap[0].info), ".gz" * name.endswith(".gz")
    for kind, content in {"ave": cap[0], "epo": epochs, "raw": raw, "cov": cap[1]}.items():
        content.save(f"a_{kind}.fif{packed}")
        path = Path(f"a_{kind}.fif{packed}").replace(name)
        if kind == "cov":
            np.testing.assert_allclose(read_noise(path).data, content.data)
        else:
            assert_holds(*read_data(path), content)


def test_eeglab_epochs_without_positions_need_a_montage_and_then_find_the_source(invert, cap, epochs, coarse):
    def records(**columns):
        return np.rec.fromarrays([np.array(each, object) for each in columns.values()], names=list(columns))

    # Copies of one average differ only by the response, which would then be their noise.
    noise = np.random.default_rng(0).standard_normal((8, 61, 100))
    epochs = mne.EpochsArray(
        cap[0].data + 2e-8 * noise, epochs.info, epochs.events, epochs.tmin, TAGS, on_missing="ignore"
    )
    data, names = 1e6 * epochs.get_data().transpose(1, 2, 0), ["tone", "beep"] * 4
    content = {"data": data, "nbchan": 61, "pnts": 100, "trials": 8, "srate": 200.0, "xmin": -0.1, "xmax": 0.395}
    content["chanlocs"] = records(labels=epochs.ch_names)
    content["event"] = records(type=names, latency=21.0 + 100 * np.arange(8), epoch=np.arange(1.0, 9))
    content["epoch"] = records(event=np.arange(1.0, 9), eventtype=names, eventlatency=np.zeros(8))
    savemat("a.set", {"EEG": content}, appendmat=False)
    assert_holds(*read_data("a.set"), epochs)
    assert "61 of 61 electrodes have no position" in invert.refusal("a.set", forward=None)
    assert "--montage" in invert.refusal("a.set", None, "--montage", "biosemi16", forward=None)
    invert("a.set", cap[1], "--montage", "easycap-M10", "--condition", "tone", "--tmin", "0.15", forward=None)
    (peak,) = invert.printed["peaks"]
    assert peak["condition"] == "tone"
    assert np.linalg.norm([peak[axis] for axis in ("x_mm", "y_mm", "z_mm")] - PLACES[1]) < 25


def test_a_besa_average_takes_its_positions_from_a_file(invert, cap):
    header = "Npts= 100 TSB= -100 DI= 5 SB= 1 SC= 200 Nchan= 61 SegmentName= tone\n" + " ".join(cap[0].ch_names)
    np.savetxt("a.avr", 1e6 * cap[0].data, header=header, comments="")
    cap[0].get_montage().save("cap-dig.fif")
    ((evoked,),) = read_runs(["a.avr"], Choice(montage="cap-dig.fif", conditions=["tone"]))
    assert_holds(evoked, cap[0])
    places = [[channel["loc"][:3] for channel in each.info["chs"]] for each in (evoked, cap[0])]
    np.testing.assert_allclose(*places, atol=1e-6)


def test_fieldtrip_data_keep_their_times_and_come_in_volts(invert, cap, epochs):
    pytest.importorskip("pymatreader")

    def cells(values):
        return np.fromiter(values, object)

    labels = cells(epochs.ch_names)
    savemat("a.mat", {"erp": {"label": labels, "time": cap[0].times, "avg": 1e6 * cap[0].data}, "other": 1})
    assert "add --info RECORDING, or for EEG --montage" in invert.refusal("a.mat")
    assert_holds(*read_data("a.mat", electrodes=True), cap[0])
    cap[0].save("original-ave.fif")
    trials = {"time": cells([epochs.times] * 8), "trial": cells(epochs.get_data())}
    savemat("b.mat", {"data": {"label": labels, "fsample": 200.0, **trials}})
    (read,) = read_data("b.mat", "original-ave.fif")
    assert_holds(read, epochs)
    assert read.get_montage() is not None


def test_an_mff_average_keeps_the_time_of_its_event(invert):
    mffpy = pytest.importorskip("mffpy")
    data = np.random.default_rng(0).standard_normal((33, 100), np.float32)
    writer, samples = mffpy.Writer("a.mff"), mffpy.bin_writer.BinWriter(sampling_rate=200)
    samples.add_block(data)
    writer.addxml("fileInfo", recordTime=datetime(2020, 1, 1, tzinfo=UTC))
    writer.add_coordinates_and_sensor_layout("HydroCel GSN 32 1.0")
    writer.addbin(samples)
    segment = {"status": "good", "beginTime": 0, "endTime": 500_000, "evtBegin": 100_000, "evtEnd": 100_000}
    writer.addxml("categories", categories={"tone": [segment | {"name": "Average"}]})
    writer.addxml("historyEntries", entries=[{"name": "mean", "method": "Averaging", "settings": [], "results": []}])
    writer.write()
    (evoked,) = read_data("a.mff")
    assert evoked.comment == "tone"
    assert_holds(evoked, mne.EvokedArray(1e-6 * data, evoked.info, tmin=-0.1))


def test_a_tag_pools_trials_as_in_mne(epochs):
    epochs.save("a-epo.fif")
    (run,) = read_runs(["a-epo.fif"], Choice(conditions=["left/visual", "auditory", "007"]))
    for chosen, name in zip(run, ["left/visual", "auditory", "007"], strict=True):
        assert_holds(chosen, epochs[name])
        assert chosen.average().comment == name
    assert [each.average().comment for each in read_runs(["a-epo.fif"], Choice())[0]] == list(TAGS)[:4]
    with pytest.raises(ValueError, match="would both count 'auditory/left'"):
        read_runs(["a-epo.fif"], Choice(conditions=["auditory", "left"]))


def test_a_tag_picks_averages_and_leaves_them_apart(epochs):
    mne.write_evokeds("a-ave.fif", [epochs[name].average() for name in list(TAGS)[:4]])
    (run,) = read_runs(["a-ave.fif"], Choice(conditions=["left"]))
    assert [evoked.comment for evoked in run] == ["auditory/left", "visual/left"]
