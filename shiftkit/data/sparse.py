"""A SciPy sparse matrix as a frame: ordinary columns if it is narrow, and otherwise one column of its rows."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from shiftkit.base.errors import ShiftkitError

NARROW = 400
"""Columns that are spelt out densely: as many as the default weights' linear models read."""
_ENTRIES = pa.large_list(pa.struct({"position": pa.int64(), "value": pa.float64()}))


def width_of(columns: Sequence[str]) -> int:
    """How many columns these names stand for."""
    packed = re.fullmatch(r"x0 to x([0-9]+)", columns[0]) if len(columns) == 1 else None
    return int(packed[1]) + 1 if packed else len(columns)


def stored_like(rows: Any, columns: Sequence[str]) -> Any:
    """An array or a sparse matrix, in the form of the source that has these columns."""
    if width_of(columns) > len(columns):
        return sparse.csr_array(rows) if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf" else rows
    return rows.toarray() if sparse.issparse(rows) and rows.shape[-1] == len(columns) else rows


def is_packed(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and column.dtype.pyarrow_dtype == _ENTRIES


def frame_of(matrix: Any, name: str) -> pd.DataFrame:
    if matrix.ndim < 2 or matrix.shape[1] <= NARROW:
        return pd.DataFrame(matrix.toarray()).add_prefix("x")
    rows = sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    if rows.dtype.kind == "c" or not np.isfinite(rows.data).all():
        raise ShiftkitError(f"The sparse matrix of {name} has complex, missing or infinite entries. Mend them.")
    entries = pa.StructArray.from_arrays(
        [rows.indices.astype(np.int64), rows.data.astype(np.float64)], ["position", "value"]
    )
    cells = pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), entries)
    # With the width in its name, a matrix of another width is a missing column.
    return pd.DataFrame({f"x0 to x{rows.shape[1] - 1}": pd.arrays.ArrowExtensionArray(cells)})


def matrix_of(column: pd.Series) -> Any:
    """The rows of a packed column as a CSR array."""
    cells = pa.chunked_array(pa.array(column)).combine_chunks()
    entries = cells.flatten()
    starts = cells.offsets.to_numpy()
    parts = entries.field("value").to_numpy(), entries.field("position").to_numpy(), starts - starts[0]
    return sparse.csr_array(parts, shape=(len(column), width_of([str(column.name)])))


def with_entries(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """A frame whose first column is packed, with those of the matrix's columns that these texts name."""
    matrix = matrix_of(frame.iloc[:, 0])
    named = {int(digits) for name in names for digits in re.findall(r"\bx([0-9]+)\b", name)}
    positions = sorted(position for position in named if position < matrix.shape[1])
    return pd.concat([frame, pd.DataFrame(matrix[:, positions].toarray(), columns=positions).add_prefix("x")], axis=1)
