"""A real fMRI map of button presses guides a minimum norm. Only the cluster that the EEG bears out gets any weight.

Writes fmri.png.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np
from nilearn.datasets import load_sample_motor_activation_image

import peb

mne.set_log_level("warning")
info = peb.simulate.sensors(meg=False)
forward = peb.forward.template_forward(info, spacing="oct5")
times = np.arange(-0.1, 0.3, 1 / info["sfreq"])
wave = 40e-9 * np.exp(-0.5 * ((times - 0.1) / 0.02) ** 2)
truth = peb.simulate.patches(forward, [38, -24, 55], wave, sfreq=info["sfreq"], tmin=times[0])
evoked, noise_cov = peb.simulate.recording(forward, info, truth, nave=100, random_state=0)

fmri = peb.priors.FMRI(load_sample_motor_activation_image(), threshold=5.0, extent=20, sign="both")
table = peb.compare(evoked, forward, noise_cov, models={"Minimum norm": "iid", "With fMRI": ["iid", fmri]})
print(table, table.fits["With fMRI"].hyperparameters.to_string(float_format="{:.3g}".format, na_rep=""), sep="\n\n")

figure = plt.figure(figsize=(11, 5.5), layout="constrained")
for panel, (name, fit) in zip(figure.subfigures(2), table.fits.items(), strict=True):
    panel.suptitle(f"{name}: free energy {fit.free_energy:.1f}", fontweight="bold")
    peb.report.draw_map(panel, fit.filter.space, 1e9 * np.abs(fit.stc.data).max(axis=1), "Peak current (nAm)")
figure.savefig("fmri.png")
plt.show()
