"""`weigh`: source and target in, checked weights out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector, effective_size, random_positions
from shiftkit.base.errors import ShiftkitError, collecting, counted, flag, warn
from shiftkit.base.text import to_json
from shiftkit.data.computed import Computed
from shiftkit.data.tables import MemoryTable
from shiftkit.parallel.tasks import progress
from shiftkit.problem.problem import Problem, Weighing, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.shifts.profiles import figures_of
from shiftkit.strategies.specs import spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.importance import Importance
from shiftkit.weighing.procedure import Procedure
from shiftkit.weighing.result import Fitted, Weights
from shiftkit.weighing.sharing import shared_fit
from shiftkit.weighing.streamed import fit_streamed, needs_no_array
from shiftkit.weighing.totals import Totals

_TAIL_ROWS = 20_000  # The 141 largest of them give the tail's shape to about 8%.
_SIZE_KEPT = 0.8
"""Of the effective size. Moving a normal label by half its residuals' standard deviation keeps exp(−¼), about that."""


@takes(Settings)
def weigh(
    X: Any,
    target: Target | None,
    y: Any = None,
    weights: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    lazy: bool = False,
    **settings: Unpack[Settings],
) -> Weights:
    """Weigh the rows of `X` so that they stand for the target.

    Keep the result, and ask it for tables, estimates, regressions or a model: none of them fits the weights again.

    Parameters
    ----------
    lazy : bool, default False
        For a streamed table: do not hold the weights. Each pass that needs them, such as `shiftkit.write`, works
        them out block by block.

    Returns
    -------
    Weights
        `values` has one weight a row, of mean 1.

    Examples
    --------
    >>> from shiftkit import Moments
    >>> weights = weigh({"age": [20, 30, 60], "spend": [1, 2, 5]}, Moments(means={"age": 45}))
    >>> round(weights.estimate("spend").value, 6)
    3.5
    """
    with posed(
        X, y, target, weights, sample_weight=sample_weight, random_state=random_state, n_jobs=n_jobs, **settings
    ) as problem:
        result = find_weights(problem, problem.weighing(), alone=True, lazy=lazy)
        result.target.check_label(result)
        if problem.label is None:
            result.target.labelled = None  # Nothing says which outcome they are of.
    result.warnings = problem.warnings
    return result


def find_weights(problem: Problem, weighing: Weighing, *, alone: bool = False, lazy: bool = False) -> Weights:
    """Fit one estimator, and measure what its weights do. `alone` says that no model will meet the label's figures."""
    target = weighing.target
    procedure = Procedure.of(problem)
    needs_values = bool(target.shift.margins or target.label_figures or target.labelled) or not procedure.is_plain
    computed = lazy and not needs_values and needs_no_array(weighing.estimator, target.shift)
    with collecting() as warnings, progress("Weighing", 3) as advance:
        target.screen()
        advance(1)
        alone = alone and bool(target.label_figures)
        fit = partial(_fit_computed, weighing) if computed else partial(_fit_held, problem, weighing, procedure, alone)
        fitted = shared_fit(problem, weighing, (computed, alone), fit)
        advance(1)
        weights = _described(problem, weighing, procedure, fitted, warnings)
        _warn_of_spread(weights.importance_size, len(target.shift.source), weights.importance_at)
        if target.is_exact and _is_capped(weights):
            warn(
                "The cap holds some rows below the weight that their probabilities give them. That biases every "
                "estimate, and no interval allows for it."
            )
        if weights.dropped:
            rows = f"{counted(weights.dropped, 'row')} of {len(target.shift.source):,}"
            warn(f"The weights leave out {rows}, with a weight of 0 or next to it.")
    return weights


def _is_capped(weights: Weights) -> bool:
    caps = [(weights.problem.max_weight, weights.range[1]), (weights.problem.trim, weights.largest_importance)]
    return any(cap is not None and largest > cap * (1 - 1e-9) for cap, largest in caps)


