"""Rows as a weight estimator sees them: typed, encoded on demand, and summed block by block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector, random_positions
from shiftkit.base.errors import ContractError, ShiftkitError
from shiftkit.data.computed import Computed, evaluated
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.features import LazyEncoder
from shiftkit.data.labels import read_label
from shiftkit.data.missing import Codes
from shiftkit.data.places import column_of
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, Part, Table
from shiftkit.parallel.tasks import run

T = TypeVar("T")


class Rows:
    """Source, target or new rows.

    `X`, `frame` and `y` hold every row at once. `sum`, `map` and `sample` work at any size, and spread
    over cores or a cluster.
    """

    def __init__(
        self,
        table: Table,
        encoder: Encoder | LazyEncoder,
        weights: Sampling | Vector | None = None,
        label: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.table = table
        self._encoder = encoder
        self.sampling = weights if isinstance(weights, Sampling) else Sampling(len(table), weights)
        """How the rows were drawn."""
        self.label = label
        """The label's column in `frame`, if the estimator may read it."""
        self.n_jobs = n_jobs
        self._pending: Computed | None = None
        self.held_out: dict[int, Vector] = {}
        """By a score's position in the encoder, its cross-fitted values, or NaN for rows that it never saw."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def design_weights(self) -> Vector | None:
        """The design weights, or None if there are none."""
        return self.sampling.weights

    design = design_weights  # Its name in 0.1.

    @property
    def in_memory(self) -> bool:
        return isinstance(self.table, MemoryTable)

    @property
    def encoder(self) -> Encoder:
        return self._encoder if isinstance(self._encoder, Encoder) else self._encoder()

    @property
    def fitted_encoder(self) -> Encoder | None:
        """The encoder, if anything has needed it so far."""
        return self._encoder if isinstance(self._encoder, Encoder) else self._encoder.fitted

    @property
    def missing_codes(self) -> Codes | None:
        return self._encoder.missing

    @property
    def recodes(self) -> Any:
        return self._encoder.recode

    @property
    def features(self) -> list[str]:
        """For each column of `X`, the name of the column that it came from."""
        return self.encoder.features

    @property
    def frame(self) -> pd.DataFrame:
        """The cells as they came."""
        return self.table.load()

    @cached_property
    def cells(self) -> list[Array]:
        """Each feature's numbers or level codes."""
        return self.encoder.read(self.frame)

    @cached_property
    def X(self) -> Matrix:
        """Standardised numbers and 0/1 columns, without gaps. Read-only."""
        X = self.matrix()
        X.flags.writeable = False
        return X

    def matrix(self, *, scaled: bool = True) -> Matrix:
        """A new array like `X`, or with the numbers in their own units."""
        cells = list(self.cells)
        for at, values in self.held_out.items():
            cells[at] = np.where(np.isnan(values), cells[at], values)
        return self.encoder.matrix(cells, len(self), scaled=scaled)

    @cached_property
    def y(self) -> Array:
        """The labels. Only an estimator that declares `reads_label` has them."""
        if self.label is None:
            raise ShiftkitError(
                "These rows have no label. Give one with --label (y= in Python); "
                "a weight estimator must declare reads_label to see it."
            )
        return read_label(column_of(self.frame, self.label))

    @property
    def weights(self) -> Vector:
        """Design weights, of mean 1 over the whole table."""
        return np.ones(len(self)) if self.design_weights is None else self.design_weights

    def column(self, name: str) -> pd.Series:
        """One column of `frame`, matched by name."""
        return column_of(self.frame, name)

    def weighted(self, weights: Vector | Computed | None) -> "Rows":
        """The same rows with other weights. Those that are computed exist only in the blocks of a streamed table."""
        held, pending = (None, weights) if isinstance(weights, Computed) else (weights, None)
        rows = self._derived(self.table, replace(self.sampling, weights=held), slice(None))
        rows._pending = pending
        return rows

    def with_scores(self, scores: Sequence[tuple[Column, Vector]]) -> "Rows":
        """The same rows with further features, and the values that `X` is to have for each."""
        columns = self.encoder.columns
        rows = self.read_with(replace(self.encoder, columns=[*columns, *(column for column, _ in scores)]))
        rows.held_out = self.held_out | {len(columns) + at: values for at, (_, values) in enumerate(scores)}
        return rows

    def read_with(self, encoder: Encoder) -> "Rows":
        """The same rows under an encoder that may have further features."""
        if len(encoder.columns) == len(self.encoder.columns):
            return self
        rows = Rows(self.table, encoder, self.sampling, self.label, self.n_jobs)
        if "cells" in vars(self):
            rows.cells = [*self.cells, *(column.read(self.frame) for column in encoder.columns[len(self.cells) :])]
        return rows

    def take(self, positions: Array) -> "Rows":
        """The rows at these rising positions, in memory, with their weights brought back to mean 1."""
        sampling = self.sampling.take(positions)
        if sampling.weights is not None:
            sampling = replace(sampling, weights=sampling.weights / (sampling.weights.mean() or 1))
        if sampling.fractions is not None:
            sampling = replace(sampling, fractions=sampling.fractions * sampling.n_units / self.sampling.n_units)
        return self._derived(MemoryTable(self.table.take(positions), self.table.name), sampling, positions)

    def sample(self, most: int, seed: int = 0) -> "Rows":
        """At most `most` rows, in memory: the same ones however the table is stored."""
        if len(self) <= most and self.in_memory:
            return self
        return self.take(random_positions(len(self), most, seed))

    def sum(self, function: Callable[["Rows"], Any]) -> Any:
        """The sum of `function(block)` over blocks of rows. It may return a number, an array or a tuple."""
        return total(self.each(function))

    def map(self, function: Callable[["Rows"], Vector]) -> Vector:
        """`function(block)`, one number a row, for every row."""

        def checked(block: Rows) -> Vector:
            return one_number_each(function(block), len(block))

        result, start = np.empty(len(self)), 0
        for values in self.each(checked):
            result[start : start + len(values)] = values
            start += len(values)
        return result

    def each(self, function: Callable[["Rows"], T]) -> Iterator[T]:
        """`function(block)` for each block in order."""
        if self.in_memory and len(self) <= BLOCK_ROWS:
            yield function(self)
            return
        tasks = [partial(_visit, function, part, self._stand_in(part)) for part in self.table.parts()]
        doing = "" if self.in_memory else f"Reading {self.table.name}"
        for results in run(tasks, self.n_jobs, doing, threads=not self.table.shared):
            yield from results

    def _stand_in(self, part: Part) -> "Rows":
        """What a task needs besides its frames, without the table."""
        span = slice(part.start, part.stop)
        return self._derived(MemoryTable(pd.DataFrame(), self.table.name), self.sampling.take(span), span)

    def _derived(self, table: Table, sampling: Sampling, which: Array | slice) -> "Rows":
        rows = Rows(table, self._encoder, sampling, self.label, self.n_jobs)
        rows._pending = self._pending and self._pending[which]
        rows.held_out = {at: values[which] for at, values in self.held_out.items()}
        if "cells" in vars(self):
            rows.cells = [values[which] for values in self.cells]
        return rows


def _visit(function: Callable[[Rows], T], part: Part, stand_in: Rows) -> list[T]:
    results, start = [], 0
    for frame in part.frames():
        span = slice(start, start := start + len(frame))
        block = stand_in._derived(MemoryTable(frame, stand_in.table.name), stand_in.sampling.take(span), span)
        if block._pending:
            block = block.weighted(evaluated(block._pending, block.table.load))
        results.append(function(block))
    return results


def one_number_each(given: Any, n_rows: int) -> Vector:
    """What a plugin returned for some rows, as a vector."""
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ContractError(f"it gave something other than numbers: {error}") from error
    if values.shape != (n_rows,):
        raise ContractError(f"it gave values of shape {values.shape} for {n_rows} rows.")
    return values


def total(terms: Iterator[Any]) -> Any:
    """Add numbers, arrays, or tuples of them, in order."""
    result = next(terms)
    for term in terms:
        result = tuple(a + b for a, b in zip(result, term, strict=True)) if type(term) is tuple else result + term
    return result
