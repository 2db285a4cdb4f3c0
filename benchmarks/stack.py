"""The trials behind the constants of the default weights, in plugins/shiftkit_builtin/weights/stack/stacking.py.

gains   how often two samples of one population reach _LEAST_GAIN and _SURE_GAIN on held-out rows
folds   the error and the time of the weights when one fold sets the shares, and when all do.
"""

import argparse
import time
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import public_tables
from scipy.special import expit

import shiftkit
from shiftkit import bias
from shiftkit.plugin import Vector
from shiftkit_builtin.weights.stack import stacking

TABLES = ("earnings", "hotel rates", "crashes", "flights", "loans")
MECHANISMS = ("step", "ramp", "logistic", "exclusive or", "step", "ramp")
SOURCE_ROWS = 5000
TARGET_ROWS = 3000


def gain_without_shift(seed: int) -> float:
    """On 100 to 1,500 rows a side, of a category and 1 to 10 numbers, half of them skewed."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([100, 400, 1500], 2)
    numbers = rng.normal(size=(sizes.sum(), rng.integers(1, 11)))
    numbers[:, 1::2] = np.exp(numbers[:, 1::2])
    rows = pd.DataFrame(numbers).add_prefix("x").assign(group=rng.choice(list("abcde"), sizes.sum()))
    with patch.object(stacking, "_shows_shift", return_value=False) as decision:
        shiftkit.weigh(rows[: sizes[0]], shiftkit.Sample(rows[sizes[0] :]), random_state=seed)
    _, gain, _ = decision.call_args.args
    return float(gain)


def gains(trials: int = 300) -> None:
    found = np.array([gain_without_shift(seed) for seed in range(trials)])
    for least in (stacking._LEAST_GAIN, stacking._SURE_GAIN):
        print(f"A gain of over {least:g} in {np.sum(found > least)} of {trials} pairs without a shift")


def probabilities(table: pd.DataFrame, mechanism: str, rng: np.random.Generator) -> Vector:
    measures = [name for name in table.select_dtypes("number") if table[name].nunique() > 10]
    chosen = table[rng.choice(measures, min(3, len(measures)), replace=False)]
    ranks = chosen.rank(pct=True).fillna(0.5).to_numpy() - 0.5
    if mechanism == "logistic":
        return np.asarray(expit(2.5 * ranks.sum(axis=1)))
    if mechanism == "exclusive or":
        return np.where((ranks[:, 0] > 0) ^ (ranks[:, 1] > 0), 0.9, 0.3)
    return np.asarray(getattr(bias, mechanism)(chosen.iloc[:, 0]))


def folds() -> None:
    records = []
    for number, name in enumerate(TABLES):
        table = public_tables.without_domain(name, 20_000).drop(columns="y")
        for seed, mechanism in enumerate(MECHANISMS):
            rng = np.random.default_rng([number, seed])
            probability = probabilities(table, mechanism, rng)
            is_selected = rng.random(len(table) - TARGET_ROWS) < probability[TARGET_ROWS:]
            source = (TARGET_ROWS + np.flatnonzero(is_selected))[:SOURCE_ROWS]
            truth = 1 / probability[source] / np.mean(1 / probability[source])
            for way, least_rows in (("one fold", stacking._ONE_FOLD_ROWS), ("all folds", np.inf)):
                start = time.process_time()
                with patch.object(stacking, "_ONE_FOLD_ROWS", least_rows):
                    weights = shiftkit.weigh(table.iloc[source], shiftkit.Sample(table[:TARGET_ROWS])).values
                error = np.mean((weights - truth) ** 2) / truth.var()
                records.append((f"{name} {seed}", way, error, time.process_time() - start))
    trials = pd.DataFrame(records, columns=["trial", "way", "error", "seconds"])
    print(trials.groupby("way")[["error", "seconds"]].mean().round(4))
    errors = trials.pivot_table("error", "trial", "way")
    loss = errors["one fold"] - errors["all folds"]
    print(f"One fold's error less all folds': {loss.mean():.4f} ± {loss.sem():.4f}, where equal weights score 1")


if __name__ == "__main__":
    parts = {"gains": gains, "folds": folds}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=list(parts))
    warnings.simplefilter("ignore", shiftkit.ShiftkitWarning)
    parts[parser.parse_args().part]()
