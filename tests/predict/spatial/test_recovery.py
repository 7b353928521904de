import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from nilearn import masking
from scipy import sparse
from sklearn.cluster import FeatureAgglomeration, ward_tree
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import adjusted_rand_score, average_precision_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.prediction import support
from peb.predict.spatial import RandomizedWard, StabilitySelection, grid_adjacency, patterns, to_image
from peb.predict.spatial.parcels import ward_clusters, ward_merges


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks(
    [StabilitySelection(n_resamples=3, cv=2), RandomizedWard(cluster_sizes=[2], n_resamples=2, cv=2)]
)
def test_the_selectors_pass_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["amounts", "ages", "names", "codes"])
def test_stability_selection_finds_the_features_that_matter(kind):
    X = np.random.default_rng(0).standard_normal((150, 40))
    # The middle code is no midpoint, so a regression on the codes would miss its feature.
    total, codes = X[:, :3].sum(axis=1), X[:, :3].argmax(axis=1)
    y = {"amounts": 1e-12 * total, "ages": (50 + 9 * total).astype(int), "codes": codes}
    selector = StabilitySelection(n_resamples=20, threshold=0.75)
    selector.fit(np.c_[1e-15 * X, np.ones(150)], y.get(kind, np.array(["a", "b", "c"])[codes]))
    assert selector.get_support(indices=True).tolist() == [0, 1, 2] and selector.scores_[-1] == 0


def test_nothing_is_selected_for_shuffled_outcomes(images, grid):
    shuffled = np.random.default_rng(0).permutation(images[1])
    for selector in (StabilitySelection(), RandomizedWard(grid)):
        assert not selector.fit(images[0], shuffled).get_support().any()


def test_a_draw_takes_whole_groups():
    X = np.random.default_rng(0).standard_normal((80, 2))
    groups = np.arange(80) % 2
    selector = StabilitySelection(alpha=0.3, fraction=0.5, n_resamples=20).fit(X, X[range(80), groups], groups)
    assert selector.scores_.sum() == pytest.approx(1) and selector.scores_.min() > 0.2


@given(st.integers(0, 999), st.integers(2, 40))
def test_the_merges_are_scikit_learns_on_any_connected_graph(seed, size):
    rng = np.random.default_rng(seed)
    points, edges = rng.normal(size=(size, 3)), (rng.random((size, size)) < 0.05) | np.eye(size, k=1, dtype=bool)
    graph = sparse.csr_array(edges | edges.T)
    ours = ward_merges(points, graph.indptr.astype(int), graph.indices.astype(int))
    np.testing.assert_array_equal(np.sort(ours), np.sort(ward_tree(points, connectivity=graph)[0]))


def test_randomised_ward_recovers_correlated_features_better_than_the_f_test():
    X, y, truth = support.problem(0, smoothing=2.0)
    scores = RandomizedWard(grid_adjacency(np.ones((12, 12, 12))), n_resamples=6).fit(X, y).scores_
    assert average_precision_score(truth != 0, scores) > average_precision_score(truth != 0, f_regression(X, y)[0])


def test_clusters_are_those_of_scikit_learn_within_each_part(images, grid):
    twice = np.tile(images[0], 2)
    for size, ours in zip((1, 8), ward_clusters(twice, sparse.block_diag([grid] * 2, "csr"), (1, 8)), strict=True):
        theirs = FeatureAgglomeration(256 // size, connectivity=grid).fit(images[0]).labels_
        assert adjusted_rand_score(ours, np.r_[theirs, theirs + 256]) == 1


@pytest.mark.parametrize("options", [{"task": "guess"}, {"fraction": 75}, {"cluster_sizes": 8}, {"cluster_sizes": [0]}])
def test_a_bad_option_of_a_selector_is_refused(images, options):
    with pytest.raises(ValueError, match=r" is .*; (pass|choose)"):
        RandomizedWard(**options).fit(*images[:2])


@given(st.integers(0, 999), st.integers(1, 3))
def test_patterns_follow_the_dense_formula(seed, outputs):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_normal((20, 6)).cumsum(axis=1) + 7, rng.standard_normal((outputs, 6))
    expected = np.linalg.solve(weights @ np.cov(X.T) @ weights.T, weights @ np.cov(X.T))
    np.testing.assert_allclose(patterns(weights, X), expected.squeeze(), atol=1e-9)


@pytest.mark.parametrize("model", [LinearRegression(), make_pipeline(StandardScaler(), PCA(), Ridge(1e-6))])
def test_a_sensor_that_only_cancels_noise_has_a_weight_and_no_pattern(model):
    source, noise = np.random.default_rng(0).standard_normal((2, 5000))
    X = pd.DataFrame({"both": 3 * source + noise, "noise": noise})
    np.testing.assert_allclose(patterns(model.fit(X, source), X), [3, 0], atol=0.05)


def test_the_dependent_outputs_of_a_multinomial_model_give_each_class_its_own_feature():
    y = np.arange(600) % 3
    X = (np.random.default_rng(0).standard_normal((600, 5)) + 2 * np.eye(5)[y]).astype(np.float32)
    found = patterns(LogisticRegression().fit(X, y), X)
    assert found.argmax(axis=1).tolist() == [0, 1, 2] and np.abs(found).max() < 1


def test_patterns_need_a_linear_output_that_fits(images):
    X, y, truth = images
    assert not patterns(0 * truth, X).any()
    with pytest.raises(TypeError, match="no linear output"):
        patterns(KNeighborsClassifier().fit(X, y > 0), X)
    with pytest.raises(ValueError, match="row of 256"):
        patterns(truth[1:], X)


@pytest.fixture
def mask(tmp_path):
    inside = np.random.default_rng(0).random((4, 5, 3)) < 0.4
    nib.Nifti1Image(inside.astype(np.uint8), np.diag([-2.0, 3, 4, 1])).to_filename(tmp_path / "mask.nii")
    return tmp_path / "mask.nii"


def test_voxels_are_neighbours_if_they_share_a_face(mask):
    voxels = np.argwhere(nib.load(mask).get_fdata())
    np.testing.assert_array_equal(
        grid_adjacency(mask).toarray() != 0, np.abs(voxels[:, None] - voxels).sum(axis=2) <= 1
    )


@pytest.mark.parametrize("maps", [(), (2,)])
def test_nilearn_reads_a_saved_map_back(mask, tmp_path, maps):
    values = np.random.default_rng(0).standard_normal((*maps, grid_adjacency(mask).shape[0]))
    to_image(values, mask).to_filename(tmp_path / "map.nii")
    np.testing.assert_allclose(masking.apply_mask(tmp_path / "map.nii", mask), values, rtol=1e-6)


def test_a_map_that_does_not_fit_the_mask_is_refused(mask):
    with pytest.raises(ValueError, match="a value for each"):
        to_image(np.ones(3), mask)
    with pytest.raises(TypeError, match="no affine"):
        to_image(np.ones(8), np.ones((2, 2, 2)))
    with pytest.raises(ValueError, match="3-D"):
        grid_adjacency(np.ones((2, 2)))
