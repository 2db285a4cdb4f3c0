"""The columns that a table or a regression is about, each read as numbers or as levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Array, random_positions
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS, TRUTH_WORDS, codes_of, is_numeric, looks_numeric, to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.suspects import warn_of_codes
from shiftkit.data.tables import Table
from shiftkit.data.text import TEXT, as_text

_SAMPLE_ROWS = 50_000  # As many as the encoder judges a column by.


@dataclass(frozen=True)
class Question:
    name: str
    levels: tuple[str, ...] | None = None
    """None for numbers."""
    pivot: float = 0.0
    """A usual value. Sums about it keep their digits when the mean dwarfs the spread."""
    is_binary: bool = False
    """Whether no numbers but 0 and 1 were seen."""

    @property
    def key(self) -> str:
        return f"{'numbers' if self.levels is None else 'levels'} of {self.name}"

    def read(self, block: Rows) -> Array:
        """Numbers with NaN for no answer, or the position of each level with the number of levels for no answer."""
        if (known := (block.sampling.beside or {}).get(self.key)) is not None:
            return np.asarray(known)
        if self.levels is None:
            return to_numbers(block.column(self.name))
        codes, seen = factorize(block.column(self.name))
        positions = {level: at for at, level in enumerate(self.levels)}
        return np.asarray(np.array([positions.get(level, len(positions)) for level in [*seen, ""]])[codes])


class Questionnaire:
    """Judges some columns by a sample of the rows."""

    def __init__(self, table: Table, names: Sequence[str], categorical: Sequence[str]) -> None:
        self.table = table.only(list(dict.fromkeys(names)))
        self.sample, self.categorical = self.table.take(random_positions(len(table), _SAMPLE_ROWS)), categorical

    def holds_levels(self, name: str) -> bool:
        """Yes and no are levels here, though the weights take them as numbers."""
        if name in self.categorical:
            return True
        if is_numeric(column := self.sample[name]):
            return False
        if kind_of(column) == "empty" and len(column) < len(self.table):
            column = pd.Series(self._levels_seen([name])[name], name=name, dtype=TEXT)
        if (kind := kind_of(column)) in ("date", "id"):
            raise ShiftkitError(
                f'"{name}" holds {"dates" if kind == "date" else "ids or free text"}, which have neither a mean nor '
                f"a few levels. For the share of each value, name it in {flag('categorical')}."
            )
        return kind == "category" or _is_yes_or_no(column)

    def has_numbers(self, name: str) -> bool:
        """Levels may stand for numbers too, as yes and no do, and value labels."""
        column = self.sample[name]
        coded = _is_yes_or_no(column) or codes_of(column) is not None
        return name not in self.categorical and (coded or not self.holds_levels(name))

    def as_numbers(self, name: str) -> Question:
        warn_of_codes(self.sample[name], self.table.name)
        values = to_numbers(self.sample[name])
        values = values[~np.isnan(values)]
        if is_binary := bool(((values == 0) | (values == 1)).all()):
            return Question(name, is_binary=is_binary)
        return Question(name, pivot=float(np.median(values[:101])))

    def as_levels(self, names: Sequence[str]) -> dict[str, Question]:
        """One pass finds the levels of all."""
        questions = {name: Question(name) for name in names}
        for name, levels in self._levels_seen(list(questions)).items() if names else ():
            questions[name] = replace(questions[name], levels=_ordered(name, levels, self.sample[name]))
        return questions

    def _levels_seen(self, names: list[str]) -> dict[str, list[str]]:
        seen: dict[str, dict[str, None]] = {name: {} for name in names}
        for frame in self.table.only(names).frames():
            for name, levels in seen.items():
                levels |= dict.fromkeys(factorize(frame[name])[1])
                if len(levels) > limits.LEVELS:
                    raise ShiftkitError(
                        f'The column "{name}" has more than {limits.LEVELS:,} levels, which is the limit. Group them.'
                    )
        return {name: list(levels) for name, levels in seen.items()}


def _is_yes_or_no(column: pd.Series) -> bool:
    if is_numeric(column):
        return False
    words = set(as_text(column).str.lower().unique()) - set(MISSING_WORDS)
    return bool(words) and words <= set(TRUTH_WORDS)


def _ordered(name: str, levels: list[str], column: pd.Series) -> tuple[str, ...]:
    """In the order that the column's type gives, or else with numbers by their size: 9, 10, 18-34, 100+."""
    answers = pd.Series([level for level in levels if level.lower() not in MISSING_WORDS], dtype=TEXT)
    if (looks_numeric(answers) | answers.str.lower().isin(list(TRUTH_WORDS))).all():
        # NA among numbers is no answer. "None" among words is one, and may be among numbers: none, 1, 2.
        levels = [level for level in levels if level.lower() not in set(MISSING_WORDS) - {"none"}]
    keys = [level_key(level) for level in levels]
    if alike := [level for level, key in zip(levels, keys, strict=True) if keys.count(key) > 1]:
        warn(f'In "{name}", the levels {listing(alike)} look alike, but were kept apart.')
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = {level_text(level): at for at, level in enumerate(column.cat.categories)}
        return tuple(sorted(levels, key=lambda level: order.get(level, len(order))))
    return tuple(sorted(levels, key=_natural))


def _natural(level: str) -> tuple[Any, ...]:
    parts = re.split(r"((?:^-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)", level.casefold())
    return [float(part.replace(",", "")) if at % 2 else part for at, part in enumerate(parts)], level
