"""What the user says of a published table: its variables, and which place and which part of it are the target."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.levels import level_key
from shiftkit.data.numbers import as_text
from shiftkit.data.places import folded, match_column, origin_of
from shiftkit.moments.bands import bands_or_none, parse_band
from shiftkit.moments.conditions import ORDERINGS, Condition, split_conditions
from shiftkit.moments.figures import Figure, ShareTable, grouped
from shiftkit.moments.matching import holds_numbers

MOST_LISTED = 60
"""Places or levels in a message: enough for the states of a country."""


def chosen_place(places: Sequence[str], wanted: str | None, file: str) -> str:
    """The place with this name, or the only one whose name holds it. A table may leave its one place unnamed."""
    if not any(places):
        return ""
    exact = [name for name in places if wanted is None or folded(name) == folded(wanted)]
    fitting = exact or [name for name in places if folded(wanted or "") in folded(name)]
    if len(fitting) == 1:
        return fitting[0]
    fault = f"{len(fitting):,} places" if fitting else "no place"
    fault += f' that "{wanted}" could mean' if wanted else ""
    raise ShiftkitError(
        f"{file} has {fault}. Choose one with {flag('place')}: {listing(fitting or places, MOST_LISTED)}."
    )


def of_place(frame: pd.DataFrame, wanted: str) -> pd.DataFrame:
    """A plain table's figures for one place, which names a column of figures, or the rows in a column of places."""
    first, *others = frame.columns
    if column := match_column(wanted, others):
        labels = [first, *(name for name in others if not holds_numbers(frame[name]))]
        return frame[[*labels, column]].set_axis([*labels, "value"], axis=1)
    for name in frame.columns:
        is_there = (as_text(frame[name]).map(level_key) == level_key(wanted)).to_numpy(bool)
        if is_there.any() and len(others) > 1 and folded(name) not in ("level", "value"):
            return frame[is_there].drop(columns=name)
    warn(f'{origin_of(frame).file or "The table"} does not name the place "{wanted}", so all of it was used.')
    return frame


def with_variable(figures: Sequence[Figure], variable: str, file: str) -> list[Figure]:
    """The figures of a plain table, under the name of the source's column."""
    own = list(dict.fromkeys(figure.variable for figure in figures if figure.statistic != "population"))
    if len(own) != 1:
        raise ShiftkitError(f'{file} names its own variables, {listing(own)}. Give it without "{variable}".')
    n_parts = own[0].count("*") + 1
    if variable.count("*") + 1 != n_parts:
        example = "*".join("abcdefgh"[:n_parts])
        raise ShiftkitError(
            f'"{variable}" does not fit {file}, whose cells have {n_parts} level{"s" * (n_parts > 1)} each, as in '
            f'"{figures[0].level}". Name them as in {example}, or choose a place with {flag("place")}.'
        )
    return [replace(figure, variable=variable) if figure.variable == own[0] else figure for figure in figures]


def in_universe(figures: Sequence[Figure], universe: str, file: str) -> list[Figure]:
    """The cells that meet conditions such as `age>=18`. Counts stay counts, and shares become those of the rest."""
    conditions = split_conditions(universe, f" of {flag('universe')}")
    result = []
    uncut = []
    for entry in grouped(figures):
        if not isinstance(entry, ShareTable):
            uncut += [] if entry.statistic == "missing" else [entry.subject or entry.statistic]
            result.append(entry)
            continue
        kept = list(entry.figures)
        for condition in conditions:
            if name := match_column(condition[0], entry.figures[0].cell):
                inside = _levels_inside([figure.cell[name] for figure in entry.figures], condition)
                kept = [figure for figure in kept if figure.cell[name] in inside]
            else:
                uncut.append(entry.subject)
        result += _as_given(kept, entry, universe)
    if uncut:
        warn(
            f'In {file}, {listing(dict.fromkeys(uncut))} cannot be cut to "{universe}", and was used as it stands. '
            "If it has that variable under another name, give yours with --moments VARIABLE=FILE (variable= in Python)."
        )
    return result


def _as_given(kept: Sequence[Figure], table: ShareTable, universe: str) -> Sequence[Figure]:
    if not any(figure.value for figure in kept):
        raise ShiftkitError(f'Nobody in the table of "{table.subject}" meets "{universe}". Check {flag("universe")}.')
    if table.size is None:
        return table.with_figures(kept).figures
    return [replace(figure, statistic="count", value=round(figure.value * table.size, 6)) for figure in kept]


def _levels_inside(cells: Sequence[str], condition: Condition) -> set[str]:
    name, comparison, value = condition
    levels = list(dict.fromkeys(cells))
    if comparison not in ORDERINGS:
        alike = {level for level in levels if level_key(level) == level_key(value)}
        if not alike:
            raise ShiftkitError(f'"{name}" has no level "{value}" in the figures, only {listing(levels, MOST_LISTED)}.')
        return alike if comparison == "=" else set(levels) - alike

    # Bands of whole years end just short of the next, and so does "up to 64".
    edge = float(value) + (comparison in ("<=", ">") and float(value).is_integer())
    below = parse_band(f"< {edge}")
    above = parse_band(f">= {edge}")
    inside = set()
    for level, band in zip(levels, bands_or_none(levels) or map(parse_band, levels), strict=True):
        if not (band and below and above) or (band.overlaps(below) and band.overlaps(above)):
            raise ShiftkitError(f'The level "{level}" of "{name}" does not lie on one side of {float(value):g}.')
        if band.overlaps(below) == comparison.startswith("<"):
            inside.add(level)
    return inside
