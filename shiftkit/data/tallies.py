"""The levels, or the mean and scale, of each feature over all of the source's rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.encoding import Column
from shiftkit.data.levels import MISSING, factorize, level_key
from shiftkit.data.tables import Part, Table
from shiftkit.parallel.tasks import run


@dataclass
class Tally:
    """Totals for one feature, which add up over blocks."""

    name: str
    missing: int = 0
    levels: Counter[str] = field(default_factory=Counter)
    pivot: float | None = None
    """Sums about a value of the column keep their digits when the mean dwarfs the spread."""
    sums: Vector = field(default_factory=lambda: np.zeros(3))
    """Of the weights, and of the weighted deviations from the pivot and their squares."""
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, column: Column, frame: pd.DataFrame, weights: Vector) -> "Tally":
        if column.levels is not None:
            codes, seen = factorize(frame[column.name])
            missing, *counts = np.bincount(codes - MISSING, minlength=len(seen) + 1).tolist()
            return cls(column.name, missing, Counter(dict(zip(seen, counts, strict=True))))
        values = column.read(frame)
        is_missing = np.isnan(values)
        if is_missing.any():
            values = values[~is_missing]
            weights = weights[~is_missing]
        tally = cls(column.name, missing=int(is_missing.sum()))
        if len(values):
            tally.pivot = float(values[0])
            tally.low = float(values.min())
            tally.high = float(values.max())
            with np.errstate(over="ignore", invalid="ignore"):
                centred = values - tally.pivot
                tally.sums += weights.sum(), weights @ centred, weights @ centred**2
        return tally

    def add(self, other: "Tally") -> None:
        self.missing += other.missing
        self.levels.update(other.levels)
        if len(self.levels) > limits.LEVELS:
            raise ShiftkitError(
                f'The column "{self.name}" has more than {limits.LEVELS:,} levels, which is the limit. '
                f"Group them, or leave it out with {flag('ignore')}."
            )
        if other.pivot is not None:
            self.pivot = other.pivot if self.pivot is None else self.pivot
            move = other.pivot - self.pivot
            total, first, second = other.sums
            with np.errstate(over="ignore", invalid="ignore"):
                self.sums += total, first + move * total, second + move * (2 * first + move * total)
            self.low = min(self.low, other.low)
            self.high = max(self.high, other.high)

    def describe(self, column: Column) -> None:
        """Write what was found into the column."""
        column.missing = self.missing
        column.low = self.low
        column.high = self.high
        if column.levels is not None:
            keys = {level: level_key(level) for level in self.levels}
            column.levels = sorted(keys, key=lambda level: (keys[level], level))
            spellings = Counter(keys.values())
            if alike := [level for level in column.levels if spellings[keys[level]] > 1]:
                warn(f'In "{column.name}", the levels {listing(alike)} look alike, but were kept apart.')
        elif not np.isfinite(self.sums).all():
            raise ShiftkitError(f'The numbers in "{column.name}" are too large to compute with. Rescale them.')
        elif self.sums[0] > 0:
            _, shift, square = self.sums / self.sums[0]
            column.mean = float(self.pivot + shift)
            spread = float(np.sqrt(max(square - shift**2, 0.0)))
            # Rounding error in a constant column must not be blown up to unit variance.
            column.scale = spread if spread > 1e-14 * abs(column.mean) else 1.0


def tallies_of(columns: Sequence[Column], table: Table, weights: Vector | None, n_jobs: int | None) -> list[Tally]:
    """One pass over the table. Each part is read where its task runs."""
    result = [Tally(column.name) for column in columns]
    tasks = [
        partial(_of_part, columns, part, None if weights is None else weights[part.start : part.stop])
        for part in (table.parts() if columns else [])
    ]
    for tallies in run(tasks, n_jobs, threads=not table.shared):
        for total, tally in zip(result, tallies, strict=True):
            total.add(tally)
    return result


def _of_part(columns: Sequence[Column], part: Part, weights: Vector | None) -> list[Tally]:
    result = [Tally(column.name) for column in columns]
    start = 0
    for frame in part.frames():
        block = np.ones(len(frame)) if weights is None else weights[start : start + len(frame)]
        start += len(frame)
        for total, column in zip(result, columns, strict=True):
            total.add(Tally.of(column, frame, block))
    return result
