"""Many scores of each row at once, without the zeros that a row has in every group but its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector

AnyMatrix: TypeAlias = Any
"""A NumPy array, or a SciPy sparse array."""

_SPARSEST = 0.2
"""The part of a matrix that must be filled for dense arithmetic to be the faster, as timed on blocks of rows."""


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

    def totals(self, weights: Vector | None = None, units: Array | None = None, n_units: int = 0) -> AnyMatrix:
        """Units × columns: the weighted sums within each unit. Left out, each row is a unit."""
        n_rows, width = len(self.codes), self.width
        weights = np.ones(n_rows) if weights is None else weights
        units, n_units = (np.arange(n_rows), n_rows) if units is None else (units, n_units)
        if n_rows >= _SPARSEST * n_units * width:
            cells, size = self.codes * n_units + units, n_units * width
            sums = [np.bincount(cells, times(weights, values), size + n_units)[:size] for values in self.values]
            return np.concatenate(sums).reshape(-1, n_units).T
        kept = np.flatnonzero(self.codes < width)
        columns = self.codes[kept, None] + width * np.arange(len(self.values))
        entries = np.column_stack([times(weights, values)[kept] for values in self.values])
        places = units[kept].repeat(len(self.values)), columns.ravel()
        return sparse.csr_array((entries.ravel(), places), shape=(n_units, self.n_columns))


def times(weights: Vector, values: Vector | None) -> Vector:
    return weights if values is None else weights * values


def scaled(matrix: AnyMatrix, factors: Vector) -> AnyMatrix:
    """Each row times its factor."""
    return sparse.diags_array(factors) @ matrix if sparse.issparse(matrix) else matrix * factors[:, None]


def adder(codes: Array, size: int) -> AnyMatrix:
    """The matrix that adds up another's rows by their codes."""
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(size, len(codes)))


def dense(matrix: AnyMatrix) -> Matrix:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def joined(matrices: Sequence[AnyMatrix], axis: int) -> AnyMatrix:
    """One below the other (axis 0) or side by side, in the form that suits how full they are."""
    filled = sum(matrix.size for matrix in matrices)
    if filled >= _SPARSEST * sum(matrix.shape[0] * matrix.shape[1] for matrix in matrices):
        return np.concatenate([dense(matrix) for matrix in matrices], axis)
    return (sparse.hstack if axis else sparse.vstack)([sparse.csr_array(each) for each in matrices], format="csr")
