"""Tran and Aussem's Tables 1 and 2 and Figure 2: step and ramp selection on 14 public tables.

The folder holds NAME.csv for each name in published.csv, with the label in a column `y`. docs/papers.md says
where the tables come from.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import UNWEIGHTED, WEIGHTED, Records, options, run_trials, save, show
from matplotlib.figure import Figure
from scipy.stats import gmean, wilcoxon
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import shiftkit
from shiftkit import bias
from shiftkit.plugin import Learner

SOURCE_ROWS, TEST_ROWS, REPEATS = 300, 1000, 100
PUBLISHED = pd.read_csv(Path(__file__).with_name("published.csv"), index_col="table")
"""The paper's errors over the unweighted model's. Its 0.090 for mushroom is read as 0.890."""
SCHEMES = {
    "step true": "Table 1: step, true weights",
    "step noisy": "Table 1: step, noisy weights",
    "ramp true": "Table 2: ramp, true weights",
    "ramp ulsif": "Table 2: ramp, uLSIF",
}


@dataclass
class PlainSVM(Learner):
    """scikit-learn's SVM on standardised columns. With no probabilities, the threshold is chosen by error rate."""

    def build(self, task: str, seed: int) -> Any:
        return SVC() if task == "classification" else TransformedTargetRegressor(SVR(), transformer=StandardScaler())


def load(path: Path) -> pd.DataFrame:
    """A table without its constant columns, which could not control a bias."""
    table = pd.read_csv(path)
    return table.loc[:, table.nunique() > 1]


