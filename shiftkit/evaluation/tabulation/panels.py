"""A panel is one statistic of one variable, for everybody and for the groups of one banner.

Here are those of categories. Those of numbers are in `statistics.py`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question
from shiftkit.evaluation.tabulation.levels import Net
from shiftkit.variance.matrices import AnyMatrix
from shiftkit.variance.scores import Scores
from shiftkit.variance.statistic import Kind, Ratios, Sums

OF_LEVELS = ("mean", "share", "total")
"""The statistics that a category has. Its mean is its shares."""
_MOST_DENSE = 250_000  # Entries, or 2 MB: a bound on memory. Small matrices are faster dense.


def by_group(coefficients: Array, width: int) -> AnyMatrix:
    """From terms × lines to columns × figures: each combination of the terms, for everybody and for each group."""
    if coefficients.size * width**2 <= _MOST_DENSE:
        return np.kron(coefficients, np.column_stack([np.ones(width), np.eye(width, width - 1)]))
    members = sparse.hstack([np.ones((width, 1)), sparse.eye_array(width, width - 1)])
    return sparse.csc_array(sparse.kron(sparse.csc_array(coefficients), members, format="csc"))


@dataclass(eq=False)
class Panel(Ratios):
    """Its figures go line by line, as a crosstab's do: on each, everybody's and then each group's.

    Its columns go term by term: for each, the groups and then the rows that have none.
    """

    statistic: str
    variable: Question
    by: Question | None = None
    unit: float | None = None

    is_compared: ClassVar[bool] = True
    """Whether its groups get letters."""

    def __post_init__(self) -> None:
        self.base_of_figure = np.arange(self.n_figures) % self.width
        self.bases, self.numerators, self.denominators = self._matrices()

    @abstractmethod
    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        """The bases, the numerators and the denominators."""

    @property
    def questions(self) -> list[Question]:
        """All that it reads."""
        return [self.variable, self.by] if self.by else [self.variable]

    @cached_property
    def lines(self) -> Sequence[str | None]:
        return [None]

    @cached_property
    def groups(self) -> Sequence[str]:
        return (self.by and self.by.levels) or ()

    @cached_property
    def width(self) -> int:
        return len(self.groups) + 1

    @property
    def n_figures(self) -> int:
        return len(self.lines) * self.width

    def group_codes(self, block: Rows) -> Array:
        return self.by.read(block) if self.by else np.zeros(len(block), np.intp)

    def _scores(self, groups: Array, values: Sequence[Vector], missing: Array) -> Scores:
        """The first term is ones, which add up the weight of those who answered."""
        if missing.any():
            groups = np.where(missing, self.width, groups)
            values = [np.where(missing, 0, each) for each in values]
        return Scores(groups, self.width, [None, *values])


class Partition(NamedTuple):
    """Each answer's share is a combination of the shares on a panel's lines, plus a constant."""

    coefficients: Matrix
    """Lines × answers."""
    constants: Vector


@dataclass(eq=False)
class CategoryPanel(Panel):
    """Shares or counts, of each level and then of each net."""

    nets: tuple[Net, ...] = ()

    @property
    def levels(self) -> Sequence[str]:
        return self.variable.levels or ()

    @cached_property
    def lines(self) -> Sequence[str | None]:
        return [*self.levels, *(name for name, _ in self.nets)]

    def kind(self, sums: Sums) -> Kind:
        return "count" if self.statistic == "total" else "proportion"

    @abstractmethod
    def partitions(self) -> dict[str | None, Partition]:
        """Each way to sort the base into answers that exclude each other."""


@dataclass(eq=False)
class LevelPanel(CategoryPanel):
    """Each row gives one answer. The terms are the levels."""

    def scores(self, block: Rows) -> Scores:
        n_columns = len(self.levels) * self.width
        codes = self.variable.read(block) * self.width + self.group_codes(block)
        return Scores(np.minimum(codes, n_columns), n_columns, [None])

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        return _level_matrices(len(self.levels), tuple(members for _, members in self.nets), self.width)

    def partitions(self) -> dict[str | None, Partition]:
        return {None: Partition(np.eye(len(self.lines), len(self.levels)), np.zeros(len(self.levels)))}


@lru_cache(maxsize=64)  # The questions of a book come in a few shapes.
def _level_matrices(
    n_levels: int, nets: tuple[tuple[int, ...], ...], width: int
) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
    lines = np.eye(n_levels, n_levels + len(nets), dtype=np.int8)
    for line, members in enumerate(nets, n_levels):
        lines[list(members), line] = 1
    return by_group(np.ones((n_levels, 1)), width), by_group(lines, width), by_group(np.ones_like(lines), width)


@dataclass(eq=False)
class ChoicePanel(CategoryPanel):
    """A row may give several answers. The terms are the base, and then each line."""

    def scores(self, block: Rows) -> Scores:
        chosen = self.variable.read(block)
        outside = chosen[:, 0] == self.variable.no_answer
        return self._scores(self.group_codes(block), list(chosen.T.astype(np.float64, order="C")), outside)

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        terms = np.eye(1 + len(self.lines))
        base = terms[:, :1]
        denominators = base.repeat(len(self.lines), axis=1)
        return by_group(base, self.width), by_group(terms[:, 1:], self.width), by_group(denominators, self.width)

    def partitions(self) -> dict[str | None, Partition]:
        """For each answer, those who chose it and the rest."""
        lines = np.eye(len(self.levels), len(self.lines))
        return {
            level: Partition(np.column_stack([line, -line]), np.array([0.0, 1.0]))
            for level, line in zip(self.levels, lines, strict=True)
        }
