"""`peb invert` as a whole process, beside an MNE script that reads the same files and saves a minimum norm."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time

import mne
import pandas as pd

from benchmarks import head

_MINIMUM_NORM = """
import sys
import mne
from mne.minimum_norm import apply_inverse, make_inverse_operator

evokeds = mne.read_evokeds(sys.argv[1])
forward, noise_cov = mne.read_forward_solution(sys.argv[2]), mne.read_cov(sys.argv[3])
inverse = make_inverse_operator(evokeds[0].info, forward, noise_cov)
for number, evoked in enumerate(evokeds):
    apply_inverse(evoked, inverse, method="MNE").save(f"condition-{number}", overwrite=True)
"""


def commands() -> dict[str, list[str]]:
    """Python's arguments, by name. Both sides keep their defaults, and invert all four conditions."""
    evoked, cov = (str(head.data().resolve() / "sample" / name) for name in ("sample-ave.fif.gz", "sample-cov.fif"))
    forward = str(head.forward_path())
    return {
        "MNE": ["-c", _MINIMUM_NORM, evoked, forward, cov],
        "peb invert": ["-m", "peb", "invert", evoked, "--forward", forward, "--cov", cov, "--overwrite"],
        "peb --help": ["-m", "peb", "--help"],
    }


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(words: list[str], folder: str) -> dict[str, float]:
    """From the start of the process to its end, by the clock and on the processors."""
    # Installed packages have their bytecode, but a checkout may lack it. Here every module keeps its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(head.cache_folder() / "pyc")}
    start, used = time.perf_counter(), _cpu()
    subprocess.run([sys.executable, *words], cwd=folder, env=environment, capture_output=True, check=True)
    return {"clock": time.perf_counter() - start, "cpu": _cpu() - used}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="after one that warms the caches (default: 7)")
    rounds = parser.parse_args().rounds
    mne.set_log_level("error")
    with tempfile.TemporaryDirectory() as folder:
        turns = [(turn, *command) for turn in range(rounds + 1) for command in commands().items()]
        rows = pd.DataFrame({"turn": turn, "command": name, **seconds(words, folder)} for turn, name, words in turns)
    table = rows[rows["turn"] > 0].groupby("command")[["clock", "cpu"]].agg(["median", "min", "max"])
    print(table.round(2), "\n\npeb invert over MNE, by the medians:")
    print((table.loc["peb invert"] / table.loc["MNE"]).xs("median", level=1).round(2).to_string())
