"""Many candidate components, scored coarsely everywhere and finely where it matters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peb.search.scan import Probe, self_products

# The share of the groups whose members are all scored, and their least number. Three times as many changes no result.
_OPENED, _FEWEST_OPENED = 0.03, 20


class GroupPatchPrior(NamedTuple):
    """A component that is expected: with `probability`, one of `candidates` is active, each with one of `chances`."""

    candidates: np.ndarray
    chances: np.ndarray
    probability: float


@dataclass(frozen=True, eq=False)
class Candidates:
    """Low-rank components to choose from.

    Attributes
    ----------
    fields : callable
        Takes candidate numbers to their columns, shape (numbers, columns, size) in single precision.
    prior : ndarray, shape (candidates,)
        The expected number of times that each is active.
    leaders : ndarray, shape (candidates,)
        For each, a similar candidate that stands for it in the coarse scan. A leader stands for itself.
    pairs : ndarray, shape (pairs, 2)
        The last candidates are pairs of the others, which move together. These are their halves.
    slots : sequence of GroupPatchPrior
        What is expected beside that.
    """

    fields: Callable[[np.ndarray], np.ndarray]
    prior: np.ndarray
    leaders: np.ndarray
    pairs: np.ndarray
    slots: Sequence[GroupPatchPrior] = ()

    def halves(self, number: int) -> list[int]:
        """The two candidates that make up a pair; any other stands alone."""
        at = number - len(self.prior) + len(self.pairs)
        return [number] if at < 0 else self.pairs[at].tolist()


class Conditional(NamedTuple):
    """The posterior of one more component, given the others.

    `candidates` have `chances` that sum to 1, best `variances`, and there add `gains` to the log likelihood.
    `evidence` is the log Bayes factor for there being such a component at all.
    """

    candidates: np.ndarray
    chances: np.ndarray
    variances: np.ndarray
    gains: np.ndarray
    evidence: float


class Scanner:
    """The candidates in coordinates where the rest of the model is white. Each is whitened when first needed."""

    def __init__(self, candidates: Candidates, whitener: np.ndarray) -> None:
        self.candidates, self.whitener = candidates, whitener.T.astype(np.float32)
        allowed = np.flatnonzero(candidates.prior)
        self.leaders = np.flatnonzero(np.bincount(candidates.leaders[allowed]))
        self.groups = np.full(len(candidates.prior), len(self.leaders))
        self.groups[allowed] = np.searchsorted(self.leaders, candidates.leaders[allowed])
        self.group_prior = np.log(np.bincount(self.groups[allowed], candidates.prior[allowed]))
        self.leading = self._whiten(self.leaders)
        self.rows, self.filled = np.full(len(candidates.prior), -1), 0
        self.store = tuple(np.empty((len(self.rows), *part.shape[1:]), part.dtype) for part in self.leading)

    def fields(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The white columns of these candidates, and their products with themselves."""
        new = np.unique(numbers[self.rows[numbers] < 0])
        if len(new):
            self.rows[new] = self.filled + np.arange(len(new))
            for store, part in zip(self.store, self._whiten(new), strict=True):
                store[self.filled : self.filled + len(new)] = part
            self.filled += len(new)
        return self.store[0][self.rows[numbers]], self.store[1][self.rows[numbers]]

    def conditional(self, probe: Probe, pairs: bool) -> Conditional:
        """Score every leader, with or without the `pairs`, and then every member of the best groups."""
        size = len(self.leaders) - (0 if pairs else len(self.candidates.pairs))
        coarse = probe(*(part[:size] for part in self.leading))
        count = min(size, max(_FEWEST_OPENED, round(_OPENED * size)))
        opened = np.zeros(len(self.leaders) + 1, bool)
        opened[np.argpartition(-coarse.evidence, count - 1)[:count]] = True
        members, closed = np.flatnonzero(opened[self.groups]), np.flatnonzero(~opened[:size])
        fine = probe(*self.fields(members))
        evidence, variances, gains = (np.concatenate([a, b[closed]]) for a, b in zip(fine, coarse, strict=True))
        joint = evidence + np.concatenate([np.log(self.candidates.prior[members]), self.group_prior[closed]])
        return _normalised(np.concatenate([members, self.leaders[closed]]), joint, variances, gains)

    def within(self, probe: Probe, slot: GroupPatchPrior) -> Conditional:
        """Score the candidates of one slot. The evidence includes its prior odds."""
        evidence, variances, gains = probe(*self.fields(slot.candidates))
        odds = slot.chances * slot.probability / (1 - slot.probability)
        return _normalised(slot.candidates, evidence + np.log(odds), variances, gains)

    def _whiten(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fields = self.candidates.fields(numbers)
        white = (fields.reshape(-1, fields.shape[2]) @ self.whitener).reshape(fields.shape)
        return white, self_products(white)


def _normalised(numbers: np.ndarray, joint: np.ndarray, variances: np.ndarray, gains: np.ndarray) -> Conditional:
    peak = joint.max()
    chances = np.exp(np.maximum(joint - peak, -100))
    return Conditional(numbers, chances / chances.sum(), variances, gains, peak + np.log(chances.sum()))
