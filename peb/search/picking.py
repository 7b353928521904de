"""Pick the most probable few candidates while the rest of the model stands still, and then spread each pick out.

Candidates become active independently, so their number is Poisson and the odds of one more are its evidence.
"""

from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from peb.reml.gain import ModalityGain
from peb.search.candidates import Candidates, Conditional, GroupPatchPrior, Scanner
from peb.search.scan import PRIOR_SAMPLES, Probe

# How often each pick is moved after every change to the set, and how often each is spread out.
_SETTLING_SWEEPS, _SPREADING_SWEEPS = 3, 2
# A change to the set must gain this many nats, so that the search cannot go round in circles.
_LEAST_GAIN = 0.1
# No candidate is exactly right for real data, and the likelihood overstates which is least wrong. Untempered, a weak
# source collapses onto one narrow candidate, whose few vertices then outshine the true response.
_TEMPERATURE = 1.25
# A choice keeps its most probable candidates up to this share of its posterior, or this number.
_KEPT_SHARE, _MOST_KEPT = 0.995, 500
# A factor of more columns than this is cut to its directions with at least this share of the noise's power.
_FEW_COLUMNS, _FAINT = 16, 0.02
# A slot that is filled with less than this probability is left empty.
_VACANT = 0.05
# The samples were chosen for the strongest sources, and hold only part of a weak one that a slot vouches for. Its
# variance is raised this much, so that it is not shrunk away.
_GROUP_VARIANCE = 8.0


class Pick(NamedTuple):
    """A chosen candidate: its variance, what it adds to the log likelihood, and the log odds that one is needed.

    One that fills a `slot` stays in it, whatever its odds.
    """

    candidate: int
    variance: float
    gain: float
    odds: float
    slot: int | None = None


@dataclass(frozen=True, eq=False)
class Choice:
    """With `probability`, one of `candidates` is active: each with its entry of `chances` and of `variances`.

    `claim` is the probability to report. For a slot it rests on even odds, so that only the data can make it high.
    """

    probability: float
    claim: float
    candidates: np.ndarray
    chances: np.ndarray
    variances: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """Each candidate's variance, averaged over whether it is the active one."""
        return self.probability * self.chances * self.variances

    def log_std(self, n_samples: float) -> float:
        """The posterior standard deviation of the log variance: between candidates, and for a given one."""
        logs = np.log(self.variances)
        return float(np.sqrt(self.chances @ (logs - self.chances @ logs) ** 2 + 2 / (n_samples + PRIOR_SAMPLES)))


def columns(fields: np.ndarray, variances: np.ndarray | list[float]) -> np.ndarray:
    """U, of shape (size, rank), where U U' is the sum of the candidates with these `fields` and `variances`."""
    return (fields * np.sqrt(variances)[:, None, None]).reshape(-1, fields.shape[2]).T


