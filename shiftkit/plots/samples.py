"""One variable's values in source and target, from few enough rows for a table of any size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector, random_positions
from shiftkit.data.rows import Rows
from shiftkit.plots.canvas import Sides
from shiftkit.weighing.result import Weights

SAMPLE_ROWS = 50_000  # A bar's height is then known to about 2%.


def drawn(rows: Rows) -> tuple[Array, Vector]:
    """The positions of the rows that plots are drawn from, and their design weights."""
    positions = random_positions(len(rows), SAMPLE_ROWS)
    return positions, np.ones(len(positions)) if rows.design_weights is None else rows.design_weights[positions]


def cells_at(rows: Rows, positions: Array, names: Sequence[str]) -> pd.DataFrame:
    """Some columns at these rising positions. A streamed table then reads no others."""
    return rows.table.only(list(dict.fromkeys(map(rows.table.find, names)))).take(positions)


def numbers_of(weighing: Weights, variable: str) -> Sides:
    """The values of a numeric variable of the balance table, without the missing ones."""
    described, sides = weighing.target.variable(variable), {}
    assert described.read is not None
    for side, rows in zip(("Source", "Target"), weighing.shift.sides, strict=False):
        positions, weights = drawn(rows)
        sides[side] = described.read(cells_at(rows, positions, described.needed or described.columns)), weights
        if side == "Source":
            sides["Weighted"] = sides[side][0], weighing.values[positions]
    return {side: (x[np.isfinite(x)], w[np.isfinite(x)]) for side, (x, w) in sides.items()}
