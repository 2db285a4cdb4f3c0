"""Whether `monitor`'s ranges hold and its alarms are true, and what `thresholds` gains, where the truth is known.

`real` and `choosing` use the public tables that played no part in choosing any constant. The simulations use quick
weights and a linear outcome model, which are right for them.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import public_tables
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, roc_auc_score

import shiftkit
from shiftkit.evaluation.monitoring.lines import Surprise
from shiftkit.evaluation.monitoring.memory import Drift

SLOPE = 2.0
"""That of the label's log odds in x, as the score assumes and as the source has it."""
MONTHS = 8
LABELLED_MONTHS = 5
QUICK = {"predictions": "score", "weights": "moment-matching", "outcome_model": "linear"}
DRIFTS: dict[str, Callable[[np.random.Generator], Any]] = {
    "steady": lambda rng: np.full(MONTHS, SLOPE),
    "from the start": lambda rng: np.full(MONTHS, SLOPE / 3),
    "sudden": lambda rng: np.where(np.arange(MONTHS) < rng.integers(1, LABELLED_MONTHS), SLOPE, SLOPE / 3),
    "gradual": lambda rng: SLOPE * np.linspace(0.9, 0.2, MONTHS),
    "random walk": lambda rng: SLOPE * np.exp(rng.normal(0, 0.25, MONTHS).cumsum()),
}
"""The true slope in each month."""
REGION_SHARES = {"A": 0.55, "B": 0.3, "C": 0.1, "D": 0.05}


def scored(rng: np.random.Generator, n_rows: int, slope: Any = SLOPE, spread: float = 1.0) -> pd.DataFrame:
    x = rng.normal(-0.4, spread, n_rows)
    region = rng.choice(list(REGION_SHARES), n_rows, p=list(REGION_SHARES.values()))
    slopes = pd.Series(region).map(slope).fillna(SLOPE).to_numpy() if isinstance(slope, dict) else slope
    y = rng.random(n_rows) < expit(slopes * x)
    return pd.DataFrame({"x": x, "region": region, "score": expit(SLOPE * x), "y": y.astype(float)})


def true_accuracy(slope: float, spread: float) -> float:
    x = np.linspace(-8, 8, 4001)
    return float(np.average(expit(slope * np.abs(x)), weights=np.exp(-(((x + 0.4) / spread) ** 2) / 2)))


def ranges(trials: int) -> None:
    print(f"\nAccuracy in the {MONTHS - LABELLED_MONTHS} months after the last labels, {trials} trials each")
    print("  drift            labels   error  interval held  plausible held  width, first and last month")
    for name, drift in DRIFTS.items():
        for n_labels in (500, 50):
            lines = pd.concat([_unlabelled_months(drift, n_labels, seed) for seed in range(trials)])
            error = (lines["value"] - lines["truth"]).abs().mean()
            held = lines["truth"].between(lines["low"], lines["high"]).mean()
            plausible = lines["truth"].between(lines["plausible_low"], lines["plausible_high"]).mean()
            widths = (lines["plausible_high"] - lines["plausible_low"]).groupby(lines["period"]).mean()
            figures = f"{error:8.3f}{held:15.0%}{plausible:16.0%}{widths.iloc[0]:8.3f}{widths.iloc[-1]:7.3f}"
            print(f"  {name:<17}{n_labels:6}{figures}", flush=True)


def _unlabelled_months(drift: Callable[[np.random.Generator], Any], n_labels: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, n_labels])
    slopes = drift(rng)
    spreads = np.linspace(1, 0.8, MONTHS)
    months = []
    for month, (slope, spread) in enumerate(zip(slopes, spreads, strict=True)):
        rows = scored(rng, 500, slope, spread).assign(month=month)
        rows.loc[n_labels * (month < LABELLED_MONTHS) :, "y"] = np.nan
        months.append(rows)
    log = pd.concat(months, ignore_index=True)
    found = shiftkit.monitor(scored(rng, 1500), "y", log, "month", metrics="accuracy", features=["x"], **QUICK)
    return found.frame.assign(truth=list(map(true_accuracy, slopes, spreads)))[LABELLED_MONTHS:]


def priors(trials: int) -> None:
    """The filter alone, on the same drifts with normal errors, so that other priors are quick to try."""
    spread = 0.4  # Of one row's accuracy.
    cases = []
    for number, (name, drift) in enumerate(DRIFTS.items()):
        for n_labels, seed in product((500, 50), range(trials)):
            rng = np.random.default_rng([number, n_labels, seed])
            truths = np.array([true_accuracy(slope, 1) for slope in drift(rng)]) - true_accuracy(SLOPE, 1)
            error = spread / n_labels**0.5
            surprises = [Surprise(truth + rng.normal(0, error), error) for truth in truths[:LABELLED_MONTHS]]
            cases.append((name, surprises, truths[-1]))

    print(f"\nThe drift {MONTHS - LABELLED_MONTHS} months after the last labels, by the usual jump, step and trend")
    for usual in [(0.05, 0.01, 0.005), (0.05, 0.03, 0.01), (0.05, 0.03, 0.02), (0.05, 0.05, 0.05), (0.2, 0.03, 0.02)]:
        lines = []
        for name, surprises, truth in cases:
            known = Drift.at_first(spread, 0, usual).given(surprises[0])
            for surprise in surprises[1:]:
                known = known.later(1).given(surprise)
            low, high = known.later(MONTHS - LABELLED_MONTHS).interval(0.95, 0)
            lines.append({"drift": name, "held": low < truth < high, "width": high - low})
        print(usual, pd.DataFrame(lines).groupby("drift", sort=False).mean().T.round(3), sep="\n", flush=True)


