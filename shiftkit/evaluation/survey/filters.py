"""A filter on the rows. It applies after weighting: rows outside it stay in the design, and score 0."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, warn
from shiftkit.data.levels import level_text
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable, Table, per_row
from shiftkit.moments.conditions import ORDERINGS, Condition, level_warnings, parse_conditions
from shiftkit.moments.terms import Subgroup

_EITHER = "|"
_IN_WORDS = {"=": "is", "!=": "is not", "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least"}


class Filter(ABC):
    """Which rows the figures are about."""

    key: ClassVar[str] = "inside the filter"

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Those that it reads."""

    @property
    @abstractmethod
    def description(self) -> str:
        """For a reader of the tables, as in: whose age is at least 65."""

    @property
    @abstractmethod
    def option(self) -> str:
        """For a recipe."""

    @abstractmethod
    def inside(self, block: Rows) -> Array:
        """Whether each row is."""

    def read(self, block: Rows) -> Array:
        """As `inside`, but a block of weighted rows works it out once, for all of its questions."""
        carried: Any = block.sampling.beside or {}
        if self.key in carried:
            return np.asarray(carried[self.key])
        inside = self.inside(block)
        if "weights" in carried:
            carried[self.key] = inside
        return inside

    def check(self, rows: Rows) -> None:
        """Refuse a filter that lets no row through."""
        if not rows.sum(self._count):
            raise ShiftkitError(f"The filter leaves no rows: there are none among those {self.description}.")

    def _count(self, block: Rows) -> int:
        return int(self.read(block).sum())


@dataclass(frozen=True)
class Conditions(Filter):
    """All must hold. `a|b` is either level, and a row with a missing value meets no condition on that column."""

    conditions: tuple[Condition, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self.conditions))

    @property
    def description(self) -> str:
        sentences = []
        for condition in self.conditions:
            name, comparison, _ = condition
            values = _values(condition)
            if comparison not in ORDERINGS:
                values = [f'"{value}"' for value in values]
            sentences.append(f"{name} {_IN_WORDS[comparison]} {' or '.join(values)}")
        return "whose " + " and ".join(sentences)

    @property
    def option(self) -> str:
        return " & ".join("".join(condition) for condition in self.conditions)

    def inside(self, block: Rows) -> Array:
        inside = np.ones(len(block), bool)
        for condition in self.conditions:
            met = [Subgroup((each,)).holds(block.frame) for each in _alternatives(condition)]
            is_negative = condition[1] == "!="
            inside &= np.all(met, axis=0) if is_negative else np.any(met, axis=0)
        return inside

    def check(self, rows: Rows) -> None:
        named = [(each, ()) for condition in self.conditions for each in _alternatives(condition)]
        doubts = list(level_warnings(named, rows))
        if doubts and not rows.sum(self._count):
            raise ShiftkitError(f"The filter leaves no rows. {' '.join(doubts)}")
        for doubt in doubts:
            warn(doubt)
        super().check(rows)


@dataclass(frozen=True, eq=False)
class Mask(Filter):
    """True or False for each row of a table in memory. Its blocks carry their parts."""

    marks: Array

    @property
    def columns(self) -> list[str]:
        return []

    @property
    def description(self) -> str:
        return "selected for these tables"

    @property
    def option(self) -> str:
        return "(array)"

    def inside(self, block: Rows) -> Array:
        return self.marks


def filter_of(where: Any, table: Table) -> Filter | None:
    """From a condition, a list of conditions, or a truth value for each row."""
    if isinstance(where, str):
        where = [where]
    if where is None or (isinstance(where, list | tuple) and not where):
        return None
    if isinstance(where, list | tuple) and all(isinstance(text, str) for text in where):
        conditions = tuple(each for text in where for each in parse_conditions(text, table.columns))
        return Conditions(conditions) if conditions else None
    usage = f"{flag('where')} takes a condition such as likely=yes, or True or False for each row of a frame."
    if not isinstance(table, MemoryTable) or not pd.api.types.is_list_like(where):
        raise ShiftkitError(usage)
    inside = per_row(where, table, "where")
    if inside.dtype.kind != "b":
        raise ShiftkitError(usage)
    return Mask(inside.fillna(False).to_numpy(bool))


def _values(condition: Condition) -> list[str]:
    _, comparison, value = condition
    if comparison in ORDERINGS:
        return [level_text(float(value))]
    return [level.strip() for level in value.split(_EITHER)]


def _alternatives(condition: Condition) -> list[Condition]:
    name, comparison, _ = condition
    return [(name, comparison, value) for value in _values(condition)]
