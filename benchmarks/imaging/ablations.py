"""What a change to one constant of the model does to the error and to the false claims, in EEG."""

from unittest.mock import patch

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases, scores

CHANGES = {
    "none": {},
    "noise taken for stationary": {"noise.model._STATIONARY": 1000.0},
    "a guess worth 30 samples": {"noise.model._GUESSED": 30.0},
    "signal from 1 edge": {"noise.temporal._OUTSTANDING": 1.0},
    "100 borrowed": {"noise.temporal._BORROWED": 100},
    "all frequencies": {"noise.modes._FEWEST_FREQUENCIES": 1000},
    "2 faint modes": {"noise.modes._MOST_FAINT": 2},
    "blur of 6": {"noise.modes._BLUR": 6.0},
    "Gaussian modes": {"inverse.response.MODE_DOF": 1e6},
    "a tenth of the head's error": {"forward.accuracy._FIELD_LENGTH": 54.0},
    "its reach 8 mm": {"search.dictionary._SURROUNDINGS": 0.008},
    "unrelated energies": {"search.picking._UNEQUAL": 3.0},
    "no temperature": {"search.picking._TEMPERATURE": 1.0},
}


def measure(responses: list[tuple[str, cases.Case]], nulls: list[cases.Case]) -> dict[str, float]:
    rows = []
    for family, case in responses:
        fit = peb.invert(case.data, case.forward, case.noise_cov)
        rows.append(
            {"family": family, "mm": scores.earth_movers(case, fit.stc.data), **scores.claims(case, fit.sources)}
        )
    table = pd.DataFrame(rows)
    false = [len(scores.claimed(peb.invert(each.data, each.forward, each.noise_cov).sources)) > 0 for each in nulls]
    return dict(table.groupby("family", sort=False)["mm"].mean()) | {
        "recall": table["covered"].sum() / table["true"].sum(),
        "coverage": table["covered"].sum() / table["radii"].map(len).sum(),
        "false claims": np.mean(false),
    }


if __name__ == "__main__":
    seeds, ways = cases.seeds(cases.seed_parser(__doc__).parse_args()), ("real noise", "bare")
    mne.set_log_level("error")
    responses = [("focal", cases.make_case(seed, "eeg")) for seed in seeds]
    responses += [(way, case) for seed in seeds for way, case in cases.make_real_cases(seed).items() if way in ways]
    nulls = [case for seed in seeds for way, case in cases.make_real_cases(seed, silent=True).items() if way in ways]
    for name, changes in CHANGES.items():
        patches = [patch(f"peb.{constant}", value) for constant, value in changes.items()]
        for each in patches:
            each.start()
        print(name, {key: round(float(value), 2) for key, value in measure(responses, nulls).items()}, flush=True)
        patch.stopall()
