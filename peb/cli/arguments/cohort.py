"""The arguments and help of `peb features` and `peb group`."""

from argparse import ArgumentParser
from typing import Any

from peb.cli.arguments.options import PRIOR_NAMES, SUBJECTS_DIR, add_command, add_data_options

_GROUP = """
    peb group subjects.csv --out results --tmin 0.05 --tmax 0.2 --report results/group.html
    peb group newcomers.csv --out later --group-priors results/group-priors.h5
"""
_FEATURES = """
    peb features subjects.csv --out features.csv --features power slope alpha_peak
    peb features subjects.csv --out trials.npz --per-trial --band mu 8 12 --window move 0.5 2
    peb features derivatives/mne-bids-pipeline --task rest --labels aparc --subjects-dir freesurfer
"""


def add_cohort_commands(commands: Any) -> None:
    """The two commands that run on many subjects."""
    group = _add(commands, "group", "invert a group under priors that are learned on everyone", _GROUP)
    group.add_argument("-o", "--out", default="peb-group", metavar="DIR", help="for the results (default: peb-group)")
    group.add_argument("--reference", metavar="ID", help="whose lead field is the reference (default: everyone's)")
    group.add_argument("--report", metavar="FILE", help="write an HTML report")

    features = _add(commands, "features", "make a table of features with a row for each subject or trial", _FEATURES)
    features.add_argument(
        "-o",
        "--out",
        default="features.csv",
        metavar="FILE",
        help=".csv, .tsv, .parquet or .npz (default: features.csv)",
    )
    what = features.add_argument_group("features")
    what.add_argument(
        "--features",
        nargs="+",
        default=["power"],
        metavar="KIND",
        help="power (the default), variability, correlation, covariance, alpha_peak, slope, latency; or all",
    )
    what.add_argument(
        "--labels",
        default="50",
        metavar="N|NAME|none",
        help="template parcels to a hemisphere (default: 50), a parcellation such as aparc, or none for every source",
    )
    for name, ends, meaning in (
        ("band", ("LOW", "HIGH"), "in Hz; repeat for more (default: delta to gamma)"),
        ("window", ("START", "END"), "in seconds; repeat for more (default: all of the data)"),
    ):
        what.add_argument(f"--{name}", nargs=3, action="append", default=[], metavar=("NAME", *ends), help=meaning)
    what.add_argument("--per-trial", action="store_true", help="a row for each epoch, with its event")
    what.add_argument("--keep-leakage", action="store_true", help="correlate envelopes without orthogonalising")


def _add(commands: Any, name: str, summary: str, examples: str) -> ArgumentParser:
    parser = add_command(commands, name, summary, examples=examples)
    parser.usage = "%(prog)s SUBJECTS [options]"
    parser.add_argument(
        "subjects",
        metavar="SUBJECTS",
        help="a CSV or TSV table with the columns id and data, and perhaps forward, cov and bads; or a folder of "
        "MNE-BIDS-Pipeline derivatives",
    )
    parser.add_argument("--priors", nargs="+", default=[], metavar="NAME", help=PRIOR_NAMES)
    parser.add_argument("--group-priors", metavar="FILE", help="fit everyone under the priors that peb group saved")
    parser.add_argument("--subjects-dir", metavar="DIR", help=SUBJECTS_DIR)
    add_data_options(parser)
    bids = parser.add_argument_group("MNE-BIDS-Pipeline derivatives")
    bids.add_argument("--task", metavar="NAME", help="needed if there are several")
    bids.add_argument("--session", metavar="NAME", help="only this one (default: each session is a subject)")
    bids.add_argument("--use", choices=["epo", "ave", "raw"], help="the recordings (default: the first kind present)")
    scale = parser.add_argument_group("scale").add_mutually_exclusive_group()
    scale.add_argument("-j", "--jobs", type=int, metavar="N", help="local processes (default: one for each core)")
    scale.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    return parser
