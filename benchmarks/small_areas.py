"""Small areas: accuracy and intervals on real and simulated populations, speed beside lme4, and size.

    python benchmarks/small_areas.py [real] [lme4] [priors] [georgia] [simulated] [large]

`lme4` needs R with that package: RSCRIPT names its Rscript. `georgia` needs cces_GA.rda, acs_GA.rda and elec_GA.rda,
from the R package ccesMRPrun, in the folder polls/ of SHIFTKIT_DATA.
Times are processor time; set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import io
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import public_tables
from scipy.special import expit
from scipy.stats import gmean

import shiftkit
from shiftkit.evaluation.areas import model
from shiftkit_builtin.multilevel import terms
from shiftkit_builtin.multilevel.estimators import MultilevelClassifier, MultilevelRegressor

ROWS_AN_AREA = 12
LME4 = """
suppressMessages(library(lme4))
cat("seconds,error\\n")
for (stem in commandArgs(TRUE)) {
  people <- read.csv(paste0(stem, ".csv"), stringsAsFactors = TRUE)
  sample <- people[people$sampled == 1, ]
  predictors <- setdiff(names(people), c("area", "y", "sampled"))
  terms <- sapply(predictors, function(name) {
    column <- people[[name]]
    if (is.numeric(column)) sprintf("scale(%s)", name)
    else if (all(table(sample[[name]]) > 0)) name
    else sprintf("(1 | %s)", name)
  })
  formula <- reformulate(c(terms, "(1 | area)"), "y")
  spent <- system.time(model <- suppressMessages(suppressWarnings(
    if (all(people$y %in% 0:1)) glmer(formula, sample, binomial) else lmer(formula, sample)
  )))
  predicted <- predict(model, people, type = "response", allow.new.levels = TRUE)
  errors <- tapply(predicted - people$y, people$area, mean)
  cat(spent[["user.self"]] + spent[["sys.self"]], ",", sqrt(mean(errors^2)), "\\n", sep = "")
}
"""


class Case(NamedTuple):
    """A population with `area` and `y`, and which of its rows were sampled."""

    name: str
    people: pd.DataFrame
    sampled: Any

    @property
    def truth(self) -> pd.Series:
        return self.people.groupby("area")["y"].mean()

    @property
    def spread(self) -> float:
        """The error of giving every area the population's mean."""
        return float(np.sqrt(np.mean((self.truth - self.people["y"].mean()) ** 2)))

    def estimates(self, **options: Any) -> pd.DataFrame:
        target = shiftkit.Sample(self.people.drop(columns="y"))
        tables = shiftkit.tabulate(self.people[self.sampled], "y", target, by="area", small_areas=True, **options)
        return tables.frame[1:].set_index("group").loc[self.truth.index]

    def error(self, values: pd.Series) -> float:
        return float(np.sqrt(np.mean((values - self.truth) ** 2))) / self.spread