def alarms(trials: int) -> None:
    print(f"\n3 metrics in 3 months of 400 rows and their 4 regions, the least with 20 rows, {trials} trials each")
    cases = {
        "no change, all labels": ({}, 1.0),
        "no change, a fifth labelled": ({}, 0.2),
        "no change, no labels": ({}, 0.0),
        "B breaks in the last month": ({"B": 0.0}, 1.0),
    }
    for name, (slopes, labelled) in cases.items():
        runs = [_alarm(slopes, labelled, seed) for seed in range(trials)]
        fell, contradicted, named = np.mean(runs, axis=0)
        print(f"  {name:<29}a fall in {fell:4.0%}, contradicted in {contradicted:4.0%}, B first in {named:4.0%}")


def _alarm(slopes: dict[str, float], labelled: float, seed: int) -> tuple[bool, bool, bool]:
    rng = np.random.default_rng([seed, round(100 * labelled)])
    log = pd.concat([scored(rng, 400, each).assign(month=month) for month, each in enumerate([{}, {}, slopes])])
    log["y"] = log["y"].where(rng.random(len(log)) < labelled)
    metrics = ["auc", "precision", "log-loss"]
    found = shiftkit.monitor(scored(rng, 1500), "y", log, "month", segments="region", metrics=metrics, **QUICK)
    contradicted = any("contradict" in warning for warning in found.warnings)
    return len(found.falls) > 0, contradicted, found.falls["segment"].head(1).tolist() == ["B"]


def real_pairs(per_table: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]]:
    """A forest's test set in one domain, more rows of that domain, and rows of another. All have its score."""
    for number, name in enumerate(public_tables.FRESH):
        if public_tables.task_of(public_tables.load(name)) != "classification":
            continue
        rng = np.random.default_rng(number)
        domains = list(public_tables.domains(name).values())
        for _ in range(per_table):
            home, away = (domains[at] for at in rng.choice(len(domains), 2, replace=False))
            rows = pd.concat([home, away], ignore_index=True).astype({"y": float})
            X = pd.get_dummies(rows.drop(columns="y"))
            forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=0).fit(X[:300], rows["y"][:300])
            rows["score"] = forest.predict_proba(X)[:, -1]
            yield rows[300 : min(1000, len(home))], rows[1000 : len(home)], rows[len(home) :]


def _as_months(rows: pd.DataFrame, labelled: int, months: int = 3) -> pd.DataFrame:
    log = rows.assign(month=np.arange(len(rows)) * months // len(rows))
    return log.assign(y=log["y"].where(log["month"] < labelled))


def real(trials: int) -> None:
    lines = []
    false_alarms = []
    options: dict[str, Any] = {"predictions": "score", "metrics": ["accuracy", "auc"]}
    for source, same, other in real_pairs(trials // 10):
        last = other[_as_months(other, 0)["month"] == 2]
        truths = [accuracy_score(last["y"], last["score"] > 0.5), roc_auc_score(last["y"], last["score"])]
        for labelled in (0, 2):
            found = shiftkit.monitor(source, "y", _as_months(other, labelled), "month", **options)
            lines.append(found.frame[-2:].assign(truth=truths, months=labelled))
        if len(same) >= 300:
            false_alarms.append(len(shiftkit.monitor(source, "y", _as_months(same, 2), "month", **options).falls) > 0)

    frame = pd.concat(lines)
    frame["off"] = (frame["value"] - frame["truth"]).abs()
    frame["source off"] = (frame["source"] - frame["truth"]).abs()
    frame["plausible held"] = frame["truth"].between(frame["plausible_low"], frame["plausible_high"])
    frame["width"] = frame["plausible_high"] - frame["plausible_low"]
    print(f"\nThe third month of another domain, in {len(lines) // 2} real pairs, by the months that have labels.")
    print("The truth is that month's own figure, whose labels add an error that the range does not allow for.")
    print(frame.groupby(["metric", "months"])[["source off", "off", "plausible held", "width"]].mean().round(3))
    print(f"Three months of the source's own domain: a fall in {sum(false_alarms)} of {len(false_alarms)} runs")


def choosing(trials: int) -> None:
    costs = {"false_positive": 1, "false_negative": 3}
    excess = []
    for source, _, other in real_pairs(trials // 10):
        target = shiftkit.Sample(other.drop(columns="y"))
        curve = shiftkit.thresholds(source, "y", target, predictions="score", metrics="f1", costs=costs)
        lines = curve.frame[curve.frame["metric"] == "cost"].set_index("threshold")
        flagged = other["score"].to_numpy() > lines.index.to_numpy()[:, None]
        true_costs = pd.Series(np.where(other["y"], 3 * ~flagged, flagged).mean(axis=1), lines.index)
        chosen = {"thresholds": curve.best(), "best in the source": lines["source"].idxmin()}
        chosen["a half"] = lines.index[np.abs(lines.index - 0.5).argmin()]
        excess.append({name: true_costs[at] / true_costs.min() - 1 for name, at in chosen.items()})
    print(f"\nCost in another domain above that of the best threshold in hindsight, {len(excess)} real pairs")
    for name, shares in pd.DataFrame(excess).items():
        print(f"  {name:<20}median {shares.median():6.1%}, mean {shares.mean():6.1%}, worst {shares.max():6.1%}")


def main() -> None:
    parts = {each.__name__: each for each in (ranges, priors, alarms, real, choosing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--trials", type=int, default=60, help="A tenth as many pairs are drawn from each real table.")
    given = parser.parse_args()
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    for name in given.only:
        parts[name](given.trials)


if __name__ == "__main__":
    main()
