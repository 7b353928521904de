"""Write the fixtures of the format that the importable peb saves: ``python tests/io/stored/make.py``.

They go to ``format-N/`` beside this file. Never rewrite those of a released format: they stand for users' files.
"""

import shutil
import tempfile
from pathlib import Path

import h5py
import mne
import numpy as np

import peb


def values(fit, group, priors):
    """What the three results give, by their public names."""
    first = fit[fit.conditions[0].name]
    return {
        **{name: getattr(first, name).data for name in ("stc", "std", "dspm", "probability")},
        "sources": fit.sources[["source", "probability", "radius_95_mm", "extent_mm", "peak_nam", "x_mm"]].to_numpy(),
        "moments": np.array(first.moments),
        "at_sensors": np.array(first.at_sensors),
        "weights": fit.hyperparameters["weight"].to_numpy(),
        "free_energy": fit.free_energy,
        "group_stc": group["b"].stc.data,
        "group_prevalence": group.prevalence.data,
        "group_free_energies": group.free_energies.to_numpy(),
        "priors_activity": priors.activity,
    }


def simulated():
    """Two responses at 16 electrodes, from a cortex of 132 sources in a sphere."""
    info = peb.simulate.sensors()
    electrodes = mne.pick_types(info, eeg=True)
    info = mne.pick_info(info, electrodes[np.linspace(0, len(electrodes) - 1, 16).astype(int)])
    src = mne.setup_source_space("fsaverage", "oct3", subjects_dir=peb.forward.template_subjects_dir(), add_dist=False)
    sphere = mne.make_sphere_model((0, -0.018, 0.012), 0.105)
    forward = mne.make_forward_solution(info, mne.Transform("head", "mri"), src, sphere)
    times = np.arange(-4, 16) / info["sfreq"]
    waveform = 80e-9 * np.exp(-0.5 * ((times[None] - 0.04) / 0.015) ** 2)
    stc = peb.simulate.patches(forward, np.array([[38.0, -24, 55]]), waveform, sfreq=info["sfreq"], tmin=times[0])
    (first, cov), (second, _) = (peb.simulate.recording(forward, info, stc, nave=200, random_state=n) for n in (0, 1))
    first.comment, second.comment = "a", "b"
    return {"a": first, "b": second}, forward, cov


def main():
    mne.set_log_level("warning")
    evokeds, forward, cov = simulated()
    fit = peb.invert(list(evokeds.values()), forward, cov)
    group = peb.invert_group(evokeds, forward, cov)
    with tempfile.TemporaryDirectory() as folder:
        for name, result in {"fit-peb.h5": fit, "group-peb.h5": group, "group-priors.h5": group.priors}.items():
            result.save(Path(folder, name))
        np.savez_compressed(Path(folder, "expected.npz"), **values(fit, group, group.priors))
        with h5py.File(Path(folder, "fit-peb.h5")) as file:
            home = Path(__file__).parent / f"format-{file.attrs['format_version']}"
        shutil.copytree(folder, home, dirs_exist_ok=True)
    print(f"Wrote {home}")


if __name__ == "__main__":
    main()
