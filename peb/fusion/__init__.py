"""Recordings that share their sources: the modalities of one recording, and the runs of one subject."""

from peb.fusion.modalities import Modalities, split_modalities
from peb.fusion.runs import Runs, align_runs, central_run, run_fields

__all__ = ["Modalities", "Runs", "align_runs", "central_run", "run_fields", "split_modalities"]
