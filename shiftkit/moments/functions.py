"""Published figures bound to the source's columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, blaming, warn
from shiftkit.data.numbers import is_numeric
from shiftkit.data.places import find_column
from shiftkit.data.rows import Rows, total
from shiftkit.moments.conditions import doubts_of
from shiftkit.moments.figures import Figure
from shiftkit.moments.matching import Blanks
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.moments.naming import with_names
from shiftkit.moments.terms import NumberTerm, ShareTerm, Subgroup
from shiftkit.parallel.tasks import run

T = TypeVar("T")
_BLOCK_NUMBERS = 700_000
"""Larger blocks make temporary arrays that must be fetched from the system on every pass."""
_FEW_ROWS = 90_000  # One and a half times the sample on which the solver would start.


class MomentFunctions:
    """The functions m(z) and their known means M. Position 0 of every vector is the constant."""

    def __init__(self, numbers: Sequence[NumberTerm], shares: Sequence[ShareTerm]) -> None:
        self.numbers, self.shares = list(numbers), list(shares)

    @classmethod
    def bind(cls, figures: Sequence[Figure], source: Rows) -> "MomentFunctions":
        columns = source.table.columns
        groups: dict[tuple[str, str], list[Figure]] = defaultdict(list)
        numbers, blanks = [], _blanks(figures, source)
        for figure in figures:
            if figure.statistic == "missing":
                continue
            if figure.statistic == "share":
                groups[figure.variable, figure.where].append(figure)
            else:
                names = () if figure.function else (find_column(figure.variable, columns, source.table.name),)
                numbers.append(NumberTerm(figure, names, Subgroup.parse(figure, columns), blanks=blanks))
        shares = [ShareTerm.bind(with_names(group, source, blanks), columns, blanks) for group in groups.values()]
        functions = cls(numbers, shares)
        levels = functions._levels
        for each in functions.terms:
            each.subgroup = each.subgroup.among(levels)
        for warning in functions.doubts(source):
            warn(warning)
        means = {(t.columns, t.subgroup): t.figure.value for t in numbers if t.figure.statistic == "mean"}
        for term in numbers:
            if term.figure.statistic == "sd":
                if (term.columns, term.subgroup) not in means:
                    raise ShiftkitError(f'The standard deviation of "{term.figure.subject}" needs its mean too.')
                term.centre = means[term.columns, term.subgroup]
        if quantiles := [term for term in numbers if term.figure.statistic == "quantile"]:
            sample = source.sample(100_000).frame
            for term in quantiles:
                term.settle_ties(sample)
        return functions

    @property
    def _levels(self) -> dict[str, tuple[str, ...]]:
        """For each column, the levels that its first shares are given for."""
        return {
            name: tuple(dict.fromkeys(parts))
            for term in reversed(self.shares)
            for name, parts in zip(term.columns, zip(*term.cells, strict=True), strict=True)
        }

    def doubts(self, source: Rows) -> list[str]:
        """What the source's rows say against the levels that subgroups name."""
        conditions = dict.fromkeys(condition for term in self.terms for condition in term.subgroup.conditions)
        levels = self._levels
        return list(doubts_of([(condition, levels.get(condition[0], ())) for condition in conditions], source))

    @property
    def terms(self) -> list[NumberTerm | ShareTerm]:
        return [*self.numbers, *self.shares]

    @property
    def figures(self) -> list[Figure]:
        """The figure of each position after the constant."""
        return [figure for term in self.terms for figure in term.figures]

    @property
    def goals(self) -> Vector:
        """M, without the constant."""
        shares = [figure.value for term in self.shares for figure in term.figures]
        return np.array([*(term.goal for term in self.numbers), *shares])

    def only(self, terms: Sequence[NumberTerm | ShareTerm]) -> "MomentFunctions":
        return MomentFunctions(
            [term for term in terms if isinstance(term, NumberTerm)],
            [term for term in terms if isinstance(term, ShareTerm)],
        )

    def involves(self, name: str, source: Rows) -> bool:
        """Whether any figure depends on this column."""
        for term in self.terms:
            if name in (*term.columns, *(condition[0] for condition in term.subgroup.conditions)):
                return True
        functions = [term for term in self.numbers if term.figure.function]
        return any(needs_column(term.values, name, source) for term in functions)

    def matrix(self, frame: pd.DataFrame, weights: Vector | None = None, *, strict: bool = True) -> MomentMatrix:
        """The moment functions of these rows. Unless `strict`, a level without a figure counts as missing."""
        numbers, offsets, applies = self._numbers(frame)
        shares = [np.array([figure.value for figure in term.figures]) for term in self.shares]
        codes = [term.codes(frame, strict) for term in self.shares]
        weights = np.ones(len(frame)) if weights is None else weights
        totals = {at: term for at, term in enumerate(self.numbers) if term.figure.statistic == "total"}
        adds = {at: inside for at, term in totals.items() if not (inside := ~np.isnan(term.cells(frame))).all()}
        return MomentMatrix(numbers, offsets, applies, codes, shares, weights, adds=adds)

    design = matrix  # Its name in 0.1.

    def _numbers(self, frame: pd.DataFrame) -> tuple[Matrix, Vector, dict[int, Any]]:
        goals = np.array([term.goal for term in self.numbers])
        names = [term.columns[0] for term in self.numbers if term.is_plain]
        if 0 < len(names) == len(goals) and all(name in frame and is_numeric(frame[name]) for name in names):
            # Complete columns are used where they lie, unless taking off their mean later would cost digits.
            numbers = frame[names].to_numpy(np.float64)
            with np.errstate(all="ignore"):
                clean = np.isfinite(np.ones(len(frame)) @ numbers).all()
            if clean and (np.abs(goals) <= 50 * numbers[:1000].std(axis=0)).all():
                return numbers, goals, {}
        numbers, applies = np.empty((len(frame), len(goals)), order="F"), {}
        for at, term in enumerate(self.numbers):
            numbers[:, at] = term.values(frame) - term.goal
            if (skipped := np.isnan(numbers[:, at])).any():
                numbers[skipped, at], applies[at] = 0.0, ~skipped
        return numbers, np.zeros(len(goals)), applies


