"""Many scores of each row at once, without the zeros that a row has in every group but its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.variance.matrices import AnyMatrix, from_entries, suits_dense


@dataclass(frozen=True)
class Scores:
    """A matrix of rows × columns. Row i has `values[j][i]` in column `j × width + codes[i]`, and 0 in the others."""

    codes: Array
    """A row whose code is `width` has 0 throughout."""
    width: int
    values: Sequence[Vector | None]
    """None stands for ones."""

    @property
    def n_columns(self) -> int:
        return self.width * len(self.values)

    def by_code(self, of_rows: Vector | None) -> Vector:
        """One number a row, added up by code."""
        return np.asarray(np.bincount(self.codes, of_rows, self.width + 1)[:-1], np.float64)

    def sums(self, weights: Vector) -> Vector:
        """The weighted sum of each column."""
        return np.concatenate([self.by_code(times(weights, values)) for values in self.values])

    def products(self, weights: Vector) -> AnyMatrix:
        """Columns × columns: the weighted sum of the product of each two."""
        if self.width == 1:
            rows = self.totals()
            return (rows.T * weights) @ rows
        codes = np.arange(self.width)
        entries, lines, columns = [], [], []
        for first, second in combinations_with_replacement(range(len(self.values)), 2):
            sums = self.by_code(times(times(weights, self.values[first]), self.values[second]))
            for line, column in {(first, second), (second, first)}:
                entries.append(sums)
                lines.append(line * self.width + codes)
                columns.append(column * self.width + codes)
        shape = (self.n_columns, self.n_columns)
        return from_entries(np.concatenate(entries), np.concatenate(lines), np.concatenate(columns), shape)

    def totals(self, weights: Vector | None = None, units: Array | None = None, n_units: int = 0) -> AnyMatrix:
        """Units × columns: the weighted sums within each unit. Left out, each row is a unit."""
        n_rows = len(self.codes)
        if weights is None:
            weights = np.ones(n_rows)
        if units is None:
            units = np.arange(n_rows)
            n_units = n_rows
        size = max(n_units, self.n_columns) * self.n_columns  # Of the totals, or of their products.
        if self.width == 1 or suits_dense(n_rows * len(self.values), size):
            return self._dense_totals(weights, units, n_units)
        kept = np.flatnonzero(self.codes < self.width)
        columns = self.codes[kept, None] + self.width * np.arange(len(self.values))
        entries = np.column_stack([times(weights, values)[kept] for values in self.values])
        places = units[kept].repeat(len(self.values)), columns.ravel()
        return sparse.csr_array((entries.ravel(), places), shape=(n_units, self.n_columns))

    def _dense_totals(self, weights: Vector, units: Array, n_units: int) -> Matrix:
        cells = self.codes * n_units + units
        size = n_units * self.width
        sums = [np.bincount(cells, times(weights, values), size + n_units)[:size] for values in self.values]
        return np.asarray(np.concatenate(sums), np.float64).reshape(-1, n_units).T


def times(weights: Vector, values: Vector | None) -> Vector:
    return weights if values is None else weights * values
