"""Leads and differences: finding the figures that a user names, and comparing them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing, suggestion
from shiftkit.data.places import find_column
from shiftkit.evaluation.tabulation.cells import Cells
from shiftkit.evaluation.tabulation.levels import find_level, position_of
from shiftkit.evaluation.tabulation.panels import CategoryPanel, Panel
from shiftkit.evaluation.tabulation.request import Pair
from shiftkit.evaluation.tabulation.significance import between_groups, between_leads, between_levels

Positions = tuple[int, ...]
"""Of one line or column of a panel, or of two, the second of which is taken from the first."""


class _Estimate(NamedTuple):
    value: float
    standard_error: float
    low: float
    high: float


class Difference(_Estimate):
    """One figure less another. It unpacks into its value, standard error, and the two ends of its interval.

    Attributes
    ----------
    value, standard_error, low, high : float
    p_value : float
        Two-sided, for the hypothesis that the two figures are equal. NaN if neither shows any variance.
    """

    p_value: float = np.nan

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"Difference({fields}, p_value={self.p_value!r})"


class Contrast(NamedTuple):
    """One row of `Tables.contrasts`."""

    variable: str
    statistic: str
    level: str | None
    by: str | None
    group: str | None
    value: float
    standard_error: float
    low: float
    high: float
    p_value: float
    few_rows: bool


def compared(cells: Cells, lines: Positions, columns: Positions, level: float) -> Difference:
    """A lead, a difference between groups, or the difference between two groups' leads."""
    positions = np.add.outer(np.array(lines) * cells.panel.width, columns)
    if len(lines) == 1:
        inference = between_groups(cells.estimates, positions[:, 0], positions[:, 1])
    elif len(columns) == 1:
        inference = between_levels(cells.estimates, positions[0], positions[1])
    else:
        inference = between_leads(cells.estimates, positions)
    one = inference[0]
    low, high = one.interval(level)
    if cells.estimates.kind == "proportion":
        furthest = positions.size / 2
        low, high = np.clip([low, high], -furthest, furthest).tolist()
    difference = Difference(one.value, one.standard_error, low, high)
    # Where many rows tie at a quantile, it seems to have no error at all.
    if cells.panel.is_compared or (cells.high > cells.low)[positions].all():
        difference.p_value = one.p_value
    return difference


def contrasts_of(
    cells: Sequence[Cells],
    leads: Mapping[str, Sequence[Pair]],
    differences: Mapping[str, Sequence[Pair]],
    level: float,
    min_rows: float,
) -> pd.DataFrame:
    """Each lead for every group, and each difference on every line."""
    rows: dict[tuple[Any, ...], Contrast] = {}
    for each in cells:
        panel = each.panel
        for lines, columns in _wanted(panel, leads, differences):
            groups = [panel.groups[column - 1] for column in columns if column]
            difference = compared(each, lines, columns, level)
            row = Contrast(
                variable=panel.variable.name,
                statistic=panel.statistic,
                level=_name([panel.lines[line] for line in lines]),
                by=panel.by.name if panel.by and groups else None,
                group=_name(groups),
                **difference._asdict(),
                p_value=difference.p_value,
                few_rows=bool(each.few_rows(min_rows)[list(columns)].any()),
            )
            rows.setdefault(row[:5], row)  # Every banner has everybody.
    return pd.DataFrame(list(rows.values()), columns=list(Contrast._fields))


def _name(names: Sequence[str | None]) -> str | None:
    return " − ".join(filter(None, names)) or None


def _wanted(
    panel: Panel, leads: Mapping[str, Sequence[Pair]], differences: Mapping[str, Sequence[Pair]]
) -> Iterator[tuple[Positions, Positions]]:
    pairs_of_lines, pairs_of_columns = pairs_in(panel, leads, differences)
    for columns in pairs_of_columns:
        for line in range(len(panel.lines)):
            yield (line,), columns
    for lines in pairs_of_lines:
        for columns in [*((column,) for column in range(panel.width)), *pairs_of_columns]:
            yield lines, columns


def pairs_in(
    panel: Panel, leads: Mapping[str, Sequence[Pair]], differences: Mapping[str, Sequence[Pair]]
) -> tuple[list[Positions], list[Positions]]:
    """The lines of the panel's leads, and the columns of its differences. A name that it lacks is an error."""
    lines = []
    if isinstance(panel, CategoryPanel):
        lines = [lines_named(panel, pair) for pair in leads.get(panel.variable.name, ())]
    columns = []
    if panel.by:
        for pair in differences.get(panel.by.name, ()):
            columns.append(tuple(1 + find_level(group, panel.groups, panel.by.name) for group in pair))
    return lines, columns


def lines_named(panel: Panel, level: Any) -> Positions:
    """From a level or a net, a pair of them, or None for a number."""
    name = panel.variable.name
    known = [line for line in panel.lines if line is not None]
    if not known:
        if level is not None:
            raise ShiftkitError(f'"{name}" holds numbers, and has no level "{level}".')
        return (0,)
    levels = list(level) if isinstance(level, list | tuple) else [level]
    if level is None or len(levels) not in (1, 2):
        raise ShiftkitError(f'Give one of the levels of "{name}" as level=. {suggestion("", known)}')
    return tuple(find_level(each, known, name) for each in levels)


def columns_named(panel: Panel, groups: Sequence[Any]) -> Positions:
    """None is everybody."""
    return tuple(0 if group is None else 1 + position_of(group, panel.groups) for group in groups)


def find_cells(
    cells: Sequence[Cells], variable: str, groups: Sequence[Any], by: str | None, statistic: str | None, level: Any
) -> Cells:
    """The one panel that has these groups."""
    name = find_column(variable, dict.fromkeys(each.panel.variable.name for each in cells), "these tables")
    own = [each for each in cells if each.panel.variable.name == name]
    if by is not None:
        banners = dict.fromkeys(each.panel.by.name for each in own if each.panel.by)
        by = find_column(by, banners, "the groups of these tables")
        own = [each for each in own if each.panel.by and each.panel.by.name == by]
    if statistic == "mean" and level is not None:
        statistic = "share"  # A category's mean is its shares.
    own = [each for each in own if statistic in (None, each.panel.statistic)]
    named = [group for group in groups if group is not None]
    if not own or (named and not own[0].panel.by):
        raise ShiftkitError(f'These tables have no {statistic or "figure"} of "{name}" by groups.')

    fitting = [each for each in own if all(position_of(group, each.panel.groups) >= 0 for group in named)]
    if not fitting:
        known = dict.fromkeys(group for each in own for group in each.panel.groups)
        raise ShiftkitError(f"No one column has the groups {listing(named)}. There are: {listing(known, 12)}.")
    fitting = [each for each in fitting if isinstance(each.panel, CategoryPanel) == (level is not None)] or fitting
    if not named:
        fitting = list({each.panel.statistic: each for each in fitting}.values())  # Every banner has everybody.
    if len(fitting) > 1:
        raise ShiftkitError(f'Several tables of "{name}" have these groups. Choose one with by= or statistic=.')
    return fitting[0]
