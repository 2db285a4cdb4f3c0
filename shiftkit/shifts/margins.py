"""Raking rows that already have weights to published figures."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.shifts.balance import balance_of_figures
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import resolve


def against(rows: Rows, figures: Sequence[Figure]) -> Shift:
    """These rows as the source, and these figures as the target."""
    return Shift(rows, SimpleNamespace(kind="moments", figures=list(figures)))


def raked(rows: Rows, importance: Vector, figures: Sequence[Figure]) -> tuple[WeightEstimator, Vector]:
    """The fitted raking, and the importance times its factor. Figures that cannot be met are an error."""
    weights = importance * rows.weights
    shift = against(rows.weighted(weights / weights.mean()), figures)
    raking = resolve("weights", default_for("raking"))
    raking.fit(shift)
    return raking, np.asarray(importance * raking.source_importance(shift))


def reached(rows: Rows, weights: Vector, figures: Sequence[Figure]) -> pd.DataFrame:
    """The table of balance for these figures."""
    return balance_of_figures(against(rows, figures), weights)
