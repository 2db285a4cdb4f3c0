"""Post-stratification, for a target that is a table of cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from shiftkit.plugin import Array, Matrix, Rows, Vector

_THINLY_HELD = 0.05
"""The most of the target that may be in cells of one source row. By Good and Turing's rule, about as much is then
in cells that are empty by bad luck."""
_SWEEPS = 50  # A bound on cost. Raking that starts so near its goal takes a few.

Cells = tuple[Matrix, Vector]
"""Each cell's values, and the target's share of it over the source's."""


def fit_cells(source: Rows, target: Rows, always_known: Collection[str]) -> tuple[Cells, int] | None:
    """The cells' ratios, and how many cells the table has.

    None if the source fills the cells too thinly, or its values are not those of the table. In the features that are
    `always_known`, a missing value is no level of the table.
    """
    may_lack = np.array([column.name in always_known for column in source.encoder.columns])
    target_keys = _keys(target)
    is_cell = ~np.isinf(target_keys[:, may_lack]).any(axis=1)
    if not is_cell.any():
        return None
    cells, cell_of_target = np.unique(target_keys[is_cell], axis=0, return_inverse=True)
    wanted = np.bincount(cell_of_target.ravel(), target.weights[is_cell]) / target.weights[is_cell].sum()

    keys = _keys(source)
    cell_of_source = _index(cells).get_indexer(_index(keys))
    is_listed = (cell_of_source >= 0) & (source.weights > 0)
    held = np.bincount(cell_of_source[is_listed], source.weights[is_listed], len(cells))
    n_rows = np.bincount(cell_of_source[is_listed], minlength=len(cells))
    complete_weight = source.weights @ ~np.isinf(keys).any(axis=1)
    if held.sum() <= complete_weight / 2 or wanted[n_rows == 1].sum() > _THINLY_HELD or wanted[n_rows > 0].sum() < 0.5:
        return None

    shares = np.where(n_rows > 0, wanted, 0)
    ratios = shares / shares.sum() * held.sum() / held.clip(1e-300)
    values = cells
    is_incomplete = np.isinf(keys[:, may_lack]).any(axis=1) & (source.weights > 0)
    if is_incomplete.any():
        partial_cells, cell_of_row = np.unique(keys[is_incomplete], axis=0, return_inverse=True)
        values = np.vstack([cells, partial_cells])
        held = np.r_[held, np.bincount(cell_of_row.ravel(), source.weights[is_incomplete])]
        ratios = _with_incomplete(values, np.isinf(values) & may_lack, held, ratios)
    return (values, np.where(held > 0, ratios, ratios.max())), len(cells)


def _with_incomplete(values: Matrix, lacking: Array, held: Vector, ratios: Vector) -> Vector:
    """The ratios of the table's cells, and then of the source's combinations that lack a value.

    Such rows start at the mean ratio of the cells that they may be in, and together keep their weight. All rows are
    then raked, so that each column has the table's shares among the rows that have a value in it.
    """
    is_cell = ~lacking.any(axis=1)
    of_cells = np.r_[ratios, np.zeros(len(held) - len(ratios))] * held
    weights = of_cells.copy()
    for pattern in np.unique(lacking[~is_cell], axis=0):
        group = _codes(np.where(pattern, 0, values))
        mean_ratios = np.bincount(group, of_cells) / np.bincount(group, held * is_cell).clip(1e-300)
        members = (lacking == pattern).all(axis=1)
        start = mean_ratios[group[members]] * held[members]
        weights[members] = start * held[members].sum() / max(start.sum(), 1e-300)

    levels = [_codes(column[:, None]) for column in values.T]
    for _ in range(_SWEEPS):
        before = weights.copy()
        for level, is_known in zip(levels, ~lacking.T, strict=True):
            goals = np.bincount(level, of_cells) / of_cells.sum()
            reached = np.bincount(level, weights * is_known) / (weights @ is_known)
            weights[is_known] *= (goals / reached.clip(1e-300))[level[is_known]]
        if np.allclose(weights, before, rtol=1e-12, atol=0):
            break
    return np.asarray(weights / held.clip(1e-300))


def cell_importance(cells: Cells, rows: Rows) -> Vector:
    """A cell that the table lacks has nobody in it. A new row with a missing value may be in any, and has 1."""
    values, ratios = cells
    keys = _keys(rows)
    cell = _index(values).get_indexer(_index(keys))
    return np.where(cell >= 0, ratios[cell], np.isinf(keys).any(axis=1))


def _keys(rows: Rows) -> Matrix:
    """Numbers and level codes, with infinity for a missing value."""
    keys = []
    for column, values in zip(rows.encoder.columns, rows.cells, strict=True):
        is_missing = np.isnan(values) if column.levels is None else values == -1
        keys.append(np.where(is_missing, np.inf, values))
    return np.column_stack(keys)


def _codes(keys: Matrix) -> Array:
    return np.asarray(np.unique(keys, axis=0, return_inverse=True)[1].ravel())


def _index(keys: Matrix) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(keys.T))
