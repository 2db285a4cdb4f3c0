"""The moment functions of a whole table, block by block."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, TypeVar

import numpy as np

from shiftkit.base.arrays import Vector
from shiftkit.data.rows import Rows, total
from shiftkit.moments.functions import MomentFunctions
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.parallel.tasks import run

T = TypeVar("T")
_BLOCK_NUMBERS = 700_000
"""Larger blocks make temporary arrays that must be fetched from the system on every pass."""
_FEW_ROWS = 90_000  # One and a half times the sample on which the solver would start.


class MomentMatrices:
    """The matrices of all blocks of some rows: built once if the rows are in memory, else on every pass."""

    def __init__(self, functions: MomentFunctions, rows: Rows) -> None:
        self.functions = functions
        self.rows = rows
        self._blocks: list[tuple[slice, MomentMatrix]] = []
        self._change: Callable[[MomentMatrix], MomentMatrix] = _unchanged
        self._skips_rows: bool | None = None
        if not rows.in_memory:
            return
        whole = _matrix(functions, len(rows), rows)
        self._skips_rows = whole.skips_rows
        size = max(1000, _BLOCK_NUMBERS // max(30, len(functions.numbers)))
        spans = [slice(start, start + size) for start in range(0, len(rows), size)]
        if whole.cell_of_row is not None:
            self._blocks = [(slice(None), whole)]
        else:
            self._blocks = [(span, whole.part(span)) for span in spans]

    @property
    def is_small(self) -> bool:
        """Whether a pass costs too little for a start on a sample to pay."""
        return len(self._blocks) == 1 or (self.rows.in_memory and len(self.rows) <= _FEW_ROWS)

    @property
    def skips_rows(self) -> bool:
        """Whether any figure leaves out some row. Every pass notes it, so that a file is not read for this alone."""
        if self._skips_rows is None:
            self.sum(lambda _: 0)
        return bool(self._skips_rows)

    def changed(self, change: Callable[[MomentMatrix], MomentMatrix]) -> "MomentMatrices":
        """The same rows, on which `sum` sees `change(matrix)`."""
        result = copy(self)
        result._blocks = [(span, change(matrix)) for span, matrix in self._blocks]
        result._change = change
        return result

    def sum(self, function: Callable[[MomentMatrix], Any]) -> Any:
        """The sum of `function(matrix)` over the blocks."""
        return self.sum_with(None, lambda matrix, _: function(matrix))

    def sum_with(self, values: Vector | None, function: Callable[[MomentMatrix, Vector], Any]) -> Any:
        """The sum of `function(matrix, v)`, with v the block's share of one number a row."""
        if self._blocks:
            none = np.empty(0)
            return total(self._each(lambda span, matrix: function(matrix, none if values is None else values[span])))
        # Named apart, so that the tasks do not carry the table to the workers.
        functions = self.functions
        n_rows = len(self.rows)
        change = self._change

        def visit(block: Rows) -> tuple[bool, Any]:
            matrix = _matrix(functions, n_rows, block)
            return matrix.skips_rows, function(change(matrix), block.weights)

        if values is None:
            return total(self._noted(self.rows.each(visit)))
        # The values travel to the workers in place of the design weights.
        return self.rows.weighted(values).sum(lambda block: function(functions.matrix(block.frame), block.weights))

    def _noted(self, results: Iterator[tuple[bool, T]]) -> Iterator[T]:
        for skips_rows, result in results:
            self._skips_rows = self._skips_rows or skips_rows
            yield result

    def map(self, function: Callable[[MomentMatrix], Vector]) -> Vector:
        """`function(matrix)`, one number a cell, for every row."""
        functions = self.functions

        def of_rows(matrix: MomentMatrix) -> Vector:
            return matrix.of_rows(function(matrix))

        if self._blocks:
            parts = list(self._each(lambda _, matrix: of_rows(matrix)))
            return parts[0] if len(parts) == 1 else np.concatenate(parts)
        return self.rows.map(lambda block: of_rows(functions.matrix(block.frame)))

    def _each(self, function: Callable[[slice, MomentMatrix], T]) -> Iterator[T]:
        if self.is_small:
            return (function(*block) for block in self._blocks)
        return run([partial(function, *block) for block in self._blocks], self.rows.n_jobs, threads=True)


def _unchanged(matrix: MomentMatrix) -> MomentMatrix:
    return matrix


def _matrix(functions: MomentFunctions, n_rows: int, block: Rows) -> MomentMatrix:
    weights = np.full(len(block), 1 / n_rows) if block.design_weights is None else block.design_weights / n_rows
    matrix = functions.matrix(block.frame, weights)
    return matrix if functions.numbers else matrix.merged()
