"""What watching a deployed model costs, in fits of one plain HistGradientBoostingClassifier.

Usage: python deployed.py [PYTHON], with one thread. PYTHON is an interpreter that has NannyML, to time beside it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

SOURCE_ROWS = 5000
MONTH_ROWS = 3000
MONTHS = 12
FEATURES = [f"x{number}" for number in range(10)]
METRICS = {"auc": "roc_auc", "accuracy": "accuracy", "f1": "f1"}
"""By our names and by NannyML's."""


def scored(n_rows: int, shift: float, seed: int) -> pd.DataFrame:
    """The score misses an interaction, and the first three columns move."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, len(FEATURES)))
    X[:, :3] += shift
    log_odds = X[:, 0] - X[:, 1] + X[:, 4] / 2
    y = rng.random(n_rows) < expit(log_odds + X[:, 2] * X[:, 3] / 2)
    return pd.DataFrame(X, columns=FEATURES).assign(score=expit(log_odds), y=y.astype(int))


def tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    months = [scored(MONTH_ROWS, month / 24, month).assign(month=f"2026-{month:02}") for month in range(1, MONTHS + 1)]
    return scored(SOURCE_ROWS, 0, 0), pd.concat(months, ignore_index=True)


def timed(work: Callable[[], Any], repeats: int = 2) -> tuple[float, Any]:
    """The least processor time, which leaves out imports, and the result."""
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        spent.append(time.process_time() - start)
    return min(spent), result


def by_nannyml(folder: Path) -> None:
    """Its CBPE, which calibrates the score and looks at no feature. This runs in the other interpreter."""
    import nannyml

    source, log = (pd.read_csv(folder / name) for name in ("source.csv", "log.csv"))
    source, log = (rows.assign(predicted=(rows["score"] > 0.5).astype(int)) for rows in (source, log))

    def aucs(rows: pd.DataFrame, metrics: list[str]) -> list[float]:
        estimator = nannyml.CBPE(
            y_pred_proba="score",
            y_pred="predicted",
            y_true="y",
            metrics=metrics,
            chunk_size=MONTH_ROWS,
            problem_type="classification_binary",
        )
        found = estimator.fit(source).estimate(rows).filter(period="analysis").to_df()
        return found["roc_auc", "value"].tolist()

    last_month = log[-MONTH_ROWS:].reset_index(drop=True)
    print(json.dumps([timed(partial(aucs, last_month, ["roc_auc"])), timed(partial(aucs, log, [*METRICS.values()]))]))


def of_peer(python: str, source: pd.DataFrame, log: pd.DataFrame) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        source.to_csv(Path(folder, "source.csv"), index=False)
        log.to_csv(Path(folder, "log.csv"), index=False)
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}  # It would otherwise report each call to its makers.
        printed = subprocess.check_output([python, __file__, "--as-peer", folder], env=quiet)
    return json.loads(printed.splitlines()[-1])


def main(python: str | None = None) -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    import shiftkit

    source, labelled = tables()
    log = labelled.drop(columns="y")
    truths = np.array([roc_auc_score(rows["y"], rows["score"]) for _, rows in labelled.groupby("month")])
    plain, _ = timed(partial(HistGradientBoostingClassifier(random_state=0).fit, source[FEATURES], source["y"]), 3)

    def one_auc() -> list[float]:
        target = shiftkit.Sample(log[-MONTH_ROWS:].drop(columns="month"))
        return [shiftkit.estimate(source, "y", target, predictions="score", metric="auc").value]

    def a_year() -> list[float]:
        frame = shiftkit.monitor(source, "y", log, "month", predictions="score", metrics=list(METRICS)).frame
        return frame["value"][frame["metric"] == "auc"].tolist()

    found = {"shiftkit": [timed(one_auc), timed(a_year)]}
    if python:
        found["NannyML"] = of_peer(python, source, log)
    print(f"\nA deployed model, {SOURCE_ROWS:,} labelled rows × {len(FEATURES)}. One plain fit takes {plain:.2f} s")
    for at, job in enumerate([f"AUC of {MONTH_ROWS:,} new rows", f"{len(METRICS)} metrics in {MONTHS} such months"]):
        for name, results in found.items():
            seconds, values = results[at]
            error = np.abs(np.array(values) - truths[-len(values) :]).mean()
            print(f"  {job:<30}{name:<10}{seconds:6.2f} s{seconds / plain:6.1f} plain fits   AUC off by {error:.4f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--as-peer"]:
        by_nannyml(Path(sys.argv[2]))
    else:
        main(*sys.argv[1:2])
