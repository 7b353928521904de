"""What valid and invalid fMRI priors do to the evidence, the error and the time.

Each t map is written to a NIfTI file in MNI space. A valid one has a blurred blob at every true source, a few
millimetres out of register. An invalid one has blobs far from any. Both have smooth noise, and NaN outside the brain.
"""

import tempfile
import time
from functools import cache, reduce
from itertools import product
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

import peb
from benchmarks.truth import cases, head, scores
from benchmarks.truth.cases import ACTIVE, SENSORS, Case, Scene, make_case

# The usual MNI grid of 2 mm, with x running from right to left.
SHAPE, AFFINE = (91, 109, 91), np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
PEAK, THRESHOLD, EXTENT = 10.0, 5.0, 5
# In mm: the standard deviations of the blur (6 mm at half maximum) and of the misregistration along each axis, and the
# least distance from an invalid blob to a true source.
BLUR, MISREGISTRATION, FAR = 2.55, 1.5, 40.0
N_INVALID, N_MANY = 3, 100
# Each estimate is scored whole, and above this share of its maximum, as it would be drawn.
CUT = 0.25
DEEP = Scene(counts=(1, 1, 1, 1), radii=(0.003, 0.01), strengths=(0.02, 0.2))


@cache
def _brain() -> np.ndarray:
    return _blurred(head.mni(head.forward()), 2 * BLUR) > 0.01


def _blurred(points: np.ndarray, blur: float) -> np.ndarray:
    voxels, image = np.rint(nib.affines.apply_affine(np.linalg.inv(AFFINE), points)).astype(int), np.zeros(SHAPE)
    image[tuple(voxels.T)] = 1
    box = tuple(slice(max(axis.min() - round(2 * blur), 0), axis.max() + round(2 * blur) + 1) for axis in voxels.T)
    image[box] = ndimage.gaussian_filter(image[box], blur / AFFINE[1, 1], mode="constant")
    image[box] /= image[box].max()
    return image


def write_map(path: Path, blobs: list[np.ndarray], seed: int) -> Path:
    """A t map with a blob around each set of points in MNI. Maps of one `seed` share their noise and their shifts."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.standard_normal(SHAPE), BLUR / AFFINE[1, 1], mode="wrap")
    signal = reduce(np.maximum, (_blurred(points + rng.normal(0, MISREGISTRATION, 3), BLUR) for points in blobs))
    values = np.where(_brain(), PEAK * signal + noise / noise.std(), np.nan)
    nib.Nifti1Image(values.astype(np.float32), AFFINE).to_filename(path)
    return path


def prior(path: Path, **options: object) -> peb.priors.FMRI:
    mri_to_mni = np.loadtxt(head.data() / "sample" / "mri-to-mni.txt")
    return peb.priors.FMRI(path, threshold=THRESHOLD, extent=EXTENT, mri_to_mni=mri_to_mni, **options)


def valid_blobs(case: Case) -> list[np.ndarray]:
    return [head.mni(cases.cortex())[shape != 0] for shape in case.shapes]


def other_blobs(avoided: np.ndarray, count: int, apart: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The cortex within 5 mm of positions that lie `apart` from each other and from the `avoided` ones."""
    places, blobs = head.mni(head.forward()), []
    free = KDTree(avoided).query(places)[0] > apart
    while len(blobs) < count and free.any():
        distances = np.linalg.norm(places - rng.choice(places[free]), axis=1)
        blobs.append(places[distances < 5])
        free &= distances > apart
    return blobs


def evidence(case: Case, folder: Path, rng: np.random.Generator) -> list[dict]:
    """A row for each base prior and each kind of map."""
    true = valid_blobs(case)
    false = other_blobs(np.vstack(true), N_INVALID, FAR, rng)
    blobs = {"valid": true, "invalid": false, "valid and invalid": true + false}
    seed = rng.integers(2**32)
    paths = {kind: write_map(folder / f"{kind}.nii", each, seed) for kind, each in blobs.items()}
    maps = {"none": [], "global": [prior(paths["valid"], separate=False)]}
    maps["global with invalid"] = [prior(paths["valid and invalid"], separate=False)]
    maps |= {kind: [prior(path)] for kind, path in paths.items()}
    models = {f"{base}/{kind}": [base, *maps[kind]] for base, kind in product(("iid", "msp"), maps)}
    models = {name: model for name, model in models.items() if not name.startswith("msp/global")}
    rows, fits = [], peb.compare(case.evoked, head.forward(), case.noise_cov, models=models).fits
    for name, fit in fits.items():
        (base, kind), table = name.split("/"), fit.hyperparameters.query("level == 'source'")
        clusters, gain = table["component"].str.startswith("fmri"), fit.free_energy - fits[f"{base}/none"].free_energy
        row = {"case": case.name, "sources": len(true), "base": base, "map": kind, "F gain": gain}
        row |= {name: scores.earth_movers(case, fit.stc.data, cut) for name, cut in (("error mm", 0), ("cut mm", CUT))}
        row |= {"cluster share": table["share"][clusters].sum() / table["share"].sum()} if base == "iid" else {}
        claims = scores.claims(case, fit.sources)
        rows.append(row | ({"claimed": len(claims["radii"]), "borne out": claims["covered"]} if base == "msp" else {}))
    return rows


