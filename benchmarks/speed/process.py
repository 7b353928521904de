"""`peb invert` as a whole process, beside an MNE script that reads the same files and saves a minimum norm."""

import argparse
import gzip
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import pandas as pd

from benchmarks.truth import head

_MINIMUM_NORM = """
import sys
import mne
from mne.minimum_norm import apply_inverse, make_inverse_operator

evokeds = mne.read_evokeds(sys.argv[1])
forward, noise_cov = mne.read_forward_solution(sys.argv[2]), mne.read_cov(sys.argv[3])
inverse = make_inverse_operator(evokeds[0].info, forward, noise_cov, fixed=sys.argv[4:] == ["fixed"] or "auto")
for number, evoked in enumerate(evokeds):
    apply_inverse(evoked, inverse, method="MNE").save(f"condition-{number}", overwrite=True)
"""


def commands(folder: str, unpacked: bool) -> dict[str, list[str]]:
    """Python's arguments, by name. All invert the four conditions. Both sides default to loose orientations."""
    evoked, cov = (head.data().resolve() / "sample" / name for name in ("sample-ave.fif.gz", "sample-cov.fif"))
    if unpacked:
        content, evoked = gzip.decompress(evoked.read_bytes()), Path(folder, "sample-ave.fif")
        evoked.write_bytes(content)
    evoked, forward, cov = map(str, (evoked, head.forward_path(), cov))
    return {
        "MNE": ["-c", _MINIMUM_NORM, evoked, forward, cov],
        "peb invert": ["-m", "peb", "invert", evoked, "--forward", forward, "--cov", cov, "--overwrite"],
        "MNE, fixed orientations": ["-c", _MINIMUM_NORM, evoked, forward, cov, "fixed"],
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
    parser.add_argument("--rounds", type=int, default=4, help="after one that warms the caches (default: 4)")
    parser.add_argument("--unpacked", action="store_true", help="unpack the evoked file first: MNE reads gzip slowly")
    arguments = parser.parse_args()
    mne.set_log_level("error")
    with tempfile.TemporaryDirectory() as folder:
        named = commands(folder, arguments.unpacked)
        turns = [(turn, name) for turn in range(arguments.rounds + 1) for name in named]
        rows = pd.DataFrame({"turn": turn, "command": name, **seconds(named[name], folder)} for turn, name in turns)
    table = rows[rows["turn"] > 0].groupby("command")[["clock", "cpu"]].agg(["median", "min", "max"])
    medians = table.xs("median", axis=1, level=1)
    print(table.round(2), "\n\npeb invert over each, by the medians:")
    print((medians.loc["peb invert"] / medians.filter(like="MNE", axis=0)).round(2))
