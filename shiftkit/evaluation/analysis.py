"""Fitted weights, made ready for one question: its engine, its population and any outcome model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, as_table
from shiftkit.data.thinning import is_large
from shiftkit.evaluation.outcomes.cross_fitting import outcome_learner
from shiftkit.evaluation.outcomes.doubly_robust import OutcomeModel
from shiftkit.problem.columns import named
from shiftkit.problem.problem import posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Names
from shiftkit.strategies.specs import spec_of
from shiftkit.targets.target import Target
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.engine import Engine
from shiftkit.variance.estimates import JointEstimates
from shiftkit.variance.shipped import replicate_names
from shiftkit.variance.statistic import Statistic
from shiftkit.variance.target_rows import constraints_of_features
from shiftkit.weighing.population import Population
from shiftkit.weighing.result import Weights
from shiftkit.weighing.standard_errors import VarianceOptions, engine_of, method_of
from shiftkit.weighing.weigh import find_weights

_OWN_COLUMN = "shift_weight"
"""What `weigh` calls the weights that it writes."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    weights: Weights
    engine: Engine
    options: VarianceOptions
    level: float
    population: Population
    outcome_model: OutcomeModel | None

    @classmethod
    def of(
        cls,
        weights: Weights,
        options: VarianceOptions | None = None,
        *,
        level: float = 0.95,
        population: float | None = None,
        outcome_model: Any = None,
        columns: Sequence[str] = (),
        fits: dict[Any, Any] | None = None,
    ) -> "Analysis":
        """`columns` are those that the statistics will read. `fits` keeps outcome models for the same source."""
        if not 0 < level < 1:
            raise ShiftkitError(f"The level of the intervals must be between 0 and 1, not {level}.")
        options = options or VarianceOptions()
        weights.problem.require_units()
        if options.columns is None:
            warn_of_fixed_weights(weights)
        model = _outcome_model(weights, outcome_model, {} if fits is None else fits)
        adjustment = None if model is None else Adjustment(constraints=constraints_of_features(weights.shift.source))
        people = Population.of(weights, population)
        engine = engine_of(weights, options, people.scale, columns=columns, adjustment=adjustment)
        return cls(weights=weights, engine=engine, options=options, level=level, population=people, outcome_model=model)

    @property
    def rows(self) -> Rows:
        """The source's, carrying their weights."""
        return self.engine.rows

    @property
    def unit(self) -> float:
        """How many of the population a weight of 1 stands for."""
        return self.population.size / len(self.rows)

    def carrying(self, values: Mapping[str, Any]) -> "Analysis":
        return replace(self, engine=self.engine.carrying(values))

    def estimate(self, statistics: Sequence[Statistic]) -> list[JointEstimates]:
        """The figures of each statistic, corrected by any outcome model."""
        weighted = self.engine.estimate(statistics)
        if self.outcome_model is None:
            return weighted
        return [self.outcome_model.correct(self.engine, each).estimates for each in weighted]

    @property
    def method(self) -> str:
        """How the standard errors were found, in words."""
        if self.outcome_model is None:
            return method_of(self.weights, self.engine)
        return f"Doubly robust, from the residuals of a cross-fitted outcome model ({self.outcome_model_name})"

    @property
    def outcome_model_name(self) -> str | None:
        return None if self.outcome_model is None else spec_of(self.outcome_model.learner)

    def recipe(self, function: str, **options: Any) -> dict[str, Any]:
        shared = {
            "weights": self.weights.name,
            "level": None if self.level == 0.95 else self.level,
            "outcome_model": self.outcome_model_name,
            **self.options.recipe(),
        }
        return recipe_of(function, self.weights.problem, **(shared | options))


