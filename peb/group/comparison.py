"""Models ranked over subjects, as fixed and as random effects (Stephan et al. 2009; Rigoux et al. 2014)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from peb.group.result import Group
from peb.results.comparison import Comparison
from peb.results.tables import format_number, notebook_html

# The counts of the models are refined until none moves by more than this, or this often.
_TOLERANCE, _MOST_STEPS = 1e-8, 10_000
# The exceedance integral is a mean over this many quantiles.
_QUANTILES = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison:
    """`free_energies` has a row for each subject and a column for each model, in nats. `groups` are the fits, if known.

    As a fixed effect, one model made everybody's data. As a random effect, each subject's model is drawn with unknown
    frequencies, which have a uniform prior; one subject's extreme evidence then counts no more than another's.
    """

    free_energies: pd.DataFrame
    groups: dict[str, Group] = field(default_factory=dict)

    def __post_init__(self) -> None:
        table = self.free_energies
        if not (isinstance(table, pd.DataFrame) and table.size and np.isfinite(table.to_numpy(float)).all()):
            raise ValueError(
                "free_energies must be a DataFrame of subjects by models, with a finite number in every cell."
            )

    @classmethod
    def from_groups(cls, groups: Mapping[str, Group]) -> GroupComparison:
        """Compare results of `peb.invert_group`, by name. Fits to different subjects or data are refused."""
        if not (isinstance(groups, Mapping) and groups and all(isinstance(each, Group) for each in groups.values())):
            raise TypeError("Pass results of peb.invert_group by name, as in {'a': group_a, 'b': group_b}.")
        if len({frozenset(group.names) for group in groups.values()}) > 1:
            raise ValueError("The groups hold different subjects, so their free energies do not compare; fit the same.")
        for subject in next(iter(groups.values())).names:
            Comparison({name: group[subject] for name, group in groups.items()})
        return cls(pd.DataFrame({name: group.free_energies for name, group in groups.items()}), dict(groups))

    def __repr__(self) -> str:
        return self.to_data_frame().to_string(float_format=format_number)

    def _repr_html_(self) -> str:
        heading = f"<GroupComparison | {len(self.free_energies)} subjects, best: {self.best}>"
        return notebook_html(heading, self.to_data_frame().reset_index())

    @property
    def free_energy(self) -> pd.Series:
        """Each model's log evidence as a fixed effect."""
        return self.free_energies.sum().rename("free_energy")

    @property
    def probability(self) -> pd.Series:
        """Each model's posterior probability as a fixed effect."""
        return self._by_model(special.softmax(self.free_energy.to_numpy()), "probability")

    @property
    def frequency(self) -> pd.Series:
        """The expected share of subjects that each model holds for."""
        return self._by_model(self._counts / self._counts.sum(), "frequency")

    @cached_property
    def exceedance(self) -> pd.Series:
        """The probability that each model is the most frequent."""
        # A Dirichlet's largest entry is the largest of independent gamma variables.
        counts, levels = self._counts, (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        below = (
            special.gammainc(np.delete(counts, at)[:, None], special.gammaincinv(count, levels))
            for at, count in enumerate(counts)
        )
        chances = np.array([each.prod(axis=0).mean() for each in below])
        return self._by_model(chances / chances.sum(), "exceedance")

    @property
    def protected_exceedance(self) -> pd.Series:
        """`exceedance`, allowing for the chance that all models are equally frequent."""
        energies, counts = self._relative, self._counts
        logs = special.digamma(counts) - special.digamma(counts.sum())
        divergence = special.gammaln(counts.sum()) - special.gammaln(counts).sum() - special.gammaln(len(counts))
        unequal = special.logsumexp(energies + logs, axis=1).sum() - divergence - (counts - 1) @ logs
        equal = special.expit(special.logsumexp(energies - np.log(len(counts)), axis=1).sum() - unequal)
        return (self.exceedance * (1 - equal) + equal / len(counts)).rename("protected_exceedance")

    @property
    def best(self) -> str:
        """The name of the model that is probably the most frequent."""
        return self.frequency.idxmax()

    def to_data_frame(self) -> pd.DataFrame:
        """A row for each model, the best first."""
        columns = [self.free_energy, self.probability, self.frequency, self.exceedance, self.protected_exceedance]
        return pd.concat(columns, axis=1).rename_axis("model").sort_values("frequency", ascending=False)

    @property
    def _relative(self) -> np.ndarray:
        energies = self.free_energies.to_numpy(float)
        return energies - energies.max(axis=1, keepdims=True)

    @cached_property
    def _counts(self) -> np.ndarray:
        """The parameters of the frequencies' Dirichlet posterior, by variational Bayes."""
        energies = self._relative
        counts = np.ones(energies.shape[1])
        for _ in range(_MOST_STEPS):
            before, counts = counts, 1 + special.softmax(energies + special.digamma(counts), axis=1).sum(axis=0)
            if np.abs(counts - before).max() < _TOLERANCE:
                break
        return counts

    def _by_model(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self.free_energies.columns, name=name)
