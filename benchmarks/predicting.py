"""The time to predict, each figure as a ratio to its floor in the same run. Times are processor time on one thread."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import problems
from commands import beside_imports, scratch
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import shiftkit

LEARNERS = ("gradient-boosting", "linear", "random-forest:n_estimators=20", "svm")


def labelled(n_rows: int) -> tuple[Any, Any, Any]:
    """Features, a noisy label, and the target's rows."""
    problem = problems.moved_normal(n_rows)
    noise = np.random.default_rng(0).normal(size=n_rows)
    return problem.source, problem.source["x0"] ** 2 + problem.source["x1"] + noise, problem.target


def least_times(works: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The works take turns, so that a busy spell of the machine falls on all alike."""
    least = [float("inf")] * len(works)
    with threadpool_limits(1):
        for _ in range(rounds):
            for at, work in enumerate(works):
                start = time.process_time()
                work()
                least[at] = min(least[at], time.process_time() - start)
    return least


def saved_and_loaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        shiftkit.save(model, Path(folder, "model"))
        return shiftkit.load(Path(folder, "model"))


def _with_text_columns(X: Any, y: Any, target: Any) -> None:
    """The plain model is given the row as numbers, encoded already."""
    rng = np.random.default_rng(0)
    texts = {"region": ["North", "South", "West"], "member": ["yes", "no"], "note": ["came late", "paid in cash"]}
    rows, others = (side.assign(**{name: rng.choice(texts[name], len(side)) for name in texts}) for side in (X, target))
    model = shiftkit.fit(rows, y, shiftkit.Sample(others), text="note")
    encoded = pd.get_dummies(rows, dtype=float)
    plain = HistGradientBoostingRegressor().fit(encoded, y)
    least, seconds = least_times([partial(plain.predict, encoded[:1]), partial(model.predict, rows[:1])], 200)
    name = "frame with text columns, fitted"
    print(f"  {name:<34}{1e3 * seconds:7.2f} ms against {1e3 * least:.2f}: {seconds / least:.2f} times")


def predict() -> None:
    X, y, target = labelled(3000)
    print("\nOne row of a default model, against one plain HistGradientBoostingRegressor")
    for form, rows, others in (("array", X.to_numpy(), target.to_numpy()), ("frame", X, target)):
        model, plain = shiftkit.fit(rows, y, shiftkit.Sample(others)), HistGradientBoostingRegressor().fit(rows, y)
        works = [partial(each.predict, rows[:1]) for each in (plain, model, saved_and_loaded(model))]
        least, *times = least_times(works, 200)
        for name, seconds in zip(("fitted", "loaded"), times, strict=True):
            print(f"  {form}, {name:<27}{1e3 * seconds:7.2f} ms against {1e3 * least:.2f}: {seconds / least:.2f} times")

    _with_text_columns(X, y, target)

    print("\nshiftkit predict, 3,000 rows from CSV to CSV, the best of 5 turns")
    with scratch(0) as folder:
        shiftkit.save(model, folder / "model")
        X.to_csv(folder / "rows.csv", index=False)
        beside_imports("predict model rows.csv -o out.csv", folder)


def loaded() -> None:
    print("\n1,000,000 rows from a loaded model, against the fitted one")
    (X, y, target), rows = labelled(1000), labelled(10**6)[0]
    for learner in LEARNERS:
        model = shiftkit.fit(X, y, shiftkit.Sample(target), learner=learner, combiner="weighted")
        fitted, seconds = least_times([partial(each.predict, rows) for each in (model, saved_and_loaded(model))], 1)
        print(f"  {learner:<32}{seconds:6.2f} s against {fitted:.2f}: {seconds / fitted:.2f} times", flush=True)
