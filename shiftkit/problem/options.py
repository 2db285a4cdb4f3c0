"""The checks of the shared options that need no data."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from shiftkit.base.errors import ShiftkitError, flag

_SEEDS = 2**32 - 1000  # NumPy's seeds have 32 bits, and folds and replicates add small numbers to the user's.


def checked_cap(cap: Any, option: str, what: str) -> float | None:
    """A cap of 1 would leave only equal weights."""
    if cap is None:
        return None
    if not (isinstance(cap, Real) and 1 < float(cap) < math.inf):
        raise ShiftkitError(f"{flag(option)} caps {what} at a multiple of its mean: give a number above 1.")
    return float(cap)


def checked_jobs(n_jobs: Any) -> int | None:
    if n_jobs is None:
        return None
    if not (isinstance(n_jobs, Integral) and n_jobs):
        raise ShiftkitError("The number of jobs must be a whole number other than 0; -1 uses every core.")
    return int(n_jobs)


def checked_seed(random_state: Any) -> int:
    """A whole number, which a recipe can record. It is drawn if the user gave none."""
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not (isinstance(random_state, Integral) and 0 <= int(random_state) < _SEEDS):
        raise ShiftkitError(f"The seed must be a whole number from 0 to 4,000,000,000, not {random_state}.")
    return int(random_state)
