"""Post-stratification, for a target that is a table of cells."""

import numpy as np
import pandas as pd

from shiftkit.plugin import Matrix, Rows, Vector

_THINLY_HELD = 0.05
"""The most of the target that may be in cells of one source row. By Good and Turing's rule, about as much is then
in cells that are empty by bad luck."""


Cells = tuple[Matrix, Vector]
"""Each cell's values, and the target's share of it over the source's."""


def fit_cells(source: Rows, target: Rows) -> Cells | None:
    """None if the source fills the cells too thinly, or its values are not those of the table."""
    cells, of_target = np.unique(_keys(target), axis=0, return_inverse=True)
    keys = _keys(source)
    of_source = _index(cells).get_indexer(_index(keys))
    listed = (of_source >= 0) & (source.weights > 0)
    wanted = np.bincount(of_target.ravel(), target.weights) / len(target)
    held, n_rows = (np.bincount(of_source[listed], w, len(cells)) for w in (source.weights[listed], None))
    complete = source.weights @ ~np.isinf(keys).any(axis=1)
    if held.sum() <= complete / 2 or wanted[n_rows == 1].sum() > _THINLY_HELD or wanted[n_rows > 0].sum() < 0.5:
        return None
    shares = np.where(n_rows > 0, wanted, 0)
    ratios = shares / shares.sum() * held.sum() / held.clip(1e-300)
    return cells, np.where(n_rows > 0, ratios, ratios.max())


def cell_importance(cells: Cells, rows: Rows) -> Vector:
    """A cell that the table lacks has nobody in it. A row with a missing value may be in any, and keeps its weight."""
    (values, ratios), keys = cells, _keys(rows)
    cell = _index(values).get_indexer(_index(keys))
    return np.where(cell >= 0, ratios[cell], np.isinf(keys).any(axis=1))


def _keys(rows: Rows) -> Matrix:
    """Numbers and level codes, with infinity for a missing value."""
    columns = zip(rows.encoder.columns, rows.cells, strict=True)
    return np.column_stack([np.where(np.isnan(v) if c.levels is None else v == -1, np.inf, v) for c, v in columns])


def _index(keys: Matrix) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(keys.T))
