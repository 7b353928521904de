"""How often a cluster permutation test on a group's fits rejects, without an effect and with one.

Each study has 12 subjects with 59 electrodes and 1,284 sources, at -5 dB. The test is MNE's, two-sided at 5%, on the
difference between two conditions in root mean square current, smoothed by 8 mm.
"""

from argparse import ArgumentParser

import mne
import numpy as np
import pandas as pd

import peb
from benchmarks.group.simulated import inputs
from benchmarks.truth import subjects
from benchmarks.truth.cases import ACTIVE

_PERMUTATIONS, _LEVEL, _SMOOTH_MM = 256, 0.05, 8.0
# A cluster finds the effect if it comes this near, in m, to the source that differs.
_NEAR = 0.02


def test(group: peb.Group, place: np.ndarray, seed: int) -> dict:
    def contrast(fit: peb.Inversion) -> mne.SourceEstimate:
        first, second = (np.sqrt(np.mean(fit[name].stc.data[:, ACTIVE] ** 2, axis=1)) for name in "ab")
        return fit.filter.space.estimate(np.c_[second - first], 0, 1)

    values = group.to_array(list(map(contrast, group.fits)), smooth_mm=_SMOOTH_MM)
    _, clusters, chances, _ = mne.stats.spatio_temporal_cluster_1samp_test(
        values, adjacency=group.adjacency, n_permutations=_PERMUTATIONS, seed=seed
    )
    significant = [sources for (_, sources), chance in zip(clusters, chances, strict=True) if chance < _LEVEL]
    near = np.linalg.norm(group.priors.space.positions - place, axis=1) < _NEAR
    return {"rejects": bool(significant), "at_the_source": any(near[each].any() for each in significant)}


def study(seed: int, effect: float) -> list[dict]:
    members, centres = subjects.make_study(seed, subjects.HEADS, ["eeg"], -5, effect, "ico3")
    groups = {"pooled msp": peb.invert_group(*inputs(members), subjects_dir=subjects.subjects_dir())}
    for priors in ("msp", "iid") if effect else ():
        fits = {str(at): peb.invert(*each, priors=priors) for at, each in enumerate(zip(*inputs(members), strict=True))}
        groups[f"individual {priors}"] = peb.Group.from_fits(fits, groups["pooled msp"].priors)
    place = np.vstack([hemi["rr"] for hemi in peb.anatomy.fsaverage.template_source_space("ico3")])[centres[0]]
    return [{"effect": effect, "fits": name} | test(group, place, seed) for name, group in groups.items()]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effect", type=float, default=0.0, help="the share by which one source differs")
    parser.add_argument("--studies", type=int, default=200)
    arguments = parser.parse_args()
    mne.set_log_level("error")
    np.seterr(invalid="ignore")  # t is 0 / 0 where nobody has any current, and joins no cluster
    table = pd.DataFrame(row for seed in range(arguments.studies) for row in study(seed, arguments.effect))
    print(table.groupby(["effect", "fits"]).mean().round(3))