class Picker:
    """Searches `candidates` for what `data` hold beyond `covariance`. `typical` is a first guess at their variance."""

    def __init__(
        self,
        data: np.ndarray,
        n_samples: float,
        covariance: np.ndarray,
        gain: ModalityGain,
        candidates: Candidates,
        typical: float,
        most: int,
    ) -> None:
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        self.data, self.n_samples, self.typical, self.most = whitener @ data, n_samples, typical, most
        self.scanner, self.slots = Scanner(candidates, gain.before(whitener)), candidates.slots
        self.most += len(self.slots)

    def climb(self, picks: list[Pick]) -> tuple[list[Pick], bool]:
        """Add, move and drop picks while the evidence rises. Also says whether that came to an end."""
        for slot in range(0 if picks else len(self.slots)):
            picks = [*picks, self._best(picks, slot=slot)]
        picks = self._settle(picks)
        for _ in range(2 * self.most):
            if len(picks) >= self.most:
                return picks, True
            new = self._best(picks)
            grown = self._settle([*picks, new]) if new.odds > 0 else picks
            if self._evidence(grown) <= self._evidence(picks) + _LEAST_GAIN:
                return picks, True
            picks = grown
        return picks, False

    def spread(self, picks: list[Pick]) -> list[Choice]:
        """Replace each pick by its posterior over the candidates.

        Each is taken out in turn, while the others stand in with their covariance averaged over their own posteriors.
        Uncertainty about one thereby widens the others.
        """
        factors = [self._columns([pick]) for pick in picks]
        choices: list[Choice] = []
        for _ in range(_SPREADING_SWEEPS if len(factors) > 1 else 1):
            choices = []
            for at in range(len(factors)):
                others = np.hstack([self._columns([]), *_without(factors, at)])
                choices.append(_choice(self._scan(self._probe(_without(picks, at), others), False, picks[at].slot)))
                stack = columns(self.scanner.fields(choices[-1].candidates)[0], choices[-1].weights)
                factors[at] = _principal(stack)
        return [
            each if pick.slot is None else _under_group_prior(each, self.slots[pick.slot])
            for each, pick in zip(choices, picks, strict=True)
            if pick.slot is None or each.probability > _VACANT
        ]

    def cost(self, picks: list[Pick]) -> float:
        """What the picks pay, in nats, for being so many, and chosen among all candidates and variances."""
        vacant = self.scanner.candidates.prior.sum() - sum(np.log1p(-slot.probability) for slot in self.slots)
        odds = [pick.odds if pick.slot is None else np.logaddexp(0, pick.odds) for pick in picks]
        return float(vacant + sum(pick.gain for pick in picks) - sum(odds))

    def _columns(self, picks: list[Pick]) -> np.ndarray:
        fields = self.scanner.fields(np.array([pick.candidate for pick in picks], int))[0]
        return columns(fields, [pick.variance for pick in picks])

    def _probe(self, picks: list[Pick], others: np.ndarray | None = None) -> Probe:
        # Sources in one response are of like strength, so those already picked say what is typical.
        typical = np.exp(np.log([self.typical, *(pick.variance for pick in picks)]).mean())
        return Probe(self.data, self.n_samples, self._columns(picks) if others is None else others, typical)

    def _scan(self, probe: Probe, pairs: bool, slot: int | None) -> Conditional:
        return self.scanner.conditional(probe, pairs) if slot is None else self.scanner.within(probe, self.slots[slot])

    def _best(self, others: list[Pick], pairs: bool = True, slot: int | None = None) -> Pick:
        found = self._scan(self._probe(others), pairs, slot)
        best = found.chances.argmax()
        return Pick(found.candidates[best], found.variances[best], found.gains[best], found.evidence, slot)

    def _settle(self, picks: list[Pick], pairs: bool = True) -> list[Pick]:
        """Take each pick out in turn, and put back the best candidate if it is worth having."""
        picks, still = list(picks), 0
        for _ in range(_SETTLING_SWEEPS * len(picks)):
            if still >= len(picks):
                break
            old = picks.pop(0)
            new = self._best(picks, pairs, old.slot)
            kept = new.odds > 0 or new.slot is not None
            still = still + 1 if new.candidate == old.candidate and kept else 0
            picks += [new] if kept else []
        return picks

    def separate(self, picks: list[Pick]) -> list[Pick]:
        """Let the halves of every pair go their own ways. If that makes too many, the weakest are dropped."""
        halves = [pick._replace(candidate=n) for pick in picks for n in self.scanner.candidates.halves(pick.candidate)]
        if len(halves) > self.most:
            halves = sorted(halves, key=lambda pick: -pick.odds)[: self.most]
        return picks if halves == picks else self._settle(halves, pairs=False)

    def _evidence(self, picks: list[Pick]) -> float:
        factor = self._columns(picks)
        inner, seen = np.eye(factor.shape[1]) + factor.T @ factor, factor.T @ self.data
        gain = 0.5 * (np.vdot(seen, np.linalg.solve(inner, seen)) - self.n_samples * np.linalg.slogdet(inner)[1])
        return gain - self.cost(picks)


def _without(entries: list, at: int) -> list:
    return entries[:at] + entries[at + 1 :]


def _choice(found: Conditional) -> Choice:
    chances = found.chances ** (1 / _TEMPERATURE)
    chances /= chances.sum()
    order = np.argsort(-chances, kind="stable")[:_MOST_KEPT]
    order = order[: np.searchsorted(np.cumsum(chances[order]), _KEPT_SHARE) + 1]
    probability = float(expit(found.evidence))
    return Choice(
        probability, probability, found.candidates[order], chances[order] / chances[order].sum(), found.variances[order]
    )


def _under_group_prior(choice: Choice, slot: GroupPatchPrior) -> Choice:
    claim = float(expit(logit(choice.probability) - logit(slot.probability)))
    return replace(choice, claim=claim, variances=_GROUP_VARIANCE * choice.variances)


def _principal(factor: np.ndarray) -> np.ndarray:
    """Fewer columns with the same outer product, to within a small share of the noise."""
    if factor.shape[1] <= _FEW_COLUMNS:
        return factor
    powers, axes = np.linalg.eigh(factor @ factor.T)
    return axes[:, powers > _FAINT] * np.sqrt(powers[powers > _FAINT])
