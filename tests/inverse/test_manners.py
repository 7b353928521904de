"""Every public call leaves what it is given alone, and speaks only through MNE's logger."""

import warnings
from types import SimpleNamespace

import joblib
import mne
import numpy as np
import pytest

import peb
from peb import priors
from tests.priors.maps import balls
from tests.scenes import PLACES, truth, waveforms


@pytest.fixture(scope="module")
def given(both, forward, tmp_path_factory):
    """With a bad channel, projectors that are pending, offsets, and an epoch that reading from disk will drop."""
    evoked = both[0].copy().pick(np.r_[0:306:8, 306:367:2]).set_eeg_reference(projection=True)
    evoked.info["bads"] = evoked.ch_names[:1]
    cov = mne.pick_channels_cov(both[1], evoked.ch_names)
    noise = np.linalg.cholesky(cov.data) @ np.random.default_rng(0).standard_normal((len(cov.data), 1700))
    data = 5 * np.tile(evoked.data, 17) + noise + noise[:, :1]
    raw, path = mne.io.RawArray(data, evoked.info), tmp_path_factory.mktemp("given") / "a_raw.fif"
    raw.set_annotations(mne.Annotations(1.2, 0.1, "BAD_jump")).save(path)
    lazy = mne.io.read_raw(path)
    lazy.get_data(stop=1)  # MNE notes the file's type of number on the first read.
    events, options = np.c_[20:1500:200, [0] * 8, [1] * 8], {"baseline": None, "proj": False}
    return SimpleNamespace(
        evoked=evoked,
        cov=cov,
        forward=mne.pick_channels_forward(forward, evoked.ch_names),
        raw=raw,
        lazy_raw=lazy,
        epochs=mne.Epochs(raw, events, None, -0.1, 1.0, preload=True, **options),
        lazy_epochs=mne.Epochs(lazy, events, None, -0.1, 1.0, **options),
        meg=mne.pick_info(evoked.info, [1, 2, 3]),
        labels=peb.forward.template_labels(2),
        image=balls(),
        stc=truth(forward),
        variances=np.linspace(1, 2, forward["nsource"]),
        places=PLACES.copy(),
        waves=waveforms(evoked.times),
        bands={"alpha": [8, 13]},
    )


def run_everything(given):
    response, labels = (given.evoked, given.forward, given.cov), given.labels
    fit = peb.invert(*response)
    fit.stc, fit.std, fit.vector, fit.dspm, fit.sources, fit.probability  # noqa: B018
    maps = [priors.FMRI(given.image), priors.Variances(given.variances), priors.Patterns(given.stc.mean()), *labels]
    noise = [priors.EmptyRoom(given.lazy_raw), priors.Baseline(given.lazy_epochs), priors.WhiteNoise(), given.cov]
    peb.compare(*response, models={"maps": ["coh", *maps], "noise": peb.Model(priors="ebb", noise=noise)}).average()
    peb.invert([given.evoked] * 2, [given.forward] * 2, priors=priors.MSP(exclude=labels[:1], max_sources=2))
    peb.invert_group([given.evoked, given.lazy_epochs], given.forward, [given.cov, None], priors="iid")
    for data in (given.evoked, given.epochs, given.lazy_epochs, given.raw, given.lazy_raw):
        fit.apply(data), fit.apply(data, labels=labels), fit.power(data, given.bands, labels=labels)
        kinds = ["power", "covariance"] + ["correlation", "slope"] * (data is not given.evoked)
        peb.features.extract(fit, data, kinds, bands=given.bands, labels=labels)
        if data is not given.evoked:
            peb.invert(data, given.forward, priors="iid"), peb.noise.select_covariance(data)
    peb.features.extract(fit, given.lazy_epochs, ["power", "latency"], labels=labels, per_trial=True)
    peb.forward.template_forward(given.meg, spacing="oct5")
    peb.simulate.patches(given.forward, given.places, given.waves, sfreq=200.0)
    peb.simulate.diffuse(given.forward, given.waves, sfreq=200.0)
    peb.simulate.continuous(given.forward, given.evoked.info, given.stc)


def test_no_call_changes_what_it_is_given_or_prints_at_the_level_of_warnings(given, capfd):
    before = {name: joblib.hash(value) for name, value in vars(given).items()}
    capfd.readouterr()
    with mne.use_log_level("warning"), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        run_everything(given)
    assert [name for name, value in vars(given).items() if joblib.hash(value) != before[name]] == []
    assert (*capfd.readouterr(), [str(each.message) for each in warned]) == ("", "", [])


def test_decisions_are_logged_through_mnes_logger_and_go_where_that_goes(given, tmp_path, capfd):
    mne.set_log_file(tmp_path / "mne.log")
    try:
        with mne.use_log_level("info"):
            peb.invert(given.lazy_epochs, given.forward, priors="iid")
    finally:
        mne.set_log_file(None)
    logged = (tmp_path / "mne.log").read_text()
    assert all(words in logged for words in ("peb: EEG has rank 30", "is known as if from", "peb: fitting"))
    assert tuple(capfd.readouterr()) == ("", "")
