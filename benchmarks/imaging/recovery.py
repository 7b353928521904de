"""How often free energy picks the model that made the data, among the four named priors and between two of them."""

from itertools import product

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases
from peb.anatomy.sources import read_sources

TIMES = np.arange(-20, 80) / 200


def trial(forward: mne.Forward, info: mne.Info, truth: str, seed: int) -> dict:
    """One to three time courses of 30-90 nAm, each on a patch of 3-10 mm or independently on every source."""
    rng, count, timing = np.random.default_rng(seed), 1 + seed % 3, {"sfreq": 200.0, "tmin": TIMES[0]}
    waves = rng.uniform(30e-9, 90e-9, (count, 1)) * np.exp(
        -0.5 * ((TIMES - rng.uniform(0.08, 0.3, (count, 1))) / 0.02) ** 2
    )
    if truth == "iid":
        stc = peb.simulate.diffuse(forward, waves, random_state=rng, **timing)
    else:
        places = 1e3 * rng.choice(read_sources(forward).positions, count)
        stc = peb.simulate.patches(forward, places, waves, width_mm=rng.uniform(3, 10), **timing)
    evoked, cov = peb.simulate.recording(forward, info, stc, nave=100, random_state=rng)
    energy = peb.compare(evoked, forward, cov).free_energy
    return {"truth": truth, "of two": energy[["iid", "msp"]].idxmax() == truth, "of four": energy.idxmax() == truth}


if __name__ == "__main__":
    seeds = cases.seeds(cases.seed_parser(__doc__, 20).parse_args())
    mne.set_log_level("error")
    arrays = {"meg": {"montage": None}, "eeg": {"meg": False}, "meg+eeg": {}}
    infos = {name: peb.simulate.sensors(**options) for name, options in arrays.items()}
    head = peb.forward.template_forward(infos["meg+eeg"])
    rows = [{"sensors": s} | trial(head, infos[s], *rest) for s, *rest in product(infos, ("iid", "msp"), seeds)]
    print(pd.DataFrame(rows).groupby(["truth", "sensors"]).mean().round(2))
    print(pd.DataFrame(rows).groupby("truth").mean(numeric_only=True).round(2))
