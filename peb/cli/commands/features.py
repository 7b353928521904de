"""What `peb features` does."""

from argparse import Namespace

import numpy as np
import pandas as pd

from peb import features
from peb.cli.cohort import Outcome, Settings, Subject, run_features
from peb.cli.commands._cohort import run_and_print
from peb.results.power import BANDS


def run(arguments: Namespace) -> int:
    """Write everyone's features as one table; return the exit status."""
    return run_and_print(arguments, _features)


def _features(subjects: list[Subject], settings: Settings, arguments: Namespace, how: dict) -> tuple[Outcome, dict]:
    labels = arguments.labels
    outcome = run_features(
        subjects,
        arguments.out,
        settings,
        kinds=arguments.features,
        bands=_ranges(arguments.band, "--band") or BANDS,
        labels=None if labels.lower() == "none" else int(labels) if labels.lstrip("-").isdecimal() else labels,
        windows=_ranges(arguments.window, "--window") or None,
        per_trial=arguments.per_trial,
        orthogonalize=not arguments.keep_leakage,
        **how,
    )
    table = outcome.result
    (numbers, names), missing = features.blocks(table), table.isna().to_numpy()
    incomplete = [missing[:, numbers == number].any(axis=1).sum() for number in range(len(names))]
    blocks = pd.DataFrame({"block": names, "columns": np.bincount(numbers), "rows_with_nan": incomplete})
    return outcome, {"people": len(table.index.unique("id")), "rows": len(table), "blocks": blocks}


def _ranges(given: list[list[str]], option: str) -> dict[str, tuple[float, float]]:
    try:
        ranges = {name: (float(start), float(stop)) for name, start, stop in given}
    except ValueError as error:
        raise ValueError(f"{option} takes a name and then two numbers ({error}); put the name first.") from error
    if len(ranges) < len(given):
        raise ValueError(f"{option} has the same name twice; give each its own.")
    return ranges
