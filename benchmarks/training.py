"""What training costs, in fits of one plain HistGradientBoostingRegressor. run.py starts it with one thread."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import problems
from sklearn.ensemble import HistGradientBoostingRegressor

import shiftkit

COMBINERS = ("weighted", "blend", "auto", "hybrid-threshold", "flatten")


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least processor time."""
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def labelled(n_rows: int) -> tuple[pd.DataFrame, dict[str, pd.Series], shiftkit.Sample]:
    """Boosting needs all of its 100 rounds for the curved label, and stops after about 45 for the straight one."""
    problem, noise = problems.moved_normal(n_rows), np.random.default_rng(2).normal(size=n_rows)
    X = problem.source
    labels = {"curved": X["x0"] ** 2 + X["x1"] * X["x2"] + np.sin(X["x3"]) + noise, "straight": X["x0"] + noise}
    return X, {name: y.rename("y") for name, y in labels.items()}, shiftkit.Sample(problem.target[: n_rows // 5])


def plain(X: pd.DataFrame, y: pd.Series) -> float:
    return seconds(partial(HistGradientBoostingRegressor(random_state=0).fit, X, y), 3)


def main() -> None:
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    X, labels, target = labelled(1000)
    shiftkit.fit(X, labels["curved"], target)  # Imports are not the subject.
    X, labels, target = labelled(50_000)
    print("\nDefault fit, 50,000 × 10 with 10,000 target rows, weights included")
    weighing = seconds(partial(shiftkit.weigh, X, target), 2)
    for name, y in labels.items():
        one, ours = plain(X, y), seconds(partial(shiftkit.fit, X, y, target), 2)
        print(
            f"  {name + ' label':<22}{ours:6.2f} s, {ours / one:.1f} plain fits, {weighing / one:.1f} for the weights"
        )

    print("\nPlain fits for each combiner, 5,000 × 10, with weights that cost next to nothing")
    X, labels, target = labelled(5000)
    y, means = labels["curved"], target.to_moments()
    one = plain(X, y)
    for combiner in COMBINERS:
        print(f"  {combiner:<22}{seconds(partial(shiftkit.fit, X, y, means, combiner=combiner)) / one:6.1f}")
    for combiner in ("weighted", "auto"):
        spent = seconds(partial(shiftkit.fit, X, y, means, combiner=combiner, intervals=True))
        print(f"  {combiner + ' with intervals':<22}{spent / one:6.1f}")
    print(f"  {'default compare':<22}{seconds(partial(shiftkit.compare, X, y, means)) / one:6.1f}", flush=True)


if __name__ == "__main__":
    main()
