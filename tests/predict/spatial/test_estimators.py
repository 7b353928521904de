import numpy as np
import pandas as pd
import pytest
import sklearn
from nilearn import masking, signal
from scipy import sparse
from scipy.stats import zscore
from sklearn.linear_model import Lasso
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from peb.predict.spatial import SpatialClassifier, SpatialRegressor, grid_adjacency

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def fitted(images, grid):
    return SpatialRegressor(grid).fit(*images[:2])


@parametrize_with_checks([SpatialRegressor(), SpatialClassifier()])
def test_the_decoders_pass_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_the_graph_recovers_the_support_that_a_lasso_misses(images, fitted):
    X, y, truth = images
    lasso = SpatialRegressor(penalty="lasso").fit(X, y)
    ours, plain = (average_precision_score(truth != 0, np.abs(model.coef_)) for model in (fitted, lasso))
    assert ours > 0.85 and plain < 0.6


def test_the_held_out_losses_are_those_of_a_lasso_fitted_to_each_fold(images):
    X, y = zscore(images[0]), zscore(images[1])
    model = SpatialRegressor(penalty="lasso").fit(X, y)
    peers = (Lasso(alpha, max_iter=20_000) for alpha in model.alphas_[:5])
    errors = [-cross_val_score(peer, X, y, scoring="neg_mean_squared_error").mean() / 2 for peer in peers]
    np.testing.assert_allclose(model.cv_losses_[:5], errors, rtol=0.05)
    assert model.alpha_ == model.alphas_[model.cv_losses_.argmin()]


def test_units_and_offsets_change_nothing(images, grid, fitted):
    X, y, _ = images
    units = np.geomspace(1e-26, 1e6, X.shape[1])
    model = SpatialRegressor(grid).fit((X + 5) * units, 1e-9 * (y - 40))
    np.testing.assert_allclose(model.predict((X + 5) * units), 1e-9 * (fitted.predict(X) - 40), rtol=1e-6)
    np.testing.assert_allclose(model.weights_, fitted.weights_, atol=1e-7)


def test_only_the_pattern_of_the_graph_matters_and_not_the_order_of_features(images, grid, fitted):
    X, y, _ = images
    rng = np.random.default_rng(0)
    order, lengths = rng.permutation(X.shape[1]), np.tril(grid.toarray(), -1) * rng.uniform(1, 9, grid.shape)
    model = SpatialRegressor(lengths[order][:, order]).fit(X[:, order], y)
    np.testing.assert_allclose(model.weights_, fitted.weights_[order], atol=1e-7)


def test_without_a_graph_each_column_neighbours_the_next(images):
    chain, usual = (SpatialRegressor(graph, alpha=0.05).fit(*images[:2]) for graph in (np.eye(256, k=-1), None))
    np.testing.assert_array_equal(chain.coef_, usual.coef_)


def test_a_band_of_constant_columns_gets_no_weight(images, grid, fitted):
    X, y, _ = images
    model = SpatialRegressor(sparse.block_diag([grid, grid])).fit(np.c_[np.full_like(X, 0.1), X], y)
    np.testing.assert_allclose(model.coef_, np.r_[np.zeros(256), fitted.coef_], atol=1e-7)


@pytest.mark.parametrize("penalty", ["tv-l1", "graph-net", "lasso", "elastic-net"])
def test_with_nothing_to_learn_the_prediction_is_the_mean(images, penalty):
    X, y, _ = images
    assert SpatialRegressor(penalty=penalty).fit(0 * X, y).predict(X) == pytest.approx(y.mean())
    assert SpatialRegressor(penalty=penalty).fit(X, 0 * y + 0.1).predict(X) == pytest.approx(0.1)
    shares = SpatialClassifier(penalty=penalty).fit(0 * X, np.arange(100) % 4 == 0).predict_proba(X)
    assert shares[:, 1] == pytest.approx(0.25)


