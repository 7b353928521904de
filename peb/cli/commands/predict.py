"""What `peb predict` does."""

import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from peb import features, predict
from peb.cli.messages import say
from peb.cli.outputs import free_outputs
from peb.cli.printing import print_files, print_json, print_table
from peb.features.export import write_rows
from peb.features.participants import Study, listed, read_study
from peb.io.files import atomic
from peb.io.progress import step


def run(arguments: Namespace) -> int:
    """Carry out the parsed command, and return its exit status."""
    out, report = _outputs(arguments)
    with step("reading the tables"):
        study = read_study(arguments)
    notes = [f"Left out, as they {why}: {listed(ids)}." for why, ids in study.left_out.items()]
    for note in notes:
        say(note)
    table, model = _model(study, arguments)
    found = predict.evaluate(
        model,
        table,
        study.outcome,
        groups=study.groups,
        cv=arguments.folds,
        delta=arguments.delta,
        permutations=arguments.permutations,
        n_jobs=arguments.jobs or (-1 if arguments.permutations else None),
        random_state=arguments.seed,
        progress=_counted,
    )
    rows = found.predictions.reset_index()
    with atomic(out, arguments.overwrite) as draft:
        write_rows(draft, rows.columns, rows.itertuples(index=False))
    found.report(report, overwrite=arguments.overwrite, notes=notes)
    tables = {"scores": found.scores.reset_index(), "blocks": found.blocks.reset_index()}
    task = "classification" if study.classes else "regression"
    if arguments.json:
        facts = {"task": task, "rows": len(rows), "p_value": found.p_value, "left_out": study.left_out}
        print_json({**facts, **tables, "files": [out, report]})
        return 0
    print_table(f"{task.capitalize()} of {arguments.target} on {len(rows)} rows", tables["scores"])
    if len(found.blocks) > 1:
        print_table("Blocks", tables["blocks"])
    if found.p_value:
        print(f"\np = {found.p_value:.3g}, from {len(found.null)} permutations")
    print_files([out, report])
    return 0


def _counted(jobs: Iterable, total: int) -> Iterator:
    done = 0
    with step(lambda: f"cross-validating: {done} of {total} folds and shuffles"):
        for job in jobs:
            done += 1
            yield job


def _outputs(arguments: Namespace) -> list[Path]:
    out = Path(arguments.out or re.sub(r"\W+", "-", arguments.target).strip("-") + "-predictions.csv")
    if out.suffix.lower() not in (".csv", ".tsv"):
        raise ValueError(f"{out} is not the name of a table of predictions; end it in .csv or .tsv.")
    report = arguments.report or out.with_suffix(".html")
    return free_outputs((out, report), (arguments.features, arguments.participants), arguments.overwrite)


def _model(study: Study, arguments: Namespace) -> tuple[pd.DataFrame, Any]:
    """The chosen blocks, with the sensor covariances of all bands as one, and the model for them."""
    table, estimators = _chosen(study.features, arguments.blocks), {}
    if (sensors := table.columns.str.startswith("covariance.")).any():
        matrices = features.covariances(table)[0]
        flat = pd.DataFrame(matrices.reshape(len(table), -1), table.index, copy=False).add_prefix("covariance:")
        table = pd.concat([table.loc[:, ~sensors], flat], axis=1)
        kind = predict.CovarianceClassifier if study.classes else predict.CovarianceRegressor
        square = FunctionTransformer(_square, kw_args={"shape": matrices.shape[1:]})
        estimators["covariance"] = make_pipeline(square, kind(arguments.covariances))
    options = {"estimator": estimators or None, "random_state": arguments.seed}
    if study.classes:
        return table, predict.OpportunisticStackClassifier(class_weight="balanced", **options)
    if arguments.stack or table.isna().any(axis=None) or (estimators and not sensors.all()):
        return table, predict.OpportunisticStack(**options)
    return table, estimators.get("covariance") or predict.EvidenceRidge()


def _square(rows: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(rows).reshape(-1, *shape)


def _chosen(table: pd.DataFrame, wanted: list[str] | None) -> pd.DataFrame:
    if not wanted:
        return table
    numbers, names = features.blocks(table)
    matches = np.array([[f"{name}.".startswith(f"{each}.") for name in names] for each in wanted])
    if not matches.any(axis=1).all():
        raise ValueError(f"There is no block {wanted[matches.any(axis=1).argmin()]!r}; choose from {listed(names)}.")
    return table.loc[:, matches[:, numbers].any(axis=0)]
