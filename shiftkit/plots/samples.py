"""One variable's values in source and target, from few enough rows for a table of any size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftkit.arrays import Array, Vector, random_positions
from shiftkit.data.rows import Rows
from shiftkit.plots.canvas import Sides
from shiftkit.weights import Weights

SAMPLE_ROWS = 50_000


def drawn(rows: Rows) -> tuple[Array, Vector]:
    """The positions of the rows that plots are drawn from, and their design weights."""
    positions = random_positions(len(rows), SAMPLE_ROWS)
    return positions, np.ones(len(positions)) if rows.design is None else rows.design[positions]


def cells_at(rows: Rows, positions: Array, names: Sequence[str]) -> pd.DataFrame:
    """Some columns at these rising positions. A streamed table then reads no others."""
    return rows.table.only(list(dict.fromkeys(map(rows.table.find, names)))).take(positions)


def numbers_of(found: Weights, variable: str) -> Sides:
    """The values of a numeric variable of the balance table, without the missing ones."""
    shift = found.shift
    positions, design = drawn(shift.source)
    sides = {}
    if shift.kind == "moments":
        term = next(term for term in shift.moments.numbers if term.figure.subject == variable)
        needed = [*term.columns, *(name for name, _, _ in term.subgroup.conditions)]
        names = shift.source.table.columns if term.figure.function else needed
        values = term.numbers(cells_at(shift.source, positions, names))
    else:
        column = next(column for column in shift.source.encoder.columns if column.name == variable)
        values = column.read(cells_at(shift.source, positions, [variable]))
        if shift.kind == "sample":
            theirs, weights = drawn(shift.target)
            sides["Target"] = column.read(cells_at(shift.target, theirs, [variable])), weights
    sides = {"Source": (values, design), "Weighted": (values, found.values[positions]), **sides}
    return {side: (x[np.isfinite(x)], w[np.isfinite(x)]) for side, (x, w) in sides.items()}
