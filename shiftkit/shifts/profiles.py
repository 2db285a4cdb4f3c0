"""Weighted means and shares of every feature, summed over blocks."""

from dataclasses import dataclass

import numpy as np

from shiftkit.base import limits
from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.encoding import Column
from shiftkit.data.levels import UNKNOWN
from shiftkit.data.rows import Rows
from shiftkit.moments.banded import OUTSIDE
from shiftkit.moments.figures import Figure


@dataclass(frozen=True)
class Profile:
    """One feature in one set of rows."""

    column: Column
    values: Vector
    """The mean, or the share of each level."""
    missing: float
    unknown: float
    """Share of levels that the source lacks."""


def _totals(block: Rows) -> tuple[Vector, ...]:
    """For each feature: the weight of unknown levels, of missing cells, and then of each level."""
    weights = block.weights
    result = []
    for column, cells in zip(block.encoder.columns, block.cells, strict=True):
        if column.levels is None:
            is_missing = np.isnan(cells)
            centred = np.where(is_missing, 0, cells - column.mean)
            result.append(np.array([0, weights[is_missing].sum(), weights.sum(), weights @ centred]))
        else:
            result.append(np.bincount(cells - UNKNOWN, weights, len(column.levels) + 2))
    return tuple(result)


def profiles_of(rows: Rows) -> list[Profile]:
    """The profile of each feature under the rows' weights."""
    result = []
    for column, totals in zip(rows.encoder.columns, rows.sum(_totals), strict=True):
        if column.levels is None:
            _, missing, total, centred = totals
            mean = column.mean + centred / (total - missing) if total > missing * (1 + 1e-12) else np.nan
            result.append(Profile(column, np.array([mean]), missing / total, 0.0))
        else:
            unknown, missing, *shares = totals / totals.sum()
            result.append(Profile(column, np.array(shares), missing, unknown))
    return result


def figures_of(rows: Rows) -> list[Figure]:
    """Means, and shares among the known levels."""
    if (lines := rows.encoder.n_lines) > limits.ENCODED_COLUMNS:
        raise ShiftkitError(
            f"The rows have {lines:,} means and shares to match; the limit is {limits.ENCODED_COLUMNS:,}. "
            f"Leave columns out with {flag('ignore')}, or use the default weights."
        )
    figures = []
    for profile in profiles_of(rows):
        column = profile.column
        name = column.name
        levels = column.levels
        total = float(profile.values.sum())
        if levels is None and np.isfinite(total) and not column.score:
            name = name if column.line == "mean" else f"{name}: {column.line}"
            figures.append(Figure(name, "mean", total, function=column if column.reader else None))
        elif levels and total > 0:
            shares = zip(levels, (profile.values / total).tolist(), strict=True)
            figures += [Figure(name, "share", share, level) for level, share in shares if level != OUTSIDE]
    return figures
