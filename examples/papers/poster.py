"""The experiment of Bertail, Clémençon, Guyonvarch and Noiry's poster, "Learning from biased data".

Two published means and the form of the link are all that the reweighted model knows about the target.
"""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import TARGET, UNWEIGHTED, WEIGHTED, Records, options, run_trials, save, show
from matplotlib.figure import Figure
from scipy.special import roots_genlaguerre, roots_hermitenorm
from sklearn.svm import SVR

import shiftkit
from shiftkit import bias

ROWS, TEST_ROWS, REPEATS = 10_000, 500, 100
POOL = 100
"""Source rows generated for each target row that is drawn from them."""
SLOW_SHARE = 5
"""The learners other than OLS run one repeat in so many."""
LINK = f"moment-matching:link=quadratic,basis=x1+2*x2+{2**0.5:.8f}*y,nearest=true"
LEARNERS: dict[str, Any] = {
    "OLS": "ols",
    "SVR": SVR(),
    "forest, full depth": "random-forest",
    "forest, depth 4": "random-forest:max_depth=4",
}
MODELS = {"reweighted": WEIGHTED, "trained on target": TARGET, "unweighted": UNWEIGHTED}
PUBLISHED = {"OLS": (3.8, 3.8, 6.3), "SVR": (1.5, 1.2, 2.8), "forest": (1.7, 1.6, 2.5)}


def labelled(x1: Any, x2: Any, noise: Any) -> pd.DataFrame:
    return pd.DataFrame({"x1": x1, "x2": x2, "y": 0.5 * (2 * x1 + 0.8 * x2 + 1.3 * x1 * x2) + noise})


def true_importance(rows: pd.DataFrame) -> pd.Series:
    """α₁²x₁² + 4α₂²x₂² + 2α₃²y² at α = (1, 1, 2)."""
    return rows["x1"] ** 2 + 4 * rows["x2"] ** 2 + 8 * rows["y"] ** 2


def source_rows(size: int, rng: np.random.Generator) -> pd.DataFrame:
    return labelled(rng.normal(size=size), rng.gamma(2, size=size), rng.normal(size=size))


def target_rows(size: int, rng: np.random.Generator) -> pd.DataFrame:
    pool = source_rows(POOL * size, rng)
    return pool.iloc[bias.draw(true_importance(pool), size, rng)]


def target_means() -> dict[str, float]:
    """Exact: the integrands are polynomials, which Gaussian quadrature integrates without error."""
    normal, gamma = (np.column_stack(rule) for rule in (roots_hermitenorm(4), roots_genlaguerre(4, 1)))
    grid = np.array(list(product(normal, gamma, normal)))
    rows = labelled(*grid[:, :, 0].T)
    mass = grid[:, :, 1].prod(axis=1) * true_importance(rows)
    return {name: float(np.average(rows[name], weights=mass)) for name in ("x1", "x2")}


def trial(seed: int, size: int, learners: list[str]) -> Records:
    rng = np.random.default_rng(seed)
    source, target, test = source_rows(size, rng), target_rows(size, rng), target_rows(TEST_ROWS, rng)
    known, records = shiftkit.Moments(means=target_means()), []
    for name in learners:
        shared = {"learner": LEARNERS[name], "combiner": "weighted", "task": "regression", "random_state": seed}
        models = (
            shiftkit.fit(source, "y", known, LINK, **shared),
            shiftkit.fit(target, "y", None, **shared),
            shiftkit.fit(source, "y", None, **shared),
        )
        errors = [np.mean((model.predict(test[["x1", "x2"]]) - test["y"]) ** 2) for model in models]
        found = models[0].weighing()
        # The fitted weights have mean 1. The poster's α is on the scale of its own w, which does not.
        alpha = np.array(list(found.details["alpha"].values())) * np.sqrt(true_importance(source).mean())
        record = {"learner": name, "seed": seed, **dict(zip(MODELS, errors, strict=True))}
        records.append(record | dict(zip(("α1", "α2", "α3"), alpha, strict=True)))
    return records


def report(trials: pd.DataFrame) -> None:
    lines = {}
    for name, group in trials.groupby("learner", sort=False):
        reweighted, on_target, unweighted = (group[model].mean() for model in MODELS)
        lines[name] = {
            **{model: f"{group[model].mean():.2f} ± {group[model].std():.2f}" for model in MODELS},
            "distance closed": f"{(unweighted - reweighted) / (unweighted - on_target):.0%}",
            "repeats": len(group),
            "poster": " / ".join(map(str, PUBLISHED[name.partition(",")[0]])),
        }
    show("Test MSE, mean ± standard deviation over repeats", pd.DataFrame(lines).T.rename_axis("learner"))
    ols = trials[trials["learner"] == "OLS"]
    ratios = ols[list(MODELS)].mean() / ols["trained on target"].mean()
    print(f"\nOLS over OLS on the target: reweighted {ratios['reweighted']:.3f}, unweighted {ratios['unweighted']:.3f}")
    fitted = ", ".join(f"{ols[name].mean():.2f} ± {ols[name].std():.2f}" for name in ("α1", "α2", "α3"))
    print(f"α, which is truly 1, 1, 2: {fitted}")


def plot(trials: pd.DataFrame, path: Path) -> None:
    figure, rng = Figure((9, 3.4), layout="constrained"), np.random.default_rng(0)
    clouds, errors = figure.subplots(1, 2, width_ratios=(2, 3))
    sides = {"source": (source_rows(600, rng), UNWEIGHTED), "target": (target_rows(600, rng), TARGET)}
    for side, (rows, colour) in sides.items():
        clouds.scatter(rows["x1"], rows["x2"], 5, colour, label=side, linewidths=0)
    clouds.set(xlabel="x1", ylabel="x2")
    clouds.legend(frameon=False, markerscale=2)
    groups = trials.groupby("learner", sort=False)
    for at, (model, colour) in enumerate(MODELS.items()):
        places = np.arange(len(groups)) + 0.27 * (at - 1)
        errors.bar(
            places, groups[model].mean(), 0.25, yerr=groups[model].sem(), color=colour, label=model, ecolor="0.6"
        )
    errors.set_xticks(range(len(groups)), [name.replace(", ", "\n") for name, _ in groups])
    errors.set_ylabel("test MSE ± standard error")
    errors.legend(frameon=False)
    save(figure, path)


def main() -> None:
    given = options(__doc__, REPEATS).parse_args()
    size, repeats = (500, given.repeats or 2) if given.quick else (ROWS, given.repeats or REPEATS)
    slow = max(2, repeats // SLOW_SHARE)
    cases = [(seed, size, list(LEARNERS) if seed < slow else ["OLS"]) for seed in range(repeats)]
    trials = run_trials("poster", trial, cases, given)
    report(trials)
    plot(trials, given.out / "poster.png")


if __name__ == "__main__":
    main()
