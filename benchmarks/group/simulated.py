"""What pooling gains over fitting each subject alone, and what it costs."""

import time
from argparse import ArgumentParser

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import subjects

SENSORS = {"meg": ["meg"], "eeg": ["eeg"], "meg+eeg": ["meg+eeg"], "mixed": ["meg", "eeg", "meg+eeg"]}


def inputs(study: list[subjects.Subject]) -> tuple[list, list, list]:
    return (
        [each.evokeds for each in study],
        [each.anatomy.forward for each in study],
        [each.noise_cov for each in study],
    )


def measure(seed: int, sensors: str, snr_db: float) -> dict:
    study = subjects.make_study(seed, subjects.HEADS, SENSORS[sensors], snr_db)[0]
    start = time.perf_counter()
    alone = [peb.invert(*each) for each in zip(*inputs(study), strict=True)]
    middle = time.perf_counter()
    group = peb.invert_group(*inputs(study), subjects_dir=subjects.subjects_dir())
    row = {"sensors": sensors, "alone_s": middle - start, "pooled_s": time.perf_counter() - middle}
    for name, fits in {"alone_mm": alone, "pooled_mm": group.fits}.items():
        row[name] = np.mean([subject.error(fit.stc) for subject, fit in zip(study, fits, strict=True)])
    return row


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=4, help="how many studies for each kind of sensors")
    parser.add_argument("--snr-db", type=float, default=-10)
    arguments = parser.parse_args()
    mne.set_log_level("error")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    measure(0, "eeg", 0)  # imports and compilation
    table = pd.DataFrame(measure(seed, sensors, arguments.snr_db) for sensors in SENSORS for seed in seeds)
    table = table.pivot_table(index="sensors", margins=True)
    print(
        table.assign(error_ratio=table.eval("pooled_mm / alone_mm"), time_ratio=table.eval("pooled_s / alone_s")).round(
            2
        )
    )
