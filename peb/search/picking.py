"""Add, move and drop patches while the rest of the model stands still.

Patches arise independently at a rate that is itself uncertain, so k of them let one expect (k + 1) / 2 more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from peb.reml.gain import ModalityGain
from peb.reml.modes import Basis, Modes
from peb.search.dictionary import Dictionary
from peb.search.scan import Probe, Scores

# The standard deviation of the log energy among the sources of one response.
_UNEQUAL = 0.6
# The guess at that energy from the data's power counts as this many sources.
_GUESS = 0.3
# The coarse scan opens this many cells, and a new patch makes this many of the most similar ones move.
_OPENED, _MOVED = 40, 3
# A patch's posterior takes the others to be exactly where they are most likely, and is too narrow by this power.
_TEMPERATURE = 1.5
# A pick keeps its most probable candidates up to this share of its posterior, or this number.
_KEPT_SHARE, _MOST_KEPT = 0.995, 400
# A patch is not the group's where that one's chance is below this share of its highest.
_ELSEWHERE = 0.01
# Log odds beyond these are certainty, and need not be exact.
_CERTAIN = 20.0


@dataclass(eq=False)
class Pick:
    """One patch's posterior over the candidates `numbers`, the most probable first, given all the others.

    `field` is the first one's, times the root of its variance. `power` is what the patch puts into an average sample,
    and `odds` are the log odds that it is needed. `cost` is what it pays for being chosen among all.
    """

    numbers: np.ndarray
    chances: np.ndarray
    scores: Scores
    directions: np.ndarray
    field: np.ndarray
    power: float
    centre: int
    mirror: np.ndarray
    odds: float
    cost: float


class Rest(NamedTuple):
    """The model without patches: its `noise`, its `signal`, their `gain`, and the `error` share of a patch's power."""

    noise: np.ndarray
    signal: np.ndarray
    gain: ModalityGain
    error: float


