import json
import pickle
from copy import replace

import mne
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import peb
from peb.cli import main
from peb.inverse.inputs import Entry
from peb.inverse.validation import flips, halves
from tests.scenes import PLACES, mni

TIMES = np.arange(-10, 20) / 200
WAVE = 60e-9 * np.exp(-0.5 * ((TIMES - 0.05) / 0.015) ** 2)


@pytest.fixture(scope="module")
def head(cache):
    """Half of a cap, and few sources."""
    info = peb.simulate.sensors(meg=False)
    info = mne.pick_info(info, np.arange(0, info["nchan"], 2))
    return info, peb.forward.template_forward(info, spacing="ico3")


def trials(head, odd=PLACES[1], even=PLACES[1], signs=(1, 1), count=24):
    """With one source, at a position and with a sign of its own in the odd and the even trials."""
    info, forward = head
    stcs = [peb.simulate.patches(forward, each, WAVE, sfreq=200.0, tmin=TIMES[0], width_mm=0) for each in (odd, even)]
    fields = [peb.simulate.recording(forward, info, each, nave=10**12, random_state=0)[0].data for each in stcs]
    data = np.array([signs[at % 2] * fields[at % 2] for at in range(count)])
    noise = np.random.default_rng(0).normal(0, np.abs(fields[0]).max() / 4, data.shape)
    return mne.EpochsArray(data + noise, info, tmin=TIMES[0])


@pytest.fixture(scope="module")
def checked(head):
    fit = peb.invert(trials(head), head[1])
    fit.validate()
    return fit


def test_a_true_source_passes_every_check(checked, head):
    found = checked.validate()
    first = found.to_data_frame().iloc[0]
    assert found.sources["source"].tolist() == checked.sources["source"].tolist()
    assert max(first["odd_mm"], first["even_mm"]) < 20
    assert (first["p"], first["correlation"] > 0.9, found.map_correlation > 0.5, found.notes) == (0.001, True, True, ())
    ((times, moments),) = found.time_courses.values()
    assert np.corrcoef(moments[0].mean(axis=0), np.interp(times, TIMES, WAVE))[0, 1] > 0.95
    assert moments[0].max() == pytest.approx(WAVE.max(), rel=0.5)
    table = peb.compare(trials(head), head[1], models=["msp", "iid"], held_out=True)
    np.testing.assert_allclose(found.held_out_error, table.held_out_error, rtol=1e-3)
    assert all(words in repr(found) for words in ("minimum norm", "odd_mm", "0.001"))


def test_the_result_is_kept_and_reported(checked, tmp_path):
    assert checked.validate() is checked.validation is checked[checked.only.name].validate()
    lines = peb.report.plot_validation(checked.validation, Figure()).axes[1].lines
    np.testing.assert_allclose(lines[1].get_ydata(), 1e9 * checked.validation.time_courses["1"].moments[0, 1])
    checked.report(tmp_path / "a.html")
    replace(checked, validator=None).report(tmp_path / "b.html")
    shown, plain = ((tmp_path / name).read_text(encoding="utf-8") for name in ("a.html", "b.html"))
    assert ("Corrected p" in shown, "fit.validate()" in shown) == (True, False)
    assert ("Corrected p" in plain, "fit.validate()" in plain) == (False, True)
    assert shown.count("<img") == plain.count("<img") + 1


def few(epochs):
    """Too few channels to hold any out, which spares those refits."""
    return epochs.pick(range(0, 30, 2))


def test_halves_with_different_sources_disagree(head):
    fit = peb.invert(few(trials(head, odd=PLACES[1], even=PLACES[1] * [-1, 1, 1])), head[1])
    found = fit.validate()
    right = mni(head[1])[found.sources["source"][0], 0] > 0
    own, other = found.sources.loc[0, ["odd_mm", "even_mm"] if right else ["even_mm", "odd_mm"]]
    assert own < 25 < 45 < other
    assert found.map_correlation < 0.3
    assert found.held_out_error.isna().all()
    assert found.notes == ("No sensors were held out: that needs 16 channels and there are 15.",)


def test_halves_of_opposite_sign_correlate_negatively(head):
    found = peb.invert(few(trials(head, signs=(3, -1))), head[1]).validate()
    assert found.sources["correlation"][0] < -0.8


def test_stimuli_that_alternate_go_into_both_halves(head):
    events = np.c_[100 * np.arange(8), [0] * 8, [1, 2] * 4]
    epochs = mne.EpochsArray(trials(head, count=8).get_data(), head[0], events)
    odd, even = (halves._half(Entry("a", epochs, None), first).recording.events for first in range(2))
    assert odd[:, 2].tolist() == even[:, 2].tolist() == [1, 2, 1, 2]
    assert not set(odd[:, 0]) & set(even[:, 0])


