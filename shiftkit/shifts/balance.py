"""Each variable before weighting, after it, and in the target."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.shifts.profiles import Profile, profiles_of
from shiftkit.shifts.shift import Shift

MISSING_LEVEL, UNKNOWN_LEVEL = "(missing)", "(not in source)"
_SPREAD_ROWS = 10_000  # They give a standard deviation to about 1%.


def _with_gaps(table: pd.DataFrame, goal: pd.Series) -> pd.DataFrame:
    """A gap is the distance of a mean or share from its goal, in the source's standard deviations."""
    spread = table.pop("spread")
    for moment in ("before", "after"):
        table[f"gap_{moment}"] = (table[moment] - goal) / spread.where(spread > 0, 1.0)
    return table


def balance_of_figures(shift: Shift, weights: Vector) -> pd.DataFrame:
    def totals(matrix: MomentMatrix, of_cells: Vector) -> Matrix:
        return np.array([matrix.sums(of_cells), matrix.bases(of_cells)])

    moments, source = shift.moments, shift.source
    table = pd.DataFrame([(f.subject, f.detail) for f in moments.figures], columns=["variable", "level"])
    before, after = shift.matrices.sum_with(
        weights, lambda m, rows: (totals(m, m.weights), totals(m, m.of_cells(rows)))
    )
    if not source.in_memory and source.design_weights is not None:  # In that pass, the weights took their place.
        before = shift.matrices.sum(lambda matrix: totals(matrix, matrix.weights))
    for name, (sums, bases) in (("before", before), ("after", after)):
        table[name] = moments.goals + sums[1:] / np.where(bases[1:] > 0, bases[1:], np.nan)
    table["target"] = moments.goals
    table["spread"] = _share_spread(table["before"], table["target"])
    if moments.numbers:
        sample = shift.source.sample(_SPREAD_ROWS).frame
        table.loc[: len(moments.numbers) - 1, "spread"] = [
            pd.Series(term.values(sample)).std(ddof=0) for term in moments.numbers
        ]
    for at, term in enumerate(moments.numbers):
        # The reader knows a figure as it was published, not as the mean of its function.
        if term.figure.statistic == "sd":
            table.loc[at, ["before", "after", "target"]] **= 0.5
            table.loc[at, "spread"] = table.loc[at, "before"]
        elif term.figure.statistic == "quantile":
            table.loc[at, "level"] = f"share below {term.figure.detail} {term.figure.value:g}"
        elif term.figure.statistic == "total":
            table.loc[at, "level"] = "total per head"
    return _with_gaps(table, table["target"])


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
    table = pd.DataFrame(rows, columns=["variable", "level", "before", "after", "target", "spread"])
    table = table.astype(dict.fromkeys(["before", "after", "target", "spread"], float))
    return _with_gaps(table, table["target" if rows_of_target else "after"])


def _rows_of_feature(before: Profile, after: Profile, target: Profile | None) -> list[tuple[Any, ...]]:
    """The mean or each level's share, and the shares of missing values and of new levels where there are any."""
    column = before.column
    start = _lines(before)
    goal = np.full(len(start), np.nan) if target is None else _lines(target)
    spreads = _share_spread(start, goal)
    if column.levels is None:
        spreads[0] = column.scale
    levels = [column.line] if column.levels is None else column.levels
    lines = zip([*levels, MISSING_LEVEL, UNKNOWN_LEVEL], start, _lines(after), goal, spreads, strict=True)
    return [(column.name, *line) for at, line in enumerate(lines) if at < len(levels) or start[at] > 0 or goal[at] > 0]