class Picker:
    """Searches a `dictionary` for what `modes` hold beyond the `rest`. `typical` is a guess at a patch's energy."""

    def __init__(self, modes: Modes, dictionary: Dictionary, rest: Rest, typical: float) -> None:
        self.modes, self.dictionary, self.rest, self.typical = modes, dictionary, rest, typical

    def grow(self, picks: list[Pick], most: int) -> tuple[list[Pick], bool]:
        """Add patches while the odds favour one more. Also says whether that ended before there were `most`."""
        while True:
            born = self._born(picks)
            if picks and max(each.odds for each in born) < 0:
                return picks, True
            if len(picks) >= most:
                return picks, False
            field = born[0].field
            alike = sorted(picks, key=lambda pick: -abs(pick.field @ field) / np.linalg.norm(pick.field))[:_MOVED]
            born = born[: most - len(picks)]
            grown = self.settle([*picks, *born], [*born, *alike, *born[: bool(alike)]] if picks or born[1:] else born)
            if len(grown) <= len(picks):
                return grown, True
            picks = grown

    def settle(self, picks: list[Pick], moving: list[Pick], everywhere: bool = False) -> list[Pick]:
        """Replace each of those `moving` by its posterior given the others, or drop it. The last of all stays."""
        slots = dict(enumerate(picks))
        for at in [picks.index(each) for each in moving]:
            if old := slots.pop(at, None):
                others = list(slots.values())
                new, basis = self._scan(others, old, everywhere)
                if new.odds < _CERTAIN:
                    new.odds += basis.value - self._basis(others, others).value
                slots |= {at: new} if new.odds > 0 or not others else {}
        return [slots[at] for at in sorted(slots)]

    def fields(self, picks: list[Pick]) -> np.ndarray:
        """The covariance of the `picks`."""
        columns = np.reshape([pick.field for pick in picks], (-1, len(self.modes.data)))
        return columns.T @ columns

    def errors(self, picks: list[Pick]) -> np.ndarray:
        """The covariance of their fields' errors, if those had as much power as the fields."""
        return sum((pick.power * self.dictionary.error(pick.centre)[0] for pick in picks), 0 * self.rest.signal)

    def _basis(self, picks: list[Pick], erring: list[Pick]) -> Basis:
        signal = self.rest.signal + self.fields(picks) + self.rest.error * self.errors(erring)
        return self.modes.given(self.rest.noise, self.rest.gain.around(signal))

    def _probe(self, basis: Basis, others: list[Pick]) -> tuple[Probe, np.ndarray]:
        """What scores one more patch beside the `others`, and how many more are expected at each centre."""
        dictionary, known = self.dictionary, _GUESS + len(others)
        mean = (
            _GUESS * np.log(self.typical) + sum(pick.chances @ np.log(pick.scores.energy) for pick in others)
        ) / known
        probe = Probe(self.modes, basis, self.rest.gain.before(basis.axes.T).T, mean, _UNEQUAL**2 * (1 + 1 / known))
        # A further patch is as likely to mirror one of the others as to lie anywhere.
        chances = (dictionary.chances + np.mean([pick.mirror for pick in others] or [dictionary.chances], axis=0)) / 2
        taken = dictionary.expected[:, [pick.centre for pick in others]].max(axis=1, initial=0)
        vacant = taken <= _ELSEWHERE * dictionary.expected.max(axis=1)
        return probe, (len(others) + 1) / 2 * chances + dictionary.hinted + vacant @ dictionary.expected

    def _born(self, others: list[Pick]) -> list[Pick]:
        """The best further patch, or a synchronous mirrored pair: that often looks like one source in the midline."""
        single, basis = self._scan(others, None, True)
        dictionary, (probe, rates), pairs = self.dictionary, self._probe(basis, others), self.dictionary.pairs
        if len(pairs):
            scores = probe(dictionary.fields[pairs[:, 0]] + dictionary.fields[pairs[:, 1]])
            if (odds := logsumexp(scores.evidence) + np.log(rates.sum() / 2 / len(pairs))) > max(single.odds, 0):
                best = scores.evidence.argmax(keepdims=True)
                half, halves = Scores(*(each[best] for each in scores)), pairs[best].T
                return [
                    self._pick(at, np.zeros(1), half, dictionary.fields[at], np.zeros((1, 3)), odds) for at in halves
                ]
        return [single]

    def _scan(self, others: list[Pick], old: Pick | None, everywhere: bool) -> tuple[Pick, Basis]:
        """Score the candidates around the `old` pick, whose error stays in place, and in the best cells anywhere."""
        dictionary, basis = self.dictionary, self._basis(others, [*others, old] if old else others)
        probe, rates = self._probe(basis, others)
        centres = [old.numbers % dictionary.size, dictionary.near(old.centre)] if old else []
        if everywhere:
            in_cells = np.bincount(dictionary.cells, rates)[dictionary.heads]
            coarse = dictionary.score(probe, dictionary.leaders)[0].evidence + np.log(in_cells)
            centres.append(dictionary.heads[np.argsort(-coarse)[:_OPENED]])
        numbers = dictionary.members(np.concatenate(centres))
        scores, fields, directions = dictionary.score(probe, numbers)
        joint = scores.evidence + np.log(rates[numbers % dictionary.size] / len(dictionary.patches))
        closed = coarse[~np.isin(dictionary.heads, numbers % dictionary.size)] if everywhere else []
        return self._pick(numbers, joint, scores, fields, directions, np.logaddexp.reduce(np.r_[joint, closed])), basis

    def _pick(
        self,
        numbers: np.ndarray,
        joint: np.ndarray,
        scores: Scores,
        fields: np.ndarray,
        directions: np.ndarray,
        odds: float,
    ) -> Pick:
        order = np.argsort(-joint)[:_MOST_KEPT]
        chances = np.exp((joint[order] - joint.max()) / _TEMPERATURE)
        order = order[: np.searchsorted(np.cumsum(chances), _KEPT_SHARE * chances.sum()) + 1]
        chances = chances[: len(order)] / chances[: len(order)].sum()
        scores, fields = Scores(*(each[order] for each in scores)), fields[order].astype(float)
        power = chances @ (scores.energy * np.vecdot(fields, fields)) / self.modes.n_samples
        field, centre = np.sqrt(scores.variance[0]) * fields[0], int(numbers[order[0]] % self.dictionary.size)
        located = centre, self.dictionary.mirror(centre)
        return Pick(
            numbers[order], chances, scores, directions[order], field, power, *located, odds, scores.gain[0] - odds
        )
