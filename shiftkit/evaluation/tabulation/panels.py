"""One statistic of one variable, for everybody and for the groups of one column, as a ratio of weighted sums."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.grouped import AnyMatrix, Scores, scaled
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question

OF_LEVELS = ("mean", "share", "total")
"""The statistics that a category has. Its mean is its shares."""


def probability_of(statistic: str) -> float | None:
    """The part of the weight at or below a quantile, or None for another statistic."""
    if statistic in (*OF_LEVELS, "ratio"):
        return None
    percent = re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]+)?)", "p50" if statistic == "median" else str(statistic))
    if not (percent and float(percent[1])):
        raise ShiftkitError(
            f'There is no statistic "{statistic}". There are mean, share, total, ratio, median, and percentiles '
            "above 0 and below 100, such as p25."
        )
    return float(percent[1]) / 100


@lru_cache(maxsize=64)
def _by_group(coefficients: tuple[float, ...], width: int) -> AnyMatrix:
    """Columns × everybody and the groups: this combination of the values, in the rows that count for each."""
    members = sparse.hstack([np.ones((width, 1)), sparse.eye_array(width, width - 1)])
    return sparse.csc_array(sparse.kron(np.array(coefficients, float)[:, None], members, format="csc"))


class Forms(NamedTuple):
    """Columns × figures: a figure is the ratio of two combinations of the weighted sums."""

    top: AnyMatrix
    bottom: AnyMatrix


@dataclass(frozen=True)
class Panel:
    """Its figures go level by level: for each, everybody's and then each group's.

    Its columns go by group too, the last group being the rows that have none.
    """

    statistic: str
    variable: Question
    by: Question | None = None
    over: Question | None = None
    cuts: Vector | None = None
    """For a quantile: everybody's, and each group's. The ratio is then the share at or below them."""

    @property
    def groups(self) -> Sequence[str]:
        return (self.by and self.by.levels) or ()

    @property
    def width(self) -> int:
        return len(self.groups) + 1

    @property
    def n_levels(self) -> int:
        return len(self.variable.levels or [None])

    def group_codes(self, block: Rows) -> Array:
        return self.by.read(block) if self.by else np.zeros(len(block), np.intp)

    def scores(self, block: Rows) -> Scores:
        """The first of the values are ones, which add up the weight of those who answered."""
        answers, groups, width = self.variable.read(block), self.group_codes(block), self.width
        if self.variable.levels is not None:
            return Scores(np.minimum(answers * width + groups, self.n_levels * width), self.n_levels * width, [None])
        if self.over:
            values = [answers, self.over.read(block)]
        elif self.cuts is not None:
            values = [(answers <= cut) * 1.0 for cut in (np.r_[self.cuts[1:], 0][groups], self.cuts[0])]
        else:
            values = [answers - self.variable.pivot]
        if (gaps := np.isnan(answers + values[1] if self.over else answers)).any():
            groups, values = np.where(gaps, width, groups), [np.where(gaps, 0, each) for each in values]
        return Scores(groups, width, [None, *values])

    def _by_group(self, *coefficients: float) -> AnyMatrix:
        return _by_group(coefficients, self.width)

    @cached_property
    def bases(self) -> AnyMatrix:
        """Columns × everybody and the groups: the weight of those who answered."""
        if self.variable.levels is not None:
            return self._by_group(*[1] * self.n_levels)
        return self._by_group(1, 0, 0) if self.over or self.cuts is not None else self._by_group(1, 0)

    @cached_property
    def forms(self) -> Forms:
        if self.variable.levels is not None:
            tops = sparse.block_diag([self._by_group(1)] * self.n_levels, "csc")
            return Forms(tops, sparse.hstack([self.bases] * self.n_levels, "csc"))
        if self.over:
            return Forms(self._by_group(0, 1, 0), self._by_group(0, 0, 1))
        if self.cuts is None:
            return Forms(self.variable.pivot * self.bases + self._by_group(0, 1), self.bases)
        everybody, groups = self._by_group(0, 0, 1)[:, :1], self._by_group(0, 1, 0)[:, 1:]
        return Forms(sparse.hstack([everybody, groups], "csc"), self.bases)

    def ratios(self, sums: Array) -> Array:
        """From the weighted sums, or from a row of them for each replicate. NaN where nobody answered."""
        top, bottom = (sums @ form for form in self.forms)
        return np.asarray(top / np.where(bottom == 0, np.nan, bottom))

    def slopes(self, sums: Vector) -> AnyMatrix:
        """Columns × figures: each ratio's derivative by each sum."""
        top, bottom = (form.T for form in self.forms)
        sizes = bottom @ sums
        return scaled(top - scaled(bottom, np.nan_to_num(self.ratios(sums))), 1 / np.where(sizes, sizes, np.inf)).T
