"""The figure and the report of a cross-validated prediction."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from peb.io.files import FilePath
from peb.report.canvas import BLUE, INK, RED, open_frame, prepared
from peb.report.page import write_page
from peb.results.tables import notebook_html

if TYPE_CHECKING:
    from peb.predict import Evaluation

# More bars than this cannot be read; the table has all.
_MOST_BARS = 20
# More classes than this leave no room for a count in each cell.
_MOST_COUNTED = 10


def plot_prediction(evaluation: Evaluation, figure: Figure | None = None) -> Figure:
    """Predicted against observed, the folds' scores, and where there are any the delta, the blocks and the shuffles."""
    panels = {
        _draw_confusion if evaluation.settings["classes"] else _draw_scatter: True,
        _draw_folds: True,
        _draw_delta: "delta" in evaluation.predictions,
        _draw_blocks: len(evaluation.blocks) > 1,
        _draw_null: len(evaluation.null) > 0,
    }
    shown = [draw for draw, wanted in panels.items() if wanted]
    columns = 2 if len(shown) in (2, 4) else 3
    rows = -(-len(shown) // columns)
    figure = prepared(figure, 3.8 * rows)
    for number, draw in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number)
        open_frame(axes)
        draw(axes, evaluation)
    return figure


def write_prediction(evaluation: Evaluation, path: FilePath, *, overwrite: bool, notes: Iterable[str]) -> None:
    """One self-contained HTML file."""
    write_page(
        "prediction.html",
        path,
        overwrite=overwrite,
        evaluation=evaluation,
        figure=plot_prediction(evaluation, Figure()),
        parts=_parts(evaluation.settings["model"]),
        versions={name: version(name) for name in ("peb-meeg", "scikit-learn", "numpy")},
        notes=list(notes),
    )


def summary(evaluation: Evaluation) -> str:
    """HTML for a notebook."""
    return notebook_html(repr(evaluation), evaluation.scores.reset_index(), evaluation.blocks.reset_index())


def _parts(model: Any) -> dict[str, Any]:
    """A model and the estimators within it, by the names of their classes."""
    if isinstance(model, dict | list | tuple):
        inner = model.values() if isinstance(model, dict) else model
        return {name: part for each in inner for name, part in _parts(each).items()}
    return {type(model).__name__: model, **_parts(model.get_params(deep=False))} if hasattr(model, "fit") else {}


def _label(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set_title(title)
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)


def _measure(evaluation: Evaluation) -> str:
    return evaluation.scores.columns[0].replace("_", " ").capitalize()


def _draw_scatter(axes: Axes, evaluation: Evaluation) -> None:
    table, target = evaluation.predictions, evaluation.settings["target"]
    axes.scatter(table["observed"], table["predicted"], s=14, color=BLUE, alpha=0.6, linewidths=0)
    axes.axline((table["observed"].mean(),) * 2, slope=1, color=INK, linewidth=0.7)
    _label(axes, "Held-out predictions", f"Observed {target}", f"Predicted {target}")


def _draw_confusion(axes: Axes, evaluation: Evaluation) -> None:
    observed, predicted = evaluation.predictions[["observed", "predicted"]].to_numpy().T
    counts = pd.crosstab(observed, predicted)
    counts = counts.reindex(columns=counts.index, fill_value=0)
    shares, places = counts.div(counts.sum(axis=1), axis=0).to_numpy(), np.arange(len(counts))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(counts) <= _MOST_COUNTED else ():
        axes.text(column, row, str(count), ha="center", va="center", color="w" if shares[row, column] > 0.55 else INK)
    axes.set_xticks(places, map(str, counts.index), parse_math=False, rotation=30, ha="right")
    axes.set_yticks(places, map(str, counts.index), parse_math=False)
    _label(axes, "Held-out predictions", "Predicted", f"Observed {evaluation.settings['target']}")


def _draw_folds(axes: Axes, evaluation: Evaluation) -> None:
    axes.plot([0, 1], evaluation.folds[["dummy", "model"]].T, "o-", color=BLUE, alpha=0.6, linewidth=0.8, markersize=4)
    axes.set(xticks=[0, 1], xticklabels=["Dummy", "Model"], xlim=(-0.4, 1.4), ylim=(0, None))
    _label(axes, "Each fold", "", _measure(evaluation))


def _draw_delta(axes: Axes, evaluation: Evaluation) -> None:
    table = evaluation.predictions
    axes.scatter(table["observed"], table["predicted"] - table["observed"], s=10, color="0.75", label="Uncorrected")
    axes.scatter(table["observed"], table["delta"], s=14, color=BLUE, alpha=0.7, linewidths=0, label="Corrected")
    axes.axhline(0, color=INK, linewidth=0.7)
    axes.legend(frameon=False)
    _label(axes, "Brain-age delta", f"Observed {evaluation.settings['target']}", "Predicted minus observed")


def _draw_blocks(axes: Axes, evaluation: Evaluation) -> None:
    values = evaluation.blocks.iloc[:, 0].nlargest(_MOST_BARS)[::-1]
    axes.barh(np.arange(len(values)), values, color=BLUE)
    axes.set_yticks(np.arange(len(values)), map(str, values.index), parse_math=False)
    _label(axes, "Blocks", str(values.name).capitalize(), "")


def _draw_null(axes: Axes, evaluation: Evaluation) -> None:
    real = evaluation.scores.iloc[0, 0]
    axes.hist(evaluation.null, list(np.histogram_bin_edges(np.r_[evaluation.null, real], 40)), color="0.7")
    axes.margins(y=0.15)
    axes.axvline(real, color=RED, label=f"Real outcome, p = {evaluation.p_value:.3g}")
    axes.legend(frameon=False)
    _label(axes, "Shuffled outcomes", _measure(evaluation), "Shuffles")
