"""Join a table of features to a table of participants, by id."""

import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from peb.features import read
from peb.io.lines import MISSING, as_number, standard_name
from peb.io.sheets import Sheet, read_sheet

# As a class, these words are a value: a diagnosis may be "none".
_WORDS = ("none", "null", "-")
# With this ending an id is one session of a subject, whose other sessions must stay in the same fold.
_SESSION = r"_ses-[^_]+$"
# More classes than this are a column of names or dates, or of numbers with units.
_MOST_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Study:
    """The rows that have features and an outcome. `left_out` holds the other ids, under the reason."""

    features: pd.DataFrame
    outcome: pd.Series
    classes: bool
    groups: np.ndarray | None
    left_out: dict[str, list[str]]


def read_study(arguments: Namespace) -> Study:
    """Read `features` and `participants`, and take the `target` and the `group` from the latter or from the trials."""
    features = _read_features(arguments.features, arguments.target)
    ids = pd.Series(features.index.get_level_values("id").str.strip())
    subjects = ids.str.replace(_SESSION, "", regex=True).map(_bare)
    sheet, lines, left_out = None, pd.Series(np.zeros(len(ids))), {}
    if arguments.participants:
        sheet = read_sheet(Path(arguments.participants).expanduser(), {})
        known = _lines_by_id(sheet)
        lines = ids.map(_bare).map(known).fillna(subjects.map(known))
        left_out["are not among the participants"] = strangers = list(ids[lines.isna()].unique())
        unused = sorted(set(known.values()) - set(lines))
        left_out["have no features"] = absent = [sheet.rows[line]["id"] for line in unused]
        if strangers and (not arguments.skip_unmatched or lines.isna().all()):
            raise ValueError(_unmatched(strangers, absent, arguments))
    texts = _column(arguments.target, features, sheet, lines)
    classes = _has_classes(texts, arguments)
    left_out[f"have no {arguments.target}"] = list(
        ids[lines.notna() & ~(known_rows := _filled(texts, classes))].unique()
    )
    empty = features.isna().all(axis=1).to_numpy() & known_rows
    left_out["have rows without any feature"] = list(ids[empty].unique())
    kept = (known_rows & ~empty).to_numpy()
    outcome = (
        _classes(texts[kept], arguments.target) if classes else _numbers(texts[kept], lines[kept], sheet, arguments)
    )
    groups = subjects[kept].to_numpy() if 1 < subjects[kept].nunique() < ids[kept].nunique() else None
    if arguments.group:
        labels = _column(arguments.group, features, sheet, lines)[kept]
        if lacking := list(ids[kept][~_filled(labels, True)].unique()):
            raise ValueError(f"{listed(lacking)} have no {arguments.group}; fill it in, as folds keep each one whole.")
        groups = _classes(labels, None)
        if standard_name(arguments.group) == "id" and subjects.nunique() > 1:
            groups = subjects[kept].to_numpy()
    named = pd.Series(outcome, features.index[kept], name=arguments.target)
    return Study(features[kept], named, classes, groups, {why: who for why, who in left_out.items() if who})


def listed(ids: Iterable[str]) -> str:
    """All of them, in quotes."""
    return ", ".join(map(repr, ids))


def _read_features(path: str, target: str) -> pd.DataFrame:
    features = read(path)
    keys = features.index.to_frame(index=False).drop(columns="event", errors="ignore")
    keys["id"] = keys["id"].str.strip().map(_bare)
    if (keys["id"] == "").any() or features.empty:
        raise ValueError(f"{path} has a row without an id, or no feature; fill it in, or remove the row.")
    if len(repeated := features.index.get_level_values("id")[keys.duplicated()].unique()):
        raise ValueError(f"{path} has more than one row for {listed(repeated)}; keep one for each id or trial.")
    if answer := [name for name in features.columns if standard_name(name) == standard_name(target)]:
        raise ValueError(f"{path} has the target {answer[0]!r} among its features; move it to the participants.")
    if len(infinite := np.argwhere(np.isinf(features.to_numpy()))):
        row, column = infinite[0]
        raise ValueError(f"{features.columns[column]} of {features.index[row]!r} is infinite; leave that cell empty.")
    return features


