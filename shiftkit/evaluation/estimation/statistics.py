"""What `estimate` can be asked for: an outcome's mean, or a model's metric. Each is a mean of one score a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.numbers import to_numbers
from shiftkit.data.tables import Table
from shiftkit.evaluation.estimation import label_model
from shiftkit.evaluation.metrics import Metric, Outputs, ratio
from shiftkit.evaluation.outputs import Scorer
from shiftkit.targets.doubly_robust import corrected
from shiftkit.targets.means import TargetMean
from shiftkit.weighing.result import Weights

FOR_A_SHARE = "For the share of a level, give 0 and 1."
_PICTURED_CELLS = 20_000_000  # Rows times the square of the classes: a bound on memory.


Blockwise = tuple[Sequence[str], Callable[[Table], Outputs], Callable[[Outputs, Vector], Vector]]
"""The columns that a statistic needs, how it reads them from any rows, and their scores under shares of 1."""


class Statistic(ABC):
    name: str
    limits: tuple[float, float]
    unanswered = 0
    """Rows without a value."""

    @abstractmethod
    def in_source(self, weights: Weights) -> tuple[float, float]:
        """Its value under the design weights alone, and the range of the rows' scores."""

    @abstractmethod
    def in_target(self, weights: Weights) -> tuple[TargetMean, Vector | None]:
        """Its estimate from the source, and the scores of the target's labelled rows, if they can be had."""


class _Held(Statistic):
    """Of a source that is in memory."""

    @abstractmethod
    def scores(self, weights: Vector) -> Vector:
        """One for each source row. Under these weights their mean is the statistic."""

    @abstractmethod
    def for_blocks(self, table: Table) -> Blockwise:
        """What it takes to find the same statistic in a longer table."""

    def in_source(self, weights: Weights) -> tuple[float, float]:
        scores = self.scores(design_weights := weights.shift.source.weights)
        return float(np.average(scores, weights=design_weights)), float(np.ptp(scores))


class Mean(_Held):
    def __init__(self, column: pd.Series) -> None:
        self.column, self.values = str(column.name), to_numbers(column, FOR_A_SHARE)
        self.name, gaps = f'the mean of "{self.column}"', np.isnan(self.values)
        self.limits = (0.0, 1.0) if np.isin(self.values[~gaps], (0, 1)).all() else (-np.inf, np.inf)
        self.unanswered = int(gaps.sum())

    def scores(self, weights: Vector) -> Vector:
        return _of_answers(Outputs(self.values), weights / weights.sum())

    def for_blocks(self, table: Table) -> Blockwise:
        return [self.column], partial(_answers, self.column), _of_answers

    def in_target(self, weights: Weights) -> tuple[TargetMean, Vector | None]:
        known = weights.target.labelled
        theirs = None if known is None else to_numbers(known.values, FOR_A_SHARE)
        mean = weights.target.best_mean(weights, scores := self.scores(weights.values))
        if self.unanswered and not mean.is_published:
            both = weights.values, weights.shift.source.weights
            mean = among_answers(replace(mean, sampled=both), scores, ~np.isnan(self.values))
        return mean, theirs


def among_answers(mean: TargetMean, scores: Vector, answered: Array) -> TargetMean:
    """With the residuals of the answers themselves. Their scores are stretched to make up for the gaps."""
    assert mean.sampled
    weights, design_weights = mean.sampled
    stretch = np.average(~answered, weights=weights) * (scores - np.average(scores, weights=weights))
    return replace(
        mean, residuals=(mean.residuals - stretch)[answered], sampled=(weights[answered], design_weights[answered])
    )


def _answers(name: str, table: Table) -> Outputs:
    return Outputs(to_numbers(table.column(name), FOR_A_SHARE))


def _of_answers(rows: Outputs, shares: Vector) -> Vector:
    if (answered := ~np.isnan(rows.values)).all():
        return rows.values
    return ratio(
        np.nan_to_num(rows.values), answered, shares, "The outcome is missing in every row that has any weight."
    )


@dataclass
class Scored:
    """A model on one source and one target. All its metrics share one picture of the target's labels."""

    scorer: Scorer
    weights: Weights

    @cached_property
    def target(self) -> Outputs | None:
        """Its outputs for the target's rows, if there are any and it can give them."""
        return next((self.scorer.outputs(rows.table) for rows in self.weights.shift.sides[1:]), None)

    @cached_property
    def labelled(self) -> Outputs | None:
        if not (known := self.weights.target.labelled):
            return None
        if self.target is None:
            warn("The target's labels play no part, since its rows lack the model's predictions or its columns.")
            return None
        return self.scorer.judged(self.target.take(known.positions), known.values)

    @cached_property
    def source(self) -> Outputs:
        """For amounts, with the labels moved to the level that published figures give."""
        rows, target = self.scorer.source, self.weights.target
        if rows.decisions is not None or not target.label_figures:
            return rows
        truth = rows.truth.astype(np.float64)
        told, untold = (
            each.best_mean(self.weights, truth).mean.value for each in (target, replace(target, label_figures=()))
        )
        return replace(rows, truth=truth + told - untold)

    @cached_property
    def chances(self) -> Array | None:
        """For a classifier, the chance of each class in the source's rows and then the target's."""
        rows, weights = self.source, self.weights
        if rows.decisions is None or self.target is None or weights.depends_on_label:
            return None
        if (
            sum(map(len, weights.shift.sides)) * rows.truth.shape[1] ** 2 > _PICTURED_CELLS
            or not rows.truth.any(axis=1).all()
        ):
            return None
        chances = label_model.chances(weights.shift, weights.values, rows, self.target)
        if weights.target.label_figures:
            shares = [weights.target.best_mean(weights, 1.0 * marks).mean.value for marks in rows.truth.T]
            chances[len(rows.truth) :] = label_model.at_level(
                chances[len(rows.truth) :], weights.shift.target.weights, shares
            )
        return chances


