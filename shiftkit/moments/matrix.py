"""The matrix of moment functions for a block of rows, without ever spelling out its 0/1 columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector

_CACHED_NUMBERS = 110_000  # 0.9 MB, to stay within a second-level cache.
_MOST_KEYS = 2**40  # Times the levels of one more variable, it still fits in 64 bits.


@dataclass
class MomentMatrix:
    """C = [1, m(z) − M], with 0 where a figure does not apply. Weights meet the figures if Cᵀw = (1, 0, …).

    Rows that are alike in every share are merged into one cell when there are no numeric figures.
    """

    numbers: Matrix
    """Numeric moment functions before `offsets` are taken off. It may be the user's own memory."""
    offsets: Vector
    applies: dict[int, Array]
    """For numeric figures that skip rows, which cells they hold for."""
    codes: Sequence[Array]
    shares: Sequence[Vector]
    weights: Vector
    """Each cell's design weight; over all blocks they add up to 1."""
    cell_of_row: Array | None = field(default=None, repr=False)
    adds: dict[int, Array] = field(default_factory=dict)
    """For totals that skip rows, which cells add to them."""
    known: Vector | None = None
    """A part of each cell's index that no α multiplies."""

    @property
    def skips_rows(self) -> bool:
        """Whether any figure leaves out some cell."""
        return bool(self.applies or self.adds) or any(codes.min(initial=0) < 0 for codes in self.codes)

    @cached_property
    def reach(self) -> Array:
        """Cells × terms: whether the term, a numeric figure or one set of shares, holds for the cell."""
        reach = np.ones((len(self.weights), len(self.offsets) + len(self.codes)), dtype=bool, order="F")
        for column, applies in (self.applies | self.adds).items():
            reach[:, column] = applies
        for column, codes in enumerate(self.codes, len(self.offsets)):
            reach[:, column] = codes >= 0
        return reach

    def parts(self, alpha: Vector) -> Matrix:
        """Cells × terms: what each term adds to Cα."""
        slopes, *of_levels = np.split(alpha[1:], np.cumsum([len(self.offsets), *map(len, self.shares)])[:-1])
        levels = zip(of_levels, self.shares, self.codes, strict=True)
        by_level = [np.append(effects - effects @ shares, 0)[codes] for effects, shares, codes in levels]
        return np.column_stack([(self.numbers - self.offsets) * slopes, *by_level])

    def with_offsets(self, offsets: Vector) -> "MomentMatrix":
        """The same design, with a number for each term added to the index of the cells that it holds for."""
        result = copy(self)  # Unlike `replace`, this keeps what is cached.
        result.known = self.reach @ offsets
        return result

    def with_sizes(self, terms: Array, sizes: Vector) -> "MomentMatrix":
        """The same design with more numeric columns: the part of the weight that each of these terms holds for."""
        numbers = np.column_stack([self.numbers, self.reach[:, terms]])
        return replace(self, numbers=numbers, offsets=np.r_[self.offsets, sizes])

    @cached_property
    def _indicators(self) -> Any:
        sizes = [len(shares) for shares in self.shares]
        codes = np.column_stack(self.codes)
        known = codes >= 0
        columns = codes + np.cumsum([0, *sizes[:-1]])
        if known.all():
            columns = columns.ravel()
            starts = np.arange(len(codes) + 1) * len(sizes)
        else:
            columns = columns[known]
            starts = np.r_[0, known.sum(axis=1).cumsum()]
        if len(columns) < 2**31:  # Products then have less memory to read.
            columns = columns.astype(np.int32)
            starts = starts.astype(np.int32)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(codes), sum(sizes)))

    @cached_property
    def _term(self) -> Array:
        return np.repeat(np.arange(len(self.shares)), [len(shares) for shares in self.shares])

    @cached_property
    def _goals(self) -> Vector:
        return np.concatenate(self.shares)

    def _term_totals(self, by_level: Vector) -> Vector:
        return np.asarray(np.bincount(self._term, by_level)[self._term], np.float64)

    def times(self, alpha: Vector) -> Vector:
        """Cα."""
        slopes, rest = self._without_numbers(alpha)
        return np.asarray(self.numbers @ slopes + rest)

    def _without_numbers(self, alpha: Vector) -> tuple[Vector, Any]:
        """The part of α that belongs to `numbers`, and the rest of Cα: one number, unless there are shares."""
        slopes, of_levels = np.split(alpha[1:], [len(self.offsets)])
        rest = alpha[0] - self.offsets @ slopes
        if self.codes:
            rest = rest + self._indicators @ (of_levels - self._term_totals(of_levels * self._goals))
        return slopes, rest if self.known is None else rest + self.known

    def _runs(self) -> Iterator[slice]:
        """So few rows at a time that a second product finds them in the processor's cache."""
        size = max(_CACHED_NUMBERS // (len(self.offsets) + 1), 500)
        return (slice(start, start + size) for start in range(0, len(self.weights), size))

    def linked(self, alpha: Vector, link: Callable[[Vector], Vector]) -> tuple[Vector, Vector, Vector]:
        """Cα, g = link(Cα), and Cᵀ(weights × g), in one pass."""
        slopes, rest = self._without_numbers(alpha)
        index, importance, weights = np.empty((3, len(self.weights)))
        products = np.zeros(len(slopes))
        for run in self._runs():
            numbers = self.numbers[run]
            np.add(numbers @ slopes, rest[run] if np.ndim(rest) else rest, out=index[run])
            importance[run] = result = link(index[run])
            products += np.multiply(self.weights[run], result, out=weights[run]) @ numbers
        return index, importance, self._sums(weights, products)

    def sums(self, weights: Vector) -> Vector:
        """Cᵀw."""
        return self._sums(weights, weights @ self.numbers)

    def _sums(self, weights: Vector, products: Vector) -> Vector:
        total = weights.sum()
        result = [[total], products - total * self.offsets]
        if self.codes:
            by_level = weights @ self._indicators
            result.append(by_level - self._goals * self._term_totals(by_level))
        return np.concatenate(result)

    def bases(self, weights: Vector) -> Vector:
        """For each column, the weight of the cells that its figure applies to."""
        result = np.full(1 + len(self.offsets), weights.sum())
        for column, applies in self.applies.items():
            result[1 + column] = weights @ applies
        return np.r_[result, self._term_totals(weights @ self._indicators)] if self.codes else result

    def squares(self, weights: Vector) -> Vector:
        """The diagonal of `gram`."""
        result: list[Any] = [[weights.sum()], weights @ (self.numbers - self.offsets) ** 2]
        if self.codes:
            by_level = weights @ self._indicators
            result.append(by_level * (1 - 2 * self._goals) + self._goals**2 * self._term_totals(by_level))
        return np.concatenate(result).clip(0)

    def gram(self, weights: Vector) -> Matrix:
        """Cᵀ diag(w) C."""
        left = np.column_stack([np.ones(len(weights)), self.numbers - self.offsets])
        if not self.codes:
            left *= np.sqrt(weights)[:, None]  # A matrix times its own transpose takes half the work.
            return np.asarray(left.T @ left)
        weighted = left * weights[:, None]
        members = np.repeat(np.eye(len(self.shares)), [len(shares) for shares in self.shares], axis=0)

        def centred(of_levels: Matrix) -> Matrix:
            """Each level's column less its share of all its term's, without a matrix product of levels by levels."""
            return np.asarray(of_levels - (of_levels @ members) @ (members.T * self._goals))

        across = centred(weighted.T @ self._indicators)
        levels = self._crosstabs(weights)
        return np.block([[weighted.T @ left, across], [across.T, centred(centred(levels).T)]])

    def _crosstabs(self, weights: Vector) -> Matrix:
        """Levels × levels: the weight of the cells that have both."""
        sizes = [len(shares) for shares in self.shares]
        spans = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
        digits = [codes.astype(np.intp) + 1 for codes in self.codes]  # 0 is for the cells that a term skips.
        result = np.diag(weights @ self._indicators)
        for first, second in combinations(range(len(sizes)), 2):
            shape = sizes[first] + 1, sizes[second] + 1
            table = np.bincount(digits[first] * shape[1] + digits[second], weights, math.prod(shape))
            result[spans[first], spans[second]] = table.reshape(shape)[1:, 1:]
            result[spans[second], spans[first]] = table.reshape(shape)[1:, 1:].T
        return result

    def of_rows(self, of_cells: Array) -> Array:
        """Values of cells, repeated for their rows."""
        return of_cells if self.cell_of_row is None else of_cells[self.cell_of_row]

    def of_cells(self, of_rows: Vector) -> Vector:
        """Values of rows, added up in their cells."""
        if self.cell_of_row is None:
            return of_rows
        return np.asarray(np.bincount(self.cell_of_row, of_rows, len(self.weights)), np.float64)

    def part(self, which: slice | Array) -> "MomentMatrix":
        """Some of the rows of a design whose rows were not merged."""
        return replace(
            self,
            numbers=self.numbers[which],
            applies={column: applies[which] for column, applies in self.applies.items()},
            adds={column: adds[which] for column, adds in self.adds.items()},
            codes=[codes[which] for codes in self.codes],
            weights=self.weights[which],
        )

    def merged(self) -> "MomentMatrix":
        """The same design with one cell for each combination of levels that occurs."""
        sizes = [len(shares) + 1 for shares in self.shares]
        if not sizes or math.prod(sizes) > len(self.weights):
            return self._merged_by_hashing()
        # Counting is faster. A code runs from -1, so each digit of the key is a code plus 1.
        key: Array = np.zeros(len(self.weights), dtype=np.int32 if len(self.weights) < 2**31 else np.int64)
        for codes, size in zip(self.codes, sizes, strict=True):
            key *= size
            key += codes + 1
        position = key.astype(np.intp)
        weights = np.bincount(position, self.weights)
        occurs = weights > 0 if self.weights.all() else np.bincount(position) > 0
        distinct = np.flatnonzero(occurs)
        return replace(
            self,
            numbers=self.numbers[: len(distinct)],
            codes=[digits - 1 for digits in np.unravel_index(distinct, sizes)],
            weights=np.asarray(weights[distinct], np.float64),
            cell_of_row=position if occurs.all() else (occurs.cumsum() - 1)[position],
        )

    def _merged_by_hashing(self) -> "MomentMatrix":
        key = np.zeros(len(self.weights), dtype=np.int64)
        n_keys = 1
        for codes, shares in zip(self.codes, self.shares, strict=True):
            if n_keys > _MOST_KEYS:
                key, distinct = pd.factorize(key)
                n_keys = len(distinct)
            key *= len(shares) + 1
            key += codes
            n_keys *= len(shares) + 1
        cell_of_row, distinct = pd.factorize(key)
        example = np.empty(len(distinct), dtype=np.intp)
        example[cell_of_row] = np.arange(len(key))
        weights = np.bincount(cell_of_row, self.weights)
        return replace(self.part(example), weights=np.asarray(weights, np.float64), cell_of_row=cell_of_row)
