"""What is left to win: the error of solvers that are told what no user knows."""

from copy import replace
from unittest.mock import patch

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases, head, scores
from peb.anatomy.sources import read_sources
from peb.priors import MSP, Patterns
from peb.search import selection
from peb.search.dictionary import Dictionary

offer = Dictionary.candidates


def _certain(dictionary: Dictionary):
    """Single patches, each so probable that the search takes as many as it may."""
    candidates = offer(dictionary)
    singles = np.arange(len(candidates.prior)) < len(candidates.prior) - len(candidates.pairs)
    return replace(candidates, prior=candidates.prior * np.where(singles, 1e6, 1e-100))


def told_number_and_head(case: cases.Case) -> np.ndarray:
    forward = head.forward("oct6", case.head)
    with patch.object(Dictionary, "candidates", _certain), patch.object(selection, "_DIFFUSE_COSTS", (1e9, 1e9)):
        stc = peb.invert(case.evoked, forward, case.noise_cov, priors=MSP(max_sources=len(case.centres))).stc
    return read_sources(head.forward()).align(stc, "The estimate")


def told_everything_but_time(case: cases.Case) -> np.ndarray:
    """Given the true discs on the true mesh, with each current then moved to the nearest of the coarser sources."""
    forward = cases.fixed("ico5", case.head)
    fine = peb.invert(case.evoked, forward, case.noise_cov, priors=Patterns(case.shapes.T)).stc.data
    active, coarse = case.shapes.any(axis=0), head.forward()["source_rr"]
    nearest = np.linalg.norm(case.cortex["source_rr"][active, None] - coarse, axis=2).argmin(axis=1)
    estimate = np.zeros((len(coarse), fine.shape[1]))
    np.add.at(estimate, nearest, fine[active])
    return estimate


if __name__ == "__main__":
    arguments = cases.make_parser(__doc__).parse_args()
    mne.set_log_level("error")
    rows = [
        {"solver": solver.__name__, "emd_mm": scores.earth_movers(case, found), "r": scores.waveform_r(case, found)}
        for case in cases.chosen(arguments)
        for solver in (told_number_and_head, told_everything_but_time)
        for found in [solver(case)]
    ]
    print(pd.DataFrame(rows).groupby("solver").mean().round(3))
