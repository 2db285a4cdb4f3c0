"""The function of a row, m(z), that belongs to each kind of figure."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, blaming, listing
from shiftkit.data.levels import MISSING, UNKNOWN, factorize, level_text, match_levels
from shiftkit.data.numbers import as_text, is_numeric, looks_numeric, to_numbers
from shiftkit.data.places import column_of, find_column, match_column
from shiftkit.moments.bands import band_codes, parse_bands
from shiftkit.moments.figures import Figure

_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_NOT_NUMBERS = "Give shares of its levels if it holds categories."


Blanks = tuple[tuple[str, str], ...]
"""Levels that count as missing values, as (column, level)."""


def blanked(frame: pd.DataFrame, name: str, blanks: Blanks) -> pd.Series:
    """A column without the levels that count as missing."""
    column = column_of(frame, name)
    if not (levels := [level for owner, level in blanks if owner == name]):
        return column
    codes, seen = factorize(column)
    return column.mask(match_levels(seen, levels, merge=True)[codes] >= 0)


def level_codes(column: pd.Series, levels: Sequence[str]) -> Array:
    """Which of the published levels or bands each cell falls in, or MISSING, or UNKNOWN."""
    bands = parse_bands(levels, str(column.name))
    if bands and (is_numeric(column) or looks_numeric(as_text(column.head(1000))).mean() > 0.5):
        return band_codes(to_numbers(column, advice=""), bands)
    codes, seen = factorize(column)
    return np.asarray(match_levels(seen, levels, merge=False).astype(np.int16)[codes])


@dataclass(frozen=True)
class Subgroup:
    """Conditions such as `region=North & age>=65`, as (column, comparison, value)."""

    conditions: tuple[tuple[str, str, str], ...]

    @classmethod
    def parse(cls, figure: Figure, columns: Sequence[str]) -> "Subgroup":
        conditions = []
        # An ampersand parts conditions only before another comparison: "R&D" is a level.
        for text in filter(None, re.split(r"(?:&|;| and )(?=[^&;=<>]+[=<>])", figure.where)):
            match = re.fullmatch(r"(.+?)(<=|>=|!=|==|=|<|>)(.+)", text.strip())
            if not match or (match[2] in _ORDERINGS and not re.fullmatch(r" *-?[0-9]+(\.[0-9]+)?", match[3])):
                raise ShiftkitError(
                    f'Cannot read the subgroup "{figure.where}" of "{figure.variable}". Write conditions such '
                    "as region=North or age>=65, joined by &."
                )
            conditions.append((find_column(match[1].strip(), columns, "the source"), match[2], match[3].strip()))
        return cls(tuple(conditions))

    def holds(self, frame: pd.DataFrame, blanks: Blanks = ()) -> Array:
        inside = np.ones(len(frame), dtype=bool)
        for name, comparison, value in self.conditions:
            column = blanked(frame, name, blanks)
            if comparison in _ORDERINGS:
                inside &= _ORDERINGS[comparison](to_numbers(column, advice=""), float(value))
            else:
                inside &= level_codes(column, [value]) == (UNKNOWN if comparison == "!=" else 0)
        return inside


@dataclass
class NumberTerm:
    """A mean, total, quantile, standard deviation or user's function."""

    figure: Figure
    columns: tuple[str, ...]
    subgroup: Subgroup
    centre: float = 0.0
    """For a standard deviation, the published mean."""
    tie: float = 0.5
    """For a quantile, the part of the rows exactly at it that counts as below."""
    blanks: Blanks = ()

    @property
    def figures(self) -> list[Figure]:
        return [self.figure]

    @property
    def goal(self) -> float:
        """The target's mean of m."""
        figure = self.figure
        return {"quantile": figure.probability, "sd": figure.value**2}.get(figure.statistic, figure.value)

    @property
    def is_plain(self) -> bool:
        """Whether m is the column itself."""
        figure, has_blanks = self.figure, any(name in self.columns for name, _ in self.blanks)
        return figure.statistic == "mean" and not (figure.function or figure.where or has_blanks)

    def cells(self, frame: pd.DataFrame) -> Vector:
        """The variable, with NaN where it is missing and outside the subgroup."""
        if function := self.figure.function:
            with blaming(f'The moment function "{self.figure.variable}"'):
                column = pd.Series(np.asarray(function(frame), float), frame.index, name=self.figure.variable)
        else:
            column = blanked(frame, self.columns[0], self.blanks)
        values = to_numbers(column, _NOT_NUMBERS)
        return np.where(self.subgroup.holds(frame, self.blanks), values, np.nan) if self.figure.where else values

    def numbers(self, frame: pd.DataFrame) -> Vector:
        """The variable, with NaN where the figure does not apply."""
        values = self.cells(frame)
        # A total is over the whole population, so other rows add nothing to it but still count.
        return np.nan_to_num(values) if self.figure.statistic == "total" else values

    def values(self, frame: pd.DataFrame) -> Vector:
        """m for each row, with NaN where the figure does not apply."""
        x, figure = self.numbers(frame), self.figure
        if figure.statistic == "sd":
            return (x - self.centre) ** 2
        if figure.statistic == "quantile":
            return np.where(np.isnan(x), np.nan, (x < figure.value) + self.tie * (x == figure.value))
        return x

    def settle_ties(self, frame: pd.DataFrame) -> None:
        """Rows tied at a quantile count half, unless the source already has that quantile.

        A median of 0 in a column that is nine tenths zeros then asks for nothing, as it should.
        """
        x = self.numbers(frame)
        x = x[~np.isnan(x)]
        if not (tied := np.mean(x == self.figure.value) if len(x) else 0):
            return
        below = np.mean(x < self.figure.value)
        natural = (self.figure.probability - below) / tied
        if 0 <= natural <= 1 or self.figure.value in (x.min(), x.max()):
            self.tie = float(np.clip(natural, 0, 1))


