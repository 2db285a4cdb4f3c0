"""The defaults under a known selection from public tables, so that the methods' assumption is true."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
import public_tables
from joblib import Parallel, delayed
from real_shifts import loss_of, quietly
from scipy.special import expit
from scipy.stats import gmean

import shiftkit
from shiftkit import Moments, Sample, bias

SOURCE_ROWS = 1000
TARGET_ROWS = 2000
MECHANISMS = ("step", "ramp", "logistic", "label")


def probabilities(table: pd.DataFrame, mechanism: str, rng: np.random.Generator) -> np.ndarray:
    """Of selection: by one column, by three, or by one and the label."""
    numbers = table.drop(columns="y").select_dtypes("number")
    ranks = numbers.rank(pct=True).fillna(0.5) - 0.5
    if mechanism in ("step", "ramp"):
        column = rng.choice(numbers.columns[(numbers > numbers.mean()).mean().between(0.2, 0.8)])
        return getattr(bias, mechanism)(numbers[column])
    chosen = ranks.sample(min(3, ranks.shape[1]), axis=1, random_state=rng).to_numpy()
    if mechanism == "logistic":
        return expit(chosen @ rng.choice([-3, 3], chosen.shape[1]))
    return expit(2 * chosen[:, 0] + 4 * (table["y"].rank(pct=True).to_numpy() - 0.5))


def trial(name: str, mechanism: str, seed: int) -> list[dict[str, float]]:
    """Half of the table is the population, and the source is selected from the other half."""
    rng = np.random.default_rng(seed)
    table = public_tables.without_domain(name).sample(frac=1, random_state=rng).reset_index(drop=True)
    task = public_tables.task_of(table)
    selection = probabilities(table, mechanism, rng)
    half = len(table) // 2
    chosen = (half + np.flatnonzero(bias.select(selection[half:], rng)))[:SOURCE_ROWS]
    source = table.iloc[chosen]
    population = table[:half]
    if mechanism == "label":
        weights = shiftkit.weigh(source, published_means(population), "y")
        row = {}
    else:
        weights = shiftkit.weigh(source, Sample(population[:TARGET_ROWS].drop(columns="y")), "y")
        row = of_weights(weights, 1 / selection[chosen], population["y"].astype(float))

    for learner in ("linear", "gradient-boosting"):
        plain = shiftkit.fit(source, "y", None, learner=learner, combiner="unweighted", task=task)
        model = weights.fit("y", learner=learner, task=task, intervals=task == "regression")
        row[f"loss ratio, {learner}"] = loss_of(model, population) / loss_of(plain, population)
    if task == "regression":
        row["90% prediction intervals hold"] = (
            population["y"].between(*model.predict_interval(population, 0.9).T).mean()
        )
    return [row | {"selection": "on the label" if mechanism == "label" else "on features"}]


def published_means(population: pd.DataFrame) -> Moments:
    numbers = population.drop(columns="y").select_dtypes("number").mean().to_dict()
    if public_tables.task_of(population) == "regression":
        return Moments(means=numbers | {"y": population["y"].mean()})
    return Moments(means=numbers, shares={"y": population["y"].value_counts().to_dict()})


def of_weights(weights: shiftkit.Weights, importance: np.ndarray, truth: pd.Series) -> dict[str, float]:
    importance = importance / importance.mean()
    found = weights.estimate("y")
    return {
        "weight error, where equal weights score 1": np.mean((weights.values - importance) ** 2) / importance.var(),
        "source's mean, error": abs(found.unweighted - truth.mean()) / truth.std(),
        "estimate, error": abs(found.value - truth.mean()) / truth.std(),
        "interval holds": float(found.low <= truth.mean() <= found.high),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    public_tables.fetch()
    cases = enumerate(product(public_tables.FRESH, MECHANISMS * options.repeats))
    done = Parallel(options.jobs)(delayed(quietly)(trial, *case, seed) for seed, case in cases)
    found = pd.DataFrame([row for rows in done for row in rows]).set_index("selection")
    ratios = found.filter(like="loss ratio")
    print(found.drop(columns=ratios.columns).groupby("selection").agg(["mean", "count"]).T.round(3).to_string())
    print(ratios.groupby("selection").agg([gmean, "max", "count"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
