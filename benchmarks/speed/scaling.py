"""Time and peak memory of the default inversion as the sources grow, on 367 channels."""

import time
import tracemalloc

import mne
import numpy as np

import peb

TIMES = np.arange(-40, 80) / 200


def invert(evoked: mne.Evoked, forward: mne.Forward, cov: mne.Covariance) -> float:
    start = time.perf_counter()
    fit = peb.invert(evoked, forward, cov)
    _ = fit.stc, fit.std, fit.sources
    return time.perf_counter() - start


if __name__ == "__main__":
    mne.set_log_level("error")
    info, places = peb.simulate.sensors(), np.array([[-50, -24, 8], [38, -24, 55], [10, -90, 0]])
    waves = 40e-9 * np.exp(-0.5 * ((TIMES - np.c_[[0.1, 0.15, 0.25]]) / 0.02) ** 2)
    for spacing in ("oct5", "oct6", "ico5"):
        forward = peb.forward.template_forward(info, spacing=spacing)
        stc = peb.simulate.patches(forward, places, waves, sfreq=200.0, tmin=TIMES[0])
        recordings = [peb.simulate.recording(forward, info, stc, nave=100, random_state=seed) for seed in range(7)]
        seconds = np.median([invert(evoked, forward, cov) for evoked, cov in recordings])
        tracemalloc.start()
        invert(recordings[0][0], forward, recordings[0][1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{forward['nsource']:6} sources: {seconds:.2f} s, {peak / 1e6:.0f} MB allocated at the peak")
