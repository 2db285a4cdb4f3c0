"""The statistics of a variable that is read as numbers.

A new one is a subclass of `NumberPanel` with its `names`: what each row scores, and which sums make its ratio. One that
is no ratio overrides `values` and `derivatives` too. Errors, contrasts and every output follow.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question
from shiftkit.evaluation.tabulation.panels import Panel, by_group
from shiftkit.variance.blocks import weights_of
from shiftkit.variance.matrices import AnyMatrix
from shiftkit.variance.scores import Scores
from shiftkit.variance.statistic import Kind, Sums

_NO_WEIGHT = 1e-100  # Below it, the square of a weight's inverse could overflow.


@dataclass(eq=False)
class NumberPanel(Panel):
    """It has one line."""

    over: Question | None = None
    """The denominator that the user named, if any."""

    names: ClassVar[tuple[str, ...]] = ()
    """Those by which a user asks for it."""

    @classmethod
    def gives(cls, statistic: str) -> bool:
        return statistic in cls.names

    def _combination(self, *coefficients: float) -> AnyMatrix:
        return by_group(np.array(coefficients, float)[:, None], self.width)


def check_statistic(statistic: str) -> None:
    """Refuse one that neither numbers nor categories have."""
    if statistic != "share":
        panel_for(statistic)


def panel_for(statistic: str) -> type[NumberPanel]:
    """The class that gives a statistic."""
    known = NumberPanel.__subclasses__()
    for panel in known:
        if panel.gives(statistic):
            return panel
    names = ["share", *(name for panel in known for name in panel.names)]
    raise ShiftkitError(f'There is no statistic "{statistic}". There are {", ".join(names[:-1])} and {names[-1]}.')


@dataclass(eq=False)
class MeanPanel(NumberPanel):
    """A mean or a total."""

    names = ("mean", "total")

    def scores(self, block: Rows) -> Scores:
        answers = self.variable.read(block)
        return self._scores(self.group_codes(block), [answers - self.variable.pivot], np.isnan(answers))

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        bases = self._combination(1, 0)
        return bases, self._combination(self.variable.pivot, 1), bases

    def kind(self, sums: Sums) -> Kind:
        """The sample that showed only 0 and 1 may have missed another value. The sums have seen every row."""
        own = slice(self.width, None)
        if self.variable.is_binary and np.allclose(sums.weighted[own], sums.products.diagonal()[own], 1e-12, 0):
            return "count" if self.statistic == "total" else "proportion"
        return "amount"


@dataclass(eq=False)
class RatioPanel(NumberPanel):
    """One total over another, in the rows that have both."""

    names = ("ratio",)

    @property
    def questions(self) -> list[Question]:
        assert self.over
        return [*super().questions, self.over]

    def scores(self, block: Rows) -> Scores:
        assert self.over
        above = self.variable.read(block)
        below = self.over.read(block)
        return self._scores(self.group_codes(block), [above, below], np.isnan(above + below))

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        return self._combination(1, 0, 0), self._combination(0, 1, 0), self._combination(0, 0, 1)


@dataclass(eq=False)
class DeviationPanel(NumberPanel):
    """A standard deviation: the root of R's `svyvar`, which has the factor n / (n − 1)."""

    names = ("sd",)
    is_compared = False  # Its standard error rests on fourth moments, and is too rough for a test.

    def scores(self, block: Rows) -> Scores:
        """Ones, the values and their squares; and inverse weights, whose weighted sum counts the rows."""
        deviations = self.variable.read(block) - self.variable.pivot
        weights = weights_of(block)
        inverse = np.divide(1.0, weights, out=np.zeros(len(block)), where=weights > _NO_WEIGHT)
        return self._scores(self.group_codes(block), [deviations, deviations**2, inverse], np.isnan(deviations))

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        """The ratio is the mean square."""
        bases = self._combination(1, 0, 0, 0)
        return bases, self._combination(0, 0, 1, 0), bases

    def _moments(self, sums: Array) -> tuple[Array, Array, Array]:
        """The mean, the variance, and n / (n − 1)."""
        weight = sums @ self.bases
        means = sums @ self._combination(0, 1, 0, 0) / np.where(weight > 0, weight, np.nan)
        n_rows = (sums @ self._combination(0, 0, 0, 1)).round()
        factors = n_rows / np.where(n_rows > 1, n_rows - 1, np.nan)
        return means, (super().values(sums) - means**2).clip(0), factors

    def values(self, sums: Array) -> Array:
        _, variances, factors = self._moments(sums)
        return np.asarray(np.sqrt(variances * factors))

    def derivatives(self, sums: Vector) -> AnyMatrix:
        means, variances, factors = map(np.nan_to_num, self._moments(sums))
        # Those of the weighted sum of squared deviations from the mean, less the variance.
        centred = self.numerators - 2 * means * self._combination(0, 1, 0, 0) + (means**2 - variances) * self.bases
        sizes = 2 * np.sqrt(variances) * (sums @ self.bases)
        return centred * (np.sqrt(factors) / np.where(sizes > 0, sizes, np.inf))


@dataclass(eq=False)
class QuantilePanel(NumberPanel):
    """Its ratios are the shares at or below the quantiles, whose errors give the quantiles' own."""

    cuts: Vector | None = None
    """Everybody's quantile, and each group's."""

    names = ("median", "percentiles above 0 and below 100, such as p25")
    is_compared = False  # With ties, a quantile's standard error is too rough for a test.

    @classmethod
    def gives(cls, statistic: str) -> bool:
        return _percent(statistic) > 0

    @property
    def probability(self) -> float:
        """The part of the weight at or below the quantile."""
        return _percent(self.statistic) / 100

    def scores(self, block: Rows) -> Scores:
        assert self.cuts is not None
        answers = self.variable.read(block)
        groups = self.group_codes(block)
        below_own = answers <= np.append(self.cuts[1:], 0)[groups]
        below_everybodys = answers <= self.cuts[0]
        return self._scores(groups, [below_own.astype(float), below_everybodys.astype(float)], np.isnan(answers))

    def _matrices(self) -> tuple[AnyMatrix, AnyMatrix, AnyMatrix]:
        bases = self._combination(1, 0, 0)
        is_everybody = self.base_of_figure == 0
        numerators = self._combination(0, 0, 1) * is_everybody + self._combination(0, 1, 0) * ~is_everybody
        return bases, numerators, bases

    def kind(self, sums: Sums) -> Kind:
        return "coefficient"


def _percent(statistic: str) -> float:
    """0 for a statistic that is no quantile."""
    match = re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]+)?)", "p50" if statistic == "median" else str(statistic))
    return float(match[1]) if match else 0.0
