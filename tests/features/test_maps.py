import mne
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import peb

BANDS = {"alpha": (8, 13), "beta": (13, 30)}


@pytest.fixture(scope="module")
def by_source(smooth, raw):
    return peb.features.extract(smooth, raw, ["power", "alpha_peak"], bands=BANDS)


@pytest.fixture(scope="module")
def by_label(smooth, raw, labels):
    return peb.features.extract(smooth, raw, ["power", "correlation", "slope"], bands=BANDS, labels=labels)


@pytest.fixture(scope="module")
def mesh(forward):
    graph = sparse.csr_array(mne.spatial_src_adjacency(forward["src"], verbose="error") != 0, dtype=float)
    graph.setdiag(0)
    return graph


def test_each_band_has_the_neighbours_that_mne_finds_in_any_order_of_columns(by_source, forward, mesh):
    order = np.random.default_rng(0).permutation(by_source.shape[1])[:3000]
    expected = sparse.block_diag([mesh, mesh, [[0]]], format="csr")[order][:, order]
    assert abs(peb.features.adjacency(by_source.iloc[:, order], forward) - expected).max() == 0


def test_labels_are_neighbours_if_they_touch(by_label, forward, labels, mesh):
    inside = np.array([peb.anatomy.sources.read_sources(forward).in_label(label) for label in labels])
    graph = peb.features.adjacency(by_label, forward, labels=labels).toarray()
    touching = (inside @ mesh @ inside.T > 0) & ~np.eye(len(labels), dtype=bool)
    np.testing.assert_array_equal(graph[: len(labels), : len(labels)], touching)
    assert graph.sum() == 3 * touching.sum()  # two bands of power and the slope; no pair of labels, nor the brain


def test_a_row_of_the_table_goes_back_to_the_power_of_the_fit(by_source, smooth, raw, forward):
    stcs, power = peb.features.to_sources(by_source.iloc[0, ::-1], by_source, forward), smooth.power(raw, BANDS)
    assert list(stcs) == ["power.alpha", "power.beta"]
    for band in BANDS:
        np.testing.assert_allclose(1e-18 * 10 ** stcs[f"power.{band}"].data, power[band].data, rtol=1e-4)


def test_each_map_fills_the_labels(by_label, forward, labels):
    maps = pd.DataFrame(np.random.default_rng(0).random((2, by_label.shape[1])), columns=by_label.columns)
    stc = peb.features.to_sources(maps.to_numpy(), by_label, forward, labels=labels)["slope"]
    means = mne.extract_label_time_course(stc, labels, forward["src"], mode="mean")
    np.testing.assert_allclose(means.T, maps[[f"slope:{label.name}" for label in labels]])


def test_a_volume_gives_a_volume_estimate(volume, eeg):
    table = peb.features.extract(peb.invert(eeg[0], volume, eeg[1], priors="iid"), eeg[0], bands={"low": (1, 20)})
    stc = peb.features.to_sources(table.iloc[0], table, volume)["power.low"]
    assert isinstance(stc, mne.VolSourceEstimate)
    np.testing.assert_array_equal(stc.data.T, table)
    assert peb.features.adjacency(table, volume).sum(axis=1).max() == 26


def test_columns_that_cannot_be_placed_are_refused(by_source, by_label, forward):
    with pytest.raises(ValueError, match=r"power\.alpha:parcel.*labels="):
        peb.features.adjacency(by_label, forward)
    with pytest.raises(ValueError, match="No column"):
        peb.features.adjacency(by_source[["alpha_peak:brain"]], forward)
    with pytest.raises(ValueError, match="a value for each"):
        peb.features.to_sources(np.ones(3), by_source, forward)
    with pytest.raises(TypeError, match="DataFrame"):
        peb.features.adjacency(by_source.to_numpy(), forward)
