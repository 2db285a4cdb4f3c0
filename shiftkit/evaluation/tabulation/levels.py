"""What a user may say of a question's levels: their order, nets of them, and the numbers that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, listing, suggestion, warn
from shiftkit.data.levels import level_text, match_levels
from shiftkit.data.numbers import MISSING_WORDS
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question, level_positions

Net = tuple[str, tuple[int, ...]]
"""Its name, and the positions of its levels."""


def as_texts(levels: Any) -> list[str]:
    """One level or several, as text."""
    if not pd.api.types.is_list_like(levels):
        levels = [levels]
    return [level_text(level) for level in levels]


def position_of(level: Any, known: Sequence[str]) -> int:
    """Exactly, or else by spelling. Negative if it is not there."""
    return int(match_levels([level_text(level)], known, merge=True)[0])


def find_level(level: Any, known: Sequence[str], name: str, advice: str = "") -> int:
    """As `position_of`, but a level that is not there is an error."""
    position = position_of(level, known)
    if position < 0:
        hint = suggestion(level_text(level), known)
        raise ShiftkitError(f'"{name}" has no level "{level_text(level)}". {hint} {advice}'.strip())
    return position


def with_declared(seen: Sequence[str], declared: Sequence[str]) -> tuple[str, ...]:
    """The levels that rows have, and in their places those that are only declared."""
    kept = [level for level in declared if level in seen or level.lower() not in MISSING_WORDS]
    return tuple(dict.fromkeys([*kept, *seen]))


def in_order(name: str, levels: Sequence[str], order: Any) -> tuple[str, ...]:
    """The levels of `order` come first, whether or not a row has them. The others follow, so none is lost."""
    wanted = as_texts(order)
    positions = match_levels(wanted, levels, merge=False)[:-1]
    first = [text if position < 0 else levels[position] for text, position in zip(wanted, positions, strict=True)]
    empty = [level for level in first if level not in levels]
    rest = [level for level in levels if level not in first]
    if empty and rest:
        warn(
            f'The order of "{name}" names {listing(empty)}, which no row has, and leaves out {listing(rest)}. '
            "Check the spelling."
        )
    return tuple(dict.fromkeys([*first, *rest]))


def nets_of(name: str, levels: Sequence[str], nets: Any) -> tuple[Net, ...]:
    """From a mapping of each net's name to its levels."""
    if not isinstance(nets, Mapping):
        raise ShiftkitError(f'Give the nets of "{name}" as names with their levels: {{"Approve": ["a", "b"]}}.')
    result = []
    for net, members in nets.items():
        if level_text(net) in levels:
            raise ShiftkitError(f'"{name}" has a level "{net}" already. Give the net another name.')
        positions = {find_level(member, levels, name, _IF_EMPTY) for member in as_texts(members)}
        if not positions:
            raise ShiftkitError(f'The net "{net}" of "{name}" has no levels.')
        result.append((level_text(net), tuple(sorted(positions))))
    return tuple(result)


_IF_EMPTY = f"If it is an answer that nobody gave, name it in {flag('order')}."


@dataclass(frozen=True)
class Scale(Question):
    """Levels that stand for numbers. A level without one, such as "Don't know", is no answer."""

    labels: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, levels: Sequence[str], scores: Any) -> "Scale":
        """From a mapping of levels to their numbers."""
        usage = f'Give the scores of "{name}" as levels with their numbers: {{"Good": 3, "Fair": 2, "Bad": 1}}.'
        if not (isinstance(scores, Mapping) and scores):
            raise ShiftkitError(usage)
        numbers = pd.to_numeric(pd.Series(list(scores.values()), dtype=object), errors="coerce").to_numpy(float)
        if not np.isfinite(numbers).all():
            raise ShiftkitError(usage)
        labels = tuple(levels[find_level(level, levels, name, _IF_EMPTY)] for level in scores)
        return cls(name, is_binary=set(numbers) <= {0, 1}, labels=labels, numbers=tuple(numbers.tolist()))

    @property
    def key(self) -> str:
        return f"scores of {self.name}"

    def _answers(self, block: Rows) -> Array:
        return np.asarray(np.array([*self.numbers, np.nan])[level_positions(block.column(self.name), self.labels)])
