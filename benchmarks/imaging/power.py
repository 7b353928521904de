"""Label power in five bands against MNE's covariance route, and the memory that many epochs need."""

import time
import tracemalloc

import mne
import numpy as np

import peb
from benchmarks.truth import cases, head
from peb.results.power import BANDS

_MINUTES = 10


def noise(sfreq: float, samples: int) -> tuple[np.ndarray, mne.Info]:
    """MEG with the spatial covariance of a real recording."""
    info, _, _, colourer = cases.sensor_model("meg")
    info = mne.EvokedArray(np.zeros((info["nchan"], 10)), info).resample(sfreq).info
    return colourer @ np.random.default_rng(0).standard_normal((len(colourer), samples)), info


def with_mne(raw: mne.io.Raw, cov: mne.Covariance, labels: list[mne.Label]) -> np.ndarray:
    operator = mne.minimum_norm.make_inverse_operator(raw.info, head.forward(), cov)
    operator, powers = mne.minimum_norm.prepare_inverse_operator(operator, 1, 1 / 9, "MNE"), []
    for band in BANDS.values():
        scatter = mne.compute_raw_covariance(raw.copy().filter(*band), tstep=10)
        stc = mne.minimum_norm.apply_inverse_cov(scatter, raw.info, operator, method="MNE", prepared=True)
        powers.append(mne.extract_label_time_course(stc, labels, operator["src"], "mean"))
    return np.hstack(powers)


def with_peb(raw: mne.io.Raw, cov: mne.Covariance, labels: list[mne.Label]) -> np.ndarray:
    return peb.invert(raw, head.forward(), cov).power(raw, BANDS, labels=labels).total


if __name__ == "__main__":
    mne.set_log_level("error")
    labels, room = peb.forward.template_labels(), mne.read_cov(head.data() / "sample" / "empty-room-cov.fif")
    for label in labels:
        label.subject = None
    with_peb(mne.io.RawArray(*noise(200, 4000)), room, labels)  # imports and compilation
    for sfreq in (200, 1000):
        raw, seconds = mne.io.RawArray(*noise(sfreq, 60 * _MINUTES * sfreq)), []
        for route in (with_peb, with_mne):
            start = time.perf_counter()
            route(raw, room, labels)
            seconds.append(time.perf_counter() - start)
        print(f"{sfreq} Hz: peb {seconds[0]:.1f} s, MNE {seconds[1]:.1f} s, ratio {seconds[1] / seconds[0]:.1f}")
    data, info = noise(500, 500_000)
    epochs, forward = mne.EpochsArray(data.reshape(-1, 1000, 500).swapaxes(0, 1), info, tmin=-0.2), head.forward("ico5")
    tracemalloc.start()
    start, fit = time.perf_counter(), peb.invert(epochs, forward, fmin=1, fmax=40)
    fit.power(epochs), fit.power(epochs, labels=labels, per_trial=True), fit.apply(epochs, labels=labels)
    peak, seconds = tracemalloc.get_traced_memory()[1] / 1e6, time.perf_counter() - start
    print(f"1,000 epochs on {forward['nsource']} sources: {seconds:.0f} s, and a peak of {peak:.0f} MB above the data")
