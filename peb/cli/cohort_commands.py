"""What `peb features` and `peb group` do."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peb import features
from peb.cli.cohort import Outcome, Settings, Subject, find_people, read_people, run_features, run_group
from peb.cli.messages import mne_log, say
from peb.cli.options import data_options, fit_options
from peb.cli.outputs import require_apart
from peb.cli.printing import print_files, print_json, print_table
from peb.cli.summary import with_regions
from peb.io.heads import subjects_in
from peb.results.power import BANDS
from peb.results.tables import format_number


def run(arguments: Namespace) -> int:
    """Carry out the parsed command, and return its exit status."""
    settings = Settings(
        **data_options(arguments),
        priors=arguments.priors,
        group_priors=arguments.group_priors,
        subjects_dir=arguments.subjects_dir,
        options=fit_options(arguments),
    )
    how = {"n_jobs": arguments.jobs, "scheduler": arguments.scheduler, "overwrite": arguments.overwrite}
    with mne_log(arguments), subjects_in(arguments.subjects_dir):
        command = _features if arguments.command == "features" else _group
        outcome, summary = command(_subjects(arguments), settings, arguments, how)
    _print(outcome, summary, arguments.json)
    if outcome.failed:
        say(f"error: the result lacks {', '.join(outcome.failed)}; mend the above and run the command again.")
    return int(bool(outcome.failed))


def _subjects(arguments: Namespace) -> list[Subject]:
    source, choice = (
        Path(arguments.subjects).expanduser(),
        {n: getattr(arguments, n) for n in ("task", "session", "use")},
    )
    if source.is_dir():
        subjects = find_people(source, **choice)
    elif any(choice.values()):
        raise ValueError(f"--task, --session and --use choose among derivatives, and {source} is not a folder of them.")
    else:
        subjects = read_people(source)
    read = [
        source,
        arguments.group_priors,
        arguments.montage,
        *(path for subject in subjects for path in subject.files),
    ]
    require_apart([arguments.out, getattr(arguments, "report", None)], read)
    return subjects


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


def _group(subjects: list[Subject], settings: Settings, arguments: Namespace, how: dict) -> tuple[Outcome, dict]:
    outcome = run_group(
        subjects, arguments.out, settings, reference=arguments.reference, report=arguments.report, **how
    )
    group = outcome.result
    tables = {"fits": group.to_data_frame().reset_index(), "sources": with_regions(group.sources, group.priors.space)}
    return outcome, {"people": len(group.fits), "free_energy": group.free_energy, **tables}


def _ranges(given: list[list[str]], option: str) -> dict[str, tuple[float, float]]:
    try:
        ranges = {name: (float(start), float(stop)) for name, start, stop in given}
    except ValueError as error:
        raise ValueError(f"{option} takes a name and then two numbers ({error}); put the name first.") from error
    if len(ranges) < len(given):
        raise ValueError(f"{option} has the same name twice; give each its own.")
    return ranges


def _print(outcome: Outcome, summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary | {"computed": outcome.computed, "failed": outcome.failed, "files": outcome.files})
        return
    for name, value in summary.items():
        title = name.replace("_", " ").capitalize()
        if not isinstance(value, pd.DataFrame):
            print(f"{title}: {value if isinstance(value, int) else format_number(value)}")
        elif len(value):
            print_table(title, value)
    for name, reason in outcome.failed.items():
        print(f"\nFailed: {name}: {reason}")
    print_files(outcome.files)
