"""What the template head costs against a measured one, on the yardstick's cases with an exact head model."""

from dataclasses import replace

import mne
import pandas as pd

import peb
from benchmarks import cases, head, scores
from peb.forward import anatomy
from peb.forward.sources import read_sources


def with_estimated_skull(info: mne.Info) -> mne.Forward:
    """The measured scalp and inner skull, and an outer skull put between them as the template's is."""
    scalp, _, brain = head.surfaces()
    bem = mne.make_bem_solution(anatomy.three_layers(scalp, brain))
    return mne.make_forward_solution(info, head.transform(), head.source_space("oct6"), bem, mindist=0.0)


def error(case: cases.Case, forward: mne.Forward) -> float:
    """The earth mover's distance, with each current put at its vertex in the measured head."""
    stc = peb.invert(case.evoked, forward, case.noise_cov).stc
    stc.subject = None  # the template's cortex is the measured head's under another name
    return scores.earth_movers(case, read_sources(head.forward()).align(stc, "The estimate"))


if __name__ == "__main__":
    mne.set_log_level("error")
    sensors = head.recording()[0][0].info
    forwards = {
        "measured": head.forward(),
        "estimated skull": with_estimated_skull(sensors),
        "whole template": peb.forward.template_forward(sensors),
    }
    exact = replace(cases.SCENARIOS["yardstick"], heads=(head.EXACT,))
    rows = [
        {"sensors": case.name.split("/")[0]} | {name: error(case, forward) for name, forward in forwards.items()}
        for case in cases.cases(range(12), exact)
    ]
    print(pd.DataFrame(rows).groupby("sensors").mean().round(1))