def real_cases(repeats: int) -> Iterator[Case]:
    """Samples that favour some areas, and high or low values of each column."""
    rng = np.random.default_rng(2024)
    for population in public_tables.AREAS:
        people = public_tables.areas(population)
        areas = pd.factorize(people["area"])[0]
        size = min(ROWS_AN_AREA * (areas.max() + 1), len(people) // 5)
        for _ in range(repeats):
            log_odds = rng.normal(0, 0.5, areas.max() + 1)[areas]
            for name in people.columns.drop(["area", "y"]):
                log_odds += rng.normal(0, 2) * (people[name].rank(pct=True).to_numpy() - 0.5)
            propensity = expit(log_odds)
            yield Case(population, people, rng.random(len(people)) < size * propensity / propensity.sum())


def real() -> None:
    print("\nSix real populations, 5 biased samples each. Errors are over that of one mean for all areas")
    records = []
    for case in real_cases(5):
        found = case.estimates()
        boosted = case.estimates(outcome_model="gradient-boosting:max_iter=40,max_leaf_nodes=8")
        records.append({
            "table": case.name,
            "error": case.error(found["value"]),
            "held": case.truth.between(found["low"], found["high"]).mean(),
            "direct": case.error(found["direct"].fillna(case.people["y"][case.sampled].mean())),
            "boosting": case.error(boosted["value"]),
            "boosting held": case.truth.between(boosted["low"], boosted["high"]).mean(),
        })  # fmt: skip
    table = pd.DataFrame(records).groupby("table").mean()
    table.loc["all"] = [table[name].mean() if "held" in name else gmean(table[name]) for name in table]
    print(table.round(3).to_string())


def lme4() -> None:
    print("\nThe same samples for both, 2 of each population. Seconds, and errors as above")
    cases = list(real_cases(2))
    with tempfile.TemporaryDirectory() as folder:
        stems = [str(Path(folder, str(at))) for at in range(len(cases))]
        for stem, case in zip(stems, cases, strict=True):
            case.people.assign(sampled=1 * case.sampled).to_csv(f"{stem}.csv", index=False)
        script = Path(folder, "fit.R")
        script.write_text(LME4)
        command = [os.environ.get("RSCRIPT", "Rscript"), str(script), stems[0], *stems]  # The first fit warms R up.
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    theirs = pd.read_csv(io.StringIO(printed))[1:]

    cases[0].estimates()
    records = []
    for case, row in zip(cases, theirs.itertuples(), strict=True):
        sample = case.people[case.sampled]
        X = sample.drop(columns="y")
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
        estimator = MultilevelClassifier() if sample["y"].isin([0, 1]).all() else MultilevelRegressor()
        start = time.process_time()
        estimator.fit(X, sample["y"])
        fitted = time.process_time()
        found = case.estimates()
        records.append({
            "table": case.name,
            "fit": fitted - start,
            "lme4 fit": row.seconds,
            "whole tabulate": time.process_time() - fitted,
            "error": case.error(found["value"]),
            "lme4 error": row.error / case.spread,
        })  # fmt: skip
    table = pd.DataFrame(records).groupby("table").mean()
    table.loc["geometric mean"] = gmean(table)
    print(table.round(3).to_string())


def priors() -> None:
    print("\nThe error and the share held, with each constant halved and doubled")
    cases = list(real_cases(1))

    def show(label: str) -> None:
        found = [case.estimates() for case in cases]
        errors = [case.error(each["value"]) for case, each in zip(cases, found, strict=True)]
        held = [case.truth.between(each["low"], each["high"]).mean() for case, each in zip(cases, found, strict=True)]
        print(f"  {label:<20}{gmean(errors):7.3f}{np.mean(held):7.3f}", flush=True)

    show("as they are")
    constants = [(terms, "SLOPE_SCALE"), (terms, "CURVE_SCALE"), (terms, "LEVEL_SCALE"), (model, "SIZE_EXPONENT")]
    for module, name in constants:
        for factor in (0.5, 2):
            with patch.object(module, name, factor * getattr(module, name)):
                show(f"{name} × {factor}")


def georgia() -> None:
    print("\nClinton's share of the two parties' vote in Georgia's 14 districts, 2016. Errors in points")
    folder = Path(os.environ["SHIFTKIT_DATA"], "polls")
    poll, cells, results = (shiftkit.read(folder / f"{name}_GA.rda") for name in ("cces", "acs", "elec"))
    poll = poll[["cd", "age", "female", "educ", "weight", "response"]]
    cells = cells[["cd", "age", "female", "educ", "count"]]
    truth = results.set_index("cd")["clinton_vote_2pty"]
    statewide = shiftkit.Moments(means={"response": np.average(truth, weights=cells.groupby("cd")["count"].sum())})
    runs: dict[str, tuple[Any, Any]] = {
        "as they come": (None, None),
        "the poll's weights": ("weight", None),
        "the state's result": (None, statewide),
        "both": ("weight", statewide),
    }
    for name, (weight, moments) in runs.items():
        target = shiftkit.Sample(cells, counts="count", moments=moments)
        tables = shiftkit.tabulate(poll, "response", target, by="cd", sample_weight=weight, small_areas=True)
        found = tables.frame[1:].set_index("group").loc[truth.index]
        modelled, direct = (100 * np.sqrt(np.mean((found[column] - truth) ** 2)) for column in ("value", "direct"))
        held = truth.between(found["low"], found["high"]).sum()
        bias = 100 * np.mean(found["value"] - truth)
        print(f"  {name:<20} model {modelled:4.1f} (mean {bias:+.1f}), direct {direct:4.1f}, held in {held} of 14")


def simulated_case(rng: np.random.Generator, design: str, is_share: bool) -> tuple[Any, pd.Series]:
    """40 areas of 50,000 people in two age groups, of whom 600 are sampled. Returns the tables and the truth."""
    n_areas = 40
    effects = rng.normal(0, 0.0 if design == "areas all alike" else 0.4, n_areas)
    share_old = rng.uniform(0.2, 0.8, n_areas)
    area = rng.integers(n_areas, size=120).repeat(5)
    old = rng.random(600) < share_old[area] / 2
    cluster_sd = 0.7 if design == "clusters" else 0.0
    hidden_sd = 0.7 if design == "design weights" else 0.0
    # Under design weights, the rows at the high end of something unmeasured are three times as likely to be drawn.
    is_high = rng.random(600) < 0.75
    index = effects[area] + old + rng.normal(0, cluster_sd, 120).repeat(5) + hidden_sd * (2 * is_high - 1)
    y = 1.0 * (rng.random(600) < expit(index)) if is_share else index + rng.normal(size=600)

    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    others = np.concatenate([cluster_sd * nodes + sign * hidden_sd for sign in (-1, 1)])
    indices = effects[:, None, None] + np.array([0, 1])[:, None] + others
    means = np.average(expit(indices) if is_share else indices, axis=2, weights=np.tile(weights, 2))
    shares = np.column_stack([1 - share_old, share_old])
    names = np.array([f"A{at:02}" for at in range(n_areas)])
    cells = {"area": names.repeat(2), "old": np.tile([False, True], n_areas), "n": (50_000 * shares.ravel()).round()}
    options = {
        "clusters": {"clusters": np.arange(600) // 5},
        "design weights": {"sample_weight": np.where(is_high, 1.0, 3.0)},
    }
    source = pd.DataFrame({"area": names[area], "old": old, "y": y})
    target = shiftkit.Sample(pd.DataFrame(cells), counts="n")
    tables = shiftkit.tabulate(source, "y", target, by="area", small_areas=True, **options.get(design, {}))
    return tables, pd.Series((means * shares).sum(axis=1), names)


def simulated(trials: int = 100) -> None:
    print(f"\n{trials} simulated polls each: how often 95% intervals hold, and a contradiction is told without cause")
    rng = np.random.default_rng(0)
    for design in ("plain", "areas all alike", "clusters", "design weights"):
        for is_share in (False, True):
            outcomes = []
            for _ in range(trials):
                tables, truth = simulated_case(rng, design, is_share)
                found = tables.frame[1:].set_index("group")
                everybody = tables.frame.iloc[0]
                of_areas = truth.between(found["low"], found["high"]).mean()
                of_all = everybody["low"] <= truth.mean() <= everybody["high"]
                outcomes.append([of_areas, of_all, "contradict" in tables.verdict])
            areas, overall, alarms = np.mean(outcomes, axis=0)
            name = f"{design}, {'a share' if is_share else 'a mean'}"
            print(f"  {name:<28}areas {areas:.3f}   everybody {overall:.2f}   false alarms {alarms:.2f}", flush=True)


def large() -> None:
    print("\n3,000 areas, 3 answers, 4 predictors and 36,000 cells")
    rng = np.random.default_rng(0)
    levels = {"area": [f"A{at}" for at in range(3000)], "age": list("abc"), "educ": list("xyzw")}
    cells = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    cells["n"] = rng.integers(50, 500, len(cells))
    cells["wealth"] = rng.normal(size=3000).repeat(12)
    cells["state"] = rng.choice([f"S{at}" for at in range(50)], 3000).repeat(12)
    log_odds = rng.normal(0, 0.3, 3000).repeat(12) + 0.5 * cells["wealth"] + (cells["age"] == "a")
    for n_rows in (25_000, 50_000, 100_000):
        drawn = rng.integers(len(cells), size=n_rows)
        others = rng.choice(["red", "green"], n_rows)
        source = cells.iloc[drawn][list(levels)]
        source = source.assign(vote=np.where(rng.random(n_rows) < expit(log_odds.iloc[drawn]), "blue", others))
        start = time.process_time()
        shiftkit.tabulate(source, "vote", shiftkit.Sample(cells, counts="n"), by="area", small_areas=True)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"  {n_rows:>7,} rows {time.process_time() - start:5.1f} s, at most {megabytes:,.0f} MB so far")


def main() -> None:
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    parts = {part.__name__: part for part in (large, real, lme4, priors, georgia, simulated)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
