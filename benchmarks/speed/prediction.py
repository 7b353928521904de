"""The prediction cases of `benchmarks.speed.features`. Each takes its inputs, and gives peb's call and the peer's."""

from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.decoding import FREMRegressor, SpaceNetRegressor
from pyriemann.estimation import XdawnCovariances
from pyriemann.spatialfilters import SPoC
from pyriemann.tangentspace import TangentSpace
from scipy import linalg, ndimage
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import peb
from benchmarks.prediction.regression import ageing, linear, ridge_cv
from benchmarks.speed.inputs import SEED, Inputs
from peb import predict


def _fit(model, *data):
    return partial(model.fit, *data)


def ridge(inputs: Inputs) -> tuple:
    X, y, blocks = linear(inputs.cohort, [inputs.cohort] * 4, [0.3, 0.2, 0.1, 0], SEED)
    return _fit(predict.EvidenceRidge(blocks), X, y), _fit(ridge_cv(), X, y)


def stack(inputs: Inputs) -> tuple:
    X, age, blocks = ageing(inputs.cohort, SEED, 0.2)
    firsts = [
        (str(block), make_pipeline(make_column_transformer((SimpleImputer(), blocks == block)), ridge_cv()))
        for block in np.unique(blocks)
    ]
    return _fit(predict.OpportunisticStack(blocks), X, age), _fit(
        StackingRegressor(firsts, RandomForestRegressor()), X, age
    )


def covariances(method: str, inputs: Inputs) -> tuple:
    rng, channels = np.random.default_rng(SEED), 2 * inputs.side**2 // 5
    signals = rng.standard_normal((inputs.cohort, channels, 4 * channels)) * rng.lognormal(
        size=(inputs.cohort, channels, 1)
    )
    mixed, y = rng.standard_normal((channels, channels)) @ signals, np.log(signals[:, 0].var(axis=1))
    peer = make_pipeline(TangentSpace() if method == "riemann" else SPoC(channels), ridge_cv())
    return _fit(predict.CovarianceRegressor(method), X := mixed @ mixed.mT, y), _fit(peer, X, y)


def spatial(name: str, inputs: Inputs) -> tuple:
    rng, mask = np.random.default_rng(SEED), np.ones([inputs.side] * 3)
    volumes = ndimage.gaussian_filter(rng.standard_normal((*mask.shape, 130)), 1, axes=(0, 1, 2))
    y = volumes[1:4, 1:4, 1:4].mean(axis=(0, 1, 2)) + 0.03 * rng.standard_normal(130)
    adjacency, image = predict.grid_adjacency(mask), partial(nib.Nifti1Image, affine=np.eye(4))
    if name == "ward":
        ours, peer = predict.RandomizedWard(adjacency), FREMRegressor(mask=image(mask), screening_percentile=100)
    else:
        ours, peer = predict.SpatialRegressor(adjacency, name), SpaceNetRegressor(penalty=name, mask=image(mask))
    return _fit(ours, volumes.reshape(-1, 130).T, y), _fit(peer, image(volumes), y)


def _trials(inputs: Inputs, *shape: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.arange(2 * inputs.cohort)
    return np.random.default_rng(SEED).standard_normal((len(rows), *shape)), rows % 2, rows * 5 // len(rows)


def xdawn(inputs: Inputs) -> tuple:
    trials, y, ids = _trials(inputs, 4 * inputs.side, 100)
    ours, peer = predict.RecentredXdawn(), make_pipeline(XdawnCovariances(4), TangentSpace())
    return partial(ours.fit_transform, predict.with_people(trials, ids), y), partial(peer.fit_transform, trials, y)


def hyperalignment(inputs: Inputs) -> tuple:
    rows, _, ids = _trials(inputs, inputs.side**2)
    subjects = {subject: rows[ids == subject] for subject in range(5)}

    def three_passes() -> list[np.ndarray]:
        aligned = [subjects[0]]
        for _ in range(3):
            aligned = [
                each @ linalg.orthogonal_procrustes(each, np.mean(aligned, axis=0))[0] for each in subjects.values()
            ]
        return aligned

    return partial(predict.Hyperalignment(subjects).fit_transform, predict.with_people(rows, ids)), three_passes


def tables(inputs: Inputs) -> None:
    """Write what `peb predict` and the peer's script read."""
    X, y, blocks = linear(inputs.cohort, [inputs.cohort // 2] * 3, [0.4, 0.2, 0], SEED)
    ids = pd.Index([f"p{number}" for number in range(len(y))], name="id")
    table = pd.DataFrame(X, ids, [f"power.{block}:{at}" for at, block in enumerate(blocks)])
    peb.features.write(table, inputs.folder / "table.csv", overwrite=True)
    pd.DataFrame({"age": y}, ids).to_csv(inputs.folder / "participants.csv")


PAIRS = {
    "EvidenceRidge": ("RidgeCV, one penalty", ridge),
    "OpportunisticStack": ("StackingRegressor", stack),
    "CovarianceRegressor, riemann": ("TangentSpace, RidgeCV", partial(covariances, "riemann")),
    "CovarianceRegressor, spoc": ("SPoC, RidgeCV", partial(covariances, "spoc")),
    "SpatialRegressor, tv-l1": ("SpaceNet", partial(spatial, "tv-l1")),
    "SpatialRegressor, graph-net": ("SpaceNet", partial(spatial, "graph-net")),
    "RandomizedWard": ("FREM", partial(spatial, "ward")),
    "RecentredXdawn": ("XdawnCovariances, TangentSpace", xdawn),
    "Hyperalignment": ("orthogonal_procrustes", hyperalignment),
}
