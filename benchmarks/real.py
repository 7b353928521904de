"""The defaults on the real recordings: the distance to the known sources, and the error on held-out sensors."""

from argparse import ArgumentParser

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import head, scores
from peb.anatomy.sources import read_sources

# In MNI, in mm. `TEMPORAL` is where the `sample` subject's tones are known to be, left and right.
HAND, AUDITORY = np.array([-38, -24, 55]), np.array([[-42, -22, 10], [42, -22, 10]])
TEMPORAL = np.array([[-50, -30, 7], [50, -22, 7]])
# The windows that are fitted, in s. The last is the default, the whole response.
NERVE_WINDOWS = ((0.025, 0.07), (0.02, 0.1), (0.01, 0.07), (None, None))
TONE_WINDOWS = ((0.08, 0.13), (0.05, 0.15), (0.0, 0.2), (None, None))
SAMPLE_WINDOWS = ((0.07, 0.12), (0.05, 0.2), (0.0, 0.3), (None, None))
N1 = 0.104


def median_nerve() -> mne.Evoked:
    return mne.read_evokeds(head.data() / "median-nerve" / "median-nerve-ave.fif")[0]


def tones() -> list[mne.Evoked]:
    return [mne.read_evokeds(path)[0] for path in sorted((head.data() / "tones").glob("*-ave.fif"))]


def _claims(fit: peb.Inversion, places: np.ndarray) -> np.ndarray:
    return places[scores.claimed(fit.sources)["source"].to_numpy(int)]


def _nearest(found: np.ndarray, known: np.ndarray) -> float:
    return np.linalg.norm(found - known, axis=1).min() if len(found) else np.nan


def _at(fit: peb.Inversion, time: float) -> np.ndarray:
    return np.abs(fit.stc.data[:, fit.stc.time_as_index(time, True)[0]])


def _bilateral(claims: np.ndarray, sizes: np.ndarray, places: np.ndarray, known: np.ndarray) -> dict:
    """From each of a left and a right position to the nearest claim, and to the peak of `sizes` on its side."""
    row = {}
    for side, place in zip(("left", "right"), known, strict=True):
        peak = places[np.argmax(sizes * (places[:, 0] * place[0] > 0))]
        row |= {f"claim {side}": _nearest(claims, place), f"peak {side}": np.linalg.norm(peak - place)}
    return row


def locate_nerve(fit: peb.Inversion, places: np.ndarray) -> dict:
    peaks = {f"peak {ms} ms": np.linalg.norm(places[_at(fit, ms / 1e3).argmax()] - HAND) for ms in (30, 64)}
    return {"claim": _nearest(_claims(fit, places), HAND)} | peaks


def locate_tones(fit: peb.Inversion, places: np.ndarray) -> dict:
    return _bilateral(_claims(fit, places), _at(fit, N1), places, AUDITORY)


def locate_sample(fit: peb.Inversion, places: np.ndarray, condition: str) -> dict:
    """A checkerboard is known only to reach the opposite occipital lobe, so its distances are to that region."""
    claims, sizes = _claims(fit, places), np.linalg.norm(fit.stc.copy().crop(0.07, 0.12).data, axis=1)
    if "Auditory" in condition:
        return _bilateral(claims, sizes, places, TEMPORAL)
    side = "right" if condition.startswith("Left") else "left"
    lobe = places[(places[:, 1] < -70) & ((places[:, 0] > 0) == (side == "right"))]
    nearest = min((_nearest(lobe, claim) for claim in claims), default=np.nan)
    return {f"claim {side}": nearest, f"peak {side}": _nearest(lobe, places[sizes.argmax()])}


def over_windows(title: str, given: tuple, windows: tuple, locate, *context) -> None:
    rows = {}
    for tmin, tmax in windows:
        fit = peb.invert(*given, tmin=tmin, tmax=tmax)
        rows[f"{tmin} to {tmax} s"] = {"claims": len(scores.claimed(fit.sources))} | locate(fit, *context)
    print(f"\n{title}, mm from the known position", pd.DataFrame(rows).T.round().to_string(), sep="\n")


def claims_before(evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance | None = None) -> int:
    """In a window that ends 5 ms before the stimulus, clear of its artefact."""
    return len(scores.claimed(peb.invert(evoked, forward, cov, tmin=evoked.tmin, tmax=-0.005).sources))


def held_out(name: str, evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance | None = None, **window) -> dict:
    table = peb.compare(evoked, forward, cov, models=["msp", "iid"], held_out=True, **window)
    gain = table.free_energy["msp"] - table.free_energy["iid"]
    return {"recording": name, **table.held_out_error, "msp_wins": table.held_out_error.idxmin() == "msp", "nats": gain}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--each-subject", action="store_true", help="also hold out sensors of each subject of tones")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    nerve, subjects, (evokeds, cov) = median_nerve(), tones(), head.recording()
    mean, of_sample = mne.grand_average(subjects), head.forward()
    of_nerve, of_tones = (peb.forward.template_forward(each.info) for each in (nerve, mean))
    over_windows("Median nerve", (nerve, of_nerve), NERVE_WINDOWS, locate_nerve, 1e3 * read_sources(of_nerve).positions)
    over_windows("Tones", (mean, of_tones), TONE_WINDOWS, locate_tones, 1e3 * read_sources(of_tones).positions)
    for each in evokeds:
        given = each, of_sample, cov
        over_windows(each.comment, given, SAMPLE_WINDOWS, locate_sample, head.mni(of_sample), each.comment)

    before = {"median nerve": claims_before(nerve, of_nerve), "tones, the mean": claims_before(mean, of_tones)}
    before |= {each.comment: claims_before(each, of_sample, cov) for each in evokeds}
    print("\nClaims before the stimulus:", before)
    print("Subjects of tones with any:", sum(claims_before(each, of_tones) > 0 for each in subjects))

    ctf = mne.io.read_raw_fif(head.data() / "ctf" / "compensated_raw.fif")
    ctf = mne.EvokedArray(ctf.get_data(), ctf.info).apply_baseline((None, None))
    rows = [held_out(f"sample, {each.comment}", each, of_sample, cov, tmin=0.05, tmax=0.2) for each in evokeds]
    rows += [held_out("median nerve", nerve, of_nerve, tmin=0.025, tmax=0.07)]
    rows += [held_out("tones, the mean", mean, of_tones)]
    rows += [held_out("tones, each subject", subject, of_tones) for subject in subjects if arguments.each_subject]
    rows += [held_out("ctf, not averaged", ctf, peb.forward.template_forward(ctf.info))]
    print(pd.DataFrame(rows).groupby("recording", sort=False).mean().round(3))
