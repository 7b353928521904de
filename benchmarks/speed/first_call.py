"""The first call in a fresh process, imports of the solver included, beside MNE's minimum norm."""

import os
import subprocess
import sys
import tempfile

import mne
import numpy as np

from benchmarks.truth import cases, head

_SCRIPT = """
import time, mne
mne.set_log_level("error")
evoked, cov = mne.read_evokeds({folder!r} + "/a-ave.fif")[0], mne.read_cov({folder!r} + "/a-cov.fif")
forward = mne.read_forward_solution({forward!r})
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""
_PEB = "import peb; fit = peb.invert(evoked, forward, cov); fit.stc, fit.std, fit.sources"
_MNE = (
    "from mne.minimum_norm import *; "
    "apply_inverse(evoked, make_inverse_operator(evoked.info, forward, cov, fixed=True))"
)


def seconds(folder: str, call: str, **environment: str) -> float:
    script = _SCRIPT.format(folder=folder, forward=str(head.forward_path()), call=call)
    return float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment))


if __name__ == "__main__":
    mne.set_log_level("error")
    case = cases.make_case(2, "meg+eeg", head.EXACT)
    with tempfile.TemporaryDirectory() as folder:
        case.evoked.save(f"{folder}/a-ave.fif")
        case.noise_cov.save(f"{folder}/a-cov.fif")
        print(f"peb, compiling once after installation: {seconds(folder, _PEB, NUMBA_CACHE_DIR=folder):.2f} s")
        for name, call in (("peb", _PEB), ("MNE", _MNE)):
            print(f"{name}: {np.median([seconds(folder, call) for _ in range(5)]):.2f} s")
