"""The totals and subtotals of a published table: checked against its cells, and then left out."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import folded, place

_SURELY = r"(grand |sub-?|row |column )?totals?:?|sum"
TOTAL = rf"{_SURELY}|totals?\b.*|.*\btotal|all|all (?!other).*|both( .*)?|overall|persons|everyone"
"""What a total may be called. Unless it is surely one, its value must show it."""
ROUNDING = 0.015
"""Offices round, or blur, each cell by itself. A level that was left out is seldom so small."""


def is_total(level: str) -> bool:
    """Whether a level is called as a total may be."""
    return bool(re.fullmatch(TOTAL, folded(level)))


def without_totals(
    cells: pd.DataFrame, values: Vector, written: pd.Series, names: Collection[str] | None = None
) -> tuple[Array, bool]:
    """Which entries are no totals, and whether one is the total of all.

    `cells` has a column of levels for each variable. `names` are the levels that may be totals, if not all are that
    are called so. `written` gives each entry's place.
    """
    levels = cells.to_numpy()
    is_empty = (levels == "").any(axis=1)
    if is_empty.any():
        raise ShiftkitError(f"The figures lack a level at {place(written, is_empty)}.")
    if names is None:
        names = list(filter(is_total, pd.unique(levels.ravel())))
    marked = cells.isin(list(names)).to_numpy()

    are_counts = not (values % 1).any() and values.max() >= 50
    slack = ROUNDING * values + are_counts
    while marked.any():
        sums = _sums_of_cells(levels, marked, values)
        wrong = np.flatnonzero(np.abs(sums - values) > slack)
        if not len(wrong):
            break
        at = wrong[marked[wrong].sum(axis=1).argmin()]
        unsure = [level for level in levels[at][marked[at]] if not re.fullmatch(_SURELY, folded(level))]
        if not unsure:
            raise ShiftkitError(
                f"The total at {place(written, np.arange(len(values)) == at)} is {values[at]:,.10g}, but its cells "
                f"add up to {sums[at]:,.10g}. Add the levels that are left out. Percentages must be of the whole table."
            )
        marked = marked & (levels != unsure[0])
    return ~marked.any(axis=1), bool(marked.all(axis=1).any())


def _sums_of_cells(levels: Array, marked: Array, values: Vector) -> Vector:
    """For each total, the sum of the cells that it covers. A cell keeps its own value."""
    codes = np.column_stack([pd.factorize(column)[0] for column in levels.T])
    of_cells = np.where(marked.any(axis=1), 0, values)
    sums = values.copy()
    for summed_over in np.unique(marked[marked.any(axis=1)], axis=0):
        group = np.unique(np.where(summed_over, 0, codes), axis=0, return_inverse=True)[1].ravel()
        totals = (marked == summed_over).all(axis=1)
        sums[totals] = np.bincount(group, of_cells)[group[totals]]
    return sums
