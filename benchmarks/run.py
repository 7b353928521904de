"""Score and time `peb.invert` with its defaults, beside MNE's minimum norm run live and the peers' recorded scores."""

import argparse
import time
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.minimum_norm import apply_inverse, make_inverse_operator

import peb
from benchmarks import cases, head, scores


def measure(case: cases.Case) -> dict:
    # Nothing computed for one case may speed up the next: this is a user's first call.
    forward = head.forward().copy()
    start = time.perf_counter()
    fit = peb.invert(case.evoked, forward, case.noise_cov)
    estimate, sources, _ = fit.stc.data, fit.sources, fit.std
    middle = time.perf_counter()
    operator = make_inverse_operator(case.evoked.info, forward, case.noise_cov, fixed=True)
    minimum_norm = apply_inverse(case.evoked, operator, method="MNE").data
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


def peer_errors() -> pd.Series:
    """Each peer's recorded error on seeds 0-11 of the yardstick, at its best cut."""
    peers = pd.read_csv(Path(__file__).with_name("peers.csv"))
    return peers.groupby("peer")[[f"emd_{cut:g}" for cut in scores.CUTS]].mean().min(axis=1).sort_values()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0, help="a multiple of 12; peers are recorded for 0 only")
    parser.add_argument("--scenario", choices=cases.SCENARIOS, default="yardstick")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    measure(cases.make_case(arguments.first_seed, "eeg", head.EXACT))  # imports and compilation
    seeds = range(arguments.first_seed, arguments.first_seed + 12)
    results = pd.DataFrame(map(measure, cases.cases(seeds, cases.SCENARIOS[arguments.scenario])))
    groups = results.groupby(results["case"].str.rsplit("/", n=1).str[0])
    print(groups.mean(numeric_only=True).filter(regex="emd|seconds").round(2))
    print(pd.Series(summarise(results)).round(3).to_string())
    if (arguments.first_seed, arguments.scenario) == (0, "yardstick"):
        print(peer_errors().round(1).to_string())
