"""What `peb group` does."""

from argparse import Namespace

from peb.cli.cohort import Outcome, Settings, Subject, run_group
from peb.cli.commands._cohort import run_and_print
from peb.cli.summary import with_regions


def run(arguments: Namespace) -> int:
    """Learn the priors on everyone, and fit each subject; return the exit status."""
    return run_and_print(arguments, _group)


def _group(subjects: list[Subject], settings: Settings, arguments: Namespace, how: dict) -> tuple[Outcome, dict]:
    outcome = run_group(
        subjects, arguments.out, settings, reference=arguments.reference, report=arguments.report, **how
    )
    group = outcome.result
    sources = with_regions(group.sources, group.priors.space, group.priors.subjects_dir)
    tables = {"fits": group.to_data_frame().reset_index(), "sources": sources}
    return outcome, {"people": len(group.fits), "free_energy": group.free_energy, **tables}
