"""What `peb demo` does."""

from argparse import Namespace
from itertools import count
from pathlib import Path

import mne
import numpy as np

from peb import simulate
from peb.cli.messages import mne_log
from peb.cli.outputs import free_outputs
from peb.cli.summary import fit_tables, print_fit
from peb.forward import template_forward
from peb.inverse import compare
from peb.io.progress import step
from peb.report import write_report

# The demo's sources: both auditory cortices and the left hand area, in MNI mm, with their peak times in seconds.
_DEMO_SOURCES = {(-50, -24, 8): 0.09, (50, -20, 8): 0.11, (-38, -24, 55): 0.2}
_DEMO_CURRENT = 40e-9


def run(arguments: Namespace) -> int:
    """Simulate, compare and report; return the exit status."""
    if arguments.seed < 0:
        raise ValueError(f"The seed is {arguments.seed}; pass 0 or more.")
    names = (Path("peb-demo.html" if number == 1 else f"peb-demo-{number}.html") for number in count(1))
    path = arguments.report or next(name for name in names if arguments.overwrite or not name.exists())
    (path,) = free_outputs([path], [], arguments.overwrite)
    places = "; ".join(f"{place} at {1e3 * peak:.0f} ms" for place, peak in _DEMO_SOURCES.items())
    note = (
        f"These data are simulated: MEG and EEG of {len(_DEMO_SOURCES)} patches of {1e9 * _DEMO_CURRENT:.0f} nAm on "
        f"the template head, near MNI {places}."
    )
    if not arguments.json:
        print(note, flush=True)
    with mne_log(arguments):
        with step("simulating on the template head"):
            inputs = _simulate(arguments.seed)
        with step("fitting the four priors"):
            comparison = compare(*inputs)
        with step("writing the report"):
            write_report(comparison, path, overwrite=arguments.overwrite, note=note)
        tables = fit_tables(comparison)
    print_fit(comparison.best, {**tables, "note": note} if arguments.json else tables, [path], arguments.json)
    return 0


def _simulate(seed: int) -> tuple[mne.Evoked, mne.Forward, mne.Covariance]:
    info = simulate.sensors()
    forward = template_forward(info, spacing="oct5")
    times = np.arange(-0.1, 0.4, 1 / info["sfreq"])
    waveforms = _DEMO_CURRENT * np.exp(-0.5 * ((times - np.c_[list(_DEMO_SOURCES.values())]) / 0.02) ** 2)
    stc = simulate.patches(forward, np.array(list(_DEMO_SOURCES)), waveforms, sfreq=info["sfreq"], tmin=times[0])
    evoked, noise_cov = simulate.recording(forward, info, stc, nave=100, random_state=seed)
    return evoked, forward, noise_cov
