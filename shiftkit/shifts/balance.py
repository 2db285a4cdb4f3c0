"""Each variable before weighting, after it, and in the target."""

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


def balance_of_features(source: Rows, weights: Vector, rows_of_target: Rows | None = None) -> pd.DataFrame:
    """Without rows to show the target, the weighted source stands for it in the gaps."""
    before, after = profiles_of(source), profiles_of(source.weighted(weights))
    target = profiles_of(rows_of_target) if rows_of_target else [None] * len(before)
    rows = []
    for first, second, goal in zip(before, after, target, strict=True):
        column, start = first.column, _lines(first)
        end = np.full(len(start), np.nan) if goal is None else _lines(goal)
        spreads = _share_spread(start, end)
        if column.levels is None:
            spreads[0] = column.scale
        levels = [*([column.line] if column.levels is None else column.levels), MISSING_LEVEL, UNKNOWN_LEVEL]
        for at, line in enumerate(zip(levels, start, _lines(second), end, spreads, strict=True)):
            if at < len(levels) - 2 or start[at] > 0 or end[at] > 0:
                rows.append((column.name, *line))
    table = pd.DataFrame(rows, columns=["variable", "level", "before", "after", "target", "spread"])
    table = table.astype(dict.fromkeys(["before", "after", "target", "spread"], float))
    return _with_gaps(table, table["target" if rows_of_target else "after"])
