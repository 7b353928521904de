"""A model: source priors, further noise components and, optionally, a head of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import mne

from peb.priors import COH, EBB, IID, MSP, Labels, NoisePrior, Prior
from peb.priors.user import AnyLabel

NAMED_PRIORS: dict[str, Prior] = {"msp": MSP(), "iid": IID(), "coh": COH(), "ebb": EBB()}

Priors: TypeAlias = str | Prior | AnyLabel | Sequence[str | Prior | AnyLabel]
Noise = NoisePrior | Sequence[NoisePrior] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """One of the models that `peb.compare` ranks.

    Parameters
    ----------
    priors, noise
        As for `peb.invert`.
    forward : mne.Forward, optional
        A head model to use in place of the one given to `peb.compare`.
    """

    priors: Priors = "msp"
    noise: Noise = None
    forward: mne.Forward | None = None

    def __post_init__(self) -> None:
        if not self.source_priors():
            raise ValueError(f"priors is empty; choose at least one of {', '.join(NAMED_PRIORS)}.")
        if sum(isinstance(prior, MSP) for prior in self.source_priors()) > 1:
            raise ValueError("priors holds two sparse priors; give one MSP all the widths that you want.")
        if strangers := [each for each in self.noise_priors() if not isinstance(each, NoisePrior)]:
            raise TypeError(f"noise holds a {type(strangers[0]).__name__}; pass objects like peb.priors.WhiteNoise().")

    def source_priors(self) -> list[Prior]:
        """`priors` as objects, each once."""
        return list(dict.fromkeys(map(_prior, _listed(self.priors))))

    def noise_priors(self) -> list[NoisePrior]:
        """`noise` as a list."""
        return [] if self.noise is None else _listed(self.noise)

    def describe(self) -> dict[str, list[str]]:
        """The priors and the noise components in words, for a result's settings."""
        names = {prior: name for name, prior in NAMED_PRIORS.items()}
        return {
            "priors": [names.get(prior, repr(prior)) for prior in self.source_priors()],
            "noise": [repr(prior) for prior in self.noise_priors()],
        }


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _prior(value: object) -> Prior:
    if isinstance(value, Prior):
        return value
    if isinstance(value, AnyLabel):
        return Labels(value)
    if not isinstance(value, str):
        raise TypeError(
            f"A prior is a {type(value).__name__}; pass a name, a label or an object from peb.priors. Arrays go in "
            "Variances or Patterns, and noise components under noise=."
        )
    if value.lower() not in NAMED_PRIORS:
        raise ValueError(f"Unknown prior {value!r}; choose from {', '.join(NAMED_PRIORS)}.")
    return NAMED_PRIORS[value.lower()]
