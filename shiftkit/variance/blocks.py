"""Values that travel with the rows into each block. A table in memory of ordinary size is one block."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.computed import evaluated
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable


def carrying(rows: Rows, values: Mapping[str, Any]) -> Rows:
    """The same rows, whose blocks each carry their part of these values: arrays, or `Computed`."""
    sampling = replace(rows.sampling, beside={**(rows.sampling.beside or {}), **values})
    return Rows(rows.table, Encoder([]), sampling, rows.label, rows.n_jobs)


def carried(block: Rows, name: str) -> Array:
    """What a block was given by `carrying`. Values that are computed are so only once."""
    values: Any = block.sampling.beside
    values[name] = evaluated(values[name], block.table.load)
    return np.asarray(values[name])


def weights_of(block: Rows) -> Vector:
    """The final weights, which the engine's rows carry."""
    return carried(block, "weights")


def bare_rows(sampling: Sampling, weights: Any) -> Rows:
    """Rows without columns that were drawn so and carry these weights, for scores that are at hand."""
    table = MemoryTable(pd.DataFrame(index=pd.RangeIndex(sampling.n_rows)))
    return carrying(Rows(table, Encoder([]), replace(sampling, beside=None)), {"weights": weights})
