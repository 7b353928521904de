"""The structured decoders against nilearn's SpaceNet: accuracy and time on fMRI, tolerance, and a whole cortex."""

import argparse
import itertools
import time
import warnings
from collections.abc import Iterator

import mne
import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import image, masking, signal
from nilearn.decoding import SpaceNetClassifier, SpaceNetRegressor
from scipy import sparse
from scipy.stats import zscore
from sklearn.base import clone
from sklearn.feature_selection import SelectPercentile
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.prediction import support
from benchmarks.truth import head
from peb.predict.spatial import SpatialClassifier, SpatialRegressor, grid_adjacency

_PENALTIES = ("tv-l1", "graph-net")
# The defaults were chosen on these pairs, so none of them is scored.
_TUNED = (
    "bottle-face",
    "bottle-shoe",
    "cat-chair",
    "cat-face",
    "chair-scissors",
    "house-scrambledpix",
    "house-shoe",
    "scissors-scrambledpix",
)
# Each fold holds out four of the twelve runs.
_FOLDS = 3
# The baseline's smoothing in mm, and the share of voxels that it keeps, which is SpaceNet's.
_FWHM, _PERCENTILE = 4, 20


def recording() -> tuple[nib.Nifti1Image, np.ndarray, np.ndarray, pd.DataFrame]:
    """The mask, the volumes plain and smoothed, each run detrended and standardised, and their labels and runs."""
    folder = head.data() / "haxby"
    mask, bold = nib.load(folder / "mask.nii.gz"), nib.load(folder / "bold.nii.gz")
    volumes = pd.read_csv(folder / "labels.txt", sep=" ", names=["label", "run"])
    plain, smooth = (
        signal.clean(masking.apply_mask(each, mask).astype(float), runs=volumes["run"].to_numpy())
        for each in (bold, image.smooth_img(bold, _FWHM))
    )
    return mask, plain, smooth, volumes


def timed_fit(model, *data) -> float:
    start = time.perf_counter()
    model.fit(*data)
    return time.perf_counter() - start


def map_change(model, *data) -> float:
    """How far the fitted `model`'s map moves, in per cent of its norm, at a tenth of the tolerance."""
    tight = clone(model).set_params(tol=model.tol / 10).fit(*data).weights_
    moved = np.linalg.norm(model.weights_ - tight)
    return 100 * moved / np.linalg.norm(tight) if moved else 0.0


def one_fold(mask, X, smooth, y, runs, test) -> Iterator[dict]:
    """Every method is scored in two ways, since SpaceNet's `predict` standardises the volumes that it is given.

    "alone" judges each volume by the training data only. "batch" first standardises the held-out volumes together.
    """
    train = ~test

    def scores(predict, features) -> dict[str, float]:
        mean, std = features[train].mean(axis=0), features[train].std(axis=0)
        ways = {"alone": features[test], "batch": mean + std * zscore(features[test])}
        return {way: np.mean(predict(volumes) == y[test]) for way, volumes in ways.items()}

    for penalty in _PENALTIES:
        ours, data = SpatialClassifier(grid_adjacency(mask), penalty), (X[train], y[train], runs[train])
        row = {"seconds": timed_fit(ours, *data), "change": map_change(ours, *data)}
        yield {"method": f"peb {penalty}", **row, **scores(ours.predict, X)}
        theirs = SpaceNetClassifier(penalty=penalty, mask=mask)
        seconds = timed_fit(theirs, masking.unmask(X[train], mask), y[train])
        standard = StandardScaler().fit(X[train]).transform(X)  # SpaceNet leaves arrays as they are
        yield {"method": f"SpaceNet {penalty}", "seconds": seconds, **scores(theirs.predict, standard)}
    svm = make_pipeline(StandardScaler(), SelectPercentile(percentile=_PERCENTILE), SVC(kernel="linear"))
    yield {
        "method": "smooth ANOVA SVM",
        "seconds": timed_fit(svm, smooth[train], y[train]),
        **scores(svm.predict, smooth),
    }


def haxby(step: int) -> None:
    mask, X, smooth, volumes = recording()
    labels, runs, rows = volumes["label"].to_numpy(str), volumes["run"].to_numpy(), []
    pairs = ["-".join(pair) for pair in itertools.combinations(sorted({*labels} - {"rest"}), 2)]
    SpatialClassifier(alpha=0.1).fit(X, labels == "face")  # compilation
    for pair, fold in itertools.product([pair for pair in pairs if pair not in _TUNED][::step], range(_FOLDS)):
        kept = np.isin(labels, pair.split("-"))
        results = one_fold(mask, X[kept], smooth[kept], labels[kept], runs[kept], runs[kept] % _FOLDS == fold)
        rows += [row | {"pair": pair} for row in results]
    table = pd.DataFrame(rows)
    by_pair = table.groupby(["method", "pair"]).mean()
    print(by_pair["alone"].unstack("method").round(3).to_string(), end="\n\n")
    print(table.groupby("method")[["alone", "batch", "seconds"]].mean().round(3).to_string(), end="\n\n")
    for penalty in _PENALTIES:
        ours, theirs = by_pair.loc[f"peb {penalty}"], by_pair.loc[f"SpaceNet {penalty}"]
        lead, change = ours - theirs, table.loc[table["method"] == f"peb {penalty}", "change"].max()
        leads = ", ".join(f"{lead[way].mean():+.3f} ± {lead[way].sem():.3f} {way}" for way in ("alone", "batch"))
        print(f"{penalty}: {theirs['seconds'].sum() / ours['seconds'].sum():.0f} times as fast; accuracy {leads}")
        print(f"  a tenth of the tolerance moves a map by at most {change:.2f}%")


def cortex() -> None:
    """Smooth noise on the mesh, with an outcome from four patches, against the same on a cube."""
    rng, adjacency = np.random.default_rng(100), sparse.csr_array(mne.spatial_src_adjacency(head.source_space("oct6")))
    spread = sparse.linalg.matrix_power(adjacency.astype(float), 3)
    X = zscore(rng.standard_normal((400, adjacency.shape[0])) @ spread)
    clean = X @ (rng.choice([-1, 1], 4) @ (spread[rng.choice(X.shape[1], 4)] > 0))
    y = clean + 0.5 * clean.std() * rng.standard_normal(len(X))
    cube, outcome, _ = support.problem(100, 1.0)
    mask = nib.Nifti1Image(np.ones((12, 12, 12)), np.eye(4))
    for penalty in _PENALTIES:
        ours = SpatialRegressor(adjacency, penalty)
        seconds = timed_fit(ours, X[:200], y[:200])
        theirs = timed_fit(SpaceNetRegressor(penalty=penalty, mask=mask), masking.unmask(cube, mask), outcome)
        print(
            f"{penalty}, 200 samples: peb on {X.shape[1]} vertices {seconds:.1f} s, SpaceNet on {cube.shape[1]} voxels "
            f"{theirs:.1f} s; peb's held-out R² is {r2_score(y[200:], ours.predict(X[200:])):.2f} of 0.8, and its map "
            f"moves by {map_change(ours, X[:200], y[:200]):.2f}%"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-pairs", action="store_true", help="all 20 pairs that were not tuned on, not every other")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    warnings.filterwarnings("ignore", module="nilearn|benchmarks|__main__", message="(?s).*(brain|mask|standardiz)")
    haxby(1 if arguments.all_pairs else 2)
    cortex()
