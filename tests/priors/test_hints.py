import numpy as np
import pytest

import peb
from peb.priors import FMRI
from tests.priors.maps import INVALID, balls, rows
from tests.scenes import PLACES, assert_finds_both, mni


def test_sources_within_clusters_stay_patches_and_gain_evidence(both, forward):
    fit, hinted = (
        peb.invert(both[0], forward, both[1], priors=each, head_error_mm=1) for each in ("msp", ["msp", FMRI(balls())])
    )
    assert hinted.free_energy > fit.free_energy + 3
    assert_finds_both(hinted, forward)
    for place in PLACES:
        near = np.linalg.norm(mni(forward) - place, axis=1) < 10
        assert near[hinted.sources.query("probability > 0.9")["source"]].any()
        assert hinted.probability.data[near].max() > 0.9
    found = rows(hinted).filter(like="fmri", axis=0)
    np.testing.assert_allclose(found["probability"], [1, 1, 0, 0], atol=0.05)
    assert found["weight"].iloc[:2].sum() == pytest.approx(
        rows(hinted).filter(like="patch", axis=0)["weight"].sum(), 0.1, 0
    )


def test_an_invalid_cluster_costs_the_sparse_prior_one_nat_and_moves_nothing(both, forward, fit):
    hinted = peb.invert(both[0], forward, both[1], priors=["msp", FMRI(balls([INVALID], [7]))])
    assert hinted.free_energy == pytest.approx(fit.free_energy - 1, abs=0.05)
    np.testing.assert_allclose(hinted.stc.data, fit.stc.data, atol=1e-3 * np.abs(fit.stc.data).max())


def test_a_map_alone_stands_on_a_minimum_norm(eeg, forward):
    fit = peb.invert(eeg[0], forward, eeg[1], priors=FMRI(balls([INVALID], [7])))
    assert rows(fit).index.tolist() == ["iid", "fmri 1"]
    plain = peb.invert(eeg[0], forward, eeg[1], priors="iid").stc.data
    np.testing.assert_allclose(fit.stc.data, plain, atol=0.01 * np.abs(plain).max())
