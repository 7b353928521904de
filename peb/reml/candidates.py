"""Many candidate components, scored coarsely everywhere and finely where it matters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from peb.reml.scan import Probe, self_products

# The share of the groups whose members are all scored, and their least number. Three times as many changes no result.
_OPENED, _FEWEST_OPENED = 0.03, 20


@dataclass(frozen=True, eq=False)
class Candidates:
    """Low-rank components to choose from.

    Attributes
    ----------
    fields : callable
        Takes candidate numbers to their columns, shape (numbers, columns, size) in single precision.
    prior : ndarray, shape (candidates,)
        The prior probability of each; it sums to 1.
    leaders : ndarray, shape (candidates,)
        For each, a similar candidate that stands for it in the coarse scan. A leader stands for itself.
    partners : ndarray, shape (candidates,)
        For each, a candidate that is often active with it and easily merged with it, such as its mirror image.
    """

    fields: Callable[[np.ndarray], np.ndarray]
    prior: np.ndarray
    leaders: np.ndarray
    partners: np.ndarray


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

    def conditional(self, probe: Probe) -> Conditional:
        """Score every leader, and then every member of the best groups."""
        coarse = probe(*self.leading)
        count = min(len(self.leaders), max(_FEWEST_OPENED, round(_OPENED * len(self.leaders))))
        opened = np.zeros(len(self.leaders) + 1, bool)
        opened[np.argpartition(-coarse.evidence, count - 1)[:count]] = True
        members, closed = np.flatnonzero(opened[self.groups]), ~opened[:-1]
        fine = probe(*self.fields(members))
        evidence, variances, gains = (np.concatenate([a, b[closed]]) for a, b in zip(fine, coarse, strict=True))
        joint = evidence + np.concatenate([np.log(self.candidates.prior[members]), self.group_prior[closed]])
        peak = joint.max()
        chances = np.exp(np.maximum(joint - peak, -100))
        numbers = np.concatenate([members, self.leaders[closed]])
        return Conditional(numbers, chances / chances.sum(), variances, gains, peak + np.log(chances.sum()))

    def best_pair(self, probe: Probe) -> tuple[np.ndarray, float]:
        """The leader and partner that together add most to the log likelihood, and how much."""
        pairs, fields, products = self._pairs
        gains = probe.joint_gains(fields, products)
        return (pairs[gains.argmax()], gains.max()) if len(pairs) else (np.empty(0, int), -np.inf)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        partners = self.candidates.partners[self.leaders]
        pairs = np.c_[self.leaders, partners][(partners > self.leaders) & (self.candidates.prior[partners] > 0)]
        _, columns, size = self.leading[0].shape
        fields = self.fields(pairs.ravel())[0].reshape(len(pairs), 2 * columns, size)
        return pairs, fields, fields @ fields.transpose(0, 2, 1)

    def _whiten(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fields = self.candidates.fields(numbers)
        white = (fields.reshape(-1, fields.shape[2]) @ self.whitener).reshape(fields.shape)
        return white, self_products(white)
