import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import peb
from peb.forward import anatomy
from peb.inverse.head_search import search_head
from tests.scenes import assert_finds_both, respond


@given(st.floats(-4, 4), st.floats(0.2, 5))
def test_a_gaussian_likelihood_gives_the_exact_posterior_and_evidence(centre, width):
    head = search_head(lambda values: norm.logpdf(values["a"], centre, width), {"a": 2.0})
    assert head.values["a"] == pytest.approx(centre * 4 / (4 + width**2), abs=1e-6)
    assert head.deviations["a"] == pytest.approx((1 / 4 + 1 / width**2) ** -0.5)
    evidence = norm.logpdf(head.values["a"], centre, width) - head.cost
    assert evidence == pytest.approx(norm.logpdf(centre, 0, np.hypot(2, width)))


def test_a_moved_helmet_is_found_and_raises_the_evidence(forward):
    info = peb.simulate.sensors(montage=None)
    info["dev_head_t"]["trans"][2, 3] += 0.008
    evoked, cov = respond(peb.forward.template_forward(info, spacing="oct5"), info, nave=2000)
    table = peb.compare(evoked, forward, cov, models={"given": "msp", "fitted": peb.Model(fit_head=True)})
    head = table.fits["fitted"].head.set_index("parameter")
    assert table.best == "fitted"
    assert head.loc["shift_z_mm", "estimate"] < -2
    assert "log_skull" not in head.index
    assert_finds_both(table.fits["fitted"], forward)


def test_the_skulls_conductivity_is_found_from_meg_and_eeg(forward, info, tmp_path, monkeypatch):
    monkeypatch.setenv("PEB_CACHE", str(tmp_path))
    monkeypatch.setattr(anatomy, "CONDUCTIVITY", (0.3, 0.015, 0.3))
    evoked, cov = respond(peb.forward.template_forward(info, spacing="oct5"), info, nave=2000)
    peb.invert(evoked, forward, cov, fit_head="skull").save(tmp_path / "a-peb.h5")
    assert peb.read_inversion(tmp_path / "a-peb.h5").head["estimate"].item() == pytest.approx(np.log(2.5), abs=0.35)


@pytest.mark.parametrize(("fit_head", "message"), [("skull", "add EEG"), ("scalp", "choose from")])
def test_what_cannot_be_estimated_is_refused(both, forward, fit_head, message):
    with pytest.raises(ValueError, match=message):
        peb.invert(both[0].copy().pick("meg"), forward, both[1], fit_head=fit_head)
