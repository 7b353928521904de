from functools import partial

import mne
import numpy as np
import pytest

import peb
from peb import reml
from peb.priors import MSP, Patterns, Variances


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tmin": 50, "tmax": 250}, "seconds rather than milliseconds"),
        ({"tmax": 250}, "seconds rather than milliseconds"),
        ({"tmin": 0.2, "tmax": 0.1}, "empty"),
        ({"tmin": "early"}, "number in seconds"),
        ({"fmin": 30, "fmax": 10}, "fmin < fmax"),
        ({"fmin": 300}, "band .* is empty"),
        ({"n_modes": (100, None)}, "rank 60"),
        ({"n_modes": (None, 500)}, "temporal modes"),
        ({"n_modes": 5}, "spatial, temporal"),
        ({"rank": 500}, "up to {'eeg': 61}"),
        ({"rank": "full"}, "positive integers"),
        ({"baseline": "yes"}, "'auto', None or"),
        ({"baseline": (-200, 0)}, "baseline .* milliseconds"),
        ({"orientation": "normal"}, "fixed, loose, free"),
        ({"priors": "loreta"}, "Unknown prior 'loreta'; choose from msp"),
        ({"priors": []}, "empty"),
        ({"priors": np.ones(3)}, "Variances or Patterns"),
        ({"priors": ["msp", MSP()]}, "two sparse"),
        ({"priors": Variances(np.ones(7))}, "a row for each of the 2052"),
        ({"priors": Variances(-np.ones(2052))}, "square it"),
        ({"priors": Variances(np.zeros(2052))}, "no source that the sensors can see"),
        ({"priors": Patterns(np.full(2052, np.nan))}, "NaN"),
        ({"priors": Patterns(np.eye(2052))}, "limit of 2000"),
        ({"priors": mne.Label([99999], hemi="lh", name="far")}, "'far' holds no source"),
        ({"priors": mne.Label([0], hemi="lh", subject="other")}, "of subject 'other'"),
        ({"noise": "white"}, "WhiteNoise"),
        ({"prior": "iid"}, "Unknown option 'prior'"),
    ],
)
def test_bad_options_are_named(eeg, forward, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        peb.invert(eeg[0], forward, eeg[1], **options)


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1), (2, 1, 0)])
def test_arguments_in_the_wrong_order(eeg, forward, order):
    with pytest.raises(TypeError, match=r"\(evoked, forward, noise_cov\)"):
        peb.invert(*((eeg[0], forward, eeg[1])[at] for at in order))


def test_no_channel_in_common(eeg, forward):
    with pytest.raises(ValueError, match="no good channel in common with the forward model"):
        peb.invert(eeg[0].rename_channels(lambda name: f"E{name}"), forward)


def test_nan_in_a_good_channel_is_named(eeg, forward):
    eeg[0].data[4, 7] = np.nan
    with pytest.raises(ValueError, match=r"Channel 5 holds NaN .* info\['bads'\]"):
        peb.invert(eeg[0], forward, eeg[1])


@pytest.mark.parametrize("everywhere", [0, 1e-6])
def test_data_that_are_all_zeros_once_referenced(eeg, forward, everywhere):
    eeg[0].data[:] = everywhere * np.cos(50 * eeg[0].times)
    with pytest.raises(ValueError, match="all zeros"):
        peb.invert(eeg[0], forward, eeg[1])


@pytest.mark.parametrize(
    ("entries", "value", "message"),
    [
        (([-1], [-2]), 1e-9, "not symmetric"),
        (([-1, -2], [-2, -1]), 1e-9, "semi-definite"),
        (([-1], [-1]), np.nan, "NaN"),
    ],
)
def test_a_matrix_that_is_no_covariance(eeg, forward, entries, value, message):
    eeg[1]["data"][entries] = value
    with pytest.raises(ValueError, match=message):
        peb.invert(eeg[0], forward, eeg[1])


