"""The members of a group as one problem, in the modes of a reference space and on the common sources."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from peb import reml
from peb.anatomy.correspondence import Match, taken
from peb.anatomy.sources import Sources
from peb.forward.accuracy import HeadError
from peb.group.members import Member
from peb.group.reference import alignment, reference_field
from peb.group.responses import Response, common_spectra, shared_weights
from peb.inverse.terms import Term
from peb.noise.modes import MODE_DOF, temporal_modes
from peb.noise.temporal import left_over
from peb.priors import Problem
from peb.reml.estimate import root_of
from peb.reml.modes import Modes
from peb.search.response import Whitened

# The reference is learned from the fields of this many evenly spread sources and orientations.
_SAMPLED = 900
# No direction of the reference space is taken to have less than this share of the mean noise.
_CLEANEST = 1e-3
# The mean lead field is nobody's, so that only the group's main sources are handed to its subjects.
_MEAN_HEAD = HeadError(6.5)


class _Aligned(NamedTuple):
    """A member's data in the reference space, at a power that is the same for all: nobody's may decide alone."""

    responses: list[Response]
    scatter: np.ndarray
    n_samples: float
    noise: np.ndarray
    far: np.ndarray

    @classmethod
    def of(cls, member: Member, aligning: np.ndarray) -> _Aligned:
        power = np.mean(
            [np.mean((aligning @ each.data) ** 2) for each in member.responses]
            or [np.sum((aligning @ member.samples) ** 2) / member.n_samples]
        )
        aligning = aligning / np.sqrt(power)
        responses = [each._replace(data=aligning @ each.data) for each in member.responses]
        samples = aligning @ member.samples
        noise, far = (aligning @ each @ aligning.T for each in (member.noise, member.far))
        return cls(responses, samples @ samples.T, member.n_samples, noise, far / (np.trace(far) or 1))


class Aligner:
    """Takes members to the sources of `space`, which are those of the outline `common`, in so many `orientations`."""

    def __init__(self, common: dict[str, Any], space: Sources, orientations: int) -> None:
        self.common, self.space, self.orientations = common, space, orientations
        # The normals alone span the fields of a folded cortex.
        self.columns = 1 if space.on_surface.all() else orientations
        self.sample = np.linspace(0, len(space) - 1, min(len(space), _SAMPLED // self.columns)).astype(int)

    def pooled(
        self, members: Sequence[Member], matches: Sequence[Match], chosen: int | None
    ) -> tuple[Problem, list[Term]]:
        """Everyone's aligned data under the mean aligned lead field, or the `chosen` one's, and their noise."""
        lenders = range(len(members)) if chosen is None else [chosen]
        reference = reference_field(self._sampled(members[number], matches[number]) for number in lenders)
        spread, seen, subjects = np.zeros((len(self.space), self.orientations)), np.zeros(len(self.space)), []
        gain = np.zeros((*spread.shape, len(reference)), np.float32)
        for number, (member, (own, _)) in enumerate(zip(members, matches, strict=True)):
            aligning = alignment(reference, self._sampled(member, matches[number]))
            subjects.append(_Aligned.of(member, aligning))
            if number in lenders:
                gain += self._turned(_in_modes(member.gain, aligning @ member.correction), member, own, slice(None))
                spread, seen = np.maximum(spread, taken(member.spread, own)[:, : self.orientations]), seen + (own >= 0)
        whitener, modes, whitened = (_pool_responses if subjects[0].responses else _pool_scatters)(subjects, reference)
        gain = _in_modes(gain, whitener * np.sqrt(reference.shape[1]) / np.linalg.norm(whitener @ reference))
        gain /= seen.clip(1)[:, None, None]
        far = np.sum([each.far for each in subjects], axis=0)
        terms = [Term("noise", reml.Diagonal(np.ones(len(whitener))), of_noise=True)]
        terms += [Term("far field", reml.Dense(whitener @ far @ whitener.T))] if far.any() else []
        return Problem(self.common, self.space, gain, spread, modes, _MEAN_HEAD, whitened), terms

    def _sampled(self, member: Member, found: Match) -> np.ndarray:
        fields = self._turned(member.gain, member, found.own, self.sample)[:, : self.columns]
        return member.correction @ fields.reshape(-1, fields.shape[2]).T

    def _turned(self, fields: np.ndarray, member: Member, own: np.ndarray, picked: np.ndarray | slice) -> np.ndarray:
        """`fields` at the `picked` common sources: along the member's normals, and the nearest to their tangents."""
        fields = taken(fields[:, : self.orientations], own[picked])
        if self.orientations > 1:
            to_own = member.outline.mri_to_head @ np.linalg.inv(self.common["mri_head_t"]["trans"])
            tangents = self.space.frames[picked, 1] @ to_own[:3, :3].T
            along = np.einsum("ijk,ik->ji", member.sources.frames[own[picked], 1:], tangents)
            angles = np.arctan2(along[1], along[0]).astype(np.float32)
            turns = np.transpose([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]], (2, 0, 1))
            fields[:, 1:] = turns @ fields[:, 1:]
        return fields


def _in_modes(gain: np.ndarray, operator: np.ndarray) -> np.ndarray:
    return (gain.reshape(-1, gain.shape[2]) @ operator.T.astype(np.float32)).reshape(*gain.shape[:2], -1)


def _whitener(noise: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Turned to the modes of the `reference`, strongest first."""
    powers, axes = np.linalg.eigh(noise)
    whitener = axes.T / np.sqrt(powers + _CLEANEST * powers.mean())[:, None]
    return np.linalg.eigh(whitener @ reference @ (whitener @ reference).T)[1].T[::-1] @ whitener


def _pool_responses(subjects: list[_Aligned], reference: np.ndarray) -> tuple[np.ndarray, Modes, Whitened | None]:
    """The whitener, the temporal modes of what the responses share, and all of that."""
    responses, noises = zip(*((response, each.noise) for each in subjects for response in each.responses), strict=True)
    spectra = common_spectra(responses)
    weights = shared_weights(_whitener(np.mean(noises, axis=0), reference) @ spectra)
    whitener = _whitener(np.tensordot(np.mean(weights**2, axis=0), noises, 1), reference)
    # The components share their time courses, which therefore show even where nobody's response does.
    shared = (whitener @ np.tensordot(weights, spectra, 1)).swapaxes(0, 1)
    stacked = shared.reshape(len(whitener) * len(weights), -1)
    white = stacked / np.sqrt(left_over([stacked]))
    courses, signals, _ = temporal_modes([white])
    samples = (white @ courses).reshape(len(whitener), -1)
    whitened = Whitened(fft.idct(white, norm="ortho").reshape(len(whitener), -1), len(stacked))
    return whitener, Modes(samples, np.tile(signals / signals.mean(), len(weights)), dof=MODE_DOF), whitened


def _pool_scatters(subjects: list[_Aligned], reference: np.ndarray) -> tuple[np.ndarray, Modes, Whitened | None]:
    """The whitener, and a root of the sum of the scatters."""
    counts = [each.n_samples for each in subjects]
    whitener = _whitener(np.average([each.noise for each in subjects], axis=0, weights=counts), reference)
    root = root_of(whitener @ np.sum([each.scatter for each in subjects], axis=0) @ whitener.T)
    return whitener, Modes.of_root(root, sum(counts)), None
