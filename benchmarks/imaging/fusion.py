"""What fusion gains under a wrong head model, and what a faulty modality or a wrong gain costs."""

from functools import cache

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases, head, scores

# Noise that replaces a modality is as strong as its covariance says, or this many times stronger.
_LOUD = 10


@cache
def _with_eeg_gain(factor: float) -> mne.Forward:
    forward = head.forward().copy()
    forward["sol"]["data"][mne.pick_types(forward["info"], eeg=True, exclude=())] *= factor
    return forward


def _replaced(case: cases.Case, kind: str, level: float) -> mne.Evoked:
    """The case with another recording's noise in place of one modality."""
    rng = np.random.default_rng(10_000 + int(case.name.rsplit("/", 1)[1]))
    noise = cases.gaussian_noise(rng, "meg+eeg", len(cases.TIMES)) / np.sqrt(cases.NAVE)
    evoked, rows = case.evoked.copy(), mne.pick_types(case.evoked.info, meg=kind == "meg", eeg=kind == "eeg")
    evoked.data[rows] = level * noise[rows]
    return evoked


def errors(case: cases.Case) -> dict[str, float]:
    """In mm, for each way of using or spoiling one MEG + EEG recording."""
    alone = {kind: scores.error_alone(case, kind) for kind in ("meg", "eeg")}
    inputs = {"fused": (case.evoked, head.forward())}
    for kind in ("meg", "eeg"):
        inputs[f"fused, {kind} replaced by noise"] = _replaced(case, kind, 1), head.forward()
        inputs[f"fused, {kind} replaced by loud noise"] = _replaced(case, kind, _LOUD), head.forward()
    inputs |= {f"fused, EEG lead field times {factor}": (case.evoked, _with_eeg_gain(factor)) for factor in (0.5, 2)}
    fits = {name: peb.invert(evoked, forward, case.noise_cov) for name, (evoked, forward) in inputs.items()}
    return alone | {name: scores.earth_movers(case, fit.stc.data) for name, fit in fits.items()}


def sample(evoked: mne.Evoked, cov: mne.Covariance, room: mne.Covariance, priors: str) -> dict:
    """The posterior precision at 40 spatial and 4 temporal modes, and the free energy that the empty room adds."""
    row, window = {"condition": evoked.comment, "priors": priors}, {"tmin": 0.05, "tmax": 0.2}
    for name, kinds in {"mag": "mag", "grad": "grad", "eeg": "eeg", "fused": ["meg", "eeg"]}.items():
        fit = peb.invert(evoked.copy().pick(kinds), head.forward(), cov, priors=priors, n_modes=(40, 4), **window)
        row[name] = 1 / np.mean((1e9 * fit.std.copy().crop(**window).data) ** 2)
    models = {"without": peb.Model(priors=priors), "with": peb.Model(priors=priors, noise=peb.priors.EmptyRoom(room))}
    for name, given in {"room, with cov": cov, "room, without cov": None}.items():
        energy = peb.compare(evoked, head.forward(), given, models=models, **window).free_energy
        row[name] = energy["with"] - energy["without"]
    return row


if __name__ == "__main__":
    arguments = cases.seed_parser(__doc__).parse_args()
    mne.set_log_level("error")
    seeds = cases.seeds(arguments)
    table = pd.DataFrame(errors(cases.make_case(seed, "meg+eeg", head.PERTURBED)) for seed in seeds)
    print("Error in mm", table.mean().round(2).to_string(), sep="\n")
    evokeds, cov = head.recording()
    room = mne.read_cov(head.data() / "sample" / "empty-room-cov.fif")
    rows = [sample(evoked, cov, room, priors) for priors in ("iid", "msp") for evoked in evokeds]
    print("\nPosterior precision in 1 / nAm², and nats", pd.DataFrame(rows).round(1).to_string(), sep="\n")
