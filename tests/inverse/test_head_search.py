import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import multivariate_normal

import peb
from peb.anatomy import fsaverage
from peb.inverse.head_search import search_head
from tests.scenes import assert_finds_both, respond


@given(st.integers(0, 10**6))
def test_a_gaussian_likelihood_gives_the_exact_posterior_and_evidence(seed):
    rng, scales = np.random.default_rng(seed), {"a": 2.0, "b": 1.0, "c": 3.0}
    root, centre, prior = rng.standard_normal((3, 5)), rng.uniform(-1, 1, 3), np.diag([4.0, 1, 9])
    likelihood = multivariate_normal(centre, root @ root.T)
    head = search_head(lambda values: likelihood.logpdf([*values.values()]), scales)
    gain = prior @ np.linalg.inv(prior + likelihood.cov)
    np.testing.assert_allclose([*head.values.values()], gain @ centre, atol=1e-6)
    np.testing.assert_allclose([*head.deviations.values()], np.sqrt(np.diag(prior - gain @ prior)))
    evidence = multivariate_normal.logpdf(centre, cov=prior + likelihood.cov)
    assert likelihood.logpdf(gain @ centre) - head.cost == pytest.approx(evidence)


def test_a_moved_helmet_is_found_and_raises_the_evidence(falls_short):
    info = peb.simulate.sensors(montage=None)
    forward = peb.forward.template_forward(info, spacing="oct5")
    info["dev_head_t"]["trans"][2, 3] += 0.008
    evoked, cov = respond(peb.forward.template_forward(info, spacing="oct5"), info, nave=2000)
    models = {"given": "msp", "fitted": peb.Model(fit_head=True)}
    table = peb.compare(evoked, forward, cov, models=models, head_error_mm=2)
    head = table.fits["fitted"].head.set_index("parameter")
    assert table.best == "fitted"
    assert head.loc["shift_z_mm", "estimate"] < -2
    assert "log_skull" not in head.index
    assert_finds_both(table.fits["fitted"], forward)
    falls_short("Only 4 of the 8 mm are found.")
    assert head.loc["shift_z_mm", "estimate"] == pytest.approx(-8, abs=3)


def test_the_skulls_conductivity_is_found_from_meg_and_eeg(forward, info, tmp_path, monkeypatch):
    monkeypatch.setenv("PEB_CACHE", str(tmp_path))
    monkeypatch.setattr(fsaverage, "CONDUCTIVITY", (0.3, 0.015, 0.3))
    evoked, cov = respond(peb.forward.template_forward(info, spacing="oct5"), info, nave=2000)
    peb.invert(evoked, forward, cov, fit_head="skull").save(tmp_path / "a-peb.h5")
    assert peb.read_inversion(tmp_path / "a-peb.h5").head["estimate"].item() == pytest.approx(np.log(2.5), abs=0.35)


@pytest.mark.parametrize(("fit_head", "message"), [("skull", "add EEG"), ("scalp", "choose from")])
def test_what_cannot_be_estimated_is_refused(both, forward, fit_head, message):
    with pytest.raises(ValueError, match=message):
        peb.invert(both[0].copy().pick("meg"), forward, both[1], fit_head=fit_head)
