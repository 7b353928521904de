"""The peers' errors: MNE's solvers run live, and the others as recorded on seeds 0-11 of the yardstick."""

import time
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.inverse_sparse import gamma_map, mixed_norm
from mne.minimum_norm import apply_inverse, make_inverse_operator

from benchmarks.truth import cases, head, scores
from peb.anatomy.sources import read_sources


def minimum_norm(case: cases.Case, forward: mne.Forward, method: str = "MNE") -> mne.SourceEstimate:
    operator = make_inverse_operator(case.evoked.info, forward, case.noise_cov, fixed=True)
    return apply_inverse(case.evoked, operator, method=method)


def _sparse(solver, case: cases.Case, forward: mne.Forward, **settings) -> mne.SourceEstimate:
    """These solvers ignore `nave`, and fit all the times that they are given."""
    cov = case.noise_cov.copy()
    cov["data"] = cov.data / (case.evoked.nave if solver is gamma_map else 1)
    stc = solver(case.evoked.copy().crop(0), forward, cov, loose=0.0, **settings)
    before = np.zeros((len(stc.data), np.sum(~cases.ACTIVE)))
    return mne.SourceEstimate(np.c_[before, stc.data], stc.vertices, cases.TIMES[0], stc.tstep)


SOLVERS = {
    "gamma_map": lambda *given: _sparse(gamma_map, *given, alpha=3.0, depth=0.8, maxit=300),
    "mixed_norm": lambda *given: _sparse(mixed_norm, *given, alpha=25.0, depth=0.9, n_mxne_iter=5),
    "sLORETA": lambda *given: minimum_norm(*given, method="sLORETA"),
    "minimum norm": minimum_norm,
}


def measure(case: cases.Case, peer: str) -> dict:
    start = time.perf_counter()
    stc = SOLVERS[peer](case, head.forward())
    row = {"peer": peer, "case": case.name, "seconds": time.perf_counter() - start}
    estimate = read_sources(head.forward()).align(stc, peer)
    return row | {f"emd_{cut:g}": scores.earth_movers(case, estimate, cut) for cut in scores.CUTS}


def at_best_cut(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("peer")[[f"emd_{cut:g}" for cut in scores.CUTS]].mean().min(axis=1).sort_values()


if __name__ == "__main__":
    parser = cases.make_parser(__doc__)
    parser.add_argument("--peers", nargs="+", choices=SOLVERS, default=SOLVERS)
    arguments = parser.parse_args()
    mne.set_log_level("error")
    live = pd.DataFrame(measure(case, peer) for case in cases.chosen(arguments) for peer in arguments.peers)
    print("Live", at_best_cut(live).round(2).to_string(header=False), sep="\n")
    if (arguments.first_seed, arguments.scenario) == (0, "yardstick"):
        recorded = pd.read_csv(Path(__file__).with_name("peers.csv"))
        print("Recorded", at_best_cut(recorded).round(2).to_string(header=False), sep="\n")
