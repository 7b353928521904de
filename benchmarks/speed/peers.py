"""The nearest that MNE and nilearn come to each feature. As a script, it stands beside the command."""

import sys
from pathlib import Path

import mne
import numpy as np
from mne import minimum_norm as mn

BANDS = {"delta": (1, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 45)}
LAMBDA2 = 1 / 9


def minimum_norm(evoked, forward, cov, methods=("MNE",)) -> list[mne.SourceEstimate]:
    operator = mn.make_inverse_operator(evoked.info, forward, cov)
    return [mn.apply_inverse(evoked, operator, LAMBDA2, method) for method in methods]


def four_methods(evoked, forward, cov) -> list[mne.SourceEstimate]:
    return minimum_norm(evoked, forward, cov, ("MNE", "dSPM", "sLORETA", "eLORETA"))


def beamformer(evoked, forward, cov) -> mne.SourceEstimate:
    of_data = mne.Covariance(cov.data + evoked.nave * np.cov(evoked.data), cov.ch_names, [], [], cov.nfree)
    filters = mne.beamformer.make_lcmv(evoked.info, forward, of_data, noise_cov=cov, pick_ori="max-power")
    return mne.beamformer.apply_lcmv(evoked, filters)


def of_epochs(epochs, forward) -> list[mne.SourceEstimate]:
    return minimum_norm(epochs.average(), forward, mne.compute_covariance(epochs, tmax=0, method="shrunk"))


def of_raw(raw, forward, cov) -> mne.SourceEstimate:
    operator = mn.make_inverse_operator(raw.info, forward, cov)
    return mn.apply_inverse_cov(mne.compute_raw_covariance(raw, tstep=10), raw.info, operator, method="MNE")


def with_map(evoked, forward, cov, image, subjects_dir) -> list:
    """MNE has no such prior, so this only carries the clusters to the cortex beside a minimum norm."""
    from nilearn import surface
    from nilearn.image import threshold_img

    clusters = threshold_img(image, 3.1, cluster_threshold=1, two_sided=False)
    meshes = (mne.read_surface(Path(subjects_dir, "fsaverage", "surf", f"{hemi}.white")) for hemi in ("lh", "rh"))
    return [surface.vol_to_surf(clusters, mesh) for mesh in meshes] + minimum_norm(evoked, forward, cov)


def group(subjects, forward) -> mne.SourceEstimate:
    return sum(minimum_norm(evoked, forward, cov)[0] for evoked, cov in subjects) / len(subjects)


def trials(epochs, operator) -> list[mne.SourceEstimate]:
    return mn.apply_inverse_epochs(epochs, operator, LAMBDA2, "MNE", pick_ori="normal")


def label_courses(epochs, operator, labels) -> np.ndarray:
    return np.array(mne.extract_label_time_course(trials(epochs, operator), labels, operator["src"], "mean_flip"))


def band_covariances(raw) -> list[mne.Covariance]:
    return [mne.compute_raw_covariance(raw.copy().filter(*band), tstep=10) for band in BANDS.values()]


def label_power(raw, operator, labels) -> np.ndarray:
    operator = mn.prepare_inverse_operator(operator, 1, LAMBDA2, "MNE")
    stcs = [mn.apply_inverse_cov(cov, raw.info, operator, method="MNE", prepared=True) for cov in band_covariances(raw)]
    return np.hstack(mne.extract_label_time_course(stcs, labels, operator["src"], "mean"))


def envelopes_and_spectra(epochs, operator, labels) -> list:
    courses = np.hstack(label_courses(epochs, operator, labels))
    raw = mne.io.RawArray(courses, mne.create_info(len(courses), epochs.info["sfreq"], "eeg"))
    envelopes = (raw.copy().filter(*band).apply_hilbert(envelope=True).get_data() for band in BANDS.values())
    return [raw.compute_psd(fmax=40), *((each.std(axis=1), np.corrcoef(each)) for each in envelopes)]


def save_and_read(operator, stc, folder) -> tuple:
    mn.write_inverse_operator(folder / "a-inv.fif", operator, overwrite=True)
    stc.save(folder / "a", overwrite=True)
    return mn.read_inverse_operator(folder / "a-inv.fif"), mne.read_source_estimate(folder / "a")


def report(evoked, cov, stc, subjects_dir, path) -> None:
    """The whitened sensors and four views of the cortex, without OpenGL."""
    from matplotlib import pyplot
    from nilearn import plotting

    page = mne.Report()
    page.add_evokeds(evoked, noise_cov=cov, n_time_points=2)
    for hemi, side, vertices, data in zip(
        ("lh", "rh"), ("left", "right"), stc.vertices, (stc.lh_data, stc.rh_data), strict=True
    ):
        mesh = mne.read_surface(Path(subjects_dir, "fsaverage", "surf", f"{hemi}.inflated"))
        values = np.bincount(vertices, np.abs(data).max(axis=1), len(mesh[0]))
        for view in ("lateral", "medial"):
            page.add_figure(plotting.plot_surf(mesh, values, hemi=side, view=view), f"{side} {view}")
    page.save(path, open_browser=False, overwrite=True)
    pyplot.close("all")


def _predict() -> None:
    """Ridge beside a dummy in five folds, with the predictions and their figure."""
    import pandas as pd
    from matplotlib.figure import Figure
    from sklearn import dummy, linear_model, model_selection, pipeline, preprocessing

    X, age = (pd.read_csv(name, index_col="id") for name in ("table.csv", "participants.csv"))
    ridge = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.RidgeCV(np.logspace(-3, 6, 40)))
    for name, model in {"ridge": ridge, "dummy": dummy.DummyRegressor()}.items():
        age[name] = model_selection.cross_val_predict(model, X, age["age"])
    age.to_csv("peer.csv")
    age.plot.scatter("age", "ridge", ax=Figure().subplots()).figure.savefig("peer.png")


def _script(command: str) -> None:
    """What one of peb's commands does, to the files of `benchmarks.speed.inputs` in the current folder."""
    forward, cov = mne.read_forward_solution("a-fwd.fif"), mne.read_cov("a-cov.fif")
    if command == "features":
        labels = list(map(mne.read_label, sorted(Path().glob("*.label"))))
        raws = (mne.io.read_raw(path, preload=True) for path in sorted(Path().glob("*_raw.fif")))
        rows = [label_power(raw, mn.make_inverse_operator(raw.info, forward, cov), labels).ravel() for raw in raws]
        np.savetxt("peer.csv", rows, delimiter=",")
        return
    for path in sorted(Path().glob("*-ave.fif" if command == "group" else "0-ave.fif")):
        fit = four_methods if command == "compare" else minimum_norm
        fit(mne.read_evokeds(path)[0], forward, cov)[0].save(path.stem, overwrite=True)


if __name__ == "__main__":
    mne.set_log_level("error")
    _predict() if sys.argv[1] == "predict" else _script(sys.argv[1])
