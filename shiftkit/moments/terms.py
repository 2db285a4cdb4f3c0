"""The function of a row, m(z), that belongs to each kind of figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, blaming, flag, listing
from shiftkit.data.levels import MISSING, UNKNOWN, factorize, level_key
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import find_column, match_column
from shiftkit.moments.bands import are_bands, no_bands
from shiftkit.moments.choosing import MOST_LISTED
from shiftkit.moments.conditions import ORDERINGS, Condition, parse_conditions
from shiftkit.moments.figures import JOINERS, Figure
from shiftkit.moments.matching import Blanks, as_it_reads, blanked, holds_numbers, level_codes
from shiftkit.moments.recoding import advice_on_recode

_NOT_NUMBERS = "Give shares of its levels if it holds categories."


@dataclass(frozen=True)
class Subgroup:
    """Conditions such as `region=North & age>=65`."""

    conditions: tuple[Condition, ...]
    published: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each column's levels in the figures' shares, so that a band in a condition has the same edges."""

    @classmethod
    def parse(cls, figure: Figure, columns: Sequence[str]) -> "Subgroup":
        return cls(parse_conditions(figure.where, columns, f' of "{figure.variable}"'))

    def among(self, levels: Mapping[str, tuple[str, ...]]) -> "Subgroup":
        """The same conditions, knowing the levels that shares are given for."""
        return Subgroup(self.conditions, tuple((name, levels[name]) for name, *_ in self.conditions if name in levels))

    def holds(self, frame: pd.DataFrame, blanks: Blanks = ()) -> Array:
        inside = np.ones(len(frame), dtype=bool)
        for name, comparison, value in self.conditions:
            column = blanked(frame, name, blanks)
            if comparison in ORDERINGS:
                inside &= ORDERINGS[comparison](to_numbers(as_it_reads(column), advice=""), float(value))
                continue
            levels = dict(self.published).get(name, ())
            alike = [level for level in levels if level_key(level) == level_key(value)]
            if len(alike) == 1 and are_bands(levels):
                codes = level_codes(column, levels)
                is_level = codes == levels.index(alike[0])
            else:
                codes = level_codes(column, [value])
                is_level = codes == 0
            inside &= ~is_level & (codes != MISSING) if comparison == "!=" else is_level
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
        figure = self.figure
        has_blanks = any(name in self.columns for name, _ in self.blanks)
        return figure.statistic == "mean" and not (figure.function or figure.where or has_blanks)

    def cells(self, frame: pd.DataFrame) -> Vector:
        """The variable, with NaN where it is missing and outside the subgroup."""
        if function := self.figure.function:
            with blaming(f'The moment function "{self.figure.variable}"'):
                column = pd.Series(np.asarray(function(frame), float), frame.index, name=self.figure.variable)
        else:
            column = blanked(frame, self.columns[0], self.blanks)
        values = to_numbers(as_it_reads(column) if self.figure.statistic == "quantile" else column, _NOT_NUMBERS)
        return np.where(self.subgroup.holds(frame, self.blanks), values, np.nan) if self.figure.where else values

    def numbers(self, frame: pd.DataFrame) -> Vector:
        """The variable, with NaN where the figure does not apply."""
        values = self.cells(frame)
        # A total is over the whole population, so other rows add nothing to it but still count.
        return np.nan_to_num(values) if self.figure.statistic == "total" else values

    def values(self, frame: pd.DataFrame) -> Vector:
        """m for each row, with NaN where the figure does not apply."""
        x = self.numbers(frame)
        figure = self.figure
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
        tied = np.mean(x == self.figure.value) if len(x) else 0
        if not tied:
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
        joiner = next((mark for mark in JOINERS if mark in first.variable), None)
        if joiner is None or match_column(first.variable, columns):
            name = find_column(first.variable, columns, "the source")
            return cls(figures, (name,), subgroup, [(figure.level,) for figure in figures], blanks)
        names = tuple(_column_of_cells(name.strip(), figures, columns) for name in first.variable.split(joiner))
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
            raise ShiftkitError(self._left_out(frame, codes == UNKNOWN))
        return codes if strict else np.maximum(codes, MISSING)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The published levels of each column."""
        return {
            name: list(dict.fromkeys(parts))
            for name, parts in zip(self.columns, zip(*self.cells, strict=True), strict=True)
        }

    def _left_out(self, frame: pd.DataFrame, is_left_out: Array) -> str:
        """The message for rows whose levels have no share."""
        message = (
            f'The source has {listing(self._cells_of(frame[is_left_out]))} in "{self.figures[0].subject}", but the '
            f"figures give shares only for {listing((figure.level for figure in self.figures), MOST_LISTED)}. "
            "Mend the spelling, or add what is left out (a share of 0 takes all weight from its rows)."
        )
        for name, levels in self.levels.items():
            column = blanked(frame, name, self.blanks)
            others = no_bands(levels)
            if others and holds_numbers(column):
                return (
                    f'"{name}" holds numbers, but of its levels in the figures, {listing(others)} cannot be read as '
                    "a band like the others. Write bands in one unit, such as 18-34, under 18 or 65 and over. "
                    "Leave out a level for those who gave no answer."
                )
            codes = level_codes(column, levels)
            strangers = factorize(column[is_left_out & (codes == UNKNOWN)])[1]
            if not strangers:
                continue
            if not (are_bands(levels) and holds_numbers(column)):
                unused = [level for code, level in enumerate(levels) if code not in codes]
                message += f" {advice_on_recode(name, strangers[:MOST_LISTED], unused, levels)}"
            level = strangers[0]
            return (
                f'{message} If "{level}" stands for no answer, give it the value missing, and its rows keep '
                f"their weight: the row {name},{level},missing in a moments file, or "
                f'shares={{"{name}": {{"{level}": "missing", ...}}}} in Python.'
            )
        return message

    def _cells_of(self, frame: pd.DataFrame) -> list[str]:
        """The distinct cells of these rows. A number in a band goes by the band's name."""
        rows = pd.concat([blanked(frame, name, self.blanks) for name in self.columns], axis=1).drop_duplicates()
        named = rows.astype("str")
        for at, levels in enumerate(self.levels.values()):
            if are_bands(levels):
                codes = level_codes(rows.iloc[:, at], levels)
                named.iloc[codes >= 0, at] = [levels[code] for code in codes[codes >= 0]]
        return sorted(set(named.agg("*".join, axis=1)))

    def _joint_codes(self, frame: pd.DataFrame) -> Array:
        published = []
        seen = []
        for name, parts in zip(self.columns, zip(*self.cells, strict=True), strict=True):
            levels = list(dict.fromkeys(parts))
            published.append([levels.index(part) for part in parts])
            seen.append(level_codes(blanked(frame, name, self.blanks), levels))
        codes = pd.MultiIndex.from_arrays(published).get_indexer(pd.MultiIndex.from_arrays(seen))
        is_missing = (np.array(seen) == MISSING).any(axis=0)
        return np.where(is_missing, MISSING, np.where(codes < 0, UNKNOWN, codes))


def _column_of_cells(name: str, figures: Sequence[Figure], columns: Sequence[str]) -> str:
    """A variable of joint cells that the source lacks may be the table's column of places."""
    try:
        return find_column(name, columns, "the source")
    except ShiftkitError as error:
        levels = listing(dict.fromkeys(figure.cell.get(name, figure.level) for figure in figures), MOST_LISTED)
        raise ShiftkitError(f"{error} If its levels are places, choose one with {flag('place')}: {levels}.") from None
