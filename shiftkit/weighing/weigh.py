"""`weigh`: source and target in, checked weights out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from shiftkit.base.arrays import Array, Vector, effective_size, random_positions
from shiftkit.base.errors import ShiftkitError, collecting, counted, flag, warn
from shiftkit.base.text import to_json
from shiftkit.parallel.tasks import progress
from shiftkit.problem.problem import Problem, Weighing, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.shifts.profiles import figures_of
from shiftkit.strategies.specs import spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.importance import Importance, fit_importance
from shiftkit.weighing.result import Weights
from shiftkit.weighing.streamed import StreamedWeights, computed, fit_streamed, needs_no_array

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

    `sample_weight` (design weights), `strata`, `clusters` and `fpc` (the clusters, or rows, in each stratum of
    the population) say how the rows were drawn. They and `y` are each one value a row, or the name of a column.
    `columns` and `ignore` choose the features, and `categorical` names codes that look like numbers.
    `dates` and `text` name columns to use as such; `dates` may map each to its format. `missing` lists the codes
    that stand for a missing value, or maps columns to theirs.
    `trim` caps importance at that multiple of its mean. With `lazy`, the weights of a streamed table are not held:
    `shiftkit.write` works them out block by block.

    >>> from shiftkit import Moments
    >>> weigh([20.0, 30.0, 40.0], Moments(means={"x0": 30})).values.round(6).tolist()
    [1.0, 1.0, 1.0]
    """
    with posed(
        X, y, target, weights, sample_weight=sample_weight, random_state=random_state, n_jobs=n_jobs, **settings
    ) as problem:
        result = find_weights(problem, problem.weighing(), alone=True, lazy=lazy)
        result.target.check_label(result)
    result.warnings = problem.warnings
    return result


def find_weights(problem: Problem, weighing: Weighing, *, alone: bool = False, lazy: bool = False) -> Weights:
    """Fit one estimator, and measure what its weights do. `alone` says that no model will meet the label's figures."""
    estimator, target, name = weighing.estimator, weighing.target, spec_of(weighing.estimator)
    with collecting() as warnings, progress("Weighing", 3) as advance:
        target.screen()
        advance(1)
        shift = target.shift
        build: Callable[..., Weights]
        if lazy and needs_no_array(estimator, shift) and not (shift.margins or target.label_figures or target.labelled):
            function, totals = fit_streamed(estimator, shift)
            values, build = cast(Vector, computed(function, shift.source)), partial(StreamedWeights, totals)
        else:
            function, importance = fit_importance(estimator, shift)
            if alone and target.label_figures and not estimator.always_equal:
                function, importance = _toward_label_figures(problem, function, importance)
            values = importance if problem.sampling.weights is None else importance * problem.sampling.weights
            build = partial(Weights, values, importance)
        advance(1)
        overlap = target.overlap(balance := target.balance(values))
        weights = build(
            balance, overlap.share, name, to_json(estimator.describe() | target.details(values)),
            function.label is not None, function, target, recipe_of("weigh", problem, weights=name), warnings,
            overlap.columns, target.left_out(problem.features),
        )  # fmt: skip
        _warn_of_spread(weights.importance_size, len(shift.source), weights.importance_at)
        if weights.dropped:
            rows = f"{counted(weights.dropped, 'row')} of {len(shift.source):,}"
            warn(f"The weights leave out {rows}, with a weight of 0 or next to it.")
    return weights


def _toward_label_figures(problem: Problem, function: Importance, importance: Vector) -> tuple[Importance, Vector]:
    """Meet them if that costs little, with the features' means and shares kept. Otherwise leave the weights alone."""
    shift, figures = problem.bound.shift, problem.bound.label_figures
    published = {figure.variable for figure in shift.margins}
    kept = [
        f for f in figures_of(shift.source.weighted(importance * shift.source.weights)) if f.variable not in published
    ]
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
    return float(np.mean(np.log(tail[1:] / tail[0])) * (1 - len(tail) ** -0.5)) if tail[0] > 0 else np.inf