@dataclass
class ShareTerm:
    """The shares of one variable's levels, or of the joint cells of several."""

    figures: list[Figure]
    columns: tuple[str, ...]
    subgroup: Subgroup
    cells: list[tuple[str, ...]]
    blanks: Blanks = ()

    @classmethod
    def bind(cls, figures: list[Figure], columns: Sequence[str], blanks: Blanks = ()) -> "ShareTerm":
        first = figures[0]
        subgroup = Subgroup.parse(first, columns)
        joiner = next((mark for mark in ("*", ":", "×", " x ") if mark in first.variable), None)
        if joiner is None or match_column(first.variable, columns):
            name = find_column(first.variable, columns, "the source")
            return cls(figures, (name,), subgroup, [(figure.level,) for figure in figures], blanks)
        names = tuple(find_column(name.strip(), columns, "the source") for name in first.variable.split(joiner))
        cells = [tuple(part.strip() for part in figure.level.split(joiner)) for figure in figures]
        for figure, cell in zip(figures, cells, strict=True):
            if len(cell) != len(names):
                raise ShiftkitError(
                    f'The cell "{figure.level}" of "{first.variable}" needs {len(names)} levels joined by '
                    f'"{joiner}". {figure.check}'
                )
        return cls(figures, names, subgroup, cells, blanks)

    def codes(self, frame: pd.DataFrame, strict: bool) -> Array:
        """The cell of each row, or MISSING where the figures do not apply. `strict` refuses other levels."""
        if len(self.columns) == 1:
            codes = level_codes(blanked(frame, self.columns[0], self.blanks), [level for (level,) in self.cells])
        else:
            codes = self._joint_codes(frame)
        if self.subgroup.conditions:
            codes[~self.subgroup.holds(frame, self.blanks)] = MISSING
        if strict and len(codes) and codes.min() == UNKNOWN:
            raise ShiftkitError(self._left_out(frame[codes == UNKNOWN]))
        return codes if strict else np.maximum(codes, MISSING)

    def _left_out(self, frame: pd.DataFrame) -> str:
        """The message for rows whose levels have no share."""
        rows = pd.concat([column_of(frame, name) for name in self.columns], axis=1).drop_duplicates()
        left_out = sorted(rows.astype("str").agg("*".join, axis=1))
        message = (
            f'The source has {listing(left_out)} in "{self.figures[0].subject}", but the figures give shares only '
            f"for {listing(figure.level for figure in self.figures)}. Mend the spelling, or add what is left out "
            "(a share of 0 takes all weight from its rows)."
        )
        for name, levels in zip(self.columns, zip(*self.cells, strict=True), strict=True):
            column = blanked(frame, name, self.blanks)
            for cell in column[level_codes(column, list(dict.fromkeys(levels))) == UNKNOWN].head(1):
                level = level_text(cell)
                return (
                    f'{message} If "{level}" stands for no answer, give it the value missing, and its rows keep '
                    f"their weight: the row {name},{level},missing in a moments file, or "
                    f'shares={{"{name}": {{"{level}": "missing", ...}}}} in Python.'
                )
        return message

    def _joint_codes(self, frame: pd.DataFrame) -> Array:
        published, seen = [], []
        for name, parts in zip(self.columns, zip(*self.cells, strict=True), strict=True):
            levels = list(dict.fromkeys(parts))
            published.append([levels.index(part) for part in parts])
            seen.append(level_codes(blanked(frame, name, self.blanks), levels))
        codes = pd.MultiIndex.from_arrays(published).get_indexer(pd.MultiIndex.from_arrays(seen))
        gaps = (np.array(seen) == MISSING).any(axis=0)
        return np.where(gaps, MISSING, np.where(codes < 0, UNKNOWN, codes))
