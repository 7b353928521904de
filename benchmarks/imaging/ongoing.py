"""Which prior best recovers the power of ongoing activity, with a wrong head model.

At rest, all of the cortex is active in patches of 5 mm, with a log-normal power that varies over a few cm. Induced
activity adds two discs that carry as much power at the sensors as the rest together.
White sensor noise is a tenth of the power.
"""

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases, head
from peb import mesh
from peb.anatomy.sources import read_sources

PRIORS = {name: name for name in ("iid", "coh", "ebb", "ebb-depth", "msp")} | {
    "iid, depth 0.7": peb.priors.IID(depth=0.7)
}
BAND, _SECONDS = (8.0, 13.0), 120


def simulate(seed: int, sensors: str, induced: bool) -> tuple[mne.io.Raw, np.ndarray]:
    """The recording, and the true variance at each fine source."""
    rng, graph = np.random.default_rng(seed), cases.edges()
    info, projector = cases.sensor_model(sensors)[:2]
    gain = cases.true_gain(info.ch_names, head.PERTURBED)
    types = np.array(info.get_channel_types())
    scales = np.array([np.median(np.abs(gain[types == kind])) for kind in set(types)]) @ np.equal.outer(
        [*set(types)], types
    )
    gain = gain / scales[:, None]
    strength = np.linalg.norm(gain, axis=0)
    field = mesh.gaussian_patches(graph, 0.02).smooth(rng.standard_normal((len(strength), 1)))[:, 0]
    root = mesh.gaussian_patches(graph, 0.005).root
    factor = root * (np.exp(field / field.std() / 2) / np.sqrt(root.power(2).sum(axis=1)))[:, None]
    fields, variances = gain @ factor, factor.power(2).sum(axis=1)
    if induced:
        centres = rng.choice(np.flatnonzero(strength > np.median(strength)), 2)
        discs = mesh.gaussian_patches(graph, 0.008).at(centres).toarray().T
        discs *= np.linalg.norm(fields) / np.linalg.norm(gain @ discs)
        fields, variances = np.c_[fields, gain @ discs], variances + np.sum(discs**2, axis=1)
    covariance = fields @ fields.T + 0.1 * np.sum(fields**2) / len(fields) * np.eye(len(fields))
    data = np.linalg.cholesky(covariance) @ rng.standard_normal((len(gain), int(_SECONDS * cases.SFREQ)))
    return mne.io.RawArray(1e-10 * projector @ (scales[:, None] * data), info), variances


def measure(seed: int, sensors: str, induced: bool, labels: list[mne.Label]) -> list[dict]:
    raw, variances = simulate(seed, sensors, induced)
    fine = read_sources(cases.cortex())
    truth = np.log([variances[fine.in_label(label)].mean() for label in labels])
    fits = peb.compare(raw, head.forward(), models=PRIORS, fmin=BAND[0], fmax=BAND[1]).fits
    found = {name: np.log(fit.power(raw, {"": BAND}, labels=labels)[""] + 1e-40) for name, fit in fits.items()}
    case = {"activity": "induced" if induced else "rest", "sensors": sensors}
    return [case | {"priors": name, "found": values.to_numpy(), "truth": truth} for name, values in found.items()]


def correlations(rows: pd.DataFrame) -> pd.Series:
    """Within each recording's map, and of how recordings differ from their mean map, which is what predicts."""
    both = np.array([rows["found"].tolist(), rows["truth"].tolist()])
    maps = {"map": both, "differences": both - both.mean(axis=1, keepdims=True)}
    return pd.Series(
        {name: np.mean([np.corrcoef(pair)[0, 1] for pair in each.swapaxes(0, 1)]) for name, each in maps.items()}
    )


if __name__ == "__main__":
    arguments = cases.seed_parser(__doc__).parse_args()
    mne.set_log_level("error")
    labels = peb.forward.template_labels()
    for label in labels:
        label.subject = None
    seeds = cases.seeds(arguments)
    kinds = [(seed, sensors, induced) for seed in seeds for sensors in ("meg", "eeg") for induced in (False, True)]
    table = pd.DataFrame(row for kind in kinds for row in measure(*kind, labels))
    print("Correlation of the log power of 100 labels with the truth")
    print(table.groupby(["priors", "activity", "sensors"]).apply(correlations).unstack([1, 2]).round(2).to_string())
