"""Whether the intervals of `explain` hold, and how often it blames a segment or a column without cause.

trust.py runs these cases with the others. Run alone, this module takes the number of trials and the cases to run.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from sklearn.metrics import roc_auc_score

import shiftkit
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget, ModelMetric
from shiftkit.evaluation.estimation.quantities import OutcomeMean
from shiftkit.evaluation.explanation.result import Explanation
from shiftkit.evaluation.outputs import scorer_of
from shiftkit.targets.labelled import Labelled

ROWS = 600
CLUSTER_ROWS = 6
TRIALS = 200
SHIFT = 0.5
REGIONS = ["East", "North", "South", "West"]
FIGURES = ("mean", "accuracy", "auc")
STRATUM_MEANS = np.array([-0.4, 0.0, 0.6])
STRATUM_SHARES = np.array([0.45, 0.25, 0.3])
"""Each stratum gives a third of the rows, so design weights differ."""
DESIGN = {"strata": "stratum", "clusters": "cluster"}
FEATURES = ["age", "debt", "idle", "region", "score"]


def draw(rng: np.random.Generator, moved: bool, broken: bool, clustered: bool, n_rows: int = ROWS) -> pd.DataFrame:
    """The score is less sure of the young. `idle` moves as far as age does, and bears on nothing.

    A cluster shares its region, and a part of its age, debt and errors. The population is the same either way.
    """
    cluster = np.arange(n_rows) // (CLUSTER_ROWS if clustered else 1)
    stratum = cluster % 3 if clustered else rng.choice(3, n_rows, p=STRATUM_SHARES)
    age, debt, error = 0.5 * rng.normal(size=(3, n_rows))[:, cluster] + 0.75**0.5 * rng.normal(size=(3, n_rows))
    age += STRATUM_MEANS[stratum] - SHIFT * moved
    region = rng.choice(REGIONS, n_rows)[cluster]
    is_broken = broken & (region == "West")
    score = expit(debt * (0.7 + 3 * expit(3 * age)))
    return pd.DataFrame(
        {
            "age": age,
            "debt": debt,
            "idle": rng.normal(SHIFT * moved, 1, n_rows),
            "region": region,
            "score": score,
            "late": 1 * (ndtr(error) < np.where(is_broken, 1 - score, score)),
            "spend": age + age**2 / 4 + debt / 2 + error + 1.5 * is_broken,
            "stratum": stratum,
            "cluster": cluster,
            "weight": STRATUM_SHARES[stratum],
        }
    )


@cache
def truth(moved: bool, broken: bool) -> pd.Series:
    """From so many rows, and the same ones for every change, that their error is under a fortieth of a trial's."""
    rows = draw(np.random.default_rng(0), moved, broken, False, 1_000_000)
    accuracy = ((rows["score"] > 0.5) == rows["late"]).mean()
    return pd.Series(
        {"mean": rows["spend"].mean(), "accuracy": accuracy, "auc": roc_auc_score(rows["late"], rows["score"])}
    )


def explained(analysis: Analysis, old: pd.DataFrame, labels: pd.DataFrame, figure: str) -> Explanation:
    """What `shiftkit.explain` does once it has its weights. They take most of the time, so a trial shares them."""
    target = analysis.weights.shift.target
    label = "spend" if figure == "mean" else "late"
    labelled = Labelled(labels.index.to_numpy(), labels[label])
    if figure == "mean":
        quantity = OutcomeMean(analysis, old[label], labelled.tested(target, {}))
    else:
        scorer = scorer_of(old, analysis.weights.problem.table, old[label], [figure], None, "score")
        quantity = ModelMetric(ModelInTarget(scorer, analysis, labelled), scorer.metric(figure))
    return Explanation.of(quantity, quantity.find())


def judged(found: Explanation, figure: str, moved: bool, broken: bool) -> dict[str, bool]:
    before = truth(False, False)[figure]
    middle = truth(moved, False)[figure]
    after = truth(moved, broken)[figure]
    is_west = found.segments["segment"].str.contains("West")
    outcomes = {
        "mix holds": found.mix.low <= middle - before <= found.mix.high,
        "behaviour holds": found.behaviour.low <= after - middle <= found.behaviour.high,
        "total holds": found.total.low <= after - before <= found.total.high,
        "idle column named": '"idle"' in found.verdict,
        "segment without cause": (~is_west).any() if broken else len(is_west) > 0,
    }
    if broken:
        outcomes["West found"] = is_west.any()
    return outcomes


def trial(moved: bool, clustered: bool, rng: np.random.Generator) -> pd.Series:
    """One pair of samples, whose new rows are given labels under the old behaviour and then under the new."""
    old = draw(rng, False, False, clustered)
    seed = rng.integers(2**32)
    new = {broken: draw(np.random.default_rng(seed), moved, broken, clustered) for broken in (False, True)}
    target = shiftkit.Sample(new[False], "weight", **DESIGN) if clustered else shiftkit.Sample(new[False])
    design = {"sample_weight": "weight", **DESIGN} if clustered else {}
    weights = shiftkit.weigh(old, target, features=FEATURES, **design)
    analysis = Analysis.of(weights, outcome_model="auto")

    asked = [(figure, broken, "all labels") for figure in FIGURES for broken in (False, True)]
    asked.append(("accuracy", False, "a third labelled"))
    outcomes = {}
    with weights.answering():
        for figure, broken, labels in asked:
            labelled = new[broken] if labels == "all labels" else new[broken][rng.random(ROWS) < 1 / 3]
            found = explained(analysis, old, labelled, figure)
            for name, outcome in judged(found, figure, moved, broken).items():
                outcomes[figure, "West changed" if broken else "same behaviour", labels, name] = bool(outcome)
    return pd.Series(outcomes)


def cases() -> dict[str, tuple[Callable[..., Any], int]]:
    """In the form that trust.py takes."""
    return {
        f"{mix}, {design}": (partial(trial, moved, clustered), TRIALS)
        for design, clustered in {"independent rows": False, "strata and clusters": True}.items()
        for mix, moved in {"same mix": False, "new mix": True}.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--only", nargs="+", choices=list(cases()), default=list(cases()))
    options = parser.parse_args()
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    for case, (name, (run, _)) in enumerate(cases().items()):
        if name in options.only:
            found = pd.DataFrame([run(np.random.default_rng([case, number])) for number in range(options.trials)])
            rates = (100 * found.mean()).unstack(sort=False).to_string(float_format="{:.1f}".format, na_rep="")
            print(f"{name}: % of {options.trials} trials\n{rates}\n", flush=True)


if __name__ == "__main__":
    main()
