"""What the template head costs against a measured one, on the yardstick's focal cases with an exact head model."""

from itertools import product

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.truth import cases, head, scores
from peb.anatomy import fsaverage
from peb.anatomy.sources import read_sources


def with_estimated_skull(info: mne.Info) -> mne.Forward:
    """The measured scalp and inner skull, and an outer skull put between them as the template's is."""
    scalp, _, brain = head.surfaces()
    bem = mne.make_bem_solution(fsaverage.three_layers(scalp, brain))
    return mne.make_forward_solution(info, head.transform(), head.source_space("oct6"), bem, mindist=head.MINDIST)


def score(case: cases.Case, forward: mne.Forward) -> dict:
    """The error and the claims, with each current put at its vertex in the measured head."""
    fit, measured = peb.invert(case.evoked, forward, case.noise_cov), read_sources(head.forward())
    fit.stc.subject = None  # the template's cortex is the measured head's under another name
    numbers = fit.stc.copy().crop(tmax=fit.stc.tmin)
    numbers.data = np.c_[1.0 + np.arange(len(numbers.data))]
    rows = dict(zip(measured.align(numbers, "The estimate")[:, 0] - 1, range(len(measured)), strict=True))
    claims = scores.claims(case, fit.sources.assign(source=fit.sources["source"].map(rows)).dropna())
    error = scores.earth_movers(case, measured.align(fit.stc, "The estimate"))
    return {"emd_mm": error, "claims": len(claims["radii"]), "covered": claims["covered"]}


if __name__ == "__main__":
    arguments = cases.seed_parser(__doc__).parse_args()
    mne.set_log_level("error")
    sensors = head.recording()[0][0].info
    forwards = {
        "measured": head.forward(),
        "estimated skull": with_estimated_skull(sensors),
        "whole template": peb.forward.template_forward(sensors),
    }
    exact = (cases.make_case(seed, kind, head.EXACT) for kind, seed in product(cases.SENSORS, cases.seeds(arguments)))
    rows = [
        {"head": name, "sensors": case.name.split("/")[0]} | score(case, forward)
        for case in exact
        for name, forward in forwards.items()
    ]
    means = pd.DataFrame(rows).groupby(["head", "sensors"]).mean()
    print(means[["emd_mm"]].assign(coverage_95=means["covered"] / means["claims"]).round(2))
