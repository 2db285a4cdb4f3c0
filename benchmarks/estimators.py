"""The manual's table of the built-in weight estimators: `shiftkit benchmark` on each public table, pooled."""

import pandas as pd
import public_tables

from shiftkit.testing import benchmark


def main() -> None:
    runs = []
    for seed, name in enumerate(public_tables.FRESH):
        table = public_tables.without_domain(name)
        task = public_tables.task_of(table)
        runs.append(benchmark(table, "y", repeats=1, task=task, random_state=seed, n_jobs=-1).trials)
    trials = pd.concat(runs, ignore_index=True).query("weights != 'label-shift'")
    trials["failed"] = trials["error"] != ""
    trials.loc[trials["failed"], ["weight_error", "loss_ratio"]] = 1.0
    by_shift = trials.pivot_table("weight_error", "weights", trials["shift"].str.split().str[0])
    measures = {"weight_error": ["mean", "sem", "median"], "loss_ratio": ["mean", "sem"], "seconds": "median"}
    table = trials.groupby("weights").agg(measures | {"failed": "sum"})
    print(table.sort_values(("weight_error", "mean")).round(3).to_string(), by_shift.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
