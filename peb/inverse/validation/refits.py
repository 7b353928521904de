"""Go back to what a fit was made from, and run the checks that it allows."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import pandas as pd

from peb.inverse.held_out import held_out_errors, lacking, sensor_regions
from peb.inverse.inputs import Inputs
from peb.inverse.prepare import Prepared, prepare
from peb.inverse.validation import halves
from peb.inverse.validation.flips import p_values, trial_spectra
from peb.reml.threads import few_threads
from peb.results.inversion import Inversion
from peb.results.validation import COLUMNS, Validation

# Each half needs two trials of a condition, to tell its response from its noise.
_FEWEST_TRIALS = 4


@dataclass(eq=False)
class Refits:
    """The `Validator` of the model `name`. `gather` reads the caller's own objects anew, so a change to them shows."""

    gather: Callable[[], Inputs]
    name: str
    result: Validation | None = None

    def __call__(self, fit: Inversion) -> Validation:
        if self.result is None:
            with few_threads():
                self.result = _validate(fit, self._prepared(fit), self.name)
        return self.result

    def _prepared(self, fit: Inversion) -> Prepared:
        changed = ValueError(
            "The data, covariance or forward model were changed in place since the fit; fit again and validate before "
            "changing them, or change a copy."
        )
        try:
            inputs = self.gather()
            silent = ~np.isin(inputs.channels.names, fit.filter.channels.names)
            prepared = prepare(inputs.without(silent) if silent.any() else inputs)
        except ValueError as error:
            raise changed from error
        if not fit.was_fitted_to(prepared.reduction.fingerprint):
            raise changed
        return prepared


def _validate(fit: Inversion, prepared: Prepared, name: str) -> Validation:
    inputs, reduction, model = prepared.inputs, prepared.reduction, prepared.inputs.models[name]
    rng, notes = _generator(inputs.options.random_state), []
    table = fit.sources[["source", "probability"]].assign(**dict.fromkeys(COLUMNS, np.nan))

    errors = pd.Series(np.nan, ["fit", "minimum norm"], name="held_out_error")
    if lack := lacking(inputs):
        notes.append(f"No sensors were held out: that needs {lack}.")
    else:
        models = dict(zip(errors.index, (model, replace(model, priors="iid", fit_head=False)), strict=True))
        errors = held_out_errors(reduction, replace(inputs, models=models), sensor_regions(inputs))

    recordings = [entry.recording for entry in inputs.entries]
    if not all(isinstance(each, mne.BaseEpochs) and len(each) >= _FEWEST_TRIALS for each in recordings):
        notes.append(
            f"Split halves and sign flips need Epochs, with {_FEWEST_TRIALS} or more of each condition and run."
        )
        return Validation(errors, table, notes=tuple(notes))

    pair, rows = halves.refit(replace(inputs, models={name: model})), table["source"].to_numpy()
    table["odd_mm"], table["even_mm"] = (halves.distances(half, rows) for half in pair)
    courses = {}
    if not len(rows):
        notes.append("The fit lists no sources to test.")
    elif inputs.options.activity != "evoked":
        notes.append(f"The {inputs.options.activity} activity has no time course to compare, and no sign to flip.")
    else:
        courses = halves.time_courses(pair, rows)
        joined = np.concatenate([values for _, values in courses.values()], axis=2)
        table["correlation"] = [halves.correlation(*each) for each in joined]
        problem = prepared.problems[id(model.forward)]
        table["p"] = p_values(trial_spectra(inputs, reduction), problem.gain, problem.sources.positions, rows, rng)
    return Validation(errors, table, halves.correlation(*map(halves.strength, pair)), courses, tuple(notes))


def _generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(f"random_state is {random_state!r}; fit with a seed from 0 up, or a Generator.") from error
