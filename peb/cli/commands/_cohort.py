"""What `peb features` and `peb group` share: find the subjects, and print the outcome."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from peb.cli.arguments.options import data_options, fit_options
from peb.cli.cohort import Outcome, Settings, Subject, find_people, read_people
from peb.cli.messages import mne_log, say
from peb.cli.outputs import require_apart
from peb.cli.printing import print_files, print_json, print_table
from peb.results.tables import format_number

# Runs the cohort, given the subjects, the settings, the arguments and the options for workers. Gives a summary too.
type Work = Callable[[list[Subject], Settings, Namespace, dict], tuple[Outcome, dict]]


def run_and_print(arguments: Namespace, work: Work) -> int:
    """Carry out the parsed command, and return its exit status."""
    settings = Settings(
        **data_options(arguments),
        priors=arguments.priors,
        group_priors=arguments.group_priors,
        subjects_dir=arguments.subjects_dir,
        options=fit_options(arguments),
    )
    how = {"n_jobs": arguments.jobs, "scheduler": arguments.scheduler, "overwrite": arguments.overwrite}
    with mne_log(arguments):
        outcome, summary = work(_subjects(arguments), settings, arguments, how)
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


def _print(outcome: Outcome, summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary | {"computed": outcome.computed, "failed": outcome.failed, "files": outcome.files})
        return
    for name, value in summary.items():
        title = "Subjects" if name == "people" else name.replace("_", " ").capitalize()
        if not isinstance(value, pd.DataFrame):
            print(f"{title}: {value if isinstance(value, int) else format_number(value)}")
        elif len(value):
            print_table(title, value)
    for name, reason in outcome.failed.items():
        print(f"\nFailed: {name}: {reason}")
    print_files(outcome.files)