def test_runs_and_conditions_are_validated_together_and_a_pickle_keeps_the_seed(head):
    # With ten trials, chance draws the data's own signs now and then.
    runs = [few(trials(head, signs=(3, 3), count=10))[part] for part in (slice(0, 4), slice(4, 10))]
    fit = peb.invert(runs, [head[1]] * 2)
    runs.clear()
    again = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(fit.validate().sources, again.validate().sources)
    assert fit.validation.sources["p"][0] < 0.02


def test_each_condition_has_its_own_mean_and_time_courses(head):
    # Pooled, the two responses would cancel.
    conditions = [few(trials(head, signs=(2 * sign, 2 * sign))) for sign in (1, -1)]
    found = peb.invert([conditions[0][:12], conditions[1][12:].crop(tmax=0.08)], head[1]).validate()
    up, down = (each.moments[0].mean() for each in found.time_courses.values())
    assert up * down < 0
    assert found.sources["p"][0] < 0.01


def test_a_check_that_the_data_do_not_allow_is_named(head):
    epochs = few(trials(head))
    average = peb.invert(epochs.average(), head[1], priors="iid").validate()
    assert "need Epochs" in repr(average)
    assert np.isnan(average.map_correlation)
    total = peb.invert(epochs, head[1], priors="msp", activity="total").validate()
    assert "no sign to flip" in repr(total)
    assert total.sources["p"].isna().all()
    assert total.sources["odd_mm"].notna().all()


@pytest.mark.parametrize(
    "change", [lambda x: x.drop([0, 1]), lambda x: x.crop(tmax=0.02), lambda x: x.info["bads"].append(x.ch_names[0])]
)
def test_inputs_that_were_changed_in_place_are_refused(head, change):
    epochs = trials(head)
    fit = peb.invert(epochs, head[1], priors="iid", tmax=0.08)
    change(epochs)
    with pytest.raises(ValueError, match=r"changed in place.*fit again"):
        fit.validate()


def test_a_fit_without_its_data_is_refused(checked, head, tmp_path):
    checked.save(tmp_path / "a-peb.h5")
    group = peb.invert_group([trials(head).average()] * 2, head[1], priors="iid")
    for fit in (peb.read_inversion(tmp_path / "a-peb.h5"), group.fits[0]):
        with pytest.raises(ValueError, match=r"lacks its data; fit them with peb\.invert"):
            fit.validate()


def test_the_command_prints_and_reports_the_validation(head, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    few(trials(head)).save("a-epo.fif")
    head[1].save("a-fwd.fif")
    words = ["invert", "a-epo.fif", "--forward", "a-fwd.fif", "--validate", "--overwrite"]
    assert main([*words, "--json", "--report", "a.html"]) == 0
    printed = json.loads(capsys.readouterr().out)["validation"]
    assert (printed["sources"][0]["p"], printed["held_out_error"]) == (0.001, {"fit": None, "minimum norm": None})
    assert "Corrected p" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert main(words) == 0
    assert f"maps correlate {printed['map_correlation']:.2f}" in capsys.readouterr().out


def toy(rng, count=12):
    """Five positions with a field each, and trials of noise that is coloured, heavy-tailed and unequal."""
    gain, positions = rng.standard_normal((5, 1, 8)), 0.05 * np.arange(5)[:, None] * [1, 0, 0]
    noise = rng.standard_normal((8, 8)) @ rng.standard_t(3, (count, 8, 4)) / [1, 2, 4, 8]
    return noise * rng.lognormal(0, 0.5, (count, 1, 1)), gain, positions


def test_in_pure_noise_the_best_position_has_a_uniform_p_value():
    rng, least = np.random.default_rng(0), []
    for seed in range(400):
        noise, gain, positions = toy(rng)
        each = (flips.p_values([noise], gain, positions, [row], np.random.default_rng(seed)) for row in range(5))
        least.append(min(each)[0])
    assert np.mean(np.array(least) <= 0.05) < 0.08
    assert np.mean(least) == pytest.approx(0.5, abs=0.05)


def test_a_source_gets_no_credit_for_the_field_of_another():
    rng = np.random.default_rng(0)
    noise, gain, positions = toy(rng, count=60)
    gain[1] = gain[0] + 0.2 * rng.standard_normal(8)
    data = [noise + 20 * gain[0].T / [1, 2, 4, 8]]
    (alone,), both = (flips.p_values(data, gain, positions, rows, rng) for rows in ([1], [0, 1]))
    assert max(alone, both[0]) < 0.01
    assert both[1] > 0.2


def test_no_p_value_is_below_what_the_number_of_trials_allows():
    noise, gain, positions = toy(rng := np.random.default_rng(0), count=4)
    (p,) = flips.p_values([noise + 1e3 * gain[0].T], gain, positions, [0], rng)
    assert p == pytest.approx(2 / 2**4, abs=0.03)
