"""The figures of all panels, each with its interval, its rows and its design effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.grouped import AnyMatrix, Scores, times
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.figures import Figures, Replicated
from shiftkit.evaluation.survey.survey import Survey
from shiftkit.evaluation.tabulation.panels import Panel, probability_of
from shiftkit.evaluation.tabulation.quantiles import Distributions
from shiftkit.targets.adjustment import beside
from shiftkit.targets.intervals import Linearised
from shiftkit.targets.linearisation import Linearisation

_ROUNDING = 1e-12  # Of a sum of squares, against that of the terms that it is a difference of.


@dataclass
class Cells:
    """Of one panel. Each array has one entry a figure."""

    panel: Panel
    figures: Figures
    rows: Array
    effective_rows: Vector
    at_random: Vector
    """The variance in a simple random sample of as many rows."""
    whole: Vector | None
    """For shares and counts, the figure if everybody gave that answer."""
    bounds: Matrix | None = None
    """For quantiles, the intervals."""

    @property
    def statistic(self) -> str:
        return "share" if self.panel.variable.levels and self.panel.statistic == "mean" else self.panel.statistic

    @cached_property
    def estimates(self) -> list[Linearised]:
        return self.figures.each()

    def frame(self, level: float) -> pd.DataFrame:
        panel, errors = self.panel, np.array([each.standard_error for each in self.estimates])
        errors[np.isnan(self.figures.values)] = np.nan
        if (bounds := self.bounds) is None:
            bounds = np.array([self._interval(at, level) for at in range(len(errors))])
        return pd.DataFrame({
            "variable": panel.variable.name,
            "level": [name for name in panel.variable.levels or [None] for _ in range(panel.width)],
            "group": [None, *panel.groups] * panel.n_levels,
            "statistic": self.statistic,
            "value": self.figures.values,
            "standard_error": errors,
            "low": bounds[:, 0],
            "high": bounds[:, 1],
            "rows": self.rows,
            "design_effect": errors**2 / np.where(self.at_random > 0, self.at_random, np.nan),
            "by": [None, *[panel.by and panel.by.name] * len(panel.groups)] * panel.n_levels,
            "effective_rows": self.effective_rows,
        })  # fmt: skip

    def difference(self, first: int, second: int, level: float) -> tuple[float, float, float, float]:
        """With its error and interval. A share of 0 or 1 shows no noise, and adds its own interval (Newcombe 1998)."""
        gap = self.figures.difference(first, second)
        reach = np.abs(np.array(gap.interval(level)) - gap.value)
        for at, sign in ((first, 1), (second, -1)) if self.whole is not None and first != second else ():
            value = self.figures.values[at]
            if value < _ROUNDING or (self.panel.statistic != "total" and value > 1 - _ROUNDING):
                reach = np.hypot(reach, (np.array(self._interval(at, level)) - value)[::sign])
        return gap.value, gap.standard_error, gap.value - float(reach[0]), gap.value + float(reach[1])

    def _interval(self, at: int, level: float) -> tuple[float, float]:
        estimate = self.estimates[at]
        if self.whole is None or not self.rows[at]:
            return estimate.interval(level) if self.rows[at] else (np.nan, np.nan)
        if self.panel.statistic != "total":
            return estimate.share_interval(level, self.effective_rows[at]) if estimate.standard_error >= 0 else (0, 1)
        if estimate.value:
            low, high = estimate.interval(level)
            return max(low, 0.0), high
        return 0.0, self.whole[at] * estimate.share_interval(level, self.effective_rows[at])[1]


def cells_of(survey: Survey, panels: Sequence[Panel]) -> list[Cells]:
    panels, ranked = list(panels), [at for at, panel in enumerate(panels) if probability_of(panel.statistic)]
    if ranked:
        distributions = Distributions(survey.rows, [panels[at] for at in ranked], survey.questionnaire.sample)
        asked = [np.full((panels[at].width, 1), probability_of(panels[at].statistic)) for at in ranked]
        for at, cuts in zip(ranked, distributions.quantiles(asked), strict=True):
            panels[at] = replace(panels[at], cuts=cuts[:, 0])
    scorer = partial(_scores, [replace(panel) for panel in panels])
    tallies = survey.rows.sum(lambda block: tuple(_tallies(scorer(block), beside(block))))
    linearisations = survey.linearised(scorer, [panel.bases for panel in panels])
    replicated, ends = survey.replicated_sums(scorer), np.cumsum([panel.bases.shape[0] for panel in panels])
    parts: Any = [None] * len(panels) if replicated is None else np.split(replicated.values, ends[:-1], axis=1)
    cells = [
        _cells(survey, panel, tally, linearisation, replicated and replicated._replace(values=part))
        for panel, tally, linearisation, part in zip(panels, tallies, linearisations, parts, strict=True)
    ]
    if ranked:
        spans = [_spans(cells[at], survey.level) for at in ranked]
        for at, span, bounds in zip(ranked, spans, distributions.quantiles(spans), strict=True):
            cells[at] = _inverted(cells[at], span, bounds)
    return cells


def _scores(panels: Sequence[Panel], block: Rows) -> Iterator[Scores]:
    return (panel.scores(block) for panel in panels)


def _tallies(panels: Iterator[Scores], weights: Vector) -> Iterator[Matrix]:
    """By code: the rows with any weight, their squared weights, and the weighted products of each two values."""
    counted, squares = None if weights.all() else (weights > 0).astype(float), weights**2
    codes, sizes = None, []
    for scores in panels:
        if scores.codes is not codes:  # Variables that everybody answered share them.
            codes, sizes = scores.codes, [scores.by_code(each) for each in (counted, squares, weights)]
        pairs = list(combinations_with_replacement(scores.values, 2))[1:]
        yield np.array([*sizes, *(scores.by_code(times(times(weights, a), b)) for a, b in pairs)])


def _cells(
    survey: Survey, panel: Panel, tally: Matrix, linearisation: Linearisation, replicated: Replicated | None
) -> Cells:
    width, bases = tally.shape[1], np.tile(np.arange(panel.width), panel.n_levels)
    n_values = panel.bases.shape[0] // width
    rows, squares, weight = (tally[:3] @ panel.bases[:width])[:, bases]
    sums = tally[2 : 2 + n_values].ravel()
    values, slopes, products = panel.ratios(sums), panel.slopes(sums), _products(tally[2:], n_values)
    # The spread of the rows' own values or, for a ratio, of their influence on it.
    spread, reach = (weight * (a * (b @ a)).sum(axis=0) for a, b in ((slopes, products), (abs(slopes), abs(products))))
    spread, effective = spread * (spread > _ROUNDING * reach), weight**2 / squares.clip(1e-300)
    at_random, independent = spread / (rows - 1).clip(1), spread / np.where(rows > 1, effective - 1, np.nan).clip(1e-9)
    unit, scores = survey.population.size / len(survey.rows), np.zeros(len(values))
    if survey.problem.sampling.fractions is not None:
        at_random *= 1 - rows / (weight * unit).clip(1e-300)
    is_binary = panel.variable.is_binary and n_values == 2 and np.allclose(tally[3], tally[4], 1e-12, 0)
    whole: Any = np.ones(len(values)) if is_binary or panel.variable.levels else None
    if panel.statistic == "total":
        slopes, at_random = panel.forms.top * unit, at_random * (weight * unit) ** 2
        scores, independent, whole = sums @ slopes, 0 * rows, None if whole is None else weight * unit
        values = np.where(rows > 0, scores, np.nan)
    if replicated is not None:
        each = replicated.values @ slopes if panel.statistic == "total" else panel.ratios(replicated.values)
        replicated = replicated._replace(values=each)
    figures = Figures(linearisation, replicated, values, slopes, scores, bases, independent)
    return Cells(panel, figures, rows.round().astype(int), effective, at_random, whole)


def _products(by_code: Matrix, n_values: int) -> AnyMatrix:
    """Columns × columns: their weighted products, from those of each two values by code."""
    (first, second), width = np.triu_indices(n_values), by_code.shape[1]
    pairs = np.empty((n_values, n_values), np.intp)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    places = np.indices(pairs.shape).reshape(2, -1, 1) * width + np.arange(width)
    return sparse.csr_array((by_code[pairs].ravel(), places.reshape(2, -1)))


def _spans(cells: Cells, level: float) -> Matrix:
    """The interval for the share of the weight at or below each quantile."""
    return np.array([each.interval(level) for each in cells.estimates])


def _inverted(cells: Cells, spans: Matrix, bounds: Matrix) -> Cells:
    """Woodruff's (1952) interval: the quantiles at the ends of that span. Its width gives the standard error."""
    derivatives = -np.diff(bounds)[:, 0] / np.diff(spans)[:, 0].clip(1e-300)
    figures = cells.figures.transformed(np.asarray(cells.panel.cuts), derivatives)
    return replace(cells, figures=figures, at_random=cells.at_random * derivatives**2, bounds=bounds)
