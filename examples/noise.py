"""Choose a noise covariance from the baseline, and let an empty-room recording explain interference that it missed.

Writes noise-whitening.png and noise-evidence.png.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np

import peb

mne.set_log_level("warning")
rng, info = np.random.default_rng(0), peb.simulate.sensors(montage=None)
forward = peb.forward.template_forward(info, spacing="oct5")
n_trials, times = 60, np.arange(-0.3, 0.3, 1 / info["sfreq"])
wave = 40e-9 * np.exp(-0.5 * ((times - 0.1) / 0.02) ** 2)
truth = peb.simulate.patches(forward, [-38, -24, 55], np.tile(wave, n_trials), sfreq=info["sfreq"])
data = peb.simulate.continuous(forward, info, truth, random_state=rng).get_data()
trials = data.reshape(info["nchan"], n_trials, -1).swapaxes(0, 1)

# A stimulator with three field patterns runs after 0 s in every trial, and all the time in the empty room.
scales = data.std(axis=1, keepdims=True)
patterns = scales * rng.standard_normal((info["nchan"], 3))
trials = trials + 0.3 * patterns @ np.sin(2 * np.pi * np.outer([7, 12, 17], times)) * (times > 0)
epochs = mne.EpochsArray(trials, info, tmin=times[0])
room = mne.io.RawArray(
    patterns @ rng.standard_normal((3, 6000)) + 0.05 * scales * rng.standard_normal((len(scales), 6000)), info
)

estimates = peb.noise.compare_covariances(epochs)
print(estimates.scores)
peb.report.plot_whitening(epochs, estimates).savefig("noise-whitening.png")

models = {
    "baseline": peb.Model(),
    "+ white noise": peb.Model(noise=[peb.priors.WhiteNoise()]),
    "+ empty room": peb.Model(noise=[peb.priors.EmptyRoom(room)]),
}
table = peb.compare(epochs, forward, estimates.covariances[estimates.best], models=models)
print(table, table.fits[table.best].sources.round(2).to_string(), sep="\n\n")
table.plot().savefig("noise-evidence.png")
plt.show()
