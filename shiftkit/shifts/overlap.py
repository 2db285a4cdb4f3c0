"""How much of the target lies where the source has no rows. No weights can mend that part."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.levels import UNKNOWN, factorize
from shiftkit.data.rows import Rows
from shiftkit.shifts.regions import beyond_chance, empty_regions, sizes_given
from shiftkit.shifts.shift import Shift
from shiftkit.shifts.units import Units, counting_positions, independent_rows, lone_share, part_of

_MARGIN = 0.1
"""Part of the source's range that a value may lie beyond it and still count as covered."""
NOTABLE = 0.05  # By convention, a twentieth is worth a warning,
_HOPELESS = 0.99  # and next to all an error.
_MINOR = 0.2  # A cause that is smaller than this beside another is not named.
_SEARCHED_ROWS = 3000  # On each side. So many rows measure a share to within about 0.01.
_SEARCHED_CELLS = 600_000  # A bound on cost: rows times encoded columns.


@dataclass(frozen=True)
class Overlap:
    """The share of the target that no source row stands for, if the target shows it."""

    share: float | None = None
    columns: list[str] = field(default_factory=list)
    """Where that part lies. Empty if the luck of the draw explains it."""


def overlap_of_figures(shift: Shift, balance: pd.DataFrame) -> Overlap:
    """The largest share that the figures of one variable give to levels that the source lacks."""
    shares = balance[[figure.statistic == "share" for figure in shift.moments.figures]]
    empty = shares["target"].where(shares["before"] < 1e-12, 0).groupby(shares["variable"]).sum()
    return Overlap(float(empty.max()), [empty.idxmax()] if empty.max() else []) if len(empty) else Overlap()


