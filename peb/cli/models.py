"""The models that the command's arguments describe."""

import re
from argparse import Namespace
from collections.abc import Callable

from peb import priors
from peb.inverse import Model
from peb.io.formats import read_baseline, read_noise
from peb.io.matrix import read_matrix

# The models' names, such as "iid+fmri", given the default prior and the further components that were supplied.
type Names = Callable[[str, list[str]], list[str]]

# The name of each further component in a model, and the option that supplies it.
_EXTRAS = {
    "fmri": "--fmri",
    "empty-room": "--empty-room",
    "baseline": "--baseline-noise",
    "noise": "--noise",
    "white": "--white-noise",
}


def make_models(arguments: Namespace, names: Names, default: str) -> dict[str, Model]:
    """By name. A component that was supplied and that no model names goes into all of them."""
    extras = _extras(arguments)
    listed = [[word.strip().lower() for word in re.split("[+,]", name)] for name in names(default, list(extras))]
    unnamed = [extra for extra in extras if not any(extra in words for words in listed)]
    return {"+".join(words + unnamed): _model(words + unnamed, extras, arguments) for words in listed}


def _model(words: list[str], extras: dict[str, list], arguments: Namespace) -> Model:
    if missing := [word for word in words if word in _EXTRAS and word not in extras]:
        raise ValueError(f"A model names {missing[0]}, which was not supplied; add {_EXTRAS[missing[0]]}.")
    parts = [part for word in words for part in extras.get(word, [word])]
    noise = [part for part in parts if isinstance(part, priors.NoisePrior)]
    fit_head = arguments.fit_head == "both" or arguments.fit_head or False
    return Model(priors=[part for part in parts if part not in noise] or None, noise=noise, fit_head=fit_head)


def _extras(arguments: Namespace) -> dict[str, list]:
    idle = [name for name, value in vars(arguments).items() if name.startswith(("fmri_", "mri_")) and value]
    if idle and not arguments.fmri:
        raise ValueError(f"--{idle[0].replace('_', '-')} concerns an fMRI map; add --fmri, or leave it out.")
    own = enumerate(arguments.noise, 1)
    extras: dict[str, list] = {
        "fmri": [_fmri(arguments)] if arguments.fmri else [],
        "empty-room": [priors.EmptyRoom(read_noise(arguments.empty_room))] if arguments.empty_room else [],
        "baseline": [priors.Baseline(read_baseline(arguments.baseline_noise))] if arguments.baseline_noise else [],
        "noise": [priors.NoiseCovariance(read_noise(path), name=f"covariance {number}") for number, path in own],
        "white": [priors.WhiteNoise()] if arguments.white_noise else [],
    }
    return {name: parts for name, parts in extras.items() if parts}


def _fmri(arguments: Namespace) -> priors.FMRI:
    given = {name: getattr(arguments, f"fmri_{name}") for name in ("threshold", "extent", "sign", "space", "mask")}
    return priors.FMRI(
        arguments.fmri[0] if len(arguments.fmri) == 1 else tuple(arguments.fmri),
        separate=not arguments.fmri_global,
        graded=arguments.fmri_graded,
        coherent=arguments.fmri_coherent,
        subjects_dir=arguments.subjects_dir,
        mri_to_mni=arguments.mri_to_mni and read_matrix(arguments.mri_to_mni),
        **{name: value for name, value in given.items() if value is not None},
    )
