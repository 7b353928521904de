"""The reduced data with the lead fields and noise terms that models are fitted with."""

from collections.abc import Iterable, Mapping
from copy import replace
from typing import NamedTuple

import mne
import numpy as np

from peb import reml
from peb.anatomy.sources import read_sources
from peb.forward.accuracy import far_fields, head_error
from peb.forward.lead_fields import is_fixed, lead_field
from peb.inverse.inputs import Inputs
from peb.inverse.model import Model
from peb.inverse.options import ORIENTATIONS, Options
from peb.inverse.reduction import Reduction, reduce_data
from peb.inverse.terms import Term, noise_terms
from peb.priors import Prior, Problem


class Prepared(NamedTuple):
    """One subject's `reduction`, and the problem that each of the forward models poses, by its `id`."""

    inputs: Inputs
    reduction: Reduction
    problems: dict[int, Problem]

    def under(self, priors: Mapping[str, Prior]) -> Prepared:
        """The same with these priors for the models."""
        models = {name: replace(model, priors=priors[name]) for name, model in self.inputs.models.items()}
        return self._replace(inputs=replace(self.inputs, models=models))


def prepare(inputs: Inputs, earlier: Iterable[Prepared] = ()) -> Prepared:
    """Reduce the data, once for all the models. `earlier` ones with the same forward model lend their anatomy."""
    reduction, known = reduce_data(inputs), {key: problem for each in earlier for key, problem in each.problems.items()}
    problems = {id(each): _problem(reduction, each, inputs.options, known.get(id(each))) for each in inputs.forwards}
    return Prepared(inputs, reduction, problems)


def sensor_terms(reduction: Reduction, problem: Problem, model: Model) -> list[Term]:
    """The model's noise, and with a sparse prior the far field."""
    # Patches would bend to fit a far field, and put a strong current at the bottom of the brain.
    far = far_fields(problem.forward, reduction.channels) * (model.sparse_prior() is not None)
    further = [Term("far field", reml.LowRank(reduction.operator @ far))] if far.any() else []
    return noise_terms(reduction, model) + further


def orientation_of(forward: mne.Forward, options: Options) -> str:
    """The one that was asked for, or else the default for this forward model."""
    return options.orientation or ("fixed" if is_fixed(forward) else "loose")


def _problem(reduction: Reduction, forward: mne.Forward, options: Options, like: Problem | None) -> Problem:
    """The reduced lead field of `forward` in the chosen orientation."""
    sources = read_sources(forward) if like is None else like.sources
    orientation = orientation_of(forward, options)
    if is_fixed(forward) and orientation != "fixed":
        raise ValueError(
            f"orientation={orientation!r} needs a free forward model; call mne.convert_forward_solution on it first."
        )
    if orientation == "fixed" and not (is_fixed(forward) or sources.on_surface.any()):
        raise ValueError("Sources in a volume have no normal to be fixed to; pass orientation='free'.")
    lean = np.sqrt(ORIENTATIONS[orientation])
    leans = np.where(sources.on_surface | is_fixed(forward), lean, 1.0)
    spread = np.c_[np.ones(len(sources)), leans, leans][:, : 3 if leans.any() else 1]
    gain = lead_field(forward, reduction.channels, reduction.unit * reduction.operator, sources, spread.shape[1])
    anatomy = {} if like is None else like.anatomy
    head, temporal = head_error(sources, options.head_error_mm), reduction.temporal
    return Problem(
        forward, sources, gain, spread, temporal.modes, head, temporal.whitened, anatomy, options.subjects_dir
    )
