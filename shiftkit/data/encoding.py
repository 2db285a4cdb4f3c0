"""One encoder for source, target and new rows: columns by name, numbers standardised, categories spelt out.

A missing number becomes the source's mean, with a 0/1 column that marks it if the source has any.
A missing category is a level of its own. A level that the source lacks sets none of the level columns.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Array, Matrix, Vector, random_positions
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import MISSING, UNKNOWN, factorize, level_key, match_levels
from shiftkit.data.numbers import is_numeric, to_numbers
from shiftkit.data.places import column_of, match_column, origin_of
from shiftkit.data.tables import Table

_SAMPLE_ROWS = 50_000  # A bound on cost. It meets nearly any form that 1 cell in 10,000 has.
_UNUSABLE = {
    "date": "dates. To use one, derive a number from it, such as an age",
    "id": f"ids or free text. To use such a column, name it in {flag('categorical')}",
    "empty": "no values",
}


@dataclass
class Column:
    """What the source showed of one feature."""

    name: str
    levels: list[str] | None = None
    """None for a column of numbers."""
    missing: int = 0
    mean: float = 0.0
    scale: float = 1.0
    low: float = np.inf
    high: float = -np.inf

    @property
    def width(self) -> int:
        """How many encoded columns it becomes."""
        return (1 if self.levels is None else len(self.levels)) + (self.missing > 0)

    def read(self, frame: pd.DataFrame) -> Array:
        """Numbers with NaN for missing, or level codes with MISSING and UNKNOWN."""
        cells = column_of(frame, self.name)
        if self.levels is None:
            return to_numbers(cells)
        codes, seen = factorize(cells)
        return np.asarray(match_levels(seen, self.levels, merge=True)[codes])


@dataclass
class Encoder:
    """The features of a table, and how each is turned into numbers."""

    columns: list[Column]
    order: list[str] = field(default_factory=list)
    """Every column that was offered, whether or not it was of use."""

    @property
    def left_out(self) -> list[str]:
        used = set(self.names)
        return [name for name in self.order if name not in used]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> list[str]:
        """For each encoded column, the name of the column that it came from."""
        return [column.name for column in self.columns for _ in range(column.width)]

    def only(self, names: Sequence[str]) -> "Encoder":
        return Encoder([column for column in self.columns if column.name in names])

    def usable(self, owner: str) -> "Encoder":
        if not self.columns:
            aside = f" (left out: {listing(self.left_out)})" if self.left_out else ""
            raise ShiftkitError(f"No column of {owner} can serve as a feature{aside}.")
        return self

    def absent_from(self, columns: Sequence[str]) -> list[str]:
        """The features that have no column of their own among these."""
        taken = set(self.names) & set(columns)
        spare = [column for column in columns if column not in taken]
        return [name for name in self.names if name not in taken and not match_column(name, spare)]

    def read(self, frame: pd.DataFrame) -> list[Array]:
        """The cells of each feature, typed as in the source."""
        if absent := self.absent_from(list(frame.columns)):
            owner = origin_of(frame).file or "these rows"
            raise ShiftkitError(f"The source's columns {listing(absent)} are missing from {owner}.")
        return [column.read(frame) for column in self.columns]

    def matrix(self, cells: Sequence[Array], n_rows: int, *, scaled: bool = True) -> Matrix:
        """The encoded form of what `read` gave."""
        width = sum(column.width for column in self.columns)
        if n_rows * width > limits.ENCODED_CELLS:
            widest = max(self.columns, key=lambda column: column.width)
            raise ShiftkitError(
                f"{n_rows:,} rows of {width:,} encoded columns exceed the limit of {limits.ENCODED_CELLS:,} "
                f'cells. Use fewer rows, or leave out columns such as "{widest.name}" with {flag("ignore")}.'
            )
        X, at = np.zeros((n_rows, width), order="F"), 0
        for column, values in zip(self.columns, cells, strict=True):
            if column.levels is None:
                gaps = np.isnan(values)
                X[:, at] = (values - column.mean) / column.scale if scaled else values
                X[gaps, at] = 0.0 if scaled else column.mean
            else:
                gaps, known = values == MISSING, np.flatnonzero(values >= 0)
                X[known, at + values[known]] = 1.0
            at += column.width
            if column.missing:
                X[:, at - 1] = gaps
        return X

    def typed(self, frame: pd.DataFrame, cells: Sequence[Array]) -> pd.DataFrame:
        """The features as a frame in the source's spelling, for a learner that does its own encoding."""
        result = {}
        for column, values in zip(self.columns, cells, strict=True):
            given = column_of(frame, column.name).reset_index(drop=True)
            if column.levels is None:
                result[column.name] = given if is_numeric(given) else values
            elif given.dtype == "str":
                spelt = pd.Series(np.array([*column.levels, None, None])[values], dtype="str")
                result[column.name] = spelt.where(values != UNKNOWN, given)
            else:
                result[column.name] = given
        return pd.DataFrame(result)


