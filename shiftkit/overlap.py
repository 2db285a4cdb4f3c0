"""How much of the target lies where the source has no rows. No weights can mend that part."""

import numpy as np

from shiftkit.arrays import Array, Matrix, Vector
from shiftkit.data.encoding import Column
from shiftkit.data.levels import MISSING, UNKNOWN, factorize
from shiftkit.data.rows import Rows
from shiftkit.errors import ShiftkitError, flag, listing, warn
from shiftkit.shift import Shift

_MARGIN = 0.1
"""Part of the source's range that a value may lie beyond it and still count as covered."""
_NOTABLE, _HOPELESS = 0.05, 0.99
_NEIGHBOUR_ROWS = 600


def _outside(column: Column, cells: Array) -> Array:
    if column.levels is not None:
        return np.asarray((cells == UNKNOWN) | ((cells == MISSING) & (column.missing == 0)))
    slack = _MARGIN * (column.high - column.low) + 1e-6 * max(abs(column.low), abs(column.high))
    return np.asarray((cells < column.low - slack) | (cells > column.high + slack))


def _totals(block: Rows) -> tuple[float, Vector, list[tuple[str, str]]]:
    """Weight outside in any column, weight outside in each, and the levels that only the target has."""
    weights, anywhere = block.weights, np.zeros(len(block), dtype=bool)
    shares, levels = [], []
    for column, cells in zip(block.encoder.columns, block.cells, strict=True):
        outside = _outside(column, cells)
        anywhere |= outside
        shares.append(weights[outside].sum())
        if column.levels is not None and outside.any():
            seen = factorize(block.column(column.name)[outside])[1] or ["(missing)"]
            levels += [(column.name, level) for level in seen[:20]]
    return weights[anywhere].sum(), np.array(shares), levels


def _nearest(rows: Matrix, others: Matrix, *, skip_self: bool = False) -> Vector:
    squares = (rows**2).sum(axis=1)[:, None] - 2 * rows @ others.T + (others**2).sum(axis=1)
    if skip_self:
        np.fill_diagonal(squares, np.inf)
    return np.asarray(np.sqrt(squares.min(axis=1).clip(0)))


def _far_from_source(shift: Shift) -> float:
    """Share of the target in a gap between source rows, which the range of no single column shows."""
    small = shift.sample(_NEIGHBOUR_ROWS)
    source, target = small.source.X, small.target.X
    if len(source) < 50:
        return 0.0
    reach = 2 * np.quantile(_nearest(source, source, skip_self=True), 0.99) + 1e-3
    return float(np.mean(small.target.weights * (_nearest(target, source) > reach)))


def uncovered_share(shift: Shift) -> float:
    """The share of a Sample that no source row stands for. Warns of it, and refuses if that is all of it."""
    target = shift.target
    anywhere, by_column, levels = target.sum(_totals)
    shares = dict(zip(target.encoder.names, by_column / len(target), strict=True))
    share = float(anywhere / len(target))
    worst = [name for name in sorted(shares, key=lambda name: -shares[name]) if shares[name] > share / 5]
    if share > _HOPELESS:
        raise ShiftkitError(
            f"The target lies wholly outside the source in {listing(worst)}, so no weights can stand for it. "
            f"Check the units and spellings in both, or leave such columns out with {flag('ignore')}."
        )
    for name in dict.fromkeys(name for name, _ in levels):
        only = listing(sorted({level for owner, level in levels if owner == name}))
        warn(f'In "{name}", only the target has {only}: no source row stands for {shares[name]:.2%} of it.')
    if share > _NOTABLE:
        warn(f"{share:.0%} of the target lies outside the source, in {listing(worst)}. Weights cannot mend that.")
    elif (far := _far_from_source(shift)) > _NOTABLE:
        warn(
            f"About {far:.0%} of the target lies far from every source row, in combinations of "
            f"{listing(shares)} that the source lacks. Weights cannot mend that."
        )
        return far
    return share