def _blanks(figures: Sequence[Figure], source: Rows) -> Blanks:
    """The levels that count as missing, each with its column."""
    table, stated = source.table, (figure for figure in figures if figure.statistic == "missing")
    return tuple((find_column(figure.variable, table.columns, table.name), figure.level) for figure in stated)


def needs_column(function: Callable[[pd.DataFrame], Any], name: str, source: Rows) -> bool:
    """Whether a user's function of a frame fails, or changes, when a column is taken away."""
    frame = source.sample(100).frame
    with blaming("A function of the source's rows"):
        whole = function(frame)
    try:
        return not np.array_equal(function(frame.drop(columns=name)), whole, equal_nan=True)
    except Exception:
        return True


class MomentMatrices:
    """The designs of all blocks of some rows: built once if the rows are in memory, else on every pass."""

    def __init__(self, functions: MomentFunctions, rows: Rows) -> None:
        self.functions, self.rows = functions, rows
        self._blocks: list[tuple[slice, MomentMatrix]] = []
        self._change: Callable[[MomentMatrix], MomentMatrix] = _unchanged
        self._skips_rows: bool | None = None
        if not rows.in_memory:
            return
        whole = _design(functions, len(rows), rows)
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
        """The same rows, on which `sum` sees `change(design)`."""
        result = copy(self)
        result._blocks, result._change = [(span, change(matrix)) for span, matrix in self._blocks], change
        return result

    def sum(self, function: Callable[[MomentMatrix], Any]) -> Any:
        """The sum of `function(design)` over the blocks."""
        return self.sum_with(None, lambda matrix, _: function(matrix))

    def sum_with(self, values: Vector | None, function: Callable[[MomentMatrix, Vector], Any]) -> Any:
        """The sum of `function(design, v)`, with v the block's share of one number a row."""
        if self._blocks:
            none = np.empty(0)
            return total(self._each(lambda span, matrix: function(matrix, none if values is None else values[span])))
        functions, n_rows, change = self.functions, len(self.rows), self._change

        def visit(block: Rows) -> tuple[bool, Any]:
            matrix = _design(functions, n_rows, block)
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
        """`function(design)`, one number a cell, for every row."""
        functions = self.functions

        def of_rows(matrix: MomentMatrix) -> Vector:
            return matrix.of_rows(function(matrix))

        if self._blocks:
            return np.concatenate(list(self._each(lambda _, matrix: of_rows(matrix))))
        return self.rows.map(lambda block: of_rows(functions.matrix(block.frame)))

    def _each(self, function: Callable[[slice, MomentMatrix], T]) -> Iterator[T]:
        if self.is_small:
            return (function(*block) for block in self._blocks)
        return run([partial(function, *block) for block in self._blocks], self.rows.n_jobs, threads=True)


def _unchanged(matrix: MomentMatrix) -> MomentMatrix:
    return matrix


def _design(functions: MomentFunctions, n_rows: int, block: Rows) -> MomentMatrix:
    matrix = functions.matrix(block.frame, block.weights / n_rows)
    return matrix if functions.numbers else matrix.merged()
