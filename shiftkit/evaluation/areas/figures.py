"""One variable's estimates for everybody and for each area."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector, effective_size
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.evaluation.areas import checks
from shiftkit.evaluation.areas.draws import area_draws, overall
from shiftkit.evaluation.areas.known import Known
from shiftkit.evaluation.areas.model import Answers, fit_model
from shiftkit.evaluation.areas.sides import Sides
from shiftkit.evaluation.tabulation.contrasts import Difference
from shiftkit.evaluation.tabulation.panels import Panel
from shiftkit.moments.figures import Figure
from shiftkit.variance.inference import Inference, SamplingError


@dataclass
class AreaFigures:
    """The lines of one table. In each array, everybody comes first and the areas follow."""

    panel: Panel
    draws: Array
    """By line, area and draw."""
    direct: Matrix
    """The respondents' own mean under their design weights, by line and area."""
    rows: Array
    effective_rows: Vector
    weighted_rows: Vector
    borrowed: Vector
    is_share: bool
    degrees_of_freedom: float
    adds_up: bool
    """Whether the areas were made to meet a published figure."""
    contradicting: list[str]
    """The areas whose respondents contradict the model."""
    contradicts_figure: bool

    @classmethod
    def of(cls, panel: Panel, sides: Sides, figures: Sequence[Figure], learner: Any, seed: int) -> "AreaFigures":
        name = panel.variable.name
        answers, classes, to_lines = _answers(panel, sides)
        model = fit_model(sides, answers, learner, seed)
        draws = area_draws(sides, answers, model, seed)

        contradicting = [sides.names[at] for at in checks.contradicting_areas(sides, answers, model)]
        if contradicting:
            warn(checks.of_areas(name, contradicting))
        is_scored = hasattr(panel.variable, "labels")  # The figures are about its levels, and not their scores.
        known = None if is_scored else Known.of(figures, name, classes, sides.source.rows)
        contradiction = checks.of_known(name, known, draws, sides.sizes) if known else ""
        if contradiction:
            warn(contradiction)
        if known:
            draws = known.met(draws, sides.sizes)

        side = answers.side
        n_areas = len(sides.names)
        rows = np.append(len(side.areas), side.totals(np.ones(len(side.areas)), n_areas)).astype(np.int64)
        direct = np.vstack(
            [np.average(answers.truth, 0, side.weights), side.averaging(n_areas, side.weights) @ answers.truth]
        )
        units = len(side.areas) if answers.clusters is None else len(np.unique(answers.clusters))
        with_everybody = np.concatenate([overall(draws, sides.sizes)[None], draws])
        return cls(
            panel=panel,
            draws=np.tensordot(to_lines, with_everybody, (1, 1)),
            direct=np.where(rows > 0, to_lines @ direct.T, np.nan),
            rows=rows,
            effective_rows=np.append(effective_size(side.weights), side.effective_rows(n_areas)),
            weighted_rows=np.append(side.weights.sum(), side.totals(side.weights, n_areas)),
            borrowed=np.append(np.nan, model.borrowed),
            is_share=classes is not None,
            degrees_of_freedom=max(units - 1, 1),
            adds_up=known is not None,
            contradicting=contradicting,
            contradicts_figure=bool(contradiction),
        )

    def frame(self, by: str, areas: Sequence[str], level: float) -> pd.DataFrame:
        """Line by line, with everybody first."""
        draws = self.draws.reshape(-1, self.draws.shape[2])
        inference = self._inference(draws)
        figures = np.array([inference.value, *inference.interval(level)])
        value, low, high = figures.clip(0, 1) if self.is_share else figures
        # An answer that nobody gave is in no model, but may be in the population.
        unseen = self.is_share & ((self.direct[:, :1] == 0) | (self.direct[:, :1] == 1)).repeat(len(self.rows))
        n_lines = len(self.draws)
        columns = {
            "variable": self.panel.variable.name,
            "level": np.array(self.panel.lines, object).repeat(len(self.rows)),
            "group": [None, *areas] * n_lines,
            "statistic": self.panel.statistic,
            "value": value,
            "standard_error": np.where(unseen, np.nan, inference.standard_error),
            "low": np.where(unseen, np.nan, low),
            "high": np.where(unseen, np.nan, high),
            "rows": np.tile(self.rows, n_lines),
            "by": [None, *[by] * len(areas)] * n_lines,
            "effective_rows": np.tile(self.effective_rows, n_lines),
            "weighted_rows": np.tile(self.weighted_rows, n_lines),
            "direct": self.direct.ravel(),
            "borrowed": np.tile(self.borrowed, n_lines),
        }
        return pd.DataFrame(columns)

    def contrast(self, lines: Sequence[int], columns: Sequence[int], level: float) -> Difference:
        """Of one or two lines and one or two areas, the second of each taken from the first."""
        signs = np.array([1.0, -1.0])
        draws = self.draws[np.ix_(lines, columns)]
        combined = np.einsum("l,c,lcd->d", signs[: len(lines)], signs[: len(columns)], draws)
        inference = self._inference(combined[None])[0]
        result = Difference(inference.value, inference.standard_error, *inference.interval(level))
        result.p_value = inference.p_value
        return result

    def _inference(self, draws: Matrix) -> Inference:
        """From the draws' first three moments, which vary less from seed to seed than their quantiles do."""
        values = draws.mean(axis=1)
        deviations = draws - values[:, None]
        variances = np.mean(deviations**2, axis=1)
        variances[variances < (1e-8 * values) ** 2] = 0.0  # A figure that was met is exact.
        error = SamplingError(variances, self.degrees_of_freedom, np.mean(deviations**3, axis=1))
        return Inference(value=values, errors=[error])


def _answers(panel: Panel, sides: Sides) -> tuple[Answers, list[str] | None, Matrix]:
    """Who answered; the classes that they gave, if any; and the matrix from the model's outputs to the lines."""
    question = panel.variable
    values = question.read(sides.source.rows)
    answered = ~np.isnan(values) if question.levels is None else values < len(question.levels)
    positions = np.flatnonzero(answered & (sides.source.weights > 0))
    side = sides.source.take(positions)
    values = values[positions]
    n_areas = len(np.unique(side.areas[side.areas >= 0]))
    if n_areas < 2:
        raise ShiftkitError(
            f'"{question.name}" was answered in {counted(n_areas, "area")}. A model of areas needs 2 or more.'
        )
    if np.ptp(values) == 0:
        raise ShiftkitError(f'Everybody gave the same answer to "{question.name}", so no model can tell areas apart.')

    clusters = None if sides.clusters is None else sides.clusters[positions]
    if question.levels is None:
        if not np.isin(values, (0, 1)).all():
            return Answers(side, values, None, clusters), None, np.ones((1, 1))
        return Answers(side, values.astype(np.intp), 2, clusters), ["0", "1"], np.array([[0.0, 1.0]])
    given, codes = np.unique(values, return_inverse=True)
    members = [(at,) for at in range(len(question.levels))] + [members for _, members in getattr(panel, "nets", ())]
    to_lines = np.array([np.isin(given, each) for each in members], np.float64)
    return Answers(side, codes, len(given), clusters), [question.levels[at] for at in given], to_lines
