"""The peers' errors in mm: MNE's solvers run live, and all as recorded on the yardstick's seeds from 0."""

from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.inverse_sparse import gamma_map
from mne.minimum_norm import apply_inverse, make_inverse_operator

from benchmarks.truth import cases, head, scores
from peb.anatomy.sources import read_sources

# The best of 3 and 12, and in real noise also of 30 and 75, on the recorded seeds.
_ALPHAS = {"focal": 3.0, "network": 3.0, "wide": 3.0, "diffuse": 3.0, "real noise": 12.0, "trials": 12.0, "bare": 30.0}
_CUTS = {f"emd_{cut:g}": cut for cut in scores.CUTS}


def covariance(case: cases.Case) -> mne.Covariance:
    """Of single trials: the case's own, or else a Ledoit-Wolf one from the baseline of what the solver is given."""
    if case.noise_cov is not None:
        return case.noise_cov
    evoked, trials = case.evoked, case.trials
    if trials is None:
        trials = mne.EpochsArray(np.sqrt(evoked.nave) * evoked.data[None], evoked.info, tmin=evoked.tmin)
    return mne.compute_covariance(trials, tmax=0.0, method="ledoit_wolf")


def minimum_norm(evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance) -> mne.SourceEstimate:
    return apply_inverse(evoked, make_inverse_operator(evoked.info, forward, cov, fixed=True), method="MNE")


def sparse_bayes(evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance, alpha: float) -> mne.SourceEstimate:
    """`gamma_map`, which ignores `nave` and fits every time that it is given. Alpha halves until a source is left."""
    of_average = cov.copy()
    of_average["data"] = cov.data / evoked.nave
    try:
        stc = gamma_map(evoked.copy().crop(0), forward, of_average, alpha, loose=0.0, depth=0.8, maxit=300)
    except Exception as error:  # MNE raises this class itself
        if "No active dipoles" not in str(error):
            raise
        return sparse_bayes(evoked, forward, cov, alpha / 2)
    before = np.zeros((len(stc.data), np.sum(~cases.ACTIVE)))
    return mne.SourceEstimate(np.c_[before, stc.data], stc.vertices, cases.TIMES[0], stc.tstep)


def measure(family: str, case: cases.Case, peer: str) -> dict:
    given = case.evoked, case.forward, covariance(case)
    stc = sparse_bayes(*given, _ALPHAS[family]) if peer == "gamma_map" else minimum_norm(*given)
    estimate = read_sources(case.forward).align(stc, peer)
    errors = {name: scores.earth_movers(case, estimate, cut) for name, cut in _CUTS.items()}
    return {"peer": peer, "family": family, "case": case.name} | errors


def at_best_cut(rows: pd.DataFrame) -> pd.DataFrame:
    """Each peer's mean error in each family, at the cut that is best for it there."""
    return rows.groupby(["peer", "family"])[list(_CUTS)].mean().min(axis=1).unstack()


def recorded(first_seed: int, which: head.Head) -> pd.DataFrame:
    """`at_best_cut` of the recorded peers; empty unless they were run on these cases."""
    if (first_seed, which) != (0, head.PERTURBED):
        return pd.DataFrame()
    return at_best_cut(pd.read_csv(Path(__file__).with_name("peers.csv")))


if __name__ == "__main__":
    parser = cases.family_parser(__doc__)
    parser.add_argument("--peer", choices=["gamma_map", "minimum norm"], default="gamma_map")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    first, which = arguments.first_seed, cases.true_head(arguments)
    for family in arguments.families:
        live = pd.DataFrame(measure(*each, arguments.peer) for each in cases.cases(first, which, [family]))
        print(f"{arguments.peer}, {family}: {at_best_cut(live).squeeze():.2f}", flush=True)
    if not (table := recorded(first, which)).empty:
        print("Recorded", table.round(1).to_string(), sep="\n")
