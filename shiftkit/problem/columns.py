"""The columns that a user's arguments name, and what the user declared of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.features import LazyEncoder
from shiftkit.data.levels import level_key
from shiftkit.data.places import match_column
from shiftkit.data.sparse import is_packed, stored_like, with_entries
from shiftkit.data.suspects import screen
from shiftkit.data.tables import MemoryTable, Table, per_row_columns
from shiftkit.moments.figures import Figure
from shiftkit.problem.settings import Names
from shiftkit.targets.target import BoundTarget, Target


def named(names: Names, table: Table) -> list[str]:
    """The table's own names for one column or several."""
    if names is None:
        return []
    listed = names if pd.api.types.is_list_like(names) else [names]
    return [table.find(str(name)) for name in listed]


def own_column(values: Any, table: Table) -> str | None:
    """The column of the table that these per-row values are, by name, if any."""
    if isinstance(values, str):
        return table.find(values)
    if isinstance(values, pd.DataFrame):
        name = values.columns[0] if values.shape[1] == 1 else None
    else:
        name = getattr(values, "name", None)
    return str(name) if name is not None and str(name) in table.columns else None


def copied_column(values: Any, table: Table) -> str | None:
    """As `own_column`, if the values are that column's too. Arithmetic on a Series keeps its name, but not them."""
    name = own_column(values, table)
    if name is None or isinstance(values, str):
        return name
    return name if same_values(per_row_columns(values, table, name)[0], table.column(name)) else None


def same_values(first: pd.Series, second: pd.Series) -> bool:
    """By value and position, whatever the types, and with missing values equal to each other."""
    first = first.reset_index(drop=True)
    second = second.reset_index(drop=True)
    return bool(first.equals(second) or first.astype(object).equals(second.astype(object)))


def declared_kinds(settings: Mapping[str, Any], table: Table) -> tuple[list[str], dict[str, str | None], list[str]]:
    """The columns of categories, of dates with their formats, and of text."""
    categorical = named(settings.get("categorical"), table)
    dates = named(settings.get("dates"), table)
    text = named(settings.get("text"), table)
    for name, count in Counter([*set(categorical), *set(dates), *set(text)]).items():
        if count > 1:
            raise ShiftkitError(f'Name "{name}" in only one of {flag("categorical")}, --dates and --text.')
    if isinstance(settings.get("dates"), Mapping):
        return categorical, dict(zip(dates, settings["dates"].values(), strict=True)), text
    return categorical, dict.fromkeys(dates), text


def figures_in(target: Target) -> Sequence[Figure]:
    """The published figures of a target, or those that came with its rows."""
    return getattr(getattr(target, "moments", target), "figures", ())


def screen_target(target: BoundTarget, source: Table, label: str | None, encoder: LazyEncoder) -> None:
    """Warn of suspected codes in the label, the columns of figures, and the target's rows and labels.

    The encoder does so for the source's features.
    """
    shift = target.shift
    figures = [*getattr(shift.known, "figures", ()), *shift.margins, *target.label_figures]
    published = {level_key(level) for figure in figures for level in figure.level.split("*")}
    done = {*encoder.categorical, *(encoder.fitted.names if encoder.fitted else ())}
    screen(source, [name for name in (*target.columns, label) if name and name not in done], published)
    for rows in shift.sides[1:]:
        screen(rows.table, [column.name for column in rows.encoder.columns if column.is_number], published)
    if target.labelled and label not in encoder.categorical:
        labels = target.labelled.values
        screen(MemoryTable(labels.to_frame(str(labels.name)), "the target"), [str(labels.name)], published)


def warn_of_ignored_figures(settings: Mapping[str, Any], table: Table, target: Target) -> None:
    """Weights that rest on figures alone read no features, so that choosing or declaring features does nothing."""
    variables = {name.strip() for figure in figures_in(target) for name in figure.variable.split("*")}
    published = [name for name in table.columns if match_column(name, variables)]
    if not published:
        return
    ignored = set(named(settings.get("ignore"), table))
    chosen = set(named(settings.get("columns"), table) or table.columns)
    still_met = [name for name in published if name in ignored or name not in chosen]
    if still_met:
        warn(
            f"The weights meet the figures for {listing(still_met)} all the same: {flag('ignore')} and --features "
            "choose among features, not among figures. To do without a figure, take it out of the target."
        )
    declared = [name for kind in ("dates", "text") for name in named(settings.get(kind), table)]
    if idle := [name for name in declared if name not in published]:
        warn(f"The weights rest on the figures alone, so the dates or text of {listing(idle)} play no part in them.")


def stored_like_source(target: Any, source: Table) -> Target:
    """Of an array and a wide sparse matrix, the target's rows take the form of the source's."""
    rows = getattr(target, "rows", None)
    alike = stored_like(rows, source.columns)
    return cast(Target, target if alike is rows else replace(target, rows=alike))


def with_published_columns(source: Table, target: Target) -> Table:
    """Of a wide sparse matrix, the columns that have figures are spelt out."""
    figures = figures_in(target)
    if not (figures and isinstance(source, MemoryTable) and is_packed(source.frame.iloc[:, 0])):
        return source
    return MemoryTable(with_entries(source.frame, (figure.subject for figure in figures)), source.name)
