"""`weigh`: source and target in, checked weights out."""

from typing import Any

import numpy as np

from shiftkit.arrays import Vector, effective_size, random_positions
from shiftkit.balance import balance_of
from shiftkit.contracts import WeightEstimator
from shiftkit.errors import collecting, counted, flag, warn
from shiftkit.importance import fit_importance
from shiftkit.overlap import Overlap, overlap_of_figures, overlap_of_rows
from shiftkit.parallel import one_thread, progress
from shiftkit.problem import Names, Problem, Settings, estimator_for
from shiftkit.recipes import recipe_of
from shiftkit.results import plain
from shiftkit.shift import Shift
from shiftkit.specs import spec_of
from shiftkit.targets import Target
from shiftkit.weights import Weights


def weigh(
    X: Any,
    target: Target | None,
    y: Any = None,
    weights: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    trim: float | None = None,
    strata: Any = None,
    clusters: Any = None,
    fpc: Any = None,
) -> Weights:
    """Weigh the rows of `X` so that they stand for the target.

    `sample_weight` (design weights), `strata`, `clusters` and `fpc` (the clusters, or rows, in each stratum of
    the population) say how the rows were drawn. They and `y` are each one value a row, or the name of a column.
    `columns` and `ignore` choose the features, and `categorical` names codes that look like numbers.
    `trim` caps importance at that multiple of its mean.

    >>> from shiftkit import Moments
    >>> weigh([20.0, 30.0, 40.0], Moments(means={"x0": 30})).values.round(6).tolist()
    [1.0, 1.0, 1.0]
    """
    with one_thread(), collecting() as heard:
        estimator = estimator_for(weights, target)
        settings = Settings(columns, ignore, categorical, trim, random_state, n_jobs, strata, clusters, fpc)
        problem = Problem(X, y, target, sample_weight, settings, estimator.reserved_columns())
        found = find_weights(problem, estimator, *problem.shift_for(estimator))
        found.warnings = heard
    return found


def find_weights(problem: Problem, estimator: WeightEstimator, shift: Shift, depends_on_label: bool) -> Weights:
    """Fit one estimator, and measure what its weights do."""
    with collecting() as heard, progress("Weighing", 3) as advance:
        overlap = overlap_of_rows(shift) if shift.kind == "sample" else Overlap()
        advance(1)
        function, importance = fit_importance(estimator, shift)
        advance(1)
        values = importance if problem.design is None else importance * problem.design
        balance = balance_of(shift, values)
        if shift.kind == "moments":
            overlap = overlap_of_figures(shift, balance)
        doubt_spread(importance)
        name = spec_of(estimator)
        compared = shift.source.encoder.names if shift.kind == "sample" else problem.features
        found = Weights(
            values,
            importance,
            balance,
            overlap.share,
            name,
            plain(estimator.describe()),
            depends_on_label,
            function,
            shift,
            recipe_of("weigh", problem, weights=name),
            heard,
            overlap.columns,
            [feature for feature in problem.features if feature not in compared],
        )
        if found.dropped:
            rows = f"{counted(found.dropped, 'row')} of {len(values):,}"
            warn(f"The weights leave out {rows}, with a weight of 0 or next to it.")
    return found


def doubt_spread(importance: Vector, whose: str = "") -> None:
    size, n_rows = effective_size(importance), len(importance)
    advice = f"Results will be noisy; {flag('trim')} trades some of that for bias."
    if size < 0.1 * n_rows:
        warn(f"{whose}A few rows carry most of the weight: {n_rows:,} rows count as {size:,.0f}. {advice}")
    elif size < 0.7 * n_rows and n_rows >= 100 and _tail_index(importance) > 0.5:
        warn(f"{whose}The weights have so heavy a tail that their variance may be infinite. {advice}")


def _tail_index(importance: Vector) -> float:
    """Hill's estimate of the tail's Pareto shape, less its standard error. From ½ up, the variance does not exist."""
    sample = np.sort(importance[random_positions(len(importance), 20_000)])
    tail = sample[-int(np.sqrt(len(sample))) - 1 :]
    if tail[-3] == tail[-1]:
        return 0.0  # Strata, or a cap: the tail ends here.
    return float(np.mean(np.log(tail[1:] / tail[0])) * (1 - len(tail) ** -0.5)) if tail[0] > 0 else np.inf