def depth(case: Case, folder: Path, rng: np.random.Generator) -> list[dict]:
    """How far the estimate's peak is from a deep source: in distance below the inner skull, and in all."""
    fmri, forward = prior(write_map(folder / "deep.nii", valid_blobs(case), rng.integers(2**32))), head.forward()
    skull = KDTree(mne.transforms.apply_trans(np.linalg.inv(head.transform()["trans"]), head.surfaces()[-1]["rr"]))
    rows, models = [], {"none": "iid", "valid": ["iid", fmri]}
    for kind, fit in peb.compare(case.evoked, forward, case.noise_cov, models=models).fits.items():
        peak = forward["source_rr"][np.linalg.norm(fit.stc.data[:, ACTIVE], axis=1).argmax()]
        found, true = 1e3 * skull.query([peak, case.centres[0]])[0]
        miss = 1e3 * np.linalg.norm(peak - case.centres[0])
        rows.append({"map": kind, "true depth mm": true, "depth error mm": abs(found - true), "peak error mm": miss})
    return rows


def timing(case: Case, folder: Path, rng: np.random.Generator) -> dict:
    """The seconds of the default inversion, and the multiples of it that many clusters take, reading included."""
    true = valid_blobs(case)
    blobs = true + other_blobs(np.vstack(true), N_MANY - len(true), 20, rng)
    path = write_map(folder / "many.nii", blobs, rng.integers(2**32))

    def run(base: str, with_map: bool) -> tuple[float, peb.Inversion]:
        start = time.perf_counter()
        fit = peb.invert(case.evoked, head.forward(), case.noise_cov, priors=[base, prior(path)] if with_map else base)
        _ = fit.stc
        return time.perf_counter() - start, fit

    (default, _), (iid, fit), (msp, _) = run("msp", False), run("iid", True), run("msp", True)
    row = {"sensors": case.name.split("/")[0], "clusters": (fit.hyperparameters["n_sources"] > 0).sum()}
    return row | {"default s": default, "iid ratio": iid / default, "msp ratio": msp / default}


def summarise(table: pd.DataFrame) -> None:
    means = table.drop(columns=["case", "sources"]).groupby(["base", "map"], sort=False).mean()
    means.insert(1, "median F gain", table.groupby(["base", "map"])["F gain"].median())
    for error in ("error", "cut"):
        means[f"{error} ratio"] = means[f"{error} mm"] / means[f"{error} mm"].groupby("base").transform("first")
    print(means.round(3).to_string())
    gains = table.query("base == 'iid'").pivot(index=["case", "sources"], columns="map", values="F gain")
    several = gains.query("sources > 1")
    print(f"none < global in {(gains['global'] > 0).sum()} of {len(gains)} cases")
    print(f"global < separate in {(several['valid'] > several['global']).sum()} of {len(several)} with several sources")
    ahead = gains["valid and invalid"] > gains["global with invalid"]
    print(f"global < separate in {ahead.sum()} of {len(gains)} with invalid clusters in the map")
    print(f"invalid gains over 3 nats in {(gains['invalid'] > 3).sum()} of {len(gains)}")


def main(seeds: range) -> None:
    results: dict = {evidence: [], depth: [], timing: []}
    with tempfile.TemporaryDirectory() as folder:
        for seed, (at, sensors) in product(seeds, enumerate(SENSORS)):
            rng, which = np.random.default_rng([seed, at]), (head.EXACT, head.PERTURBED)[(seed + seed // 4 + at) % 2]
            case = make_case(seed, sensors, which)
            results[evidence] += evidence(case, Path(folder), rng)
            results[depth] += depth(make_case(seed, sensors, which, DEEP), Path(folder), rng)
            results[timing] += [timing(case, Path(folder), rng)] if seed in seeds[:4] else []
    summarise(pd.DataFrame(results[evidence]))
    print(pd.DataFrame(results[depth]).groupby("map").mean().round(1))
    print(pd.DataFrame(results[timing]).groupby("sensors").median().round(2))


if __name__ == "__main__":
    arguments = cases.seed_parser(__doc__, 4).parse_args()
    mne.set_log_level("error")
    main(cases.seeds(arguments))