def test_current_source_density(eeg, forward):
    with pytest.raises(ValueError, match="current source density"):
        peb.invert(mne.preprocessing.compute_current_source_density(eeg[0]), forward)


def test_orientations_that_the_forward_model_lacks(eeg, forward, volume):
    with pytest.raises(ValueError, match="needs a free forward model"):
        peb.invert(eeg[0], mne.convert_forward_solution(forward, force_fixed=True), orientation="loose")
    with pytest.raises(ValueError, match="no normal"):
        peb.invert(eeg[0], volume, orientation="fixed")


@pytest.fixture(scope="module")
def too_many_channels():
    return mne.EpochsArray(np.ones((2, 5001, 3)), mne.create_info(5001, 200.0, "eeg"), tmin=-0.01)


@pytest.mark.parametrize("call", ["invert", "compare", "invert_group"])
@pytest.mark.parametrize("what", ["5001 channels", "500001 sources", "2001 components"])
def test_problems_past_the_limits_are_refused_before_any_data_are_read(
    eeg, forward, too_many_channels, monkeypatch, call, what
):
    fine = mne.EpochsArray([eeg[0].data] * 2, eeg[0].info, tmin=eeg[0].tmin)
    data = too_many_channels if "channels" in what else fine
    head = mne.Forward(forward, nsource=500_001) if "sources" in what else forward
    priors = [mne.Label([0], hemi="lh")] + [Variances(np.ones((2052, 2000)))] * ("components" in what)
    for reader in ("average", "get_data"):
        monkeypatch.setattr(mne.BaseEpochs, reader, lambda *_, **__: pytest.fail("The data were read."))
    arguments = ([fine, data], [forward, head]) if call == "invert_group" else (data, head)
    with pytest.raises(ValueError, match=f"{what} are past the limit"):
        getattr(peb, call)(*arguments, **{"models": {"a": priors}} if call == "compare" else {"priors": priors})


def test_arrays_past_the_limits_are_refused_before_they_are_looked_at():
    huge, one = np.broadcast_to(np.nan, (10_001, 10_001)), reml.Diagonal(np.ones(1))
    for call in (
        reml.Dense,
        partial(reml.estimate, components=[one], n_samples=1),
        partial(reml.posterior, huge, huge),
    ):
        with pytest.raises(ValueError, match="10001 rows, past the limit of 10000"):
            call(huge)
    with pytest.raises(ValueError, match=r"5001 components.*limit of 5000"):
        reml.estimate(np.full((1, 1), np.nan), [one] * 5001, n_samples=1)


def test_data_of_another_ctf_grade_than_the_forward_model(both, forward):
    evoked = both[0].copy().pick("mag")
    for channel in evoked.info["chs"]:
        channel["coil_type"] = int(channel["coil_type"]) | 3 << 16
    with pytest.raises(ValueError, match=r"grade 3 and the forward model has grade 0; call apply_gradient_comp"):
        peb.invert(evoked, forward)


def test_epochs_that_were_all_dropped(eeg, forward):
    epochs = mne.EpochsArray([eeg[0].data], eeg[0].info).drop([0])
    with pytest.raises(ValueError, match="All epochs were dropped"):
        peb.invert(epochs, forward)


def test_a_real_forward_model_of_another_ctf_grade(data):
    raw = mne.io.read_raw_fif(data / "ctf" / "compensated_raw.fif", preload=True)
    forward = peb.forward.template_forward(raw.info, spacing="ico3")
    assert peb.invert(raw, forward, priors="iid").variance_explained > 0.5
    raw.apply_gradient_compensation(0)
    with pytest.raises(ValueError, match=r"grade 0 and the forward model has grade 3; call apply_gradient_comp"):
        peb.invert(mne.EvokedArray(raw.get_data(), raw.info), forward)


@pytest.mark.parametrize("options", [{"widths_mm": (0.003,)}, {"widths_mm": 5}, {"max_sources": 0}])
def test_sparse_priors_that_make_no_sense(options):
    with pytest.raises(ValueError, match=r"width|max_sources"):
        MSP(**options)