def _outcome_model(weights: Weights, given: Any, fits: dict[Any, Any]) -> OutcomeModel | None:
    """None if it cannot apply, which is said unless the choice was left to us."""
    if given is None:
        return None
    learner = outcome_learner(given)
    target = weights.target.rows
    if target is None:
        reason = "it predicts the target's rows, and there are none"
    elif not target.encoder.columns:
        reason = "there is no feature to predict from"
    elif weights.depends_on_label:
        reason = "these weights read the label, so the label does not follow the features alike on both sides"
    elif weights.groups is not None:
        reason = f"the weights were fitted with {flag('within')}"
    elif is_large(target.table) or is_large(weights.shift.source.table):
        reason = "the rows are too many to hold"
    else:
        return OutcomeModel(learner, weights, fits)
    if not (isinstance(given, str) and given == "auto"):
        warn(f"The outcome model plays no part: {reason}.")
    return None


def weights_for(
    X: Any,
    target: Target | None,
    *,
    asked: Sequence[str],
    y: Any = None,
    weights: Any = "auto",
    replicate_weights: Any = None,
    **settings: Any,
) -> Weights:
    """For tables and regressions. A column that is `asked` about bears on the weights only if the target has it too."""
    table = as_table(X, "the source")
    theirs = target.loaded().own_columns() if isinstance(target, Target) else []
    reserved = [name for name in asked if not match_column(name, theirs)]
    reserved += replicate_names(replicate_weights, table)
    if target is None and isinstance(weights, str) and weights == "auto":
        reserved = table.columns  # Nothing is fitted, and no balance can be checked.
    with posed(table, y, target, weights, reserved, **settings) as problem:
        problem.require_units()
        fitted = find_weights(problem, problem.weighing(), alone=True, lazy=True)
        if problem.label:
            fitted.target.check_label(fitted)
    fitted.warnings = problem.warnings
    return fitted


def columns_named(names: Names, table: Table, what: str) -> list[str]:
    if not isinstance(names, Iterable | None) or isinstance(names, pd.Series | pd.DataFrame):
        raise ShiftkitError(f"Give {what} as the names of columns of {table.name}.")
    return list(dict.fromkeys(named(names, table)))


def warn_of_fixed_weights(weights: Weights) -> None:
    """Weights in a column no longer show how they were found, which bears on every standard error."""
    names = [*weights.function.estimator.reserved_columns()]
    if weights.recipe["options"].get("sample_weight") == _OWN_COLUMN:
        names.append(_OWN_COLUMN)
    if names and weights.target.takes_as_fixed(weights):
        warn(
            f"The weights in {listing(names)} are taken as fixed. If they were estimated, the interval leaves out "
            "their sampling error and may be too narrow or too wide. To allow for it, give the target that they came "
            "from, with --target or --moments (a Sample or Moments in Python), in their place. Or write replicates "
            "with weigh --replicates, and give them with --replicate-weights."
        )


def warn_of_unused_labels(weights: Weights) -> None:
    """For tables and regressions."""
    target = weights.target
    if target.labelled or target.label_figures:
        what = "labels" if target.labelled else f'figures for "{weights.problem.label}"'
        warn(f"Tables and regressions rest on the weights alone, so the target's {what} play no part in them.")


def notices(weights: Weights, finding: str) -> str:
    """A verdict: the finding, between what its reader must know of the weights."""
    sentences = [finding]
    if weights.shift.cells is None:  # A census table, like any figures, is not expected to have the other columns.
        sentences.append(weights.left_out_notice)
    if weights.uncovered_notice:
        sentences[:0] = weights.uncovered_notice, "The intervals do not allow for that."
    return " ".join(filter(None, sentences))


def analysis_facts(weights: Weights, method: str) -> dict[str, str]:
    """The lines of a summary that tables and regressions share."""
    facts = {"Standard errors": method}
    if not weights.target.shows_target:
        return facts | {"Effective size": weights.facts()["Effective size"]}
    assumes = weights.target.assumption("every answer", weights.depends_on_label)
    return facts | {"Assumes": assumes, "Shift": weights.finding} | weights.facts()
