"""What `estimate` can be asked for. Each is the mean of one score a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.numbers import to_numbers
from shiftkit.data.tables import Table
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.means import RowScores, TargetMean, mean_given_label_figures, target_mean
from shiftkit.evaluation.metrics import Outputs
from shiftkit.targets.labelled import Labelled
from shiftkit.variance.statistic import Kind

FOR_A_SHARE = "For the share of a level, give 0 and 1, or use tabulate."


class Blockwise(NamedTuple):
    """What it takes to find the same quantity in a longer table."""

    columns: Sequence[str]
    read: Callable[[Table], Outputs]
    score: Callable[[Outputs, Vector], Vector]
    """From some rows, and shares of 1 that stand for the whole table."""


@dataclass(frozen=True, kw_only=True)
class Found:
    """A quantity in the source and in the target, before any labelled target rows are heard."""

    in_source: float
    """Under the design weights alone."""
    varies: bool
    """Whether the rows' scores differ at all."""
    in_target: TargetMean
    labelled_scores: Vector | None = None
    linear_labelled_scores: Vector | None = None
    """For a metric: the same before they were moved to its exact value, and so comparable with the source's."""
    unanswered: int = 0


class Quantity(ABC):
    analysis: Analysis
    name: str
    limits: tuple[float, float]
    labelled: Labelled | None = None
    """The target's labelled rows, if they speak of this quantity."""

    @property
    def kind(self) -> Kind:
        return "proportion" if self.limits == (0.0, 1.0) else "amount"

    @abstractmethod
    def find(self) -> Found: ...


class HeldQuantity(Quantity):
    """Of a source that is in memory."""

    @abstractmethod
    def blockwise(self, table: Table) -> Blockwise: ...


def mean_of_scores(analysis: Analysis, scores: RowScores) -> TargetMean:
    """For a source in memory, with any figures on the label."""
    functions = analysis.weights.target.label_functions()
    if functions is None:
        return target_mean(analysis, scores, scores.values)
    return mean_given_label_figures(analysis, scores, functions)


def varies(scores: Vector) -> bool:
    return bool(np.ptp(scores) > 1e-14 * np.abs(scores).max())


class OutcomeMean(HeldQuantity):
    def __init__(self, analysis: Analysis, column: pd.Series, labelled: Labelled | None = None) -> None:
        self.analysis = analysis
        self.labelled = labelled
        self.column = str(column.name)
        self.name = f'the mean of "{self.column}"'
        self.values = to_numbers(column, FOR_A_SHARE)
        is_binary = np.isin(self.values[~np.isnan(self.values)], (0, 1)).all()
        self.limits = (0.0, 1.0) if is_binary else (-np.inf, np.inf)

    def blockwise(self, table: Table) -> Blockwise:
        return Blockwise([self.column], partial(_answers, self.column), _themselves)

    def find(self) -> Found:
        scores = RowScores.held(self.values, self.analysis, self.kind)
        answered = ~np.isnan(self.values)
        require_answers(scores.weights[answered])
        return Found(
            in_source=float(np.average(self.values[answered], weights=scores.design_weights[answered])),
            varies=varies(self.values[answered]),
            in_target=mean_of_scores(self.analysis, scores),
            labelled_scores=None if self.labelled is None else to_numbers(self.labelled.values, FOR_A_SHARE),
            unanswered=int((~answered).sum()),
        )


def require_answers(weights: Vector) -> None:
    if not weights.any():
        raise ShiftkitError("The outcome is missing in every row that has any weight.")


def _answers(name: str, table: Table) -> Outputs:
    return Outputs(to_numbers(table.column(name), FOR_A_SHARE))


def _themselves(rows: Outputs, shares: Vector) -> Vector:
    return rows.values
