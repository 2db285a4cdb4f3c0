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
from shiftkit.moments.matching import as_it_reads, holds_numbers, level_codes

Condition = tuple[str, str, str]
"""Column, comparison and value."""
ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "==": "="}
_COMPARISON = "<=|>=|!=|==|<>|[=<>≤≥≠]"
_SEPARATOR = r"(?i)(?:&&?|;| and )(?=[^&;=<>≤≥≠]+[=<>≤≥≠])"
"""An ampersand parts conditions only before another comparison: "R&D" is a level."""
_MOST_LEVELS = 10_000
"""A block with more is not searched for other spellings: its column holds measurements."""


def parse_conditions(text: str, columns: Sequence[str], subject: str = "") -> tuple[Condition, ...]:
    """The conditions of a text such as `region=North & age>=65`. `subject` follows the text in a message."""
    conditions = split_conditions(text, subject)
    return tuple(
        (find_column(name, columns, "the source"), comparison, value) for name, comparison, value in conditions
    )


def split_conditions(text: str, subject: str = "") -> list[Condition]:
    """As `parse_conditions`, with each column's name as it is written."""
    conditions = []
    for part in filter(None, re.split(_SEPARATOR, text)):
        condition = _condition(part.strip())
        if condition is None:
            raise ShiftkitError(
                f'Cannot read the condition "{text}"{subject}. Write conditions such as region=North or age>=65, '
                "joined by &."
            )
        conditions.append(condition)
    return conditions


def _condition(text: str) -> Condition | None:
    match = re.fullmatch(rf"(.+?)({_COMPARISON})(.+)", text)
    if match is None:
        return None
    name = match[1].strip()
    comparison = _SPELLINGS.get(match[2], match[2])
    value = match[3].strip()
    if comparison not in ORDERINGS:
        return name, comparison, re.sub(r"""^(["'])(.+)\1$""", r"\2", value)
    edge = parse_band(value)
    if edge is None or edge.low != edge.high or edge.unit not in ((), ("year",)):
        return None
    return name, comparison, repr(edge.low)


def level_warnings(conditions: Sequence[tuple[Condition, Sequence[str]]], source: Rows) -> Iterator[str]:
    """Levels that no row has, or that rows spell in several ways. Each comes with its column's published levels."""
    named = [(name, value, levels) for (name, comparison, value), levels in conditions if comparison not in ORDERINGS]

    def visit(block: Rows) -> list[list[list[str]]]:
        columns = [(block.column(name), value) for name, value, _ in named]
        return [[_levels_seen(column, value) for column, value in columns]]

    if not named:
        return
    for (name, value, published), *blocks in zip(named, *source.sum(visit), strict=True):
        seen = list(dict.fromkeys(level for block in blocks for level in block))
        alike = [level for level in seen if level_key(level) == level_key(value)]
        others = [level for level in alike if level not in (value, *published)]
        if not alike:
            yield f'No source row has "{value}" in "{name}". {suggestion(value, seen) if seen else ""}'.strip()
        elif len(alike) > 1 and value not in alike:
            raise ShiftkitError(
                f'"{name}={value}" could mean any of {listing(alike)} in the source. Spell the level in one way '
                "there, or write it exactly."
            )
        elif len(alike) > 1 and others:
            yield f'"{value}" in a subgroup does not take in {listing(others)}, which the column "{name}" also has.'


def _levels_seen(column: pd.Series, value: str) -> list[str]:
    if holds_numbers(column) and (are_bands([value]) or column.nunique() > _MOST_LEVELS):
        return [value] if (level_codes(column, [value]) == 0).any() else []
    return factorize(as_published(as_it_reads(column), [value]))[1]