def test_inner_folds_that_respect_groups_are_not_fooled_by_repeated_samples():
    rng = np.random.default_rng(0)
    subjects = np.tile(np.arange(30), 3)
    X, y = rng.standard_normal((30, 60))[subjects], rng.standard_normal(30)[subjects]
    fooled, honest = (SpatialRegressor(penalty="graph-net").fit(X, y, groups) for groups in (None, subjects))
    assert fooled.cv_losses_.min() < 0.01 and honest.cv_losses_.min() > 0.4


def test_groups_are_routed_to_the_inner_folds_in_a_search_over_a_pipeline(images, grid):
    X, y, runs = images[0], images[1] > 0, np.arange(100) % 4
    pipeline = make_pipeline(StandardScaler(), SpatialClassifier(grid, cv=GroupKFold(2)))
    search = GridSearchCV(pipeline, {"spatialclassifier__penalty": ["graph-net", "lasso"]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, groups=runs).best_score_ > 0.7


def test_shuffled_labels_are_decoded_by_chance(images, grid):
    labels = np.random.default_rng(0).permutation(images[1] > np.median(images[1]))
    assert 0.35 < cross_val_score(SpatialClassifier(grid, "graph-net"), images[0], labels).mean() < 0.62


def test_each_of_three_named_classes_has_its_own_map(images, grid):
    names, X = np.array(["cat", "face", "house"]), images[0].copy()
    numbers, places = np.arange(100) % 3, np.arange(256) // 32 == np.c_[[1, 4, 7]]
    X += 0.5 * places[numbers]
    model = SpatialClassifier(grid).fit(X[:60], names[numbers[:60]])
    assert model.score(X[60:], names[numbers[60:]]) > 0.9
    assert places[range(3), model.coef_.argmax(axis=1)].all()


def test_a_class_within_one_group_is_learned_from_the_folds_that_have_it(images):
    X, groups = images[0][:, :20].copy(), np.arange(100) // 20
    y = np.where(np.arange(100) < 8, 2, np.arange(100) % 2)
    X[:, :3] += np.eye(3)[y]
    assert SpatialClassifier().fit(X, y, groups).score(X, y) > 0.9


def test_faces_and_houses_are_told_apart_in_held_out_runs(data):
    folder = data / "haxby"
    labels, runs = (column.to_numpy() for _, column in pd.read_csv(folder / "labels.txt", sep=" ", header=None).items())
    X = signal.clean(masking.apply_mask(folder / "bold.nii.gz", folder / "mask.nii.gz"), runs=runs)
    kept, model = np.isin(labels, ["face", "house"]), SpatialClassifier(grid_adjacency(folder / "mask.nii.gz"))
    groups = {"groups": runs[kept]}
    assert (
        cross_validate(model, X[kept], labels[kept], cv=GroupKFold(3), params=groups, **groups)["test_score"].mean()
        > 0.95
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "tv"}, "choose from tv-l1"),
        ({"alpha": 0}, "alpha is 0"),
        ({"l1_ratio": 0}, "l1_ratio is 0"),
        ({"tol": np.nan}, "tol is nan"),
        ({"max_iter": 2.5}, "whole number"),
        ({"adjacency": np.eye(128)}, "256 features.*several bands"),
        ({"adjacency": np.full((256, 256), np.nan)}, "NaN"),
    ],
)
def test_a_bad_option_is_named(images, options, message):
    with pytest.raises(ValueError, match=message):
        SpatialRegressor(**options).fit(*images[:2])


def test_folds_that_cannot_choose_a_penalty_are_refused(images):
    X, halves = images[0], np.arange(100) // 50
    with pytest.raises(ValueError, match="one group"):
        SpatialRegressor().fit(X, images[1], np.zeros(100))
    with pytest.raises(ValueError, match="two different values"):
        SpatialClassifier(cv=KFold(2)).fit(X, halves)