def _fit_computed(weighing: Weighing) -> Fitted:
    shift = weighing.target.shift
    function, totals = fit_streamed(weighing.estimator, shift)
    importance = Computed(partial(_importance_of_frame, function))
    return Fitted(function, importance, replace(importance, factors=shift.source.design_weights), totals)


def _importance_of_frame(function: Importance, frame: pd.DataFrame) -> Vector:
    return function(MemoryTable(frame))


def _fit_held(problem: Problem, weighing: Weighing, procedure: Procedure, alone: bool) -> Fitted:
    function, importance = procedure.fit(weighing.estimator, weighing.target.shift)
    if alone and procedure.is_plain and not weighing.estimator.always_equal:
        function, importance = _toward_label_figures(problem, function, importance)
    design_weights = problem.sampling.weights
    values = importance if design_weights is None else importance * design_weights
    return Fitted(function, importance, values, Totals.of(importance, values))


def _described(
    problem: Problem, weighing: Weighing, procedure: Procedure, fitted: Fitted, warnings: list[str]
) -> Weights:
    target = weighing.target
    name = spec_of(weighing.estimator)
    values = cast(Vector, fitted.weights)
    balance = target.balance(values)
    overlap = target.overlap(balance)
    details = {} if procedure.groups else fitted.function.estimator.describe()
    return Weights(
        balance=balance,
        uncovered=overlap.share,
        uncovered_columns=overlap.columns,
        left_out=target.left_out(problem.features),
        name=name,
        details=to_json(details | target.details(values)),
        depends_on_label=fitted.function.label is not None,
        function=fitted.function,
        target=target,
        problem=problem,
        procedure=procedure,
        recipe=recipe_of("weigh", problem, weights=name),
        warnings=warnings,
        _fitted=fitted,
    )


def _toward_label_figures(problem: Problem, function: Importance, importance: Vector) -> tuple[Importance, Vector]:
    """Meet them if that costs little, with the features' means and shares kept. Otherwise leave the weights alone."""
    shift = problem.bound.shift
    figures = problem.bound.label_figures
    published = {figure.variable for figure in shift.margins}
    reached = figures_of(shift.source.weighted(importance * shift.source.weights))
    kept = [figure for figure in reached if figure.variable not in published]
    with suppress(ShiftkitError), collecting(quiet=True):
        raked, values = function.raked(shift.source, importance, [*kept, *shift.margins, *figures])
        if effective_size(values) > _SIZE_KEPT * effective_size(importance):
            return replace(raked, label=problem.label), values
    return function, importance


def warn_of_spread(importance: Vector, whose: str = "") -> None:
    _warn_of_spread(effective_size(importance), len(importance), importance.take, whose)


def _warn_of_spread(size: float, n_rows: int, importance_at: Callable[[Array], Vector], whose: str = "") -> None:
    advice = f"Results will be noisy; {flag('trim')} trades some of that for bias."
    if size < 0.1 * n_rows:
        warn(f"{whose}A few rows carry most of the weight: {n_rows:,} rows count as {size:,.0f}. {advice}")
    elif (
        size < 0.7 * n_rows and n_rows >= 100 and _tail_index(importance_at(random_positions(n_rows, _TAIL_ROWS))) > 0.5
    ):
        warn(f"{whose}The weights have so heavy a tail that their variance may be infinite. {advice}")


def _tail_index(importance: Vector) -> float:
    """Hill's estimate of the tail's Pareto shape, less its standard error. From ½ up, the variance does not exist."""
    sample = np.sort(importance)
    tail = sample[-int(np.sqrt(len(sample))) - 1 :]
    if tail[-3] == tail[-1]:
        return 0.0  # Strata, or a cap: the tail ends here.
    if not tail[0] > 0:
        return np.inf
    return float(np.mean(np.log(tail[1:] / tail[0])) * (1 - len(tail) ** -0.5))
