"""What each combiner gains on real tables, and how much of that it would gain from meaningless weights.

Shuffling the weights among the rows keeps their spread and removes their meaning, so what is left is averaging.
"""

import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import public_tables
from joblib import Parallel, delayed
from scipy.stats import gmean

import shiftkit
from shiftkit import bias


def trial(name: str, mechanism: str, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    rng = np.random.default_rng(seed)
    table = public_tables.without_domain(name).sample(frac=1, random_state=rng)
    task = public_tables.task_of(table)
    numbers = table.drop(columns="y").select_dtypes("number")
    column = rng.choice(numbers.columns[(numbers > numbers.mean()).mean().between(0.2, 0.8)])
    half = len(table) // 2
    source = table[half:][bias.select(getattr(bias, mechanism)(table[column])[half:], rng)][:1000]
    test = table[: min(half, 4000)]
    weights = shiftkit.weigh(source, shiftkit.Sample(test[:2000]), "y").values

    def loss(learner: str, combiner: str, given: Any) -> float:
        model = shiftkit.fit(source.assign(shift_weight=given), "y", None, "column", learner, combiner, task)
        return shiftkit.estimate(test, "y", None, model=model).value

    records = []
    for learner in ("linear", "gradient-boosting"):
        plain, kinds = loss(learner, "unweighted", 1), {"estimated": weights, "shuffled": rng.permutation(weights)}
        for combiner, kind in product(("weighted", "blend", "auto"), kinds):
            ratio = loss(learner, combiner, kinds[kind]) / plain
            records.append({"learner": learner, "combiner": combiner, "weights": kind, "ratio": ratio})
    return records


def main() -> None:
    public_tables.fetch()
    cases = enumerate(product(public_tables.FRESH, ("step", "ramp")))
    done = Parallel(-1)(delayed(trial)(table, mechanism, seed) for seed, (table, mechanism) in cases)
    found = pd.DataFrame([record for records in done for record in records])
    print("Loss in the target over that of the unweighted model, geometric mean")
    print(found.pivot_table("ratio", "combiner", ["learner", "weights"], gmean, sort=False).round(3).to_string())


if __name__ == "__main__":
    main()
