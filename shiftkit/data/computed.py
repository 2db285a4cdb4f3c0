"""Values for the rows of a streamed table that are worked out block by block, and never held."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.spilled import taken


@dataclass(frozen=True)
class Computed:
    """A function of each row. It stands in for an array, and is small enough to send to any worker."""

    function: Callable[[pd.DataFrame], Array]
    factors: Vector | None = None
    """One a row, multiplied in: the design weights."""

    def __getitem__(self, which: slice | Array) -> "Computed":
        return self if self.factors is None else replace(self, factors=taken(self.factors, which))


def evaluated(values: Array | Computed, frame: Callable[[], pd.DataFrame]) -> Array:
    """The values as an array. `frame` gives the very rows that they are for, should they be needed."""
    if not isinstance(values, Computed):
        return values
    result = np.asarray(values.function(frame()))
    return result if values.factors is None else result * values.factors
