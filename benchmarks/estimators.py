"""The manual's table of the built-in weight estimators: `shiftkit benchmark` on each real table, pooled.

It needs the tables that SHIFTKIT_DATA names.
"""

import os
from pathlib import Path

import pandas as pd
from combiners import TABLES

from shiftkit.testing import benchmark


def main() -> None:
    runs = []
    for task, names in TABLES.items():
        for name in names.split():
            table = pd.read_csv(Path(os.environ["SHIFTKIT_DATA"], f"{name}.csv"))
            runs.append(benchmark(table, "y", repeats=1, task=task, random_state=len(runs), n_jobs=-1).trials)
    trials = pd.concat(runs, ignore_index=True).query("weights != 'label-shift'")
    trials["failed"] = trials["error"] != ""
    trials.loc[trials["failed"], ["weight_error", "loss_ratio"]] = 1.0
    by_shift = trials.pivot_table("weight_error", "weights", trials["shift"].str.split().str[0])
    measures = {"weight_error": ["mean", "sem", "median"], "loss_ratio": ["mean", "sem"], "seconds": "median"}
    table = trials.groupby("weights").agg(measures | {"failed": "sum"})
    print(table.sort_values(("weight_error", "mean")).round(3).to_string(), by_shift.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
