"""The columns that a table or a regression is about, each read as numbers or as levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Array, random_positions
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.kinds import DATE, kind_of
from shiftkit.data.levels import factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS, TRUTH_WORDS, codes_of, is_numeric, looks_numeric, to_numbers
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import origin_of
from shiftkit.data.rows import Rows
from shiftkit.data.suspects import warn_of_codes, warn_of_missing_words
from shiftkit.data.tables import Table
from shiftkit.data.text import TEXT
from shiftkit.evaluation.survey.filters import Filter

_SAMPLE_ROWS = 50_000  # As many as the encoder judges a column by.
_FEW_LEVELS = 50  # The convention of `kind_of`: the states of the USA are still a category.
_NO_QUESTIONS = {"date": "dates", "id": "ids or free text", "list": "lists", "embedding": "lists"}


@dataclass(frozen=True)
class Question:
    """One column. Subclasses make their answers of several."""

    name: str
    levels: tuple[str, ...] | None = None
    """None for numbers."""
    pivot: float = 0.0
    """A usual value. Sums about it keep their digits when the mean dwarfs the spread."""
    is_binary: bool = False
    """Whether no numbers but 0 and 1 were seen."""
    where: Filter | None = None
    """Rows outside it count as having given no answer."""

    @property
    def key(self) -> str:
        """The name under which a block carries the answers."""
        return f"{'numbers' if self.levels is None else 'levels'} of {self.name}"

    @property
    def no_answer(self) -> float:
        return np.nan if self.levels is None else len(self.levels)

    def read(self, block: Rows) -> Array:
        """Numbers, or the position of each row's level, with `no_answer` where there is none."""
        carried = (block.sampling.beside or {}).get(self.key)
        answers = self._answers(block) if carried is None else np.asarray(carried)
        if self.where is None:
            return answers
        filtered = answers.copy()
        filtered[~self.where.read(block)] = self.no_answer
        return filtered

    def _answers(self, block: Rows) -> Array:
        if self.levels is None:
            return to_numbers(block.column(self.name))
        return level_positions(block.column(self.name), self.levels)


def level_positions(column: pd.Series, levels: Sequence[str]) -> Array:
    """The position of each cell among the levels, or their number for a cell that is none of them."""
    codes, seen = factorize(column)
    position_of = {level: position for position, level in enumerate(levels)}
    positions = np.array([position_of.get(level, len(levels)) for level in [*seen, ""]])
    return np.asarray(positions[codes])


