"""One weighing of the rows, and the way in which the errors of its figures are found."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, flag, warn
from shiftkit.data.encoding import Encoder
from shiftkit.data.grouped import AnyMatrix
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, as_table
from shiftkit.evaluation.estimation import caveats
from shiftkit.evaluation.survey.figures import Replicated
from shiftkit.evaluation.survey.questions import Question, Questionnaire
from shiftkit.evaluation.survey.shipped import Shipped, are_names, replicate_table
from shiftkit.problem.columns import named
from shiftkit.problem.problem import Problem, posed
from shiftkit.problem.settings import Names
from shiftkit.targets.adjustment import Adjustment, beside, carrying
from shiftkit.targets.linearisation import Linearisation, Scorer, linearised
from shiftkit.targets.target import Target
from shiftkit.weighing.population import Population
from shiftkit.weighing.replicates import METHODS, Replicates
from shiftkit.weighing.weigh import find_weights


@dataclass(frozen=True)
class Variance:
    """What the user asked for."""

    method: str
    count: int | None
    columns: Any
    scale: Any
    level: float

    def __post_init__(self) -> None:
        if self.method not in ("linearised", "linearized", *METHODS):
            raise ShiftkitError(f'The variance is "linearised", "jackknife" or "bootstrap", not "{self.method}".')
        if not 0 < self.level < 1:
            raise ShiftkitError(f"The level of the intervals must be between 0 and 1, not {self.level}.")
        if self.columns is not None and self.method in METHODS:
            raise ShiftkitError(f"Give either {flag('variance')} or {flag('replicate-weights')}, not both.")
        if self.columns is None and self.scale is not None:
            raise ShiftkitError(f"{flag('replicate-scale')} goes with {flag('replicate-weights')}.")
        if self.count is not None and self.method not in METHODS:
            raise ShiftkitError(f"{flag('replicate-count')} goes with a {flag('variance')} of jackknife or bootstrap.")

    def options(self) -> dict[str, Any]:
        """For a recipe."""
        return {
            "variance": self.method if self.method in METHODS else None,
            "replicate_count": self.count,
            "replicate_weights": self.columns if self.columns is None or are_names(self.columns) else "(array)",
            "replicate_scale": self.scale,
            "level": None if self.level == 0.95 else self.level,
        }


def columns_named(names: Names, table: Table, what: str) -> list[str]:
    if not isinstance(names, Iterable | None) or isinstance(names, pd.Series | pd.DataFrame):
        raise ShiftkitError(f"Give {what} as the names of columns of {table.name}.")
    return list(dict.fromkeys(named(names, table)))


@contextmanager
def surveyed(
    X: Any, names: Sequence[str], y: Any, target: Target | None, weights: Any, variance: Variance, **settings: Any
) -> Iterator["Survey"]:
    """A column in question bears on the weights only if the target has it too, so all tables share one weighing."""
    table, population = as_table(X, "the source"), settings.pop("population", None)
    shipped = None if variance.columns is None else replicate_table(variance.columns, table, settings["sample_weight"])
    known = target.loaded() if isinstance(target, Target) else None
    reserved = [name for name in names if known and not match_column(name, known.own_columns())]
    reserved += [name for name in (shipped.columns if shipped else ()) if name in table.columns]
    if target is None and weights == "auto":
        reserved = table.columns  # Nothing is fitted, and no balance can be checked.
    with posed(table, y, known or target, weights, reserved, **settings) as problem:
        yield Survey(problem, names, variance, shipped, population)


class Survey:
    def __init__(
        self, problem: Problem, names: Sequence[str], variance: Variance, shipped: Table | None, population: Any
    ) -> None:
        problem.require_units()
        self.problem, self.level, self._variance, self._population = problem, variance.level, variance, population
        self._shipped = shipped and Shipped(shipped, problem.sampling.scale)
        categorical = named(problem.settings.get("categorical"), problem.table)
        self.questionnaire = Questionnaire(problem.table, names, categorical)

    def weigh(self, questions: Sequence[Question]) -> None:
        """Apart from the constructor, so that a fault in the questions is told before any long work."""
        problem = self.problem
        self.weights = weights = find_weights(problem, problem.weighing(), alone=True, lazy=True)
        if problem.label:
            weights.target.check_label(weights)
        if weights.target.labelled or weights.target.label_figures:
            what = "labels" if weights.target.labelled else f'figures for "{problem.label}"'
            warn(f"Tables and regressions rest on the weights alone, so the target's {what} play no part in them.")
        self.population = Population.of(weights, self._population)
        self._adjustment = weights.target.adjustment(weights)
        self.replicates = self._replicates()
        if self._shipped is None:
            caveats.warn_of_fixed_weights(weights)
        table = (
            self.questionnaire.table
            if problem.estimator.always_equal and not weights.target.shows_target
            else problem.table
        )
        self.rows = Rows(table, Encoder([]), problem.sampling, None, problem.n_jobs)
        cells = {question.key: question.read(self.rows) for question in questions} if self.rows.in_memory else {}
        self.rows = carrying(self.rows, {"weights": weights.column(), **cells})

    def _replicates(self) -> Replicates | None:
        method, scale = self._variance.method, self.population.scale
        if self._shipped:
            scales = self._shipped.scales(self.problem.bound.shift.source.weights, self._variance.scale)
            return Replicates(self.weights, scale, self._shipped.design, scales, "shipped", covers_target=False)
        if method not in METHODS and self._adjustment is None:
            warn("Weights that read the label have no linearised variance, so the bootstrap was used.")
            method = "bootstrap"
        return Replicates.drawn(self.weights, scale, method, self._variance.count) if method in METHODS else None

    def linearised(self, scorer: Scorer, bases: Sequence[AnyMatrix]) -> list[Linearisation]:
        return linearised(self.rows, self._adjustment or Adjustment(), self.population.scale, scorer, bases)

    def replicated(self, function: Callable[[Rows], Vector]) -> Replicated | None:
        """The function of the rows under each replicate's weights."""
        if self.replicates is None:
            return None
        return self._replicated(self.replicates.each(partial(_under, function, self.rows)))

    def replicated_sums(self, scorer: Scorer) -> Replicated | None:
        """The weighted sums of all panels' columns. Columns that need no fitting are read in one pass."""
        shipped, table = self._shipped, self.problem.table
        if not shipped or self.weights.target.shows_target or not are_names(self._variance.columns):
            return self.replicated(partial(_sums, scorer))
        table = table.only(list(dict.fromkeys([*self.rows.table.columns, *shipped.table.columns])))
        rows = Rows(table, Encoder([]), self.rows.sampling, None, self.rows.n_jobs)
        sums, sizes = rows.sum(partial(_shipped_sums, shipped, scorer))
        return self._replicated((sums * len(rows) / sizes if self.population.scale == "known" else sums).T)

    def _replicated(self, values: Matrix) -> Replicated | None:
        return Replicated(values, self.replicates.scales, self.replicates.covers_target) if self.replicates else None

    @property
    def method(self) -> str:
        """How the standard errors were found, in words."""
        target, replicates = self.weights.target, self.replicates
        fitted = not target.takes_as_fixed(self.weights)
        if replicates is None:
            how = "Linearised, " + (
                "allowing for the fitting of the weights" if fitted else "with the weights as fixed"
            )
        else:
            scales = replicates.scales
            scale = f" of scale {scales[0]:.4g}" if self._shipped and not np.ptp(scales) else ""
            how = f"From {len(scales):,} {replicates.name} replicates{scale}"
            how += ", with the weights fitted anew in each" * replicates.refits
        if len(target.shift.sides) > 1:
            how += "; the target's own noise and any imbalance are in them"
            how += "; what the figures take off the noise is not" * bool(target.shift.margins and replicates is None)
        return how


def _under(function: Callable[[Rows], Vector], rows: Rows, weights: Vector) -> Vector:
    return function(carrying(rows, {"weights": weights}))


def _sums(scorer: Scorer, rows: Rows) -> Vector:
    return np.asarray(rows.sum(lambda block: np.concatenate([each.sums(beside(block)) for each in scorer(block)])))


def _shipped_sums(shipped: Shipped, scorer: Scorer, block: Rows) -> tuple[Matrix, Vector]:
    importance = np.divide(beside(block), block.weights, out=np.ones(len(block)), where=block.weights > 0)
    weights = shipped.of_block(block) * importance[:, None]
    return np.vstack([scores.totals().T @ weights for scores in scorer(block)]), weights.sum(axis=0)
