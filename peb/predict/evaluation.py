"""Cross-validate a model beside a dummy, and test it against shuffled outcomes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import signature
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_consistent_length, column_or_1d

from peb.predict.age import BrainAge
from peb.predict.folds import Fold, fit_rows, group_numbers, make_folds, rows_of, subjects_of
from peb.predict.shuffling import is_constant_within, shuffled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    predictions : DataFrame
        For each row: its `fold`, and the `observed`, `predicted` and `dummy` outcomes. Where the model gives them, also
        `std`, `delta` or a ``probability:class`` for each class.
    scores : DataFrame
        Of the model and the dummy, over all rows: `mean_absolute_error` and `r2`, or `balanced_accuracy` and
        `accuracy`.
    blocks : DataFrame
        For each block, a stack's `importance` or a ridge's `relevance`, averaged over the folds. Else it is empty.
    null : ndarray, shape (permutations,)
        The first of the scores under each shuffle.
    p_value : float or None
        The share of the shuffles, with the real order among them, that scored as well.
    settings : dict
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    blocks: pd.DataFrame
    null: np.ndarray
    p_value: float | None
    settings: dict[str, Any]

    @property
    def folds(self) -> pd.DataFrame:
        """The first of the scores in each fold, of the model and the dummy."""
        by_fold = self.predictions.groupby("fold")
        return pd.DataFrame({fold: _scores(rows, self.settings["classes"]).iloc[:, 0] for fold, rows in by_fold}).T

    def __repr__(self) -> str:
        name, (model, dummy) = self.scores.columns[0], self.scores.iloc[:, 0]
        test = "" if self.p_value is None else f", p = {self.p_value:.3g}"
        return f"<Evaluation | {len(self.predictions)} rows, {name} {model:.3g} (dummy {dummy:.3g}){test}>"

    def _repr_html_(self) -> str:
        from peb.report import prediction

        return prediction.summary(self)

    def plot(self) -> Figure:
        """Predicted against observed, each fold's score beside the dummy's, the blocks, and the shuffled scores."""
        from peb.report import prediction

        return prediction.plot_prediction(self)

    def report(self, path: str | PathLike[str], *, overwrite: bool = False, notes: Iterable[str] = ()) -> None:
        """Write one self-contained HTML file. `notes` are plain text for the top of the page."""
        from peb.report import prediction

        prediction.write_prediction(self, path, overwrite=overwrite, notes=notes)


def evaluate(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    cv: Any = 5,
    delta: bool = False,
    permutations: int = 0,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: Callable[[Iterable, int], Iterable] = lambda jobs, total: jobs,
) -> Evaluation:
    """Predict every row with a model that has not seen it, beside a dummy that has seen only the training outcomes.

    Parameters
    ----------
    model : estimator
        Any scikit-learn regressor or classifier. It is copied.
    X : DataFrame or ndarray, shape (rows, ...)
    y : array-like, shape (rows,)
        In the order of X's rows.
    groups : array-like, shape (rows,), optional
        Such as sites or families, which stay whole in every fold, the model's inner ones too. By default, the subjects
        of a table with several rows for each.
    cv : int or splitter
    delta : bool
        Also give the brain-age delta, with the bias learned within each training fold.
    permutations : int
        Repeat everything on this many shuffles of y. An outcome that is one for a whole group or subject moves with
        them; any other moves within them.
    n_jobs : int, optional
        Processes for the folds and the shuffles.
    random_state : int
        For the folds and the shuffles.
    progress : callable, optional
        Wraps the stream of finished folds and shuffles, given their number.
    """
    outcome, classes = column_or_1d(y), is_classifier(model)
    _check(X, y, classes, delta, permutations)
    subjects = subjects_of(X)
    levels = [group_numbers(each, len(outcome)) for each in (groups, subjects) if each is not None]
    if len(levels) > 1 and not is_constant_within(*levels) and is_constant_within(outcome, levels[1]):
        raise ValueError("The groups split a subject, whose outcome the model could then look up; group by id instead.")
    units, rng = levels[0] if levels else None, np.random.default_rng(random_state)

    def folds_of(outcome: np.ndarray) -> list[Fold]:
        return make_folds(cv, outcome, units, classes=classes, random_state=random_state)

    folds, shuffles = folds_of(outcome), (shuffled(outcome, levels, rng) for _ in range(permutations))
    fitted = BrainAge(model, random_state=random_state) if delta else model
    jobs = [delayed(_test_fold)(fitted, X, outcome, units, fold) for fold in folds]
    jobs += [delayed(_null_score)(model, X, each, units, folds_of) for each in shuffles]
    done = list(progress(Parallel(n_jobs, return_as="generator")(jobs), len(jobs)))
    tables, blocks = zip(*done[: len(folds)], strict=True)
    predictions = pd.concat(tables, keys=range(1, len(folds) + 1), names=["fold"]).reset_index("fold").sort_index()
    predictions = predictions.fillna({name: 0.0 for name in predictions if name.startswith("probability:")})
    if isinstance(X, pd.DataFrame):
        predictions.index = X.index
    scores, null = _scores(predictions, classes), np.array(done[len(folds) :], float)
    as_good = (np.greater_equal if classes else np.less_equal)(null, scores.iloc[0, 0])
    settings = {
        "model": model,
        "target": str(getattr(y, "name", None) or "outcome"),
        "classes": classes,
        "groups": None if units is None else int(units.max() + 1),
        "random_state": random_state,
    }
    by_block = pd.concat(blocks).groupby(level=0, sort=False).mean().rename_axis("block")
    p_value = (1 + int(as_good.sum())) / (1 + permutations) if permutations else None
    return Evaluation(predictions, scores, by_block, null, p_value, settings)


def _scores(predictions: pd.DataFrame, classes: bool) -> pd.DataFrame:
    found = [_score(predictions["observed"], predictions[name], classes) for name in ("predicted", "dummy")]
    return pd.DataFrame(found, pd.Index(["model", "dummy"], name="predictor"))


def _score(observed: ArrayLike, predicted: ArrayLike, classes: bool) -> dict[str, float]:
    if classes:
        right = pd.Series(np.asarray(observed) == np.asarray(predicted))
        return {"balanced_accuracy": right.groupby(np.asarray(observed)).mean().mean(), "accuracy": right.mean()}
    r2 = metrics.r2_score(observed, predicted) if np.size(observed) > 1 else np.nan
    return {"mean_absolute_error": metrics.mean_absolute_error(observed, predicted), "r2": r2}


def _check(X: ArrayLike, y: ArrayLike, classes: bool, delta: bool, permutations: int) -> None:
    check_consistent_length(X, y)
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series) and _differ(X.index, y.index):
        raise ValueError("X and y have different ids, or another order; pass y.loc[X.index], or y.to_numpy() if right.")
    if pd.isna(np.asarray(y)).any() or len(pd.unique(np.ravel(y))) < 2:
        raise ValueError("The outcome has a missing value, or is the same for all; keep rows with known, varied ones.")
    if delta and classes:
        raise ValueError("The brain-age delta needs a regression; leave it out, or predict a number.")
    if permutations < 0:
        raise ValueError(f"permutations is {permutations}; give a number of shuffles, such as 1000, or 0 for no test.")


def _differ(first: pd.Index, second: pd.Index) -> bool:
    """Whether both hold ids, and these are not the same."""
    numbered = isinstance(first, pd.RangeIndex) or isinstance(second, pd.RangeIndex)
    return not (numbered or first.get_level_values(0).equals(second.get_level_values(0)))


def _test_fold(model: Any, X: Any, y: np.ndarray, groups: Any, fold: Fold) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = fold
    model, held = fit_rows(model, X, y, groups, train), rows_of(X, test)
    dummy = (DummyClassifier() if is_classifier(model) else DummyRegressor()).fit(train, y[train])
    columns, blocks = {"observed": y[test], "predicted": model.predict(held), "dummy": dummy.predict(test)}, {}
    if isinstance(model, BrainAge):
        columns["delta"], model = model.delta(held, y[test]), model.estimator_
    if "return_std" in signature(model.predict).parameters:
        columns["std"] = model.predict(held, return_std=True)[1]
    if hasattr(model, "predict_proba"):
        columns |= zip((f"probability:{name}" for name in model.classes_), model.predict_proba(held).T, strict=True)
    if hasattr(model, "importance"):
        blocks["importance"] = model.importance(held, y[test])
    if hasattr(model, "relevance_"):
        blocks["relevance"] = pd.Series(model.relevance_, getattr(model, "blocks_", None))
    return pd.DataFrame(columns, test), pd.DataFrame(blocks)


def _null_score(model: Any, X: Any, y: np.ndarray, groups: Any, folds_of: Callable[[np.ndarray], list[Fold]]) -> float:
    predicted = np.empty_like(y, None if is_classifier(model) else float)
    for train, test in folds_of(y):
        predicted[test] = fit_rows(model, X, y, groups, train).predict(rows_of(X, test))
    return next(iter(_score(y, predicted, is_classifier(model)).values()))
