"""Many subjects: their files, a job for each, workers, and resuming."""

from peb.cli.cohort.derivatives import find_people
from peb.cli.cohort.jobs import Settings
from peb.cli.cohort.runner import Outcome, run_features, run_group
from peb.cli.cohort.subjects import Subject, read_people

__all__ = ["Outcome", "Settings", "Subject", "find_people", "read_people", "run_features", "run_group"]
