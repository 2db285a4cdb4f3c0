"""The data of each benchmark, and how far off some weights are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import public_tables
import pyarrow as pa
import pyarrow.parquet as pq

from shiftkit import bias
from shiftkit.plugin import Vector


@dataclass
class Problem:
    source: pd.DataFrame
    target: Any
    """Rows, or the arguments of Moments."""
    truth: Vector | None = None

    def error(self, weights: Vector) -> float:
        """Squared error over that of equal weights; or, for figures, the largest miss."""
        if self.truth is not None:
            truth = self.truth / self.truth.mean()
            return float(np.mean((weights - truth) ** 2) / truth.var())
        shares = pd.Series(weights / len(weights))
        misses = [shares @ self.source[name] - mean for name, mean in self.target.get("means", {}).items()]
        for name, goals in self.target.get("shares", {}).items():
            misses += list(shares.groupby(self.source[name]).sum() - pd.Series(goals))
        return float(np.abs(misses).max())


class Survey(Problem):
    def error(self, weights: Vector) -> float:
        """A contender gives standard errors in place of weights. This is the largest relative miss."""
        return float(np.abs(weights * np.mean(self.truth) / self.truth - 1).max())


def survey(n_rows: int) -> Problem:
    """20 answers in 5 groups, with unequal weights and 100 strata of 20 clusters, in no order."""
    rng, answers = np.random.default_rng(1), normal(n_rows, 20, 0)
    cluster, group = rng.integers(2000, size=n_rows), rng.integers(5, size=n_rows)
    shares = (weight := pd.Series(rng.lognormal(3, 0.5, n_rows))) / weight.groupby(group).transform("sum")
    centred = answers - answers.mul(shares, axis=0).groupby(group).transform("sum")
    totals = centred.mul(shares, axis=0).groupby([cluster, group]).sum().unstack(fill_value=0)
    errors = np.sqrt(20 * totals.groupby(totals.index % 100).var().sum())
    rows = answers.assign(cluster=cluster, stratum=cluster % 100, group=group, weight=weight)
    return Survey(rows, {"variables": list(answers)}, errors.to_numpy())


def normal(n_rows: int, n_columns: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns))).add_prefix("x")


def moved_normal(n_rows: int) -> Problem:
    """Ten standard normal columns, each with its mean moved by 0.25 in the target."""
    source = normal(n_rows, 10, 0)
    return Problem(source, normal(n_rows, 10, 1) + 0.25, np.exp(0.25 * source.sum(axis=1).to_numpy()))


def means(n_rows: int) -> Problem:
    source = normal(n_rows, 50, 0)
    return Problem(source, {"means": dict(zip(source, np.linspace(-0.15, 0.15, 50).tolist(), strict=True))})


def margins(n_rows: int) -> Problem:
    rng, columns, shares = np.random.default_rng(0), {}, {}
    for size in (2, 5, 8, 12, 50):
        levels = [f"level {number}" for number in range(size)]
        columns[f"of{size}"] = rng.choice(levels, n_rows, p=rng.dirichlet(np.full(size, 10)))
        shares[f"of{size}"] = dict(zip(levels, rng.dirichlet(np.full(size, 10)).tolist(), strict=True))
    return Problem(pd.DataFrame(columns), {"shares": shares})


def real(name: str, mechanism: str) -> Problem:
    """1,000 rows selected on a real table's first column of many values, and 2,000 others."""
    table = public_tables.without_domain(name).drop(columns="y")
    column = next(table[name] for name in table.select_dtypes("number") if table[name].nunique() > 20)
    chances = getattr(bias, mechanism)(column)
    chosen = (2000 + np.flatnonzero(bias.select(chances[2000:])))[:1000]
    return Problem(table.iloc[chosen].reset_index(drop=True), table[:2000], 1 / chances[chosen])


def logged(n_rows: int, seed: int) -> pd.DataFrame:
    """Seven features, a model's score, the label and a month."""
    rows, rng = normal(n_rows, 7, seed), np.random.default_rng([seed, 1])
    score = 1 / (1 + np.exp(-rows["x0"] - rows["x6"]))
    return rows.assign(score=score, event=1 * (rng.random(n_rows) < score), month=rng.integers(1, 13, n_rows))


def postcodes(n_rows: int, seed: int, shift: float) -> pd.DataFrame:
    """Four numbers and 1,500 postcodes, which bear on the label and, by `shift`, on who is drawn."""
    effects, rng = np.random.default_rng(0).normal(size=1500), np.random.default_rng([seed, 1])
    chances = np.exp(shift * effects)
    codes, rows = rng.choice(len(effects), n_rows, p=chances / chances.sum()), normal(n_rows, 4, seed) + shift / 2
    return rows.assign(postcode=[f"P{code}" for code in codes], y=rows["x0"] + effects[codes] + rng.normal(size=n_rows))


def write_large(path: Path, n_millions: int, make: Callable[[int, int], pd.DataFrame] | None = None) -> None:
    frames = (make(10**6, seed) if make else normal(10**6, 10, seed) for seed in range(n_millions))
    blocks = map(pa.Table.from_pandas, frames)
    with pq.ParquetWriter(path, (first := next(blocks)).schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for block in blocks:
            writer.write_table(block)
