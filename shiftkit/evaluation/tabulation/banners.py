"""A banner is the groups across the top of a table: the levels of one column, or of several crossed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table
from shiftkit.evaluation.survey.filters import Filter
from shiftkit.evaluation.survey.questions import Question

CROSS = "*"
_MOST_COMBINATIONS = 10_000_000  # A bound on memory: each takes one number while they are counted.


def crossed_columns(name: str, table: Table) -> tuple[str, ...]:
    """The columns that `a*b` stands for, unless one column has that very name."""
    if CROSS not in name or match_column(name, table.columns):
        return (table.find(name),)
    return tuple(dict.fromkeys(table.find(part.strip()) for part in name.split(CROSS)))


@dataclass(frozen=True)
class Banner(Question):
    """Its levels are the groups. A row that is missing any of the columns is in none."""

    parts: tuple[Question, ...] = ()
    combinations: tuple[int, ...] = ()
    """For each group, its position among all combinations of the parts' levels, in rising order."""

    @property
    def key(self) -> str:
        return f"groups of {self.name}"

    def _answers(self, block: Rows) -> Array:
        combinations = _combinations(self.parts, block)
        known = np.array([*self.combinations, -1])
        groups = np.searchsorted(known[:-1], combinations)
        return np.where(known[groups] == combinations, groups, len(self.combinations))


def banner_of(parts: Sequence[Question], rows: Rows, where: Filter | None, *, keep_empty: bool) -> Banner:
    """With the groups that have a row inside the filter, or with all."""
    name = CROSS.join(part.name for part in parts)
    parts = [replace(part, where=None) for part in parts]
    levels = [part.levels or () for part in parts]
    shape = tuple(map(len, levels))
    if np.prod(shape, dtype=float) > _MOST_COMBINATIONS:
        raise ShiftkitError(f'"{name}" has too many combinations of levels. Group them, or cross fewer columns.')
    sizes = rows.sum(partial(_sizes, parts, where))
    if sizes[-1]:
        warn(f'"{name}" is missing in {counted(int(sizes[-1]), "row")}, which count for everybody and no group.')
    kept = np.flatnonzero((sizes[:-1] > 0) | keep_empty).tolist()
    groups = []
    for combination in kept:
        positions = np.unravel_index(combination, shape)
        groups.append(CROSS.join(own[position] for own, position in zip(levels, positions, strict=True)))
    return Banner(name, tuple(groups), parts=tuple(parts), combinations=tuple(kept))


def _count(parts: Sequence[Question]) -> int:
    return int(np.prod([len(part.levels or ()) for part in parts]))


def _combinations(parts: Sequence[Question], block: Rows) -> Array:
    """The position of each row's combination of levels, or the number of combinations for a row without one."""
    combinations = np.zeros(len(block), np.intp)
    is_missing = np.zeros(len(block), bool)
    for part in parts:
        positions = part.read(block)
        is_missing |= positions == part.no_answer
        combinations = combinations * len(part.levels or ()) + positions
    return np.where(is_missing, _count(parts), combinations)


def _sizes(parts: Sequence[Question], where: Filter | None, block: Rows) -> Array:
    combinations = _combinations(parts, block)
    if where is not None:
        combinations = combinations[where.read(block)]
    return np.bincount(combinations, minlength=_count(parts) + 1)