def fit_encoder(table: Table, categorical: Sequence[str], weights: Vector | None) -> Encoder:
    """Learn each column's kind from a sample of the rows, and its levels or scale from all of them."""
    sample = table.take(random_positions(len(table), _SAMPLE_ROWS))
    kinds = {name: "category" if name in categorical else kind_of(sample[name]) for name in table.columns}
    for name in [name for name, kind in kinds.items() if kind == "empty" and len(sample) < len(table)]:
        whole = table.column(name)
        kinds[name] = kind_of(whole[whole.notna() & (whole != "")])
    for kind, what in _UNUSABLE.items():
        if names := [name for name in table.columns if kinds[name] == kind]:
            warn(f"Left out {listing(names)}: {what}.")
    tallies = [_Tally(name, kind == "number") for name, kind in kinds.items() if kind not in _UNUSABLE]
    start = 0
    for frame in table.frames():
        block = np.ones(len(frame)) if weights is None else weights[start : start + len(frame)]
        start += len(frame)
        for tally in tallies:
            tally.add(frame[tally.column.name], block)
    encoder = Encoder([tally.finish() for tally in tallies], list(kinds))
    if (width := sum(column.width for column in encoder.columns)) > limits.ENCODED_COLUMNS:
        widest = listing(c.name for c in sorted(encoder.columns, key=lambda c: -c.width)[:3])
        raise ShiftkitError(
            f"The source would become {width:,} encoded columns; the limit is {limits.ENCODED_COLUMNS:,}. "
            f"Leave some out with {flag('ignore')}. The widest are {widest}."
        )
    return encoder


@dataclass
class LazyEncoder:
    """An encoder that is fitted when it is first called for: matching published figures needs none."""

    table: Table
    categorical: Sequence[str]
    weights: Vector | None
    fitted: Encoder | None = None

    def __call__(self) -> Encoder:
        if self.fitted is None:
            self.fitted = fit_encoder(self.table, self.categorical, self.weights)
        return self.fitted


class _Tally:
    """Running totals for one column."""

    def __init__(self, name: str, numeric: bool) -> None:
        self.column = Column(name, None if numeric else [])
        self.levels: set[str] = set()
        self.pivot: Any = None
        self.sums = np.zeros(3)

    def add(self, cells: pd.Series, weights: Vector) -> None:
        column = self.column
        if column.levels is not None:
            codes, seen = factorize(cells)
            self.levels.update(seen)
            column.missing += int((codes == MISSING).sum())
            if len(self.levels) > limits.LEVELS:
                raise ShiftkitError(
                    f'The column "{column.name}" has more than {limits.LEVELS:,} levels, which is the limit. '
                    f"Group them, or leave it out with {flag('ignore')}."
                )
            return
        values = to_numbers(cells)
        if (gaps := np.isnan(values)).any():
            column.missing += int(gaps.sum())
            values, weights = values[~gaps], weights[~gaps]
        if len(values):
            # Sums about a value of the column keep their digits when the mean dwarfs the spread.
            self.pivot = values[0] if self.pivot is None else self.pivot
            centred = values - self.pivot
            with np.errstate(over="ignore", invalid="ignore"):
                self.sums += weights.sum(), weights @ centred, weights @ centred**2
            column.low, column.high = (
                float(min(column.low, values.min())),
                float(max(column.high, values.max())),
            )

    def finish(self) -> Column:
        column = self.column
        if column.levels is not None:
            column.levels = sorted(self.levels, key=lambda level: (level_key(level), level))
            keys = Counter(map(level_key, column.levels))
            if alike := [level for level in column.levels if keys[level_key(level)] > 1]:
                warn(f'In "{column.name}", the levels {listing(alike)} look alike, but were kept apart.')
        elif not np.isfinite(self.sums).all():
            raise ShiftkitError(f'The numbers in "{column.name}" are too large to compute with. Rescale them.')
        elif self.sums[0] > 0:
            _, shift, square = self.sums / self.sums[0]
            column.mean = float(self.pivot + shift)
            spread = float(np.sqrt(max(square - shift**2, 0.0)))
            # Rounding noise in a constant column must not be blown up to unit variance.
            column.scale = spread if spread > 1e-14 * abs(column.mean) else 1.0
        return column
