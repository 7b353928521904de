"""The clusters of an fMRI map as source priors."""

from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real

import numpy as np
from mne.utils import logger
from scipy import sparse

from peb import reml
from peb.anatomy import frames
from peb.anatomy.cells import read_cortex
from peb.anatomy.freesurfer import SubjectsDir, checked_subjects_dir
from peb.anatomy.maps import AnyImage, AnyMap, Overlay, Volume, read_map, read_volume
from peb.anatomy.sources import Sources
from peb.priors.base import Prior, Problem, SourceComponent, require_few
from peb.priors.clusters import SIGNS, Cluster, gather, in_volume, on_surface
from peb.reml.components import outer

_SPACES = ("mni", "subject")
# A cluster is off unless the data ask for it. One that stays off then costs no evidence, however many a map has.
_HYPERPRIOR = reml.Hyperprior(-16.0, 64.0)
# While weights are learned, a cluster does without the weakest directions of its field, up to this share of the power.
_FAINT = 1e-3


@dataclass(frozen=True, eq=False)
class FMRI(Prior):
    """Current is more likely where a statistical map has a cluster. The data decide how much, for each cluster.

    Use it beside a prior that covers the whole cortex, as in ``priors=["iid", fmri]``.

    Parameters
    ----------
    image : path, nibabel image, mne.SourceEstimate, or a pair of overlays
        One volume, one time point, or GIFTI or FreeSurfer files for (left, right). NaN counts as 0.
    threshold : float
        The height that the statistic must exceed in size. The default is p < 0.001 for a z score.
    extent : int
        The fewest voxels, or vertices of a surface map, that make a cluster.
    sign : {"positive", "negative", "both"}
        The side of the statistic that counts.
    separate : bool
        A component for each cluster, or one for all.
    graded : bool
        Whether a source counts in proportion to the statistic. By default all in a cluster count alike.
    coherent : bool
        Whether a cluster's sources move together. By default they are independent.
    space : {"mni", "subject"}
        What a volume's affine leads to: MNI, or the scanner frame of the subject's anatomical MRI. A map is refused if
        the way there from the forward model's head is unknown.
    subjects_dir : path, optional
        FreeSurfer's, for the subject's talairach.xfm, MRI header and cortex labels. By default that of `peb.invert`.
    mri_to_mni : array of shape (4, 4), optional
        From the forward model's MRI frame to MNI, in mm, in place of talairach.xfm.
    mask : path or nibabel image, optional
        Grey matter, above 0.5, in the map's space on any grid. Voxels reach the cortex only through it.
    name : str
        What its rows in ``fit.hyperparameters`` start with.
    """

    image: AnyMap = field(repr=False)
    _: KW_ONLY
    threshold: float = 3.1
    extent: int = 1
    sign: str = "positive"
    separate: bool = True
    graded: bool = False
    coherent: bool = False
    space: str = "mni"
    subjects_dir: SubjectsDir = field(default=None, repr=False)
    mri_to_mni: np.ndarray | None = field(default=None, repr=False)
    mask: AnyImage | None = field(default=None, repr=False)
    name: str = "fmri"
    _map: Volume | Overlay = field(init=False, repr=False)
    _grey: Volume | None = field(init=False, repr=False)
    _last: dict[Sources, list[Cluster]] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._check_options()
        if self.mri_to_mni is not None:
            object.__setattr__(self, "mri_to_mni", frames.head_affine(self.mri_to_mni))
        object.__setattr__(self, "_map", read_map(self.image))
        object.__setattr__(self, "_grey", None if self.mask is None else read_volume(self.mask, "The mask"))
        if isinstance(self._map, Overlay) and self._grey:
            raise ValueError("A surface map is on the cortex already; leave mask out.")
        if (highest := self._heights().max(initial=0)) <= self.threshold:
            raise ValueError(
                f"Nothing in the map exceeds the threshold of {self.threshold:g}: with sign={self.sign!r} it reaches "
                f"{highest:.3g}. Lower the threshold, or change the sign."
            )

    def clusters(self, problem: Problem) -> list[Cluster]:
        """The map's clusters, the highest first, with the sources that they reach."""
        # A search for the head asks a hundred times about the same sources.
        if (clusters := self._last.get(problem.sources)) is None:
            self._last.clear()
            clusters = self._last[problem.sources] = self._carried(problem)
        return list(clusters)

    def components(self, problem: Problem) -> list[SourceComponent]:
        named = {f"{self.name} {number}": cluster for number, cluster in enumerate(self.clusters(problem), 1)}
        full = {name: cluster for name, cluster in named.items() if len(cluster.sources)}
        empty = {f"{name} (empty)": [cluster] for name, cluster in named.items() if name not in full}
        logger.info(f"peb: {self.name} has {len(full)} clusters on the cortex and {len(empty)} off it")
        groups = {name: [each] for name, each in full.items()} if self.separate else {self.name: [*full.values()]}
        require_few(len(groups))
        return [self._component(name, clusters, problem) for name, clusters in (groups | empty).items()]

    def is_hint(self) -> bool:
        return True

    def _carried(self, problem: Problem) -> list[Cluster]:
        sources, passed = problem.sources, self._heights() > self.threshold
        cortex = read_cortex(problem.forward, sources, self.subjects_dir or problem.subjects_dir)
        if isinstance(self._map, Overlay):
            found = on_surface(self._map, passed, cortex, sources)
        else:
            found = in_volume(self._map, passed, self._to_map(problem), cortex, sources, self._grey)
        seen = problem.power[found.owners] > 0
        if not seen.any():
            raise ValueError(
                f"Nothing in the map above {self.threshold:g} lies on the cortex or near a source. Check its affine, "
                f"any mask, and that it is in {self.space} space; or lower the threshold."
            )
        clusters = gather(found._replace(owners=found.owners[seen], rows=found.rows[seen]), self.extent, len(sources))
        if not any(len(cluster.sources) for cluster in clusters):
            raise ValueError(f"No cluster on the cortex has an extent of {self.extent}; lower it, or the threshold.")
        return clusters

    def _component(self, name: str, clusters: list[Cluster], problem: Problem) -> SourceComponent:
        peak, sizes = max((each.peak for each in clusters), key=abs), [each.size for each in clusters]
        rows = np.concatenate([each.sources for each in clusters])
        values = np.concatenate([each.heights for each in clusters]) / abs(peak) if self.graded else np.ones(len(rows))
        if self.coherent and len(rows):
            starts = np.cumsum([0] + [len(each.sources) for each in clusters])
            factor = problem.coherent(sparse.csc_array((values, rows, starts), (len(problem.sources), len(clusters))))
        else:
            variances = np.zeros(len(problem.sources))
            np.maximum.at(variances, rows, values)
            factor = problem.independent(variances)
        centre = np.average([each.centre for each in clusters], axis=0, weights=sizes)
        details = dict(zip(("x_mm", "y_mm", "z_mm"), centre, strict=True))
        details |= {"size": sum(sizes), "peak": peak, "n_sources": len(np.unique(rows))}
        return _Compact(name, factor, hyperprior=_HYPERPRIOR, details=details, optional=True)

    def _heights(self) -> np.ndarray:
        values = self._map.values
        return SIGNS[self.sign](np.concatenate(values) if isinstance(values, list) else values)

    def _to_map(self, problem: Problem) -> np.ndarray:
        subjects_dir = self.subjects_dir or problem.subjects_dir
        if self.space == "subject":
            return frames.to_scanner(problem.forward, problem.sources, subjects_dir)
        return frames.to_mni(problem.sources, subjects_dir) if self.mri_to_mni is None else self.mri_to_mni

    def _check_options(self) -> None:
        if not (isinstance(self.threshold, Real) and 0 <= self.threshold < np.inf):
            raise ValueError(f"threshold is {self.threshold!r}; give a number from 0 up, and choose the side by sign.")
        if not (isinstance(self.extent, Integral) and self.extent >= 0):
            raise ValueError(f"extent is {self.extent!r}; give a whole number of voxels or vertices.")
        for option, choices in (("sign", tuple(SIGNS)), ("space", _SPACES)):
            if getattr(self, option) not in choices:
                raise ValueError(f"Unknown {option} {getattr(self, option)!r}; choose from {', '.join(choices)}.")
        if self.space == "subject" and self.mri_to_mni is not None:
            raise ValueError("mri_to_mni is of no use to a map in the subject's space; leave it out, or space='mni'.")
        checked_subjects_dir(self.subjects_dir)


class _Compact(SourceComponent):
    """Neighbouring sources have nearly the same field, so a few columns stand for a whole cluster's."""

    def in_sensors(self, problem: Problem) -> reml.Component:
        fields = problem.fields(self.factor).astype(float)
        tall = len(fields) > fields.shape[1]
        powers, axes = np.linalg.eigh(fields.T @ fields if tall else fields @ fields.T)
        kept = np.cumsum(powers) > _FAINT * powers.sum()
        return outer(fields @ axes[:, kept] if tall else axes[:, kept] * np.sqrt(powers[kept]))
