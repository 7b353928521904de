"""Components that, beside the sparse prior, only say where its patches are likely.

With a weight of its own, a component that covers a source would explain it before the search began, and no patch would
be found there.
"""

from collections.abc import Sequence
from copy import replace

import numpy as np
from scipy import sparse

from peb.priors.base import Problem, SourceComponent
from peb.search.dictionary import Patch

# The hints add this many to the one patch that is expected without them, and take nothing from other places.
_RATE = 1.0


class Hints:
    """Raises the prior probability of each patch centre by the variance that the `parts` give it."""

    def __init__(self, parts: Sequence[SourceComponent], problem: Problem) -> None:
        self.parts, self.n_samples = parts, problem.n_samples
        count, orientations = problem.spread.shape
        self.variances = [part.factor[::orientations].power(2).sum(axis=1) for part in parts]
        self.total = sum(self.variances, np.zeros(count))

    def rates(self, chances: np.ndarray) -> np.ndarray:
        """How many more patches are expected at each centre, of which the `chances` are the prior."""
        return _RATE * chances * self.total / (chances @ self.total or 1)

    def credit(self, patches: Sequence[Patch]) -> list[tuple[SourceComponent, float, float]]:
        """Each part without its columns, the variance of the patches centred in it, and the spread of that one's log.

        Its details gain the probability that there is such a patch.
        """
        rows = []
        for part, variances in zip(self.parts, self.variances, strict=True):
            inside = [(patch, variances[patch.centres] > 0) for patch in patches]
            weights = [patch.weights[within].sum() for patch, within in inside]
            absent = np.prod([1 - patch.probability * patch.chances[within].sum() for patch, within in inside])
            log_std = inside[np.argmax(weights)][0].log_std(self.n_samples) if any(weights) else 0.0
            details = {**part.details, "probability": float(np.clip(1 - absent, 0, 1))}
            listed = replace(part, factor=sparse.csc_array((part.factor.shape[0], 0)), details=details)
            rows.append((listed, float(sum(weights)), log_std))
        return rows