def overlap_of_rows(shift: Shift) -> Overlap:
    """Levels, ranges and combinations that the source lacks. Warns of them, and refuses if that is all the target."""
    columns = shift.source.encoder.columns
    names = [column.name for column in columns]
    reach = _reach(shift.source)
    most = int(np.clip(_SEARCHED_CELLS // len(shift.source.features), 200, _SEARCHED_ROWS))
    source, target = (part_of(side, counting_positions(side, most, shift.seed)) for side in shift.sides)

    in_any, by_column, new_levels = shift.target.sum(partial(_totals, reach, np.ones(len(names), bool)))
    shares = by_column / len(shift.target)
    sure = _sure(shift, source, target, shares)
    # A few values beyond the range are to be expected, and over many columns they add up.
    counted = sure | np.array([column.levels is not None for column in columns]) | (shares > _HOPELESS)
    if not shares[counted].any():
        in_any = 0.0
    elif shares[~counted].any():
        in_any = shift.target.sum(partial(_totals, reach, counted))[0]
    in_columns = float(in_any / len(shift.target))
    is_large = counted & (shares >= _MINOR * shares[counted].max(initial=0))
    worst = [at for at in np.argsort(-shares, kind="stable") if is_large[at]]
    if in_columns > _HOPELESS:
        where = listing(dict.fromkeys(names[at] for at in worst))
        raise ShiftkitError(
            f"The target lies wholly outside the source in {where}, so no weights can "
            f"stand for it. Check the units and spellings in both, or leave such columns out with {flag('ignore')}."
        )
    for name in dict.fromkeys(name for name, _ in new_levels):
        only = listing(sorted({level for owner, level in new_levels if owner == name}))
        share = shares[names.index(name)]
        warn(f'In "{name}", only the target has {only}: no source row stands for {share:.2%} of it.')

    in_combinations, combined = _in_combinations(source, target, reach, counted, shift.seed)
    blamed = [names[at] for at in worst if sure[at] and shares[at] > _MINOR * in_combinations]
    if in_combinations > _MINOR * in_columns:
        blamed = blamed + combined
    result = Overlap(share=min(in_columns + in_combinations, 1.0), columns=list(dict.fromkeys(blamed)))
    if result.columns and in_columns + in_combinations > NOTABLE:
        where = listing(result.columns)
        if len(combined) > 1 and in_combinations > in_columns:
            where = f"combinations of {where} that the source lacks"
        warn(f"About {result.share:.0%} of the target lies outside the source, in {where}. Weights cannot mend that.")
    return result


def _in_combinations(
    source: Rows, target: Rows, reach: list[Array], counted: Array, seed: int
) -> tuple[float, list[str]]:
    """The further share that no single column shows, and its columns."""
    outside = np.zeros(len(target), bool)
    usable = np.ones(len(target), bool)
    for at, (column, cells) in enumerate(zip(target.encoder.columns, target.cells, strict=True)):
        beyond = _outside(reach[at], cells)
        outside |= beyond & counted[at]
        # The encoding has no place for a new level, nor for a missing value in a column that the source has in full.
        usable &= ~beyond if column.levels is not None else ~np.isnan(cells) | (column.missing > 0)
    if not usable.any():
        return 0.0, []
    past, names = empty_regions(source, part_of(target, np.flatnonzero(usable)), seed)
    return float((target.weights * ~outside)[usable] @ past / target.weights.sum()), names


def _sure(shift: Shift, source: Rows, target: Rows, shares: Vector) -> Array:
    """For each column, whether more of the target is outside it than the luck of the draw explains."""
    sure = np.zeros(len(shares), bool)
    features = np.array(source.features)
    if shares.any():
        units = Units.of(source, target)
        whole = [independent_rows(s.sampling) for s in (shift.source, shift.target)]
        for at in np.flatnonzero(shares):
            sizes = (whole[0], whole[1])
            columns = features == source.encoder.columns[at].name
            if units.clustered:
                sizes = sizes_given(units, source.X[:, columns], target.X[:, columns])
            of_levels = source.encoder.columns[at].levels is not None
            usual = lone_share(units.source, source.cells[at]) if of_levels else 0.0
            sure[at] = beyond_chance(shares[at], usual, sizes, len(shares))
    return sure


def _extremes(block: Rows) -> list[Array]:
    result = []
    for column, cells in zip(block.encoder.columns, block.cells, strict=True):
        cells = cells[block.weights > 0]
        if column.levels is None:
            result.append(np.array([np.nanmax(side, initial=-np.inf) for side in (-cells, cells)]))
        else:
            result.append(np.bincount(cells - UNKNOWN, minlength=len(column.levels) + 2) > 0)
    return result


def _reach(source: Rows) -> list[Array]:
    """For each column, among rows that have design weight: minus the least and the most, or which codes occur."""
    if source.design_weights is not None and not source.design_weights.all():
        return [np.max(blocks, axis=0) for blocks in zip(*source.each(_extremes), strict=True)]
    return [
        np.array([-c.low, c.high] if c.levels is None else [False, c.missing > 0, *[True] * len(c.levels)])
        for c in source.encoder.columns
    ]


def _outside(reach: Array, cells: Array) -> Array:
    if reach.dtype == bool:
        return np.asarray(~reach[cells - UNKNOWN])
    slack = _MARGIN * reach.sum() + 1e-6 * np.abs(reach).max() if np.isfinite(reach).all() else 0
    return np.asarray((cells < -reach[0] - slack) | (cells > reach[1] + slack))


def _totals(reach: list[Array], counted: Array, block: Rows) -> tuple[float, Vector, list[tuple[str, str]]]:
    """Weight outside in any column that counts, weight outside in each, and the levels that only the target has."""
    weights = block.weights
    anywhere = np.zeros(len(block), dtype=bool)
    shares = []
    levels = []
    for at, (column, cells) in enumerate(zip(block.encoder.columns, block.cells, strict=True)):
        outside = _outside(reach[at], cells) & (weights > 0)
        anywhere |= outside & counted[at]
        shares.append(weights[outside].sum())
        if column.levels is not None and outside.any():
            seen = factorize(block.column(column.name)[outside])[1] or ["(missing)"]
            levels += [(column.name, level) for level in seen[:20]]
    return weights[anywhere].sum(), np.array(shares), levels
