"""The time to predict, each figure as a ratio to its floor in the same run. Times are processor time on one thread."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import problems
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import shiftkit

LEARNERS = ("gradient-boosting", "linear", "random-forest:n_estimators=20", "svm")


def labelled(n_rows: int) -> tuple[Any, Any, shiftkit.Sample]:
    problem = problems.moved_normal(n_rows)
    X = problem.source
    return X, X["x0"] ** 2 + X["x1"] + X.pop("x9"), shiftkit.Sample(problem.target)


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least_times(works: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The works take turns, so that a busy spell of the machine falls on all alike."""
    least = [float("inf")] * len(works)
    with threadpool_limits(1):
        for _ in range(rounds):
            for at, work in enumerate(works):
                start = processor_seconds()
                work()
                least[at] = min(least[at], processor_seconds() - start)
    return least


def saved_and_loaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        shiftkit.save(model, Path(folder, "model"))
        return shiftkit.load(Path(folder, "model"))


def predict() -> None:
    X, y, target = labelled(3000)
    model, plain, row = shiftkit.fit(X, y, target), HistGradientBoostingRegressor().fit(X, y), X[:1]
    print("\nOne row of a default model, against one plain HistGradientBoostingRegressor")
    floor, *ours = least_times([partial(each.predict, row) for each in (plain, model, saved_and_loaded(model))], 200)
    for name, seconds in zip(("fitted", "loaded"), ours, strict=True):
        print(f"  {name:<22}{1e3 * seconds:8.2f} ms against {1e3 * floor:.2f}: {seconds / floor:.2f} times")

    print("\nshiftkit predict, 3,000 rows, whole process, against importing pandas and sklearn.base")
    with tempfile.TemporaryDirectory() as folder:
        shiftkit.save(model, Path(folder, "model"))
        X.to_csv(Path(folder, "rows.csv"), index=False)
        lines = [
            ["-c", "import pandas, sklearn.base"],
            ["-m", "shiftkit", "predict", "model", "rows.csv", "-o", "out.csv"],
        ]
        options: Any = {"cwd": folder, "check": True, "env": problems.ONE_THREAD, "stdout": subprocess.DEVNULL}
        floor, seconds = least_times([partial(subprocess.run, [sys.executable, *each], **options) for each in lines], 7)
    print(f"  {seconds:.2f} s against {floor:.2f}: {seconds / floor:.2f} times", flush=True)


def loaded() -> None:
    print("\n1,000,000 rows from a loaded model, against the fitted one")
    (X, y, target), rows = labelled(1000), labelled(10**6)[0]
    for learner in LEARNERS:
        model = shiftkit.fit(X, y, target, learner=learner, combiner="weighted")
        fitted, seconds = least_times([partial(each.predict, rows) for each in (model, saved_and_loaded(model))], 1)
        print(f"  {learner:<32}{seconds:6.2f} s against {fitted:.2f}: {seconds / fitted:.2f} times", flush=True)
