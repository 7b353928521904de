"""The arguments and help of `peb predict`."""

from typing import Any

from peb.cli.arguments.options import add_command

_EXAMPLES = """
peb predict features.csv --participants participants.tsv --target age --delta
peb predict features.npz --participants subjects.csv --target diagnosis --group site --permutations 1000
peb predict trials.csv --target event
"""


def add_predict_command(commands: Any) -> None:
    """The command that cross-validates a model on a table of features."""
    summary = "predict an outcome from a table of features, by cross-validation"
    parser = add_command(commands, "predict", summary, examples=_EXAMPLES)
    parser.add_argument("features", metavar="FEATURES", help="from peb features, or a CSV table of ids and numbers")
    parser.add_argument("--participants", metavar="TABLE", help="a CSV or TSV table with a row for each id")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="of that table, or 'event' for trials")
    parser.add_argument("--skip-unmatched", action="store_true", help="name and leave out ids that the table lacks")
    model = parser.add_argument_group("model")
    model.add_argument(
        "--task", choices=["regression", "classification"], help="(default: classification for text or two values)"
    )
    model.add_argument("--stack", action="store_true", help="stack the blocks even if one model could take them all")
    model.add_argument(
        "--covariances",
        choices=["riemann", "spoc", "diag", "upper"],
        default="riemann",
        help="the features of sensor covariances (default: riemann)",
    )
    model.add_argument("--blocks", nargs="+", metavar="NAME", help="use only these, such as power or power.alpha")
    model.add_argument("--delta", action="store_true", help="add the brain-age delta, without its age bias")
    test = parser.add_argument_group("validation")
    test.add_argument("--group", metavar="COLUMN", help="keep these whole in each fold, such as site (default: id)")
    test.add_argument("--folds", type=int, default=5, metavar="N", help="(default: 5)")
    test.add_argument("--permutations", type=int, default=0, metavar="N", help="test against N shuffled outcomes")
    test.add_argument("--seed", type=int, default=0, help="of the folds and shuffles (default: 0)")
    test.add_argument("-j", "--jobs", type=int, metavar="N", help="processes (default: every core for permutations)")
    parser.add_argument(
        "-o", "--out", metavar="FILE", help="the predictions, .csv or .tsv (default: TARGET-predictions.csv)"
    )
    parser.add_argument("--report", metavar="FILE", help="the HTML report (default: that name with .html)")