class Questionnaire:
    """Judges some columns by a sample of the rows, and finds their levels in all rows."""

    def __init__(self, table: Table, names: Sequence[str], categorical: Sequence[str]) -> None:
        self.table = table.only(list(dict.fromkeys(names)))
        self.sample = self.table.take(random_positions(len(table), _SAMPLE_ROWS))
        self.categorical = categorical
        self._sampled: dict[str, list[str]] = {}
        self._seen: dict[str, list[str]] = {}
        self._holds_levels: dict[str, bool] = {}

    def holds_levels(self, name: str) -> bool:
        """Yes and no are levels here, though the weights take them as numbers."""
        if name not in self._holds_levels:
            self._holds_levels[name] = name in self.categorical or self._looks_like_levels(name)
        return self._holds_levels[name]

    def has_numbers(self, name: str) -> bool:
        """Levels may stand for numbers too, as yes and no do, and value labels."""
        if name in self.categorical:
            return False
        if not self.holds_levels(name) or codes_of(self.sample[name]) is not None:
            return True
        # The sample may have missed a rare third answer.
        return _are_yes_or_no(self._levels_sampled(name)) and _are_yes_or_no(self.levels_seen([name])[name])

    def as_numbers(self, name: str) -> Question:
        column = self.sample[name]
        warn_of_codes(column, self.table.name)
        values = to_numbers(column)
        values = values[~np.isnan(values)]
        if ((values == 0) | (values == 1)).all():
            return Question(name, is_binary=True)
        return Question(name, pivot=float(np.median(values[:101])))

    def as_levels(self, names: Sequence[str]) -> dict[str, Question]:
        """With the levels that any row has."""
        seen = self.levels_seen(names)
        return {name: Question(name, _ordered(name, seen[name], self.sample[name])) for name in names}

    def declared_levels(self, name: str) -> list[str]:
        """Those of a Categorical, a factor or value labels, whether or not a row has them."""
        dtype = self.sample[name].dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return []
        if len(dtype.categories) > _FEW_LEVELS and not dtype.ordered:
            return []  # Such a list is what is left of a larger table, and no scale.
        return list(dict.fromkeys(filter(None, map(level_text, dtype.categories))))

    def levels_seen(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The levels of these columns as the rows have them. One pass finds all."""
        unknown = [name for name in dict.fromkeys(names) if name not in self._seen]
        if len(self.sample) == len(self.table):
            self._seen |= {name: _within_limit(name, self._levels_sampled(name)) for name in unknown}
        elif unknown:
            seen: dict[str, list[str]] = {name: [] for name in unknown}
            for frame in self.table.only(unknown).frames():
                for name in unknown:
                    levels = dict.fromkeys([*seen[name], *factorize(frame[name])[1]])
                    seen[name] = _within_limit(name, list(levels))
            self._seen |= seen
        return {name: self._seen[name] for name in names}

    def _levels_sampled(self, name: str) -> list[str]:
        if name not in self._sampled:
            self._sampled[name] = factorize(self.sample[name])[1]
        return self._sampled[name]

    def _looks_like_levels(self, name: str) -> bool:
        column = self.sample[name]
        if is_numeric(column):
            return False
        levels = self._levels_sampled(name)
        if _are_a_few_words(levels, len(column)):
            return True
        kind = kind_of(column)
        if kind == "empty" and len(column) < len(self.table):
            levels = self.levels_seen([name])[name]
            kind = kind_of(pd.Series(levels, name=name, dtype=TEXT))
        if kind in _NO_QUESTIONS:
            raise ShiftkitError(
                f'"{name}" holds {_NO_QUESTIONS[kind]}, which have neither a mean nor a few levels. '
                f"For the share of each value, name it in {flag('categorical')}."
            )
        return kind == "category" or _are_yes_or_no(levels)


def _within_limit(name: str, levels: list[str]) -> list[str]:
    if len(levels) > limits.LEVELS:
        raise ShiftkitError(
            f'The column "{name}" has more than {limits.LEVELS:,} levels, which is the limit. Group them.'
        )
    return levels


def _are_a_few_words(levels: Sequence[str], n_rows: int) -> bool:
    """Most of a questionnaire's columns are, and then their cells need no closer look."""
    if len(levels) > min(_FEW_LEVELS, n_rows / 4):
        return False
    answers = [level.lower() for level in levels if level.lower() not in MISSING_WORDS]
    return bool(answers) and all(answer[0].isalpha() and not re.fullmatch(DATE, answer) for answer in answers)


def _are_yes_or_no(levels: Sequence[str]) -> bool:
    words = {level.lower() for level in levels} - set(MISSING_WORDS)
    return bool(words) and words <= set(TRUTH_WORDS)


def _without_missing_words(levels: list[str]) -> list[str]:
    """NA among numbers is no answer. "None" among words is one, and may be among numbers: none, 1, 2."""
    answers = [level for level in levels if level.lower() not in MISSING_WORDS]
    if len(answers) == len(levels):
        return levels
    words = [answer for answer in answers if answer.lower() not in TRUTH_WORDS]
    if not looks_numeric(pd.Series(words, dtype=TEXT)).all():
        return levels
    return [level for level in levels if level in answers or level.lower() == "none"]


def _ordered(name: str, levels: list[str], column: pd.Series) -> tuple[str, ...]:
    """In the order that the column's type gives, or else with numbers by their size: 9, 10, 18-34, 100+."""
    levels = _without_missing_words(levels)
    warn_of_missing_words(name, levels, origin_of(column))
    keys = [level_key(level) for level in levels]
    if len(set(keys)) < len(keys):
        alike = [level for level, key in zip(levels, keys, strict=True) if keys.count(key) > 1]
        warn(f'In "{name}", the levels {listing(alike)} look alike, but were kept apart.')
    return tuple(in_natural_order(levels, column))
