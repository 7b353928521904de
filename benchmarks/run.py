"""Score and time `peb.invert` with its defaults, beside the peers' recorded errors and MNE's minimum norm run live."""

import time

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks import peers
from benchmarks.truth import cases, scores

# The settings in which false claims are counted: the low-pass of the continuous recording in Hz, and the fit's window.
_NULLS = {
    "as recorded": (None, {}),
    "low-passed at 20 Hz": (20.0, {}),
    "before the stimulus": (None, {"tmin": -0.2, "tmax": 0.0}),
}


def measure(family: str, case: cases.Case, timed: bool = True) -> dict:
    # Nothing computed for one case may speed up the next: this is a user's first call.
    forward, row = case.forward.copy(), {"family": family, "case": case.name}
    start = time.perf_counter()
    fit = peb.invert(case.data, forward, case.noise_cov)
    estimate, sources, std = fit.stc.data, fit.sources, fit.std.data
    middle = time.perf_counter()
    if timed:
        peers.minimum_norm(case.evoked, forward, case.noise_cov or mne.make_ad_hoc_cov(case.evoked.info))
        row |= {"seconds": middle - start, "mne_seconds": time.perf_counter() - middle}
    if family == "focal" and case.name.startswith("meg+eeg"):
        row |= {kind: scores.error_alone(case, kind) for kind in ("meg", "eeg")}
    return row | {
        "emd_mm": scores.earth_movers(case, estimate),
        "waveform_r": scores.waveform_r(case, estimate),
        "moment_ratio": scores.moment_ratio(case, estimate),
        "bands_95": scores.band_coverage(case, estimate, std),
        **scores.claims(case, sources),
    }


def summarise(family: pd.DataFrame, best_peer: float) -> dict[str, float]:
    radii = pd.Series(np.concatenate(family["radii"].tolist()))
    row = {
        "emd_mm": family["emd_mm"].mean(),
        "best_peer_mm": best_peer,
        "ratio": family["emd_mm"].mean() / best_peer,
        "waveform_r": family["waveform_r"].mean(),
        "moment_ratio": family["moment_ratio"].median(),
        "recall": family["covered"].sum() / family["true"].sum(),
        "coverage_95": family["covered"].sum() / max(len(radii), 1),
        "median_radius_mm": radii.median(),
        "bands_95": family["bands_95"].mean(),
    }
    if "seconds" in family:
        row["time_over_mne"] = family["seconds"].sum() / family["mne_seconds"].sum()
    return row


def false_claims(seeds: range) -> pd.DataFrame:
    """The number of sets of real noise in which a source is claimed, by setting and by how the set is handed over."""
    counts = pd.DataFrame(0, list(_NULLS), cases.REAL)
    for setting, (low_pass, window) in _NULLS.items():
        for seed in seeds:
            for way, case in cases.make_real_cases(seed, silent=True, low_pass=low_pass).items():
                fit = peb.invert(case.data, case.forward, case.noise_cov, **window)
                counts.loc[setting, way] += int(len(scores.claimed(fit.sources)) > 0)
    return counts


if __name__ == "__main__":
    parser = cases.family_parser(__doc__)
    parser.add_argument("--nulls", type=int, default=60, help="how many sets of real noise with no source")
    parser.add_argument("--untimed", action="store_true", help="leave out the minimum norm, which is most of the time")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    first, which, timed = arguments.first_seed, cases.true_head(arguments), not arguments.untimed
    measure("focal", cases.make_case(first, "eeg", which), timed)  # imports and compilation
    ours = pd.DataFrame(measure(*each, timed) for each in cases.cases(first, which, arguments.families))
    best = peers.recorded(first, which).min()
    table = {name: summarise(part, best.get(name, np.nan)) for name, part in ours.groupby("family", sort=False)}
    print(pd.DataFrame(table).T.round(2).to_string())
    if "focal" in table:
        fused, meg, eeg = ours[["emd_mm", "meg", "eeg"]].dropna().mean()
        print(f"Focal, mm: MEG {meg:.1f}, EEG {eeg:.1f}, fused {fused:.1f}, {fused / min(meg, eeg):.2f} of the better")
    if arguments.nulls:
        print(f"Sets of real noise with a false claim, of {arguments.nulls}")
        print(false_claims(range(first, first + arguments.nulls)).to_string())
