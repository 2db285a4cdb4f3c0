"""Matrices that are dense when they are small or full, and sparse otherwise."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector

AnyMatrix: TypeAlias = Any
"""A NumPy array, or a SciPy sparse array."""

_LEAST_FILLED = 0.2
"""A sparse entry takes an index besides its value, and several times the work. This bounds cost, not any result."""
_SMALL = 200_000
"""Entries. Filling so many takes about as long as setting up a few sparse arrays."""


def suits_dense(filled: float, entries: float) -> bool:
    return entries <= _SMALL or filled >= _LEAST_FILLED * entries


def dense(matrix: AnyMatrix) -> Matrix:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def from_entries(values: Vector, rows: Array, columns: Array, shape: tuple[int, int]) -> AnyMatrix:
    """The matrix with these entries. Those in one place are added up."""
    size = shape[0] * shape[1]
    if suits_dense(len(values), size):
        return np.bincount(rows * shape[1] + columns, values, size).astype(np.float64).reshape(shape)
    return sparse.csc_array((values, (rows, columns)), shape=shape)


def scaled(matrix: AnyMatrix, factors: Vector) -> AnyMatrix:
    """Each row times its factor."""
    if sparse.issparse(matrix):
        return sparse.diags_array(factors) @ matrix
    return matrix * factors[:, None]


def adder(codes: Array, size: int, factors: Vector | None = None) -> AnyMatrix:
    """The matrix that adds up another's rows by their codes, each times its factor."""
    factors = np.ones(len(codes)) if factors is None else factors
    if size == 1:
        return factors[None]
    return sparse.csc_array((factors, codes, np.arange(len(codes) + 1)), shape=(size, len(codes)))


def joined(matrices: Sequence[AnyMatrix], axis: int) -> AnyMatrix:
    """One below the other (axis 0), or side by side."""
    filled = sum(matrix.size for matrix in matrices)
    entries = sum(matrix.shape[0] * matrix.shape[1] for matrix in matrices)
    if suits_dense(filled, entries):
        return np.concatenate([dense(matrix) for matrix in matrices], axis)
    stack = sparse.hstack if axis else sparse.vstack
    return stack([sparse.csr_array(each) for each in matrices], format="csr")