def controlling_column(table: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """A random feature. The levels of a category are numbered in alphabetical order."""
    column = table[rng.choice(table.columns.drop("y"))]
    return column if column.dtype.kind in "iuf" else column.rank(method="dense")


def trial(path: Path, seed: int) -> Records:
    table, task = load(path), PUBLISHED.loc[path.stem, "task"]
    rng = np.random.default_rng([PUBLISHED.index.get_loc(path.stem), seed])
    column, strength = controlling_column(table, rng), rng.normal(2, 0.1)
    chances = {
        "step true": bias.step(column, strength),
        "step noisy": bias.step(column, strength + rng.normal(0, 0.1)),
        "ramp true": bias.ramp(column),
    }
    test, pool = np.split(rng.permutation(len(table)), [min(len(table) // 2, TEST_ROWS)])
    X, y, records = table.drop(columns="y"), table["y"], []

    def error(source: Any, scheme: str | None, combiner: str) -> tuple[float, Any]:
        rows, target, weights = X, None, "auto"
        if scheme in chances:
            rows, target = X.assign(chance=chances[scheme]), shiftkit.Selection("chance")
        elif scheme:
            target, weights = shiftkit.Sample(X.iloc[test]), "ulsif"
        model = shiftkit.fit(rows.iloc[source], y.iloc[source], target, weights, PlainSVM(), combiner, task, None, seed)
        found, truth = model.predict(rows.iloc[test]), y.iloc[test].to_numpy()
        return float(np.mean(found != truth if task == "classification" else (found - truth) ** 2)), model

    # Importance has mean 1, so 1 lies between the two levels of a step.
    for mechanism, hybrid in (("step", "hybrid-threshold:threshold=1"), ("ramp", "hybrid-threshold")):
        source = pool[bias.select(chances[f"{mechanism} true"][pool], rng)][:SOURCE_ROWS]
        unweighted, _ = error(source, None, "unweighted")
        for scheme in (name for name in SCHEMES if name.startswith(mechanism)):
            weighted, model = error(source, scheme, "weighted")
            errors = {"unweighted": unweighted, "weighted": weighted, "hybrid": error(source, scheme, hybrid)[0]}
            sizes = {"rows": len(source), "effective": model.weighing().effective_size}
            records.append({"table": path.stem, "scheme": scheme, "seed": seed, **sizes, **errors})
    return records


def relative_errors(trials: pd.DataFrame) -> pd.DataFrame:
    """For each table, the mean errors over the unweighted model's, beside the paper's."""
    means = trials.groupby("table", sort=False)[["unweighted", "weighted", "hybrid"]].mean()
    ours = means[["weighted", "hybrid"]].div(means["unweighted"].where(means["unweighted"] > 0), axis=0)
    theirs = {f"paper {name}": PUBLISHED[f"{trials['scheme'].iloc[0]} {name}"] for name in ours.columns}
    return ours.assign(**theirs).dropna()


def p_value(gains: pd.Series) -> float:
    """Of the two-sided Wilcoxon signed-rank test."""
    return float(wilcoxon(gains.round(12)).pvalue) if gains.round(12).any() else 1.0


def report(trials: pd.DataFrame) -> None:
    summary = {}
    for scheme, group in trials.groupby("scheme", sort=False):
        ratios = relative_errors(group)
        table = pd.concat([ratios, ratios.agg(gmean).to_frame("geometric mean").T]).map("{:.3f}".format)
        paired = (group["weighted"] - group["hybrid"]).groupby(group["table"])
        table.insert(2, "p over trials", paired.agg(lambda gains: f"{p_value(gains):.2g}"))
        show(f"{SCHEMES[scheme]}. Error over the unweighted model's", table.fillna("").rename_axis("table"))
        for who, prefix in (("ours", ""), ("paper", "paper ")):
            weighted, hybrid = ratios[f"{prefix}weighted"], ratios[f"{prefix}hybrid"]
            summary[f"{SCHEMES[scheme]} ({who})"] = {
                "weighted": f"{gmean(weighted):.3f}",
                "hybrid": f"{gmean(hybrid):.3f}",
                "hybrid wins": f"{(hybrid < weighted).sum()} of {len(ratios)}",
                "Wilcoxon p": f"{p_value(weighted - hybrid):.2g}",
            }
    show("Geometric means, and the test over tables", pd.DataFrame(summary).T)
    estimated = trials[trials["scheme"] == "ramp ulsif"]
    print(
        f"\nuLSIF chose equal weights in {np.isclose(estimated['effective'], estimated['rows']).mean():.0%} of trials"
    )


def plot(trials: pd.DataFrame, path: Path) -> None:
    figure = Figure((8, 7), layout="constrained")
    for axes, (scheme, group) in zip(figure.subplots(2, 2).flat, trials.groupby("scheme", sort=False), strict=True):
        ratios = relative_errors(group)
        axes.axline((1, 1), slope=1, color="0.7", linewidth=1)
        axes.plot(ratios["weighted"], ratios["hybrid"], "o", color=WEIGHTED, label="ours")
        axes.plot(ratios["paper weighted"], ratios["paper hybrid"], "x", color=UNWEIGHTED, label="paper")
        limits = (ratios.min().min() - 0.02, ratios.max().max() + 0.02)
        axes.set(title=SCHEMES[scheme], xlim=limits, ylim=limits)
    figure.axes[0].legend(frameon=False)
    figure.supxlabel("error of the weighted model, over the unweighted model's")
    figure.supylabel("error of the hybrid, over the unweighted model's")
    save(figure, path)


def main() -> None:
    parser, data = options(__doc__, REPEATS), os.environ.get("SHIFTKIT_DATA")
    parser.add_argument("--data", type=Path, default=data and Path(data, "uci"), help="default: $SHIFTKIT_DATA/uci")
    parser.add_argument("--tables", nargs="+", choices=list(PUBLISHED.index), metavar="NAME", help="default: all")
    given = parser.parse_args()
    if not given.data and not given.redraw:
        parser.error("give the folder of tables with --data, or set SHIFTKIT_DATA")
    paths = [] if given.redraw else [given.data / f"{name}.csv" for name in given.tables or PUBLISHED.index]
    if absent := [path.name for path in paths if not path.exists()]:
        parser.error(f"{given.data} lacks {', '.join(absent)}; docs/papers.md says where to get them")
    repeats = given.repeats or (2 if given.quick else REPEATS)
    trials = run_trials("tables", trial, [(path, seed) for seed in range(repeats) for path in paths], given)
    report(trials)
    plot(trials, given.out / "tables.png")


if __name__ == "__main__":
    main()
