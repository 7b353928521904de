"""Which hand moved? Single trials are decoded from the power of the mu rhythm, which falls opposite the hand.

Writes decoding.png.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np
from sklearn.model_selection import GroupKFold, cross_val_score

import peb
from peb.predict.spatial import SpatialClassifier, patterns

mne.set_log_level("warning")
rng = np.random.default_rng(0)
info = peb.simulate.sensors(meg=False, sfreq=100)
forward = peb.forward.template_forward(info, spacing="oct5")
trials, samples = 160, 100
hands = rng.permutation(np.arange(trials) % 2)
places = np.array([[38, -24, 55], [-38, -24, 55], [-12, -90, 10]])  # both hand areas, and alpha that tells nothing
amplitudes = np.c_[[40e-9, 40e-9, 60e-9]] * rng.lognormal(0, 0.25, (3, trials))
amplitudes[hands, np.arange(trials)] *= 0.6
phases = 2 * np.pi * (10 * np.arange(samples) / info["sfreq"] + rng.random((3, trials, 1)))
truth = peb.simulate.patches(forward, places, (amplitudes[..., None] * np.sin(phases)).reshape(3, -1), sfreq=100)
raw = peb.simulate.continuous(forward, info, truth, random_state=0)
events = np.c_[np.arange(trials) * samples, np.zeros(trials, int), hands + 1]
epochs = mne.Epochs(raw, events, {"left": 1, "right": 2}, 0, 0.99, baseline=None, preload=True)

fit = peb.invert(epochs, forward, activity="total", fmin=8, fmax=13)  # this filter knows nothing of the hands
table = peb.features.extract(fit, epochs, bands={"mu": (8, 13)}, per_trial=True)
X, y, runs = table.to_numpy(), table.index.get_level_values("event").to_numpy(), np.arange(trials) // 20

decoder = SpatialClassifier(peb.features.adjacency(table, forward))
accuracy = cross_val_score(decoder, X, y, groups=runs, cv=GroupKFold(4), params={"groups": runs}).mean()
print(f"{accuracy:.0%} of the trials in held-out runs are decoded; chance is 50%")

decoder.fit(X, y, groups=runs)
maps = {"Weights: what the decoder uses": decoder.weights_, "Pattern: where power changes": patterns(decoder, X)}
figure = plt.figure(figsize=(11, 5.5), layout="constrained")
figure.suptitle(f"Left or right hand: {accuracy:.0%} correct")
for panel, (title, values) in zip(figure.subfigures(len(maps)), maps.items(), strict=True):
    stc = peb.features.to_sources(values, table, forward)["power.mu"]
    panel.suptitle(title, fontweight="bold")
    peb.report.draw_map(panel, fit.filter.space, np.abs(stc.data[:, 0]), "Magnitude")
figure.savefig("decoding.png")
plt.show()
