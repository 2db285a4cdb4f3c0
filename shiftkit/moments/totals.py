"""The totals and subtotals of a published table: checked against its cells, and then left out."""

import re

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import folded, place

_SURELY = r"(grand |sub-?|row |column )?totals?:?|sum"
TOTAL = rf"{_SURELY}|totals?\b.*|.*\btotal|all|all (?!other).*|both( .*)?|overall|persons|everyone"
"""What a total may be called. Unless it is surely one, its value must show it."""
_ROUNDING = 0.015
"""Offices round, or blur, each cell by itself. A level that was left out is seldom so small."""


def without_totals(cells: pd.DataFrame, values: Vector, written: pd.Series) -> tuple[Array, bool]:
    """Which entries are no totals, and whether one is the total of all."""
    levels = cells.to_numpy()
    if (empty := (levels == "").any(axis=1)).any():
        raise ShiftkitError(f"The figures lack a level at {place(written, empty)}.")
    is_total = np.vectorize(lambda level: bool(re.fullmatch(TOTAL, folded(level))), otypes=[bool])(levels)
    while is_total.any():
        inner = ~is_total.any(axis=1)
        sums = values.copy()
        for at in np.flatnonzero(~inner):
            sums[at] = values[inner & ((levels == levels[at]) | is_total[at]).all(axis=1)].sum()
        slack = _ROUNDING * values + (0 if (values % 1).any() or values.max() < 50 else 1)
        if not (wrong := np.abs(sums - values) > slack).any():
            break
        at = min(np.flatnonzero(wrong), key=lambda at: is_total[at].sum())
        unsure = [level for level in levels[at][is_total[at]] if not re.fullmatch(_SURELY, folded(level))]
        if not unsure:
            raise ShiftkitError(
                f"The total at {place(written, np.arange(len(values)) == at)} is {values[at]:,g}, but its cells add "
                f"up to {sums[at]:,g}. Add the levels that are left out. Percentages must be of the whole table."
            )
        is_total &= levels != unsure[0]
    return ~is_total.any(axis=1), bool(is_total.all(axis=1).any())
