"""The text of a `where`, and its levels checked against the source's rows."""

import operator
import re
from collections.abc import Iterator, Sequence

import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing, suggestion
from shiftkit.data.levels import as_published, factorize, level_key
from shiftkit.data.places import find_column
from shiftkit.data.rows import Rows
from shiftkit.moments.bands import are_bands, parse_band
from shiftkit.moments.figures import Figure
from shiftkit.moments.matching import as_it_reads, holds_numbers, level_codes

Condition = tuple[str, str, str]
"""Column, comparison and value."""
ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "==": "="}
_COMPARISON = "<=|>=|!=|==|<>|[=<>≤≥≠]"
_MOST_LEVELS = 10_000
"""A block with more is not searched for other spellings: its column holds measurements."""


def parse_conditions(figure: Figure, columns: Sequence[str]) -> tuple[Condition, ...]:
    conditions = []
    # An ampersand parts conditions only before another comparison: "R&D" is a level.
    for text in filter(None, re.split(r"(?i)(?:&&?|;| and )(?=[^&;=<>≤≥≠]+[=<>≤≥≠])", figure.where)):
        match = re.fullmatch(rf"(.+?)({_COMPARISON})(.+)", text.strip())
        comparison, value = (_SPELLINGS.get(match[2], match[2]), match[3].strip()) if match else ("<", "")
        if comparison in ORDERINGS:
            edge = parse_band(value)
            value = repr(edge.low) if edge and edge.low == edge.high and edge.unit in ((), ("year",)) else ""
        if not (match and value):
            raise ShiftkitError(
                f'Cannot read the subgroup "{figure.where}" of "{figure.variable}". Write conditions such '
                "as region=North or age>=65, joined by &."
            )
        value = re.sub(r"""^(["'])(.+)\1$""", r"\2", value)
        conditions.append((find_column(match[1].strip(), columns, "the source"), comparison, value))
    return tuple(conditions)


def level_warnings(conditions: Sequence[tuple[Condition, Sequence[str]]], source: Rows) -> Iterator[str]:
    """Levels that no row has, or that rows spell in several ways. Each comes with its column's published levels."""
    named = [(name, value, levels) for (name, comparison, value), levels in conditions if comparison not in ORDERINGS]

    def visit(block: Rows) -> list[list[list[str]]]:
        columns = [(block.column(name), value) for name, value, _ in named]
        return [[_levels_seen(column, value) for column, value in columns]]

    for (name, value, published), *blocks in zip(named, *source.sum(visit), strict=True) if named else ():
        seen = list(dict.fromkeys(level for block in blocks for level in block))
        alike = [level for level in seen if level_key(level) == level_key(value)]
        if not alike:
            yield f'No source row has "{value}" in "{name}". {suggestion(value, seen) if seen else ""}'.strip()
        elif len(alike) > 1 and value not in alike:
            raise ShiftkitError(
                f'"{name}={value}" could mean any of {listing(alike)} in the source. Spell the level in one way '
                "there, or write it exactly."
            )
        elif others := [level for level in alike if len(alike) > 1 and level not in (value, *published)]:
            yield f'"{value}" in a subgroup does not take in {listing(others)}, which the column "{name}" also has.'


def _levels_seen(column: pd.Series, value: str) -> list[str]:
    if holds_numbers(column) and (are_bands([value]) or column.nunique() > _MOST_LEVELS):
        return [value] if (level_codes(column, [value]) == 0).any() else []
    return factorize(as_published(as_it_reads(column), [value]))[1]
