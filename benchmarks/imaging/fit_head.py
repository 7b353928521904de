"""What `fit_head=True` recovers of a wrong head model, on MEG + EEG cases."""

import time

import mne
import pandas as pd

import peb
from benchmarks.truth import cases, head, scores


def measure(case: cases.Case, fit_head: bool) -> dict:
    start = time.perf_counter()
    fit = peb.invert(case.evoked, head.forward(), case.noise_cov, fit_head=fit_head)
    row = {"fit_head": fit_head, "seconds": time.perf_counter() - start}
    row |= {"emd_mm": scores.earth_movers(case, fit.stc.data), "free_energy": fit.free_energy}
    return row | dict(zip(fit.head["parameter"], fit.head["estimate"], strict=True))


if __name__ == "__main__":
    arguments = cases.seed_parser(__doc__, 4).parse_args()
    mne.set_log_level("error")
    wrong = (cases.make_case(seed, "meg+eeg") for seed in cases.seeds(arguments))
    rows = pd.DataFrame(measure(case, fit_head) for case in wrong for fit_head in (False, True))
    print(rows.groupby("fit_head").agg(["mean", "std"]).T.round(2))
