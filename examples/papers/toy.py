"""Tran and Aussem's toy problem and Figure 1: a straight line fitted to a cubic, from too narrow a sample."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import HYBRID, TARGET, UNWEIGHTED, WEIGHTED, Records, options, run_trials, save, show
from matplotlib.figure import Figure
from scipy.stats import norm

import shiftkit

SIZES, TEST_ROWS, REPEATS = (100, 200, 500, 1000, 2000, 5000), 10_000, 200
SOURCE_SD, TARGET_SD, NOISE_SD = 0.5, 1.0, 0.3
COMBINERS = {"unweighted": "unweighted", "weighted": "weighted", "hybrid": "hybrid-threshold"}
COLOURS = {"unweighted": UNWEIGHTED, "weighted": WEIGHTED, "hybrid": HYBRID}


def cubic(x: Any) -> Any:
    return x**3 - x


def true_importance(x: Any) -> Any:
    return norm.pdf(x, scale=TARGET_SD) / norm.pdf(x, scale=SOURCE_SD)


def chance(rows: pd.DataFrame) -> Any:
    """Selecting from the target with this chance gives the source."""
    return true_importance(0.0) / true_importance(rows["x"].to_numpy())


def sample(size: int, spread: float, rng: np.random.Generator) -> pd.DataFrame:
    x = rng.normal(0, spread, size)
    return pd.DataFrame({"x": x, "y": cubic(x) + rng.normal(0, NOISE_SD, size)})


def fitted(source: pd.DataFrame, seed: int) -> dict[str, Any]:
    target = shiftkit.Selection(chance)
    return {
        name: shiftkit.fit(source, "y", target, learner="ols", combiner=combiner, task="regression", random_state=seed)
        for name, combiner in COMBINERS.items()
    }


def trial(size: int, seed: int) -> Records:
    rng = np.random.default_rng([size, seed])
    models, test = fitted(sample(size, SOURCE_SD, rng), seed), sample(TEST_ROWS, TARGET_SD, rng)
    errors = {name: np.mean((model.predict(test[["x"]]) - test["y"]) ** 2) for name, model in models.items()}
    return [{"rows": size, "seed": seed, **errors}]


def report(trials: pd.DataFrame) -> None:
    table = trials.groupby("rows")[list(COMBINERS)].mean().map("{:.2f}".format)
    gains = (trials["weighted"] - trials["hybrid"]).groupby(trials["rows"])
    table["weighted − hybrid"] = gains.agg(lambda gain: f"{gain.mean():.2f} ± {gain.sem():.2f}")
    table["hybrid is better in"] = gains.agg(lambda gain: f"{(gain > 0).sum()} of {len(gain)}")
    show("Mean test MSE, and the paired difference ± its standard error", table)


def plot(trials: pd.DataFrame, path: Path) -> None:
    figure, x = Figure((9, 5.6), layout="constrained"), np.linspace(-2.2, 2.2, 221)
    (densities, importance), (lines, errors) = figure.subplots(2, 2)
    densities.plot(x, norm.pdf(x, scale=SOURCE_SD), color=UNWEIGHTED, label="source")
    densities.plot(x, norm.pdf(x, scale=TARGET_SD), color=TARGET, label="target")
    densities.set(title="(a) Densities", xlabel="x")
    importance.semilogy(x, true_importance(x), color=WEIGHTED)
    importance.set(title="(b) True importance", xlabel="x")
    lines.plot(x, cubic(x), color=TARGET, label="x³ − x")
    means = trials.groupby("rows").mean()
    models = fitted(sample(max(SIZES), SOURCE_SD, np.random.default_rng(0)), 0)
    for name, model in reversed(models.items()):
        style = {"linewidth": 4, "alpha": 0.5} if name == "hybrid" else {"linestyle": "--"}
        lines.plot(x, model.predict(pd.DataFrame({"x": x})), color=COLOURS[name], label=name, **style)
        errors.semilogx(means.index, means[name], "o-", color=COLOURS[name], label=name)
    lines.set(title=f"(c) One fit on {max(SIZES):,} rows", xlabel="x", ylim=(-3, 3))
    errors.set(title="(d) Mean test MSE", xlabel="source rows")
    for axes in (densities, lines, errors):
        axes.legend(frameon=False)
    save(figure, path)


def main() -> None:
    given = options(__doc__, REPEATS).parse_args()
    sizes, repeats = (SIZES[::2], given.repeats or 3) if given.quick else (SIZES, given.repeats or REPEATS)
    trials = run_trials("toy", trial, [(size, seed) for seed in range(repeats) for size in sizes], given)
    report(trials)
    plot(trials, given.out / "toy.png")


if __name__ == "__main__":
    main()
