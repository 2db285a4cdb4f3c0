"""One row to predict by a short cut, since building and reading a frame would take most of the time.

The short cut knows no rule of its own: whatever needs one, such as another spelling or a date, goes the usual way.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.levels import level_text
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.learning.inputs import Inputs

_NO_COLUMNS = MemoryTable(pd.DataFrame(index=[0]))
_NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)
_LARGEST = 2**53  # Beyond it, doubles skip whole numbers.


def encoded_row(encoder: Encoder, cells: list[Array]) -> Rows:
    """One row that has its features, and no frame."""
    row = Rows(_NO_COLUMNS, encoder)
    row.cells = cells
    return row


def tidy_row(X: Any, inputs: Inputs, source_columns: Sequence[str]) -> Rows | None:
    """`X` if it is one row in which each feature stands under its own name, as a number or a known level."""
    encoder = inputs.encoder
    if inputs.form in ("frame", "whole") or encoder.missing or encoder.recode:
        return None
    values = _by_name(X, source_columns)
    if not values:
        return None
    cells = [_cell(column, values.get(column.name)) for column in encoder.columns]
    return None if None in cells else encoded_row(encoder, [np.array([cell]) for cell in cells])


def _by_name(X: Any, source_columns: Sequence[str]) -> Mapping[str, Any] | None:
    if type(X) is dict:
        return X
    if type(X) is pd.DataFrame and len(X) == 1 and not X.attrs and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.to_numpy(object)[0], strict=True))
    if type(X) is np.ndarray and X.shape == (1, len(source_columns)):
        values = {f"x{at}": value for at, value in enumerate(X[0])}
        return values if list(values) == list(source_columns) else None
    return None


def _is_plain_number(value: Any) -> bool:
    is_real = isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64)
    return is_real and not abs(value) > _LARGEST  # NaN passes, as a missing value.


def _cell(column: Column, value: Any) -> float | None:
    is_number = _is_plain_number(value)
    if column.is_number:
        return float(value) if is_number else None
    is_level = isinstance(value, str) or (is_number and not math.isnan(value))
    if column.levels and not column.reader and is_level and (text := level_text(value)) in column.levels:
        return column.levels.index(text)
    return None
