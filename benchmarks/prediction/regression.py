"""EvidenceRidge against RidgeCV and a search over penalties; the stack against its best block and complete cases."""

import time
from argparse import ArgumentParser

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from peb.predict import EvidenceRidge, OpportunisticStack

_TESTED = 500
# Training rows, the blocks' widths, and their shares of the outcome's variance.
LINEAR = {
    "one block": (150, [400], [0.7]),
    "three equal blocks": (150, [120] * 3, [0.25] * 3),
    "one of three blocks is noise": (150, [20, 150, 400], [0.4, 0.3, 0]),
    "two of twelve blocks": (150, [40] * 12, [0.35] * 2 + [0] * 10),
    "40 subjects": (40, [60] * 3, [0.5, 0.2, 0]),
    "more subjects than features": (1000, [30] * 3, [0.6, 0.1, 0]),
}


def linear(rows: int, widths: list[int], shares: list[float], seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correlated features in blocks, an outcome of variance 1 that is linear in them, and each column's block."""
    rng = np.random.default_rng(seed)
    blocks = [(rng.normal(size=(rows, w)) * np.arange(1, w + 1) ** -0.6) @ rng.normal(size=(w, w)) for w in widths]
    signals = [block @ rng.normal(size=block.shape[1]) for block in blocks]
    outcome = sum(share**0.5 * signal / signal.std() for share, signal in zip(shares, signals, strict=True))
    noise = (1 - sum(shares)) ** 0.5 * rng.normal(size=rows)
    return np.hstack(blocks), outcome + noise, np.repeat(np.arange(len(widths)), widths)


def ageing(rows: int, seed: int, missing: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Four blocks that each see age through noise of their own; one changes only in youth, and one only late."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(18, 88, rows)
    scaled = (age - 53) / 20
    courses, blocks = [scaled, scaled, 1.7 * np.minimum(scaled, 0), 1.7 * np.maximum(scaled, 0)], []
    for course, blur in zip(courses, (0.4, 0.7, 0.5, 0.5), strict=True):
        causes = np.c_[course + blur * rng.normal(size=rows), rng.normal(size=(rows, 10))]
        blocks.append(0.45 * causes @ rng.normal(size=(11, 60)) + rng.normal(size=(rows, 60)))
    features, numbers = np.hstack(blocks), np.repeat(np.arange(4), 60)
    return np.where((rng.random((rows, 4)) < missing)[:, numbers], np.nan, features), age, numbers


def ridge_cv():
    """One penalty, with the least leave-one-out error."""
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 6, 40)))


def _scaled(features: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return features * scales


def search(features: np.ndarray, outcome: np.ndarray, blocks: np.ndarray) -> GridSearchCV:
    """Five penalties for each of three blocks, in five folds."""
    penalties = np.stack(np.meshgrid(*[np.logspace(1, 5, 5)] * 3), axis=-1).reshape(-1, 3)
    grid = {"functiontransformer__kw_args": [{"scales": each[blocks] ** -0.5} for each in penalties]}
    return GridSearchCV(make_pipeline(FunctionTransformer(_scaled), Ridge()), grid).fit(features, outcome)


def accuracy(rows: int, widths: list[int], shares: list[float], seed: int) -> dict[str, float]:
    """Squared errors on new rows, and the share of them within the 95% interval."""
    X, y, blocks = linear(rows + _TESTED, widths, shares, seed)
    mean, std = EvidenceRidge(blocks).fit(X[:rows], y[:rows]).predict(X[rows:], return_std=True)
    peer = ridge_cv().fit(X[:rows], y[:rows]).predict(X[rows:])
    errors = {"EvidenceRidge": np.mean((mean - y[rows:]) ** 2), "RidgeCV": np.mean((peer - y[rows:]) ** 2)}
    return {**errors, "coverage": np.mean(np.abs(mean - y[rows:]) < 1.96 * std)}


def speed(rows: int, width: int, seed: int) -> dict[str, float]:
    """Seconds and squared errors. The search is given standardised features, which spares it that work."""
    X, y, blocks = linear(rows + _TESTED, [width] * 3, [0.5, 0.2, 0], seed)
    X, row = StandardScaler().fit(X[:rows]).transform(X), {}
    for name, fit in {"ReML": EvidenceRidge(blocks).fit, "search": lambda X, y: search(X, y, blocks)}.items():
        start = time.perf_counter()
        model = fit(X[:rows], y[:rows])
        row |= {
            f"{name}, s": time.perf_counter() - start,
            f"{name}, error": np.mean((model.predict(X[rows:]) - y[rows:]) ** 2),
        }
    return {**row, "times as fast": row["search, s"] / row["ReML, s"]}


def stacking(rows: int, seed: int) -> dict[str, float]:
    """Mean absolute errors in years. The same complete subjects test every model, unless the name says otherwise."""
    (X, age, blocks), gappy = ageing(rows + _TESTED, seed), ageing(rows + _TESTED, seed, 0.3)[0]
    train, test = np.arange(rows), np.arange(rows, len(age))
    complete = train[~np.isnan(gappy[train]).any(axis=1)]
    stack, used = (OpportunisticStack(blocks).fit(each[train], age[train]) for each in (X, gappy))
    predicted = {
        "stack": stack.predict(X[test]),
        "30% missing, stack": used.predict(X[test]),
        "30% missing, incomplete subjects dropped": OpportunisticStack(blocks)
        .fit(X[complete], age[complete])
        .predict(X[test]),
        "30% missing, stack, in the test subjects too": used.predict(gappy[test]),
        "dummy": age[train].mean(),
    }
    best = np.abs(stack.block_predictions(X[test]) - age[test, None]).mean(axis=0).min()
    return {"best block": best} | {name: np.abs(each - age[test]).mean() for name, each in predicted.items()}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    means = {name: pd.DataFrame(accuracy(*case, seed) for seed in seeds).mean() for name, case in LINEAR.items()}
    print(pd.DataFrame(means).T.round(3).to_string())
    errors = {f"{rows} subjects": pd.DataFrame(stacking(rows, seed) for seed in seeds).mean() for rows in (100, 400)}
    print("", pd.DataFrame(errors).round(2).to_string(), sep="\n")
    sizes = ((100, 100), (600, 300), (5000, 50))
    print(
        "", pd.DataFrame({f"{n} x {3 * w}": speed(n, w, seeds[0]) for n, w in sizes}).T.round(3).to_string(), sep="\n"
    )
