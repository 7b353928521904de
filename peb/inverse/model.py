"""A model: source priors, further noise components and, optionally, a head of its own."""

from collections.abc import Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any

import mne

from peb.forward.variations import COREGISTRATION, SKULL
from peb.priors import COH, EBB, IID, MSP, Labels, NoiseCovariance, NoisePrior, Prior
from peb.priors.base import require_few
from peb.priors.user import AnyLabel
from peb.sensors.channels import Channels

NAMED_PRIORS: dict[str, Prior] = {"msp": MSP(), "iid": IID(), "coh": COH(), "ebb": EBB(), "ebb-depth": EBB(depth=0.7)}
# What is compared unless the user says otherwise.
COMPARED = ("msp", "iid", "coh", "ebb")

_HEAD_PARAMETERS = {False: {}, True: COREGISTRATION | SKULL, "coregistration": COREGISTRATION, "skull": SKULL}

type Priors = str | Prior | AnyLabel | Sequence[str | Prior | AnyLabel]
type Noise = NoisePrior | mne.Covariance | Sequence[NoisePrior | mne.Covariance] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """One of the models that `peb.compare` ranks.

    Parameters
    ----------
    priors, noise, fit_head
        As for `peb.invert`.
    forward : mne.Forward or a list of them, optional
        A head model to use in place of the one given to `peb.compare`.
    """

    priors: Priors | None = None
    noise: Noise = None
    fit_head: bool | str = False
    forward: Any = None

    def __post_init__(self) -> None:
        if self.priors is not None and not self.source_priors():
            raise ValueError(f"priors is empty; choose at least one of {', '.join(NAMED_PRIORS)}.")
        if sum(prior.solver == "search" for prior in self.source_priors()) > 1:
            raise ValueError("priors holds two sparse priors; give one MSP all the widths that you want.")
        if strangers := [each for each in self.noise_priors() if not isinstance(each, NoisePrior)]:
            raise TypeError(f"noise holds a {type(strangers[0]).__name__}; pass objects like peb.priors.WhiteNoise().")
        if self.fit_head not in list(_HEAD_PARAMETERS):
            raise ValueError(f"fit_head is {self.fit_head!r}; choose from {list(_HEAD_PARAMETERS)}.")
        require_few(sum(prior.fewest_components() for prior in self.source_priors()))
        require_few(len(self.noise_priors()))

    def settled(self, forward: mne.Forward, activity: str | None) -> Model:
        """The same on one `forward` model, and with the default priors for the `activity` if it names none."""
        return replace(self, forward=forward, priors=default_priors(activity) if self.priors is None else self.priors)

    def source_priors(self) -> list[Prior]:
        """`priors` as objects, each once."""
        return list(dict.fromkeys(part for prior in self._given() for part in prior.parts()))

    def sparse_prior(self) -> Any:
        """The prior that needs the sparse search, or None."""
        return next((prior for prior in self.source_priors() if prior.solver == "search"), None)

    def noise_priors(self) -> list[NoisePrior]:
        """`noise` as a list of objects."""
        return [NoiseCovariance(each) if isinstance(each, mne.Covariance) else each for each in _listed(self.noise)]

    def head_parameters(self, channels: Channels) -> dict[str, float]:
        """The prior standard deviations of those parameters of the head that are to be estimated."""
        if channels.of("eeg").any():
            return _HEAD_PARAMETERS[self.fit_head]
        if self.fit_head == "skull":
            raise ValueError("MEG alone does not show the skull's conductivity; add EEG, or fit the 'coregistration'.")
        return COREGISTRATION if self.fit_head else {}

    def describe(self) -> dict[str, Any]:
        """The model in words, for a result's settings."""
        names = {prior: name for name, prior in NAMED_PRIORS.items()}
        return {
            "priors": [names.get(prior, repr(prior)) for prior in self._given()],
            "noise": [repr(prior) for prior in self.noise_priors()],
            "fit_head": self.fit_head,
        }

    def _given(self) -> list[Prior]:
        # Maps alone would force the sources that fMRI misses into their clusters.
        priors = list(dict.fromkeys(map(_prior, _listed(self.priors))))
        return [IID(), *priors] if priors and all(prior.is_hint() for prior in priors) else priors


def named_models(models: Mapping[str, Priors | Model] | Sequence[str]) -> dict[str, Model]:
    """The `models` argument of `peb.compare` as objects by name."""
    if isinstance(models, list | tuple) and all(isinstance(name, str) for name in models):
        models = {name: name for name in models}
    if not isinstance(models, Mapping) or not models:
        raise ValueError(f"models is {models!r}; name each one, as in {{'sparse': 'msp', 'both': ['iid', 'coh']}}.")
    return {name: model if isinstance(model, Model) else Model(priors=model) for name, model in models.items()}


def default_priors(activity: str | None) -> str:
    """Induced and resting activity are not sparse; docs/benchmarks.md has the measurement."""
    return "msp" if activity == "evoked" else "ebb-depth"


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _prior(value: object) -> Prior:
    if isinstance(value, Prior):
        return value
    if isinstance(value, AnyLabel.__value__):
        return Labels(value)
    if not isinstance(value, str):
        raise TypeError(
            f"A prior is a {type(value).__name__}; pass a name, a label or an object from peb.priors. Arrays go in "
            "Variances or Patterns, and noise components under noise=."
        )
    if value.lower() not in NAMED_PRIORS:
        raise ValueError(f"Unknown prior {value!r}; choose from {', '.join(NAMED_PRIORS)}.")
    return NAMED_PRIORS[value.lower()]
