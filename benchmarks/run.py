"""Score and time `peb.invert` with its defaults, beside MNE's minimum norm."""

import time

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks import peers
from benchmarks.truth import cases, head, scores


def measure(case: cases.Case) -> dict:
    # Nothing computed for one case may speed up the next: this is a user's first call.
    forward = head.forward().copy()
    start = time.perf_counter()
    fit = peb.invert(case.evoked, forward, case.noise_cov)
    estimate, sources, _ = fit.stc.data, fit.sources, fit.std
    middle = time.perf_counter()
    minimum_norm = peers.minimum_norm(case, forward).data
    row = {"case": case.name, "seconds": middle - start, "mne_seconds": time.perf_counter() - middle}
    row |= scores.claims(case, sources)
    if not case.currents.any():
        return row
    return row | {
        "emd_mm": scores.earth_movers(case, estimate),
        "mne_emd_mm": scores.earth_movers(case, minimum_norm),
        "waveform_r": scores.waveform_r(case, estimate),
        "moment_ratio": scores.moment_ratio(case, estimate),
    }


def summarise(ours: pd.DataFrame) -> dict[str, float]:
    summary = {
        "time_over_mne": ours["seconds"].sum() / ours["mne_seconds"].sum(),
        "fits_with_a_claim": (ours["radii"].map(len) > 0).mean(),
    }
    if "emd_mm" not in ours:
        return summary
    radii = pd.Series(np.concatenate(ours["radii"].tolist()))
    return summary | {
        **ours[["emd_mm", "mne_emd_mm", "waveform_r"]].mean(),
        "moment_ratio": ours["moment_ratio"].median(),
        "recall": ours["covered"].sum() / ours["true"].sum(),
        "coverage_95": ours["covered"].sum() / max(len(radii), 1),
        "median_radius_mm": radii.median(),
        "radius_q90_mm": radii.quantile(0.9),
    }


if __name__ == "__main__":
    arguments = cases.make_parser(__doc__).parse_args()
    mne.set_log_level("error")
    measure(cases.make_case(arguments.first_seed, "eeg", head.EXACT))  # imports and compilation
    results = pd.DataFrame(map(measure, cases.chosen(arguments)))
    groups = results.groupby(results["case"].str.rsplit("/", n=1).str[0])
    print(groups.mean(numeric_only=True).filter(regex="emd|seconds").round(2))
    print(pd.Series(summarise(results)).round(3).to_string())
