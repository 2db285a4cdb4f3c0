"""The constants of `estimate` that rest on trials: what each does at its value and at others, on real shifts.

It uses the tables on which they were chosen. real_shifts.py measures the result on others.
"""

import argparse
import importlib
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import public_tables
from joblib import Parallel, delayed
from real_shifts import LABELS, Pair, holds, pairs, quietly, scored
from sklearn.metrics import roc_auc_score

import shiftkit

UNSEEN = "shiftkit.evaluation.estimation.unseen"
DOUBLY_ROBUST = "shiftkit.evaluation.outcomes.doubly_robust"
LABEL_MODEL = "shiftkit.evaluation.outcomes.label_model"
ENSEMBLE = "shiftkit_builtin.ensemble_models"
CONSTANTS = {
    "mean": [(UNSEEN, "_UNSEEN"), (UNSEEN, "_LEAST_UNSEEN"), (DOUBLY_ROBUST, "_DOUBT"), (DOUBLY_ROBUST, "_FAR")],
    "labels": [(UNSEEN, "_PRIOR_SCALE"), (UNSEEN, "_PRIOR_FLOOR")],
    "auc": [
        (LABEL_MODEL, "_FEATURE_PENALTY"),
        (LABEL_MODEL, "_CORRECTION_PENALTY"),
        (LABEL_MODEL, "_CALIBRATED_SHARE"),
        (ENSEMBLE, "_FOREST_SHARE"),
    ],
}
CONSTANTS["mean"] += [(DOUBLY_ROBUST, "_MOST_SLOPE"), (ENSEMBLE, "_TAIL"), (ENSEMBLE, "_LINEAR_PART")]
FACTORS = (0.5, 2.0)


def judge_of(part: str, pair: Pair) -> Any:
    """A function that scores one estimate, from weights that are fitted once."""
    if part == "auc":
        source, target = scored(pair)
        weights = shiftkit.weigh(source, shiftkit.Sample(target.drop(columns="y")), "y")
        truth = roc_auc_score(target["y"], target["score"])
        return lambda: {"error": abs(weights.estimate("y", predictions="score", metric="auc").value - truth)}

    labels = LABELS if part == "labels" else 0
    weights = shiftkit.weigh(pair.source, pair.sample(labels), "y")
    values = pair.target["y"][labels:].astype(float)

    def judge() -> dict[str, float]:
        found = weights.estimate("y")
        ends = (found.low, found.high) if labels else found.plausible
        return {
            "error": abs(found.value - values.mean()) / values.std(),
            "holds": holds(values, found.value, *ends),
            "width": np.ptp(ends) / values.std(),
        }

    return judge


def trial(part: str, pair: Pair) -> list[dict[str, Any]]:
    if part == "auc" and public_tables.task_of(pair.source) == "regression":
        return []
    judge = judge_of(part, pair)
    rows = [{"setting": "as they are"} | judge()]
    for path, name in CONSTANTS[part]:
        module = importlib.import_module(path)
        for factor in FACTORS:
            value = getattr(module, name) * factor
            with patch.object(module, name, value):
                rows.append({"setting": f"{name} = {value:g}"} | judge())
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CONSTANTS), default=list(CONSTANTS))
    parser.add_argument("--pairs", type=int, default=6, help="from each table")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    public_tables.fetch()
    for part in options.only:
        cases = pairs(public_tables.TUNING, options.pairs)
        done = Parallel(options.jobs)(delayed(quietly)(trial, part, pair) for pair in cases)
        found = pd.DataFrame([row for rows in done for row in rows])
        print(f"\n{part}\n{found.groupby('setting', sort=False).mean().round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
