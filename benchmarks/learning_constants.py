"""How much the constants of the default combiner, the corrections and the prediction intervals matter.

Each is made smaller and larger in turn. Each public table has a `domain`, such as a region or a
year; one domain is the source and another the target. A ratio near 1 on both sides says that the value is on a plateau.

    python benchmarks/learning_constants.py [PAIRS_FOR_EACH_TABLE]
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import public_tables
from scipy.stats import gmean

import shiftkit

LEARNERS = ("linear", "gradient-boosting:max_iter=30,learning_rate=0.2,max_leaf_nodes=15")
LEVEL = 0.9
CONSTANTS = {
    "combiner": [
        "shiftkit_builtin.combiners.auto._FOLDS_SHARE",
        "shiftkit_builtin.combiners.auto._HALF_TRUSTED",
        "shiftkit_builtin.combiners.auto._RECALIBRATED",
        "shiftkit_builtin.combiners.auto._SHARES",
        "shiftkit_builtin.combiners.shares._PRIOR",
        "shiftkit_builtin.combiners.shares._PRIOR_SD",
    ],
    "figure on the label": [
        "shiftkit_builtin.combiners.auto._FOLDS_SHARE_BY_LABEL",
        "shiftkit.learning.recalibration._CARRIED_OVER",
    ],
    "labels": [
        "shiftkit.learning.basis._FREQUENCY",
        "shiftkit.learning.basis._SCORE_FREQUENCY",
        "shiftkit.learning.correction._LEVEL",
        "shiftkit.learning.correction._SCORES",
        "shiftkit.learning.correction._LINES",
        "shiftkit.learning.correction._WAVES",
        "shiftkit.learning.correction._CLASS_UNIT",
        "shiftkit.learning.correction._PROPORTIONAL",
        "shiftkit.learning.evidence._TRUST",
        "shiftkit.learning.recalibration._FLOOR",
    ],
    "intervals": ["shiftkit.learning.intervals._POOLED", "shiftkit.learning.intervals._FLOOR"],
}
FACTORS = (0.5, 1.5)


@dataclass
class Pair:
    source: pd.DataFrame
    """With the default weights in `shift_weight`."""
    target: pd.DataFrame
    task: str

    def loss(self, part: str, learner: str) -> float:
        """Squared error, Brier score, or the interval score. The first 100 target rows may be trained on."""
        test = self.target[100:]
        options: dict[str, Any] = {"learner": learner, "task": self.task, "weights": "column"}
        if part == "figure on the label":
            shares = {"y": test["y"].value_counts(normalize=True).to_dict()}
            figures = {"means": {"y": test["y"].mean()}} if self.task == "regression" else {"shares": shares}
            source = self.source.drop(columns="shift_weight")
            model = shiftkit.fit(source, "y", shiftkit.Moments(**figures), learner=learner, task=self.task)
        elif part == "labels":
            rows = self.target.assign(y=self.target["y"][:100])
            model = shiftkit.fit(self.source, "y", shiftkit.Sample(rows, labels="y"), combiner="weighted", **options)
        else:
            model = shiftkit.fit(self.source, "y", None, intervals=part == "intervals", **options)

        if isinstance(model, shiftkit.ShiftClassifier):
            truth = test["y"].to_numpy()[:, None] == model.classes_
            return float(((model.predict_proba(test) - truth) ** 2).sum(axis=1).mean())
        if part != "intervals":
            return float(((model.predict(test) - test["y"]) ** 2).mean())
        low, high = model.predict_interval(test, LEVEL).T
        misses = np.maximum(low - test["y"], 0) + np.maximum(test["y"] - high, 0)
        return float(np.mean(high - low + 2 / (1 - LEVEL) * misses))


def pairs(per_table: int) -> Iterator[Pair]:
    rng = np.random.default_rng(7)
    for name in public_tables.TUNING:
        domains = public_tables.domains(name)
        task = public_tables.task_of(public_tables.load(name))
        for _ in range(per_table):
            source, target = (domains[key] for key in rng.choice(list(domains), 2, replace=False))
            source = source[:600].reset_index(drop=True)
            target = target[:1100].reset_index(drop=True)
            weights = shiftkit.weigh(source, shiftkit.Sample(target.drop(columns="y")), "y")
            yield Pair(source.assign(shift_weight=weights.values), target, task)


def scaled(name: str, factor: float) -> Any:
    """A constant times a factor. The keys of a dict are the sizes that it gives odds for."""
    module, _, attribute = name.rpartition(".")
    value = getattr(import_module(module), attribute)
    if isinstance(value, dict):
        return {size * factor: odds for size, odds in value.items()}
    return tuple(factor * each for each in value) if isinstance(value, tuple) else value * factor


def losses(cases: list[Callable[[], float]]) -> Any:
    return np.array([case() for case in cases])


def main(per_table: str = "1") -> None:
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    all_pairs = list(pairs(int(per_table)))
    print(f"{'Loss over that with the constant as it is':<58}" + "".join(f"{factor:>7}×" for factor in FACTORS))
    for part, names in CONSTANTS.items():
        chosen = [pair for pair in all_pairs if part != "intervals" or pair.task == "regression"]
        cases: list[Callable[[], float]] = [
            lambda pair=pair, learner=learner, part=part: pair.loss(part, learner)  # type: ignore[misc]
            for pair in chosen
            for learner in LEARNERS
        ]
        usual = losses(cases)
        for name in names:
            ratios = []
            for factor in FACTORS:
                with patch(name, scaled(name, factor)):
                    ratios.append(gmean(losses(cases) / usual))
            print(f"{name:<58}" + "".join(f"{ratio:8.3f}" for ratio in ratios), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
