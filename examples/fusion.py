"""MEG and EEG locate two sources more surely together than alone, though the gain of the EEG's lead field is wrong.

Writes fusion.png.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np

import peb

mne.set_log_level("warning")
info = peb.simulate.sensors()
forward = peb.forward.template_forward(info, spacing="oct5")
times = np.arange(-0.1, 0.4, 1 / info["sfreq"])
places = np.array([[-50, -24, 8], [30, -30, 65]])
waves = 30e-9 * np.exp(-0.5 * ((times - np.c_[[0.1, 0.2]]) / 0.02) ** 2)
truth = peb.simulate.patches(forward, places, waves, sfreq=info["sfreq"], tmin=times[0])
evoked, noise_cov = peb.simulate.recording(forward, info, truth, nave=100, random_state=0)
evoked.apply_function(lambda data: 1.6 * data, picks="eeg")  # as if the skull conducted better than the model's
eeg = np.where(np.equal(info.get_channel_types(), "eeg"), 1.6, 1)
noise_cov["data"] = noise_cov.data * np.outer(eeg, eeg)

kinds = {"MEG": "meg", "EEG": "eeg", "Fused": ["meg", "eeg"]}
fits = {name: peb.invert(evoked.copy().pick(picks), forward, noise_cov) for name, picks in kinds.items()}
for name, fit in fits.items():
    print(f"\n{name}\n{fit.sources.round(2).to_string()}")
print(f"\n{fits['Fused'].modalities.round(2).to_string()}")

figure = plt.figure(figsize=(11, 8), layout="constrained")
for panel, (name, fit) in zip(figure.subfigures(len(fits)), fits.items(), strict=True):
    panel.suptitle(name, fontweight="bold")
    peb.report.draw_map(panel, fit.filter.space, fit.probability.data[:, 0], "Probability", fit.sources["source"])
figure.savefig("fusion.png")
plt.show()
