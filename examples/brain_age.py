"""From simulated resting EEG to source power to brain age, beside models of the sensors' covariances.

Writes brain_age.png.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np

import peb

mne.set_log_level("warning")
rng = np.random.default_rng(0)
info = peb.simulate.sensors(meg=False, montage="biosemi32", sfreq=100)
forward = peb.forward.template_forward(info, spacing="oct5")
labels, bands = peb.forward.template_labels(12), {"alpha": (8, 13), "beta": (13, 30)}
times = np.arange(0, 60, 1 / info["sfreq"])

# With age the occipital alpha rhythm wanes and the motor beta rhythm grows. Two more rhythms ignore it.
places = np.array([[-12, -90, 10], [38, -22, 56], [45, -60, 30], [-40, 20, 30]])
hertz, slopes = np.c_[[10, 20, 11, 17]], np.array([-0.015, 0.015, 0, 0])
ages, rows = rng.uniform(20, 80, 48), []
for subject, age in enumerate(ages):
    amplitudes = 100e-9 * np.exp(slopes * (age - 50) + rng.normal(0, [0.05, 0.05, 0.4, 0.4]))
    rhythms = amplitudes[:, None] * np.sin(2 * np.pi * (hertz * times + rng.random((4, 1))))
    currents = peb.simulate.patches(forward, places, rhythms, sfreq=info["sfreq"], width_mm=8)
    rest = peb.simulate.continuous(forward, info, currents, random_state=rng)
    fit = peb.invert(rest, forward)
    rows.append(
        peb.features.extract(fit, rest, ["power", "covariance"], bands=bands, labels=labels, person=str(subject))
    )
table = peb.features.join(rows)

power, covariances = table.filter(like="power."), peb.features.covariances(table)[0]
found = {"source power": peb.predict.evaluate(peb.predict.EvidenceRidge(), power, ages, delta=True)}
for method in ("riemann", "spoc", "diag", "upper"):
    found[f"sensors, {method}"] = peb.predict.evaluate(peb.predict.CovarianceRegressor(method), covariances, ages)
errors = {name: each.scores.loc["model", "mean_absolute_error"] for name, each in found.items()}
errors["dummy"] = found["source power"].scores.loc["dummy", "mean_absolute_error"]
print(*(f"{name}: {error:.1f} years" for name, error in errors.items()), sep="\n")

predictions = found["source power"].predictions
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
left.errorbar(ages, predictions["predicted"], 1.96 * predictions["std"], fmt="o", markersize=4, linewidth=0.5)
left.axline((50, 50), slope=1, color="0.3", linewidth=0.7)
left.set(title="From source power", xlabel="Age (years)", ylabel="Predicted age, 95% interval")
middle.scatter(ages, predictions["delta"], s=16)
middle.axhline(0, color="0.3", linewidth=0.7)
middle.set(title="Brain-age delta, less its age bias", xlabel="Age (years)", ylabel="Years")
right.barh(list(errors)[::-1], list(errors.values())[::-1])
right.set(title="Held-out error", xlabel="Mean absolute error (years)")
figure.savefig("brain_age.png")
plt.show()