def _bare(name: str) -> str:
    """BIDS writes the same subject with and without this prefix."""
    return name.removeprefix("sub-")


def _lines_by_id(sheet: Sheet) -> dict[str, int]:
    lines: dict[str, int] = {}
    for line, row in sheet.rows.items():
        if not row["id"]:
            raise ValueError(f"Line {line} of {sheet.path} has no id; fill it in, or remove the line.")
        if (first := lines.setdefault(_bare(row["id"]), line)) != line:
            raise ValueError(f"Lines {first} and {line} of {sheet.path} both have the id {row['id']!r}; keep one.")
    return lines


def _unmatched(strangers: list[str], absent: list[str], arguments: Namespace) -> str:
    def loose(name: str) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)|\.0$", "", _bare(name.lower()))

    remedy = "add them, or leave them out with --skip-unmatched"
    alike = {loose(name): name for name in absent}
    if near := [name for name in strangers if loose(name) in alike]:
        remedy = f"it writes {near[0]!r} as {alike[loose(near[0])]!r}, so spell ids alike and keep them as text"
    return f"{arguments.participants} lacks the id(s) {listed(strangers)} of {arguments.features}; {remedy}."


def _column(typed: str, features: pd.DataFrame, sheet: Sheet | None, lines: pd.Series) -> pd.Series:
    """Its text for each row of features; empty for an id that is not among the participants."""
    name, levels = standard_name(typed), list(features.index.names)
    if name in levels:
        return pd.Series(features.index.get_level_values(name).astype(str)).where(lines.notna(), "")
    if sheet is None:
        raise ValueError(f"The features have no {typed!r}; name the table that has it with --participants.")
    if name not in sheet.columns:
        raise ValueError(f"{sheet.path} has no column {typed!r}; choose from {listed(sheet.columns + levels[1:])}.")
    return lines.map({line: row[name] for line, row in sheet.rows.items()}).fillna("").astype(str)


def _filled(texts: pd.Series, classes: bool) -> pd.Series:
    return ~texts.str.lower().isin([word for word in MISSING if not (classes and word in _WORDS)])


def _has_classes(texts: pd.Series, arguments: Namespace) -> bool:
    if arguments.task:
        return arguments.task == "classification"
    values = texts[_filled(texts, False)]
    # A few words among numbers are mistakes, which are then named.
    numeric = values.map(as_number).notna().mean()
    return standard_name(arguments.target) == "event" or values.nunique() <= 2 or numeric < 0.5


def _numbers(texts: pd.Series, lines: pd.Series, sheet: Sheet | None, arguments: Namespace) -> np.ndarray:
    name = standard_name(arguments.target)
    if sheet and name in sheet.columns:
        return np.array([sheet.number(int(line), name) for line in lines])
    if texts.map(as_number).isna().any():
        raise ValueError(f"{arguments.target} is not a number in every trial; use --task classification.")
    return texts.to_numpy(float)


def _classes(texts: pd.Series, target: str | None) -> np.ndarray:
    """Refused if two differ only as typing does, or if those of a `target` cannot be cross-validated."""
    spellings: dict[str | float, str] = {}
    for text in texts.unique():
        meaning = text.casefold() if (number := as_number(text)) is None else number
        if spellings.setdefault(meaning, text) != text:
            raise ValueError(f"One column has both {spellings[meaning]!r} and {text!r}; spell each value in one way.")
    counts = texts.value_counts()
    if target and (len(counts) > _MOST_CLASSES or counts.min() < 2):
        raise ValueError(
            f"{target} has {len(counts)} classes, and {counts.index[-1]!r} occurs {counts.min()} time(s); give at most "
            f"{_MOST_CLASSES} classes with several rows each, or plain numbers for a regression."
        )
    return texts.to_numpy(str)
