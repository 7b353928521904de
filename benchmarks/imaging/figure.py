"""Draw the README's figure: the defaults on a real median-nerve response, with no MRI and no noise covariance."""

from pathlib import Path

import mne
from matplotlib.figure import Figure

import peb
from benchmarks import real

if __name__ == "__main__":
    mne.set_log_level("error")
    evoked = real.median_nerve()
    evoked.comment = "Right median nerve, 256-channel EEG"
    fit = peb.invert(evoked, peb.forward.template_forward(evoked.info), tmin=0.025, tmax=0.07)
    peb.report.plot_inversion(fit, Figure()).savefig(
        Path(__file__).parents[2] / "docs/images/median-nerve.png", dpi=120
    )
    print(fit.sources.round(3).to_string())