class ModelMetric(_Held):
    def __init__(self, scored: Scored, metric: Metric) -> None:
        self.scored, self.metric, self.limits, scorer = scored, metric, metric.limits, scored.scorer
        self.name = f"the model's {metric.name}"
        if metric.by_class and scorer.classes is not None:
            self.name += " over the classes" if scorer.positive is None else f' for "{scorer.classes[scorer.positive]}"'

    def scores(self, weights: Vector) -> Vector:
        return self.metric.scores(self.scored.scorer.source, weights / weights.sum())

    def for_blocks(self, table: Table) -> Blockwise:
        scorer = self.scored.scorer
        columns = dict.fromkeys(map(table.find, [*scorer.columns, scorer.label])) if scorer.columns else table.columns
        return list(columns), scorer.judge, self.metric.scores

    def observed(self) -> float:
        """The metric on the target's labelled rows alone, or NaN."""
        known, rows = self.scored.weights.target.labelled, self.scored.labelled
        if not (known and rows):
            return np.nan
        shares = self.scored.weights.shift.target.weights[known.positions]
        return float(np.average(self.metric.scores(rows, shares / shares.sum()), weights=shares))

    def in_target(self, weights: Weights) -> tuple[TargetMean, Vector | None]:
        mean, theirs = self._linearised(weights)
        # Scores are exact only near the estimate. Where most rows are labelled, their metric is known outright.
        if theirs is not None and (known := weights.target.labelled) and 2 * len(theirs) > len(weights.shift.target):
            with suppress(ShiftkitError):
                theirs = theirs + self.observed() - known.mean(weights.shift.target, theirs).value
        return mean, theirs

    def _linearised(self, weights: Weights) -> tuple[TargetMean, Vector | None]:
        source, labelled, shares = self.scored.source, self.scored.labelled, weights.values / weights.values.sum()
        if (chances := self.scored.chances) is not None:
            return self._pictured(weights, chances)
        rows = source.joined(labelled) if labelled else source
        ours, theirs = np.split(
            self.metric.scores(rows, np.r_[shares, np.zeros(len(rows.values) - len(shares))]), [len(shares)]
        )
        # The labels of amounts have been moved to the figures already.
        target = replace(weights.target, label_figures=()) if source.decisions is None else weights.target
        return target.best_mean(weights, ours), theirs if labelled else None

    def _pictured(self, weights: Weights, chances: Array) -> tuple[TargetMean, Vector | None]:
        """The metric of the target's rows, each counted under every class by its chance of that class."""
        source, target, labelled, n_rows = (
            self.scored.source,
            self.scored.target,
            self.scored.labelled,
            len(weights.values),
        )
        assert target is not None
        rows, count = replace(source, truth=None).joined(target), chances.shape[1]
        every = replace(
            rows.take(np.arange(chances.size) // count), truth=np.tile(np.eye(count, dtype=bool), (len(chances), 1))
        )
        shares = (chances * np.r_[np.zeros(n_rows), weights.shift.target.weights][:, None]).ravel()
        scores = self.metric.scores(every, shares / shares.sum()).reshape(chances.shape)
        expected = (scores * chances).sum(axis=1)
        residuals = scores[:n_rows][source.truth] - expected[:n_rows]
        shares = weights.values / weights.values.sum()
        mean = corrected(
            "a model of the label, corrected by the weights", weights.shift, shares, residuals, expected[n_rows:]
        )
        variances = (chances * (scores - expected[:, None]) ** 2).sum(axis=1)[n_rows:]
        mean = replace(mean, spread=float(np.average(variances, weights=weights.shift.target.weights)) ** 0.5)
        if not (labelled and (known := weights.target.labelled)):
            return mean, None
        theirs = scores[n_rows + known.positions]
        # A class that the model never knew is an error whatever was predicted.
        worst = theirs.max(axis=1) if self.metric.is_loss else theirs.min(axis=1)
        return mean, np.where(labelled.truth.any(axis=1), (theirs * labelled.truth).sum(axis=1), worst)
