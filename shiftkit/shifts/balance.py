"""Each variable before weighting, after it, and in the target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.shifts.profiles import Profile, profiles_of
from shiftkit.shifts.shift import Shift

MISSING_LEVEL = "(missing)"
UNKNOWN_LEVEL = "(not in source)"
_SPREAD_ROWS = 10_000  # They give a standard deviation to about 1%.


class _Line(NamedTuple):
    """One mean or share."""

    variable: str
    level: str
    before: float
    after: float
    target: float
    spread: float
    """The standard deviation in which its imbalance is measured."""


def _table(lines: Sequence[_Line], goal: str = "target") -> pd.DataFrame:
    """A gap is an imbalance: the distance of a mean or share from its goal, in the source's standard deviations."""
    columns: dict[str, Any] = {name: [getattr(line, name) for line in lines] for name in _Line._fields}
    for name in ("before", "after", "target", "spread"):
        columns[name] = np.array(columns[name], dtype=np.float64)
    spread = columns.pop("spread")
    for moment in ("before", "after"):
        columns[f"gap_{moment}"] = (columns[moment] - columns[goal]) / np.where(spread > 0, spread, 1.0)
    return pd.DataFrame(columns)


def balance_of_figures(shift: Shift, weights: Vector) -> pd.DataFrame:
    moments = shift.moments
    before, after = _means_of_functions(shift, weights)
    numbers = zip(before, after, moments.goals, _share_spread(before, moments.goals), strict=True)
    lines = [_Line(figure.subject, figure.detail, *line) for figure, line in zip(moments.figures, numbers, strict=True)]
    if moments.numbers:
        sample = shift.source.sample(_SPREAD_ROWS).frame
        for at, term in enumerate(moments.numbers):
            spread = pd.Series(term.values(sample)).std(ddof=0)
            lines[at] = _as_published(lines[at]._replace(spread=spread), term.figure)
    return _table(lines)


def _means_of_functions(shift: Shift, weights: Vector) -> list[Vector]:
    """What the source has for each figure, before weighting and after."""

    def totals(matrix: MomentMatrix, of_cells: Vector) -> Matrix:
        return np.array([matrix.sums(of_cells), matrix.bases(of_cells)])

    def both_totals(matrix: MomentMatrix, of_rows: Vector) -> tuple[Matrix, Matrix]:
        return totals(matrix, matrix.weights), totals(matrix, matrix.of_cells(of_rows))

    before, after = shift.matrices.sum_with(weights, both_totals)
    if not shift.source.in_memory and shift.source.design_weights is not None:
        # In that pass, the weights took the place of the design weights.
        before = shift.matrices.sum(lambda matrix: totals(matrix, matrix.weights))
    goals = shift.moments.goals
    return [goals + sums[1:] / np.where(bases[1:] > 0, bases[1:], np.nan) for sums, bases in (before, after)]


def _as_published(line: _Line, figure: Figure) -> _Line:
    """The reader knows a figure as it was published, not as the mean of its function."""
    if figure.statistic == "sd":
        before, after, target = np.sqrt(np.clip([line.before, line.after, line.target], 0, None))
        return line._replace(before=before, after=after, target=target, spread=before)
    if figure.statistic == "quantile":
        return line._replace(level=f"share below {figure.detail} {figure.value:g}")
    if figure.statistic == "total":
        return line._replace(level="total per head")
    return line


def _share_spread(before: Vector, target: Vector) -> Vector:
    """Pooled with the target's, so that a level that the source lacks has a finite gap."""
    share = np.clip((before + np.where(np.isnan(target), before, target)) / 2, 0, 1)
    return np.sqrt(share * (1 - share))


def _lines(profile: Profile) -> Vector:
    return np.append(profile.values, [profile.missing, profile.unknown])


def _among_known(profile: Profile) -> Profile:
    """The shares among the rows that have a value."""
    if profile.column.levels is None:
        return replace(profile, missing=0.0)
    known = max(1 - profile.missing, 1e-300)
    return replace(profile, values=profile.values / known, missing=0.0, unknown=profile.unknown / known)


def balance_of_features(source: Rows, weights: Vector, rows_of_target: Rows | None = None) -> pd.DataFrame:
    """Without rows to show the target, the weighted source stands for it in the imbalances."""
    before = profiles_of(source)
    after = profiles_of(source.weighted(weights))
    target = profiles_of(rows_of_target) if rows_of_target else [None] * len(before)
    are_cells = rows_of_target is not None and rows_of_target.sampling.counts is not None
    rows = []
    for start, end, goal in zip(before, after, target, strict=True):
        # The copies of cells lack a value as often as the source does, if the cells themselves never do.
        if are_cells and goal and np.isclose(start.missing, goal.missing):
            rows += _rows_of_feature(_among_known(start), _among_known(end), _among_known(goal))
        else:
            rows += _rows_of_feature(start, end, goal)
    return _table(rows, "target" if rows_of_target else "after")


def _rows_of_feature(before: Profile, after: Profile, target: Profile | None) -> list[_Line]:
    """The mean or each level's share, and the shares of missing values and of new levels where there are any."""
    column = before.column
    start = _lines(before)
    goal = np.full(len(start), np.nan) if target is None else _lines(target)
    spreads = _share_spread(start, goal)
    if column.levels is None:
        spreads[0] = column.scale
    levels = [column.line] if column.levels is None else column.levels
    lines = zip([*levels, MISSING_LEVEL, UNKNOWN_LEVEL], start, _lines(after), goal, spreads, strict=True)
    return [
        _Line(column.name, *line) for at, line in enumerate(lines) if at < len(levels) or start[at] > 0 or goal[at] > 0
    ]
