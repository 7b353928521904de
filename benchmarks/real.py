"""The defaults on the real recordings: the distance to the known sources, and the error on held-out sensors."""

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import head
from peb.anatomy.sources import read_sources

# In MNI, in mm.
HAND, AUDITORY = np.array([-38, -24, 55]), np.array([[-42, -22, 10], [42, -22, 10]])


def median_nerve() -> mne.Evoked:
    return mne.read_evokeds(head.data() / "median-nerve" / "median-nerve-ave.fif")[0]


def tones() -> list[mne.Evoked]:
    return [mne.read_evokeds(path)[0] for path in sorted((head.data() / "tones").glob("*-ave.fif"))]


def held_out(name: str, evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance | None = None, **window) -> dict:
    table = peb.compare(evoked, forward, cov, models=["msp", "iid"], held_out=True, **window)
    gain = table.free_energy["msp"] - table.free_energy["iid"]
    return {"recording": name, **table.held_out_error, "msp_wins": table.held_out_error.idxmin() == "msp", "nats": gain}


if __name__ == "__main__":
    mne.set_log_level("error")
    nerve, subjects, window = median_nerve(), tones(), {"tmin": 0.025, "tmax": 0.07}
    mean = mne.grand_average(subjects)
    of_nerve, of_tones = (peb.forward.template_forward(each.info) for each in (nerve, mean))
    stc = peb.invert(nerve, of_nerve, **window).stc
    peaks = (
        1e3 * read_sources(of_nerve).positions[np.abs(stc.data[:, stc.time_as_index([0.03, 0.064], True)]).argmax(0)]
    )
    print("Median nerve, mm from the hand area at 30 and 64 ms:", np.linalg.norm(peaks - HAND, axis=1).round())
    places = peb.invert(mean, of_tones).sources.query("probability > 0.9")[["x_mm", "y_mm", "z_mm"]].to_numpy()
    print("Tones, mm from each auditory cortex:", np.linalg.norm(places[:, None] - AUDITORY, axis=2).min(0).round())

    evokeds, cov = head.recording()
    ctf = mne.io.read_raw_fif(head.data() / "ctf" / "compensated_raw.fif")
    ctf = mne.EvokedArray(ctf.get_data(), ctf.info).apply_baseline((None, None))
    rows = [held_out(f"sample, {each.comment}", each, head.forward(), cov, tmin=0.05, tmax=0.2) for each in evokeds]
    rows += [held_out("median nerve", nerve, of_nerve, **window), held_out("tones, the mean", mean, of_tones)]
    rows += [held_out("tones, each subject", subject, of_tones) for subject in subjects]
    rows += [held_out("ctf, not averaged", ctf, peb.forward.template_forward(ctf.info))]
    print(pd.DataFrame(rows).groupby("recording", sort=False).mean().round(3))
