"""The time and memory of a group of 10 and of 100 subjects, with 59 electrodes and 8,196 sources each."""

import time
import tracemalloc

import mne

import peb
from benchmarks.group.simulated import inputs
from benchmarks.truth import subjects

if __name__ == "__main__":
    mne.set_log_level("error")
    for size in (2, 10, 100):  # the first pays for imports and compilation
        arguments = inputs(subjects.make_study(1, size, ["eeg"], 0)[0])
        start = time.perf_counter()
        peb.invert_group(*arguments, subjects_dir=subjects.subjects_dir())
        seconds = time.perf_counter() - start
        tracemalloc.start()
        group = peb.invert_group(*arguments, subjects_dir=subjects.subjects_dir())
        results, peak = (each / 1e6 for each in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        print(f"{len(group.fits)} subjects: {seconds:.1f} s; results {results:.0f} MB, peak {peak:.0f} MB")
