"""Shifts that nobody simulated: one region, year or group of a public table is the source, and another the target."""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import public_tables
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import accuracy_score, roc_auc_score

import shiftkit
from shiftkit import Moments, Sample

SOURCE_ROWS = 1000
TRAINING_ROWS = 300  # Of those, for the forest whose metrics are estimated from the rest.
LABELS = 100


@dataclass(frozen=True)
class Pair:
    name: str
    source: pd.DataFrame
    target: pd.DataFrame
    """With its labels, which are the truth."""

    def sample(self, labels: int = 0, **more: Any) -> Sample:
        """With the labels of so many random rows."""
        if not labels:
            return Sample(self.target.drop(columns="y"), **more)
        known = self.target["y"].where(np.arange(len(self.target)) < labels)
        return Sample(self.target.assign(y=known), labels="y")


def pairs(names: Iterable[str], per_table: int) -> Iterator[Pair]:
    for number, name in enumerate(names):
        domains = public_tables.domains(name)
        choices = list(permutations(domains, 2))
        for choice in np.random.default_rng(number).permutation(len(choices))[:per_table]:
            source, target = (domains[key].reset_index(drop=True) for key in choices[choice])
            yield Pair(name, source[:SOURCE_ROWS], target)


def holds(truth: pd.Series, value: float, low: float, high: float) -> bool:
    """The truth is itself the mean of a sample, so its own error is allowed for."""
    slack = 1.96 * truth.sem()
    return bool(value - np.hypot(value - low, slack) <= truth.mean() <= value + np.hypot(high - value, slack))


def means(pair: Pair) -> list[dict[str, float]]:
    """Of the label. Errors and widths are in the target's standard deviations."""
    truth = pair.target["y"].astype(float)
    weights = shiftkit.weigh(pair.source, pair.sample(), "y")
    found = weights.estimate("y")
    # The labelled rows are left out of the truth, which would otherwise flatter them.
    rest = truth[LABELS:]
    helped = shiftkit.estimate(pair.source, "y", pair.sample(LABELS))
    row = {
        "source's mean, error": abs(found.unweighted - truth.mean()) / truth.std(),
        "estimate, error": abs(found.value - truth.mean()) / truth.std(),
        "interval holds": holds(truth, found.value, found.low, found.high),
        "plausible range holds": holds(truth, found.value, *found.plausible),
        "plausible range holds, with no allowance": found.plausible[0] <= truth.mean() <= found.plausible[1],
        "plausible range, width": np.ptp(found.plausible) / truth.std(),
        "labels' mean, error": abs(truth[:LABELS].mean() - rest.mean()) / truth.std(),
        "with labels, error": abs(helped.value - rest.mean()) / truth.std(),
        "with labels, interval holds": holds(rest, helped.value, helped.low, helped.high),
        "with labels, width": (helped.high - helped.low) / truth.std(),
    }
    return [row]


def scored(pair: Pair) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The source's rows that a forest was not trained on, and the target's, with its scores."""
    training = pair.source[:TRAINING_ROWS]
    forest = shiftkit.fit(training, "y", None, learner="random-forest", combiner="unweighted")
    sides = (pair.source[TRAINING_ROWS:], pair.target)
    source, target = (rows.assign(score=forest.predict_proba(rows)[:, 1]) for rows in sides)
    return source, target


def metrics(pair: Pair) -> list[dict[str, float]]:
    """Mean absolute errors. "calibrated" takes calibrated scores for the labels, as NannyML's CBPE does."""
    if public_tables.task_of(pair.source) == "regression":
        return []
    source, target = scored(pair)
    weights = shiftkit.weigh(source, Sample(target.drop(columns="y")), "y")
    calibrated = IsotonicRegression(out_of_bounds="clip").fit(source["score"], source["y"]).predict(target["score"])
    row = {}
    for name, metric in (("accuracy", lambda y, s, **w: accuracy_score(y, s > 0.5, **w)), ("auc", roc_auc_score)):
        both = np.repeat([True, False], len(target)), np.tile(target["score"], 2)
        values = {
            "source's": metric(source["y"], source["score"]),
            "calibrated": metric(*both, sample_weight=np.r_[calibrated, 1 - calibrated]),
            "estimate": weights.estimate("y", predictions="score", metric=name).value,
        }
        row |= {f"{name}, {how}": abs(value - metric(target["y"], target["score"])) for how, value in values.items()}
    return [row]


def loss_of(model: Any, rows: pd.DataFrame) -> float:
    """The mean squared error, or the Brier score."""
    predicted = model.predict(rows) if model.task == "regression" else model.predict_proba(rows)[:, 1]
    return float(((predicted - rows["y"].astype(float)) ** 2).mean())


def models(pair: Pair) -> list[dict[str, float]]:
    """The loss in the target over the unweighted model's."""
    task = public_tables.task_of(pair.source)
    labels = pair.target["y"]
    figure = Moments(means={"y": labels.mean()})
    if task == "classification":
        figure = Moments(shares={"y": labels.value_counts().to_dict()})
    targets = {"rows": pair.sample(), "label's mean": pair.sample(moments=figure), "100 labels": pair.sample(LABELS)}
    test = pair.target[LABELS:]
    rows = []
    for learner in ("linear", "gradient-boosting"):
        plain = loss_of(shiftkit.fit(pair.source, "y", None, learner=learner, combiner="unweighted", task=task), test)
        fitted = {
            name: shiftkit.fit(pair.source, "y", each, learner=learner, task=task) for name, each in targets.items()
        }
        rows.append({name: loss_of(model, test) / plain for name, model in fitted.items()})
    return rows


def quietly(trial: Any, *arguments: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=shiftkit.ShiftkitWarning):
        return trial(*arguments)


def main() -> None:
    parts = {"means": (means, 12), "metrics": (metrics, 12), "models": (models, 2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    public_tables.fetch()
    for part in options.only:
        trial, per_table = parts[part]
        cases = list(pairs(public_tables.FRESH, per_table))
        done = Parallel(options.jobs)(delayed(quietly)(trial, pair) for pair in cases)
        found = pd.DataFrame(
            [row | {"table": pair.name} for pair, rows in zip(cases, done, strict=True) for row in rows]
        )
        figures = found.drop(columns="table")
        print(f"\n{part}: {len(found)} trials")
        if part == "models":
            figures = figures.agg([gmean, "max", lambda ratios: (ratios > 1.02).mean()])
            print(figures.set_axis(["geometric mean", "worst", "over 1.02"]).round(3).to_string(), flush=True)
        else:
            print(figures.mean().round(3).to_string(), flush=True)
        if part == "means":
            print(found.groupby("table")["plausible range holds"].mean().round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
