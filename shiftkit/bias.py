"""Selection mechanisms: bias your own data in a known way, to see what a method recovers.

`step`, `ramp` and `bell` turn a column into each row's chance of selection, and `select` draws by those chances.

>>> step([1, 2, 3, 10], strength=0).tolist()
[0.9, 0.9, 0.9, 0.45]
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.numbers import to_numbers, to_weights

__all__ = ["bell", "draw", "ramp", "select", "step"]

_HIGH, _LOW = 0.9, 0.1  # Tran and Aussem's chances.


def step(values: Any, strength: float = 2.0) -> Vector:
    """A chance of 0.9 up to the mean, and 1 + exp(strength) times less above it (Tran and Aussem, section 4.3)."""
    if not np.isfinite(strength):
        raise ShiftkitError(f"The strength of a step must be a finite number, not {strength}.")
    return np.where(_scores(values) > 0, _HIGH * expit(-strength), _HIGH)


def ramp(values: Any) -> Vector:
    """A chance of 0.9 up to the mean that falls to 0.1 over 1.6 standard deviations (Tran and Aussem, section 4.4)."""
    return (_HIGH - _scores(values) / 2).clip(_LOW, _HIGH)


def bell(values: Any, spread: float = 0.5) -> Vector:
    """A chance of 1 at the mean that leaves a normal column with `spread` times its standard deviation.

    At 0.5 this is the shift of Tran and Aussem's toy problem. From 1/√2 down, the weights have infinite variance.
    """
    if not 0 < spread <= 1:
        raise ShiftkitError(f"The spread must be above 0 and at most 1, not {spread}.")
    return np.asarray(np.exp(_scores(values) ** 2 * (1 - spread**-2) / 2))


def select(chances: Any, random_state: Any = 0) -> Array:
    """Which rows are selected, as a mask: each one independently, with its own chance."""
    column = _column(chances)
    values = to_weights(column, "chances")
    if values.max() > 1:
        raise ShiftkitError(f'A chance is at most 1, but "{column.name}" reaches {values.max():g}.')
    return np.asarray(np.random.default_rng(random_state).random(len(values)) < values)


def draw(importance: Any, size: int, random_state: Any = 0) -> Array:
    """Positions of `size` rows, drawn with replacement in proportion to importance: a sample of the target."""
    values = to_weights(_column(importance), "importances")
    if not values.any():
        raise ShiftkitError("Every importance is zero, so no row can be drawn.")
    if size < 0:
        raise ShiftkitError(f"Cannot draw {size} rows.")
    return np.random.default_rng(random_state).choice(len(values), size, p=values / values.sum())


def _column(values: Any) -> pd.Series:
    if np.ndim(values) != 1 or not len(values):
        raise ShiftkitError(f"Give one column with a value for each row, not something of shape {np.shape(values)}.")
    column = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    return column.rename(getattr(values, "name", None) or "values")


def _scores(values: Any) -> Vector:
    """Standard deviations from the mean. A missing value counts as the mean."""
    column = _column(values)
    numbers = to_numbers(column, advice="To select on a category, give a column of 0 and 1.")
    known = numbers[~np.isnan(numbers)]
    if not len(known) or not np.ptp(known):
        raise ShiftkitError(f'The column "{column.name}" does not vary, so selecting on it makes no bias.')
    return np.asarray(np.nan_to_num((numbers - known.mean()) / known.std()))
