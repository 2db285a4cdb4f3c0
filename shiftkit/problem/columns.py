"""What the user declared of the columns: their kinds, and their codes for a missing value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.features import LazyEncoder
from shiftkit.data.levels import level_key
from shiftkit.data.missing import EVERY_COLUMN, Codes
from shiftkit.data.places import find_column
from shiftkit.data.sparse import is_packed, stored_like, with_entries
from shiftkit.data.suspects import screen
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.problem.settings import Names
from shiftkit.targets.target import BoundTarget, Target


def named(names: Names, table: Table) -> list[str]:
    if names is None:
        return []
    return [table.find(name) for name in ([names] if isinstance(names, str) else names)]


def declared_kinds(settings: Mapping[str, Any], table: Table) -> tuple[list[str], dict[str, str | None], list[str]]:
    """The columns of categories, of dates with their formats, and of text."""
    categorical, dates, text = (named(settings.get(kind), table) for kind in ("categorical", "dates", "text"))
    for name, count in Counter([*set(categorical), *set(dates), *set(text)]).items():
        if count > 1:
            raise ShiftkitError(f'Name "{name}" in only one of {flag("categorical")}, --dates and --text.')
    formats = settings["dates"].values() if isinstance(settings.get("dates"), Mapping) else [None] * len(dates)
    return categorical, dict(zip(dates, formats, strict=True)), text


def check_coded_columns(codes: Codes, source: Table, target: Target, others: Sequence[Any]) -> None:
    """A column that has codes is the source's, the target's, or a Series of values for the source's rows."""
    for name in codes.keys() - {EVERY_COLUMN}:
        series = [str(values.name) for values in others if getattr(values, "name", None) is not None]
        find_column(name, dict.fromkeys([*source.columns, *target.own_columns(), *series]), source.name)


def screen_target(target: BoundTarget, source: Table, label: str | None, encoder: LazyEncoder) -> None:
    """Warn of suspected codes in the label, the columns of figures and the target's rows. The encoder does the rest."""
    shift = target.shift
    figures = [*getattr(shift.known, "figures", ()), *shift.margins, *target.label_figures]
    published = {level_key(level) for figure in figures for level in figure.level.split("*")}
    done = {*encoder.categorical, *(encoder.fitted.names if encoder.fitted else ())}
    screen(source, [name for name in (*target.columns, label) if name and name not in done], published)
    for rows in shift.sides[1:]:
        screen(rows.table, [column.name for column in rows.encoder.columns if column.is_number], published)


def stored_like_source(target: Any, source: Table) -> Target:
    """Of an array and a wide sparse matrix, the target's rows take the form of the source's."""
    rows = getattr(target, "rows", None)
    alike = stored_like(rows, source.columns)
    return cast(Target, target if alike is rows else replace(target, rows=alike))


def with_published_columns(source: Table, target: Target) -> Table:
    """Of a wide sparse matrix, the columns that have figures are spelt out."""
    figures = getattr(getattr(target, "moments", target), "figures", ())
    if not (figures and isinstance(source, MemoryTable) and is_packed(source.frame.iloc[:, 0])):
        return source
    return MemoryTable(with_entries(source.frame, (figure.subject for figure in figures)), source.name)
