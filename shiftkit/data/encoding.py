"""One encoder for source, target and new rows: columns by name, numbers standardised, categories spelt out.

A missing number becomes the source's mean, with a 0/1 column that marks it if the source has any.
A missing category is a level of its own. A level that the source lacks sets none of the level columns.
A category of many levels has columns for the common ones alone, and one for all the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, flag, listing
from shiftkit.data.levels import MISSING, UNKNOWN, factorize, match_levels, value_codes
from shiftkit.data.missing import Codes
from shiftkit.data.numbers import is_numeric, to_numbers
from shiftkit.data.places import column_of, match_column, origin_of
from shiftkit.data.readers import Levels, Reader
from shiftkit.data.recodes import Recodes
from shiftkit.data.text import TEXT

_SUREST = 0.49  # Odds of 99 to 1.


@dataclass(eq=False)
class Score:
    """A weighted sum of all the terms of a column."""

    slopes: Vector
    centre: float
    odds: bool
    """Whether the sum is a probability less one half, which is to be given as log odds."""

    def linked(self, sums: Vector) -> Vector:
        return np.asarray(2 * np.arctanh(2 * sums.clip(-_SUREST, _SUREST))) if self.odds else sums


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
    common: list[int] | None = None
    """The levels that get a column, if not all do."""
    reader: Reader | None = None
    """For a number that is derived from a date, a text or the like: one of its terms, or a score of them all."""
    term: int = 0
    score: Score | None = None
    line: str = "mean"
    """What the table of balance calls a number's mean."""
    codes: list[str] | None = None
    """The code behind each level, where those are value labels."""

    @property
    def source(self) -> str:
        """The column of the table that it is read from."""
        return self.reader.name if self.reader else self.name

    @property
    def is_number(self) -> bool:
        """Whether it is a column of numbers as it stands."""
        return self.levels is None and self.reader is None

    @property
    def width(self) -> int:
        """How many encoded columns it becomes."""
        mark = 1 if self.missing else 0
        if self.levels is None:
            return 1 + mark
        if self.common is None:
            return len(self.levels) + mark
        return len(self.common) + 1 + mark

    def read(self, frame: pd.DataFrame) -> Array:
        """Numbers with NaN for missing, or level codes with MISSING and UNKNOWN."""
        if self.reader and self.score:
            return self.score.linked(self.reader(frame) @ self.score.slopes - self.score.centre)
        if self.reader:
            return self.reader.term(frame, self.term)
        cells = column_of(frame, self.name)
        if self.levels is None:
            return to_numbers(cells)
        codes, seen = factorize(cells)
        positions = match_levels(seen, self.levels, merge=True)
        if (positions == UNKNOWN).any():
            positions = np.where(positions == UNKNOWN, self._by_codes(seen, self.levels, cells), positions)
        return np.asarray(positions[codes])

    def _by_codes(self, seen: list[str], levels: list[str], cells: pd.Series) -> Array:
        """One file may have the value labels and another only their codes, as its export to CSV does."""
        theirs = value_codes(cells)
        if self.codes is not None and not theirs:
            return match_levels(seen, self.codes, merge=True)
        return match_levels([theirs.get(level, level) for level in seen], levels, merge=True)

    __call__ = read  # So that it can be the function of a figure, and be stored as one.

    def standardised(self, values: Vector) -> Vector:
        try:
            with np.errstate(over="raise"):
                return (values - self.mean) / self.scale
        except FloatingPointError:
            raise ShiftkitError(f'The numbers in "{self.name}" are too large to compute with. Rescale them.') from None

    def places(self, codes: Array) -> Array:
        """Which of its encoded columns each level sets, or a negative number for none."""
        if self.levels is None or self.common is None:
            return codes
        places = np.append(np.full(len(self.levels) + 1, len(self.common)), MISSING)
        places[self.common] = np.arange(len(self.common))
        return np.asarray(places[codes])


@dataclass
class Encoder:
    """The features of a table, and how each is turned into numbers."""

    columns: list[Column]
    order: list[str] = field(default_factory=list)
    """Every column that was offered, whether or not it was of use."""
    missing: Codes | None = None
    """The codes that were blanked in the source, and are to be in new rows."""
    recode: Recodes | None = None
    """Likewise, the recode that came after that."""

    @property
    def left_out(self) -> list[str]:
        used = set(self.names)
        return [name for name in self.order if name not in used]

    @property
    def names(self) -> list[str]:
        """The columns of the table that are read."""
        return list(dict.fromkeys(column.source for column in self.columns))

    @property
    def n_lines(self) -> int:
        """How wide the matrix would be with every level spelt out."""
        return sum((1 if c.levels is None else len(c.levels)) + (c.missing > 0) for c in self.columns)

    @property
    def readers(self) -> list[Reader]:
        """Of the columns that have more terms than the matrix shows."""
        levels = {c.name: Levels(c.name, np.array(c.levels)) for c in self.columns if c.common is not None}
        others = {c.source: c.reader for c in self.columns if c.reader and c.reader.is_wide}
        return list({**levels, **others}.values())

    @property
    def features(self) -> list[str]:
        """For each encoded column, the name of the column that it came from."""
        return [column.name for column in self.columns for _ in range(column.width)]

    def only(self, names: Sequence[str]) -> "Encoder":
        return replace(self, columns=[column for column in self.columns if column.source in names], order=[])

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
        X = np.zeros((n_rows, width), order="F")
        at = 0
        for column, values in zip(self.columns, cells, strict=True):
            if column.levels is None:
                is_missing = np.isnan(values)
                X[:, at] = column.standardised(values) if scaled else values
                X[is_missing, at] = 0.0 if scaled else column.mean
            else:
                is_missing = values == MISSING
                places = column.places(values)
                known = np.flatnonzero(places >= 0)
                X[known, at + places[known]] = 1.0
            at += column.width
            if column.missing:
                X[:, at - 1] = is_missing
        return X

    def typed(self, frame: pd.DataFrame, cells: Sequence[Array]) -> pd.DataFrame:
        """The features as a frame in the source's spelling, for a learner that does its own encoding."""
        result: dict[str, pd.Series | Array] = {}
        for column, values in zip(self.columns, cells, strict=True):
            given = column_of(frame, column.source).reset_index(drop=True)
            if column.reader:
                result.setdefault(column.source, given)
            elif column.levels is None:
                result[column.name] = given if is_numeric(given) else values
            elif given.dtype != "category" and (column.codes or pd.api.types.infer_dtype(given) == "string"):
                spelt = pd.Series(np.array([*column.levels, None, None])[values], dtype=TEXT)
                result[column.name] = spelt.where(values != UNKNOWN, given)
            else:
                result[column.name] = given
        return pd.DataFrame(result)
