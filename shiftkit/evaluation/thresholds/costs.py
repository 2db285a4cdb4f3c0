"""The mean cost of a decision, as a metric."""

import math
import numbers
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, suggestion
from shiftkit.evaluation.metrics import ExactMetric, Metric
from shiftkit.evaluation.metrics.built_in import OneClass, for_positive_class

COST = "cost"
OUTCOMES = ("true_negative", "false_positive", "false_negative", "true_positive")
"""In the order of 2 × actual + predicted."""


def read_costs(given: Any) -> dict[str, float]:
    """The cost of every outcome. One that is left out costs nothing, and a gain is a negative cost."""
    if not isinstance(given, Mapping):
        raise ShiftkitError('Give the costs as a dict, such as {"false_positive": 1, "false_negative": 5}.')
    costs = dict.fromkeys(OUTCOMES, 0.0)
    for name, cost in given.items():
        outcome = str(name).strip().lower().replace("-", "_").replace(" ", "_")
        if outcome not in costs:
            raise ShiftkitError(f'A cost cannot be that of "{name}". {suggestion(outcome, OUTCOMES)}')
        if not (isinstance(cost, numbers.Real) and math.isfinite(cost)):
            raise ShiftkitError(f"The cost of a {outcome} must be a number, not {cost!r}.")
        costs[outcome] = float(cost)
    if costs["false_positive"] <= costs["true_negative"] or costs["false_negative"] <= costs["true_positive"]:
        raise ShiftkitError(
            "With these costs it is best to predict the same for every row. A false_positive must cost more than a "
            "true_negative, and a false_negative more than a true_positive."
        )
    return costs


def cost_metric(costs: Mapping[str, float]) -> Metric:
    of_outcomes = np.array([costs[outcome] for outcome in OUTCOMES])
    return ExactMetric(
        partial(for_positive_class, partial(_cost, of_outcomes)),
        needs="classes",
        greater_is_better=False,
        name=COST,
        limits=(float(of_outcomes.min()), float(of_outcomes.max())),
    )


def _cost(of_outcomes: Vector, rows: OneClass, shares: Vector) -> Vector:
    return np.asarray(of_outcomes[2 * rows.actual + rows.predicted])
