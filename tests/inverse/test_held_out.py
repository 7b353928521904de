import numpy as np
import pytest

import peb
from tests.scenes import respond, truth


def test_the_right_model_predicts_as_well_as_the_true_field(eeg, forward, falls_short):
    evoked, cov = respond(forward, eeg[0].info, nave=3000)
    table = peb.compare(evoked, forward, cov, models=["msp", "iid"], held_out=True, rank=59, head_error_mm=1)
    clean = peb.simulate.recording(forward, evoked.info, truth(forward), nave=10**9)[0]
    measured, clean = (each.set_eeg_reference().apply_baseline().crop(0).data for each in (evoked, clean))
    noise = np.sum((measured - clean) ** 2) / np.sum(measured**2)
    assert table.held_out_error["msp"] == pytest.approx(noise, rel=0.5)
    assert "held_out_error" in repr(table)
    falls_short("The error is 1.4 times that of a minimum norm.")
    # A minimum norm also predicts the part of the noise that comes from the brain.
    assert table.held_out_error["msp"] < 1.15 * table.held_out_error["iid"]


def test_independent_noise_cannot_be_predicted(eeg, forward):
    eeg[0].data = np.random.default_rng(0).normal(0, 1e-6, eeg[0].data.shape)
    model = peb.Model(priors="ebb", fit_head="skull")
    assert peb.compare(eeg[0], forward, models={"a": model}, held_out=True).held_out_error["a"] > 0.995


def test_too_few_channels_are_refused(eeg, forward):
    with pytest.raises(ValueError, match="needs 16 channels"):
        peb.compare(eeg[0].pick(range(12)), forward, eeg[1], models=["iid"], held_out=True)
