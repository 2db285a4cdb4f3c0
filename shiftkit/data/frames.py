"""Rows in memory, from whichever library, as a pandas frame whose columns have the types that a file's would."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, blaming
from shiftkit.data.levels import level_text
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.sparse import frame_of
from shiftkit.data.text import LARGEST_EXACT, TEXT

_WITH_NULLS = {pa.bool_(): pd.BooleanDtype(), pa.uint64(): pd.UInt64Dtype()}
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_NUMBER_OBJECTS = ("decimal", "integer", "integer-na", "floating", "mixed-integer-float")
"""What `pandas.api.types.infer_dtype` calls columns of Python's numbers."""


def is_foreign_frame(rows: Any) -> bool:
    """Whether it is a frame or a column of another library than pandas, which `from_arrow` takes."""
    if isinstance(rows, pd.DataFrame | pd.Series):
        return False
    return any(hasattr(type(rows), name) for name in ("__arrow_c_stream__", "to_pandas", "collect_schema"))


def _is_lazy(rows: Any) -> bool:
    return hasattr(type(rows), "collect_schema") and hasattr(type(rows), "collect")


def collected(rows: Any) -> Any:
    """Rows that can be read many times at no cost: a lazy frame is collected, and a mere stream is read to its end."""
    if not is_foreign_frame(rows):
        return rows
    if _is_lazy(rows):
        with blaming("Collecting the lazy frame"):
            return rows.collect()
    is_mere_stream = hasattr(type(rows), "__arrow_c_stream__") and not hasattr(type(rows), "__len__")
    return from_arrow(rows, "the stream") if is_mere_stream else rows


def as_frame(rows: Any, name: str) -> pd.DataFrame:
    """A frame with distinct names of text, whose cells are still as they came."""
    if sparse.issparse(rows):
        rows = frame_of(rows, name)
    if isinstance(rows, str) or hasattr(rows, "__fspath__"):
        raise ShiftkitError(f'Give rows as {name}, not the name of a file: shiftkit.read("{rows}") reads one.')
    if is_foreign_frame(rows):
        rows = from_arrow(rows, name)
    if isinstance(rows, pd.Series):
        rows = rows.to_frame("x0" if rows.name is None else rows.name)
    try:
        frame = rows if isinstance(rows, pd.DataFrame) else _from_values(rows)
    except ValueError as error:
        raise ShiftkitError(f"Cannot read {name} as a table of rows and columns: {error}") from error
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ShiftkitError(f'The column name "{twice}" stands twice in {name}. Rename one.')
    for column in frame.columns[frame.dtypes == "object"]:
        if not isinstance(next(iter(frame[column]), ""), str):
            frame[column] = _inferred(frame[column])
    return frame


def _from_values(rows: Any) -> pd.DataFrame:
    if isinstance(rows, Mapping):
        return pd.DataFrame(rows)
    array = unmasked(rows, object if isinstance(rows, list | tuple) else None)
    frame = pd.DataFrame(array, copy=False)
    return frame if array.dtype.names else frame.add_prefix("x")


def _inferred(column: pd.Series) -> pd.Series:
    """Python's objects as NumPy's types, but whole numbers stay whole where some are missing."""
    if pd.api.types.infer_dtype(column, skipna=True) == "integer" and column.isna().any():
        with suppress(OverflowError, TypeError):
            return column.astype("Int64")
    return column.infer_objects()


def unmasked(values: Any, dtype: Any = None) -> Array:
    """An array in which what was masked is missing. NumPy would hand over whatever lies under the mask."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if not np.ma.isMaskedArray(values):
        return np.asarray(values, dtype)
    if names := values.dtype.names:
        return np.asarray(pd.DataFrame({name: unmasked(values[name]) for name in names}).to_records(index=False))
    if not np.ma.is_masked(values):
        return np.asarray(values)
    return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)


def from_arrow(rows: Any, name: str) -> pd.DataFrame | pd.Series:
    """Another library's frame or column, through Arrow's stream interface if it has that. A lazy frame is collected."""
    with blaming(f"Reading {name}"):
        if _is_lazy(rows):
            rows = rows.collect()
        if not hasattr(type(rows), "__arrow_c_stream__") or _holds_objects(rows):
            return rows.to_pandas()
        if isinstance(rows, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
            return _frame_of_table(pa.table(rows))
        cells = pa.chunked_array(rows)
    if pa.types.is_struct(cells.type):  # That is how a stream holds a table.
        return _frame_of_table(pa.table(cells.flatten(), names=[field.name for field in cells.type]))
    own_name = getattr(rows, "name", None)
    return _series_of(cells).rename(own_name if isinstance(own_name, str) and own_name else None)


def _holds_objects(rows: Any) -> bool:
    """Of Python's objects, polars would export the addresses."""
    dtypes = getattr(rows, "dtypes", None)
    return "Object" in map(str, dtypes if isinstance(dtypes, list) else [getattr(rows, "dtype", None)])


def _frame_of_table(cells: pa.Table) -> pd.DataFrame:
    """Columns that pandas stored as its index become the index again."""
    columns = [_series_of(column).rename(name) for name, column in zip(cells.column_names, cells.columns, strict=True)]
    frame = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    stored = (cells.schema.pandas_metadata or {}).get("index_columns", ())
    index = [name for name in stored if isinstance(name, str) and name in frame.columns]
    if not index:
        return frame
    return frame.set_index(index).rename_axis([None if name.startswith("__index_level_") else name for name in index])


def _series_of(cells: pa.ChunkedArray) -> pd.Series:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _categorical_of(cells)
    if kind in _VIEWS:
        cells = cells.cast(_VIEWS[kind])
    types: dict[pa.DataType, Any] = {pa.string(): TEXT, pa.large_string(): TEXT}
    if cells.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        types[kind] = _WITH_NULLS.get(kind, pd.Int64Dtype())
    try:
        return cells.to_pandas(types_mapper=types.get)
    except pa.ArrowNotImplementedError:  # PyArrow cannot convert lists of string views, which polars exports.
        return pd.Series(cells.to_pylist(), dtype=object)


def _categorical_of(cells: pa.ChunkedArray) -> pd.Series:
    """A dictionary that is not ordered lists its values as they happened to come, which means nothing."""
    values = _VIEWS.get(cells.type.value_type, cells.type.value_type)
    chunks = [
        pa.DictionaryArray.from_arrays(each.indices.cast(pa.int32()), each.dictionary.cast(values))
        for each in cells.chunks
    ]
    column = pa.chunked_array(chunks, pa.dictionary(pa.int32(), values)).to_pandas()
    if cells.type.ordered:
        return column.cat.as_ordered()
    column = column.cat.remove_unused_categories()
    by_text = {str(category): category for category in column.cat.categories}
    return column.cat.reorder_categories([by_text[text] for text in in_natural_order(by_text)])


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A column may mix numbers and words, as `pandas.read_excel` leaves them. It becomes text."""
    frame = frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == "object"]:
        try:
            pa.array(frame[name], from_pandas=True)
        except (pa.ArrowException, OverflowError):
            frame[name] = frame[name].astype(TEXT)
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).replace_schema_metadata()


def typed_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame to compute on: decimals are numbers and bytes are text. It is the same frame if it has neither."""
    result = frame
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "OSV" and dtype != TEXT:
            column = frame[name]
            typed = typed_column(column)
            if typed is not column:
                result = frame.copy(deep=False) if result is frame else result
                result[name] = typed.array
    return result


def typed_column(column: pd.Series) -> pd.Series:
    """As `typed_frame`, for one column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.to_series()
        typed = typed_column(categories)
        return column if typed is categories or not typed.is_unique else column.cat.rename_categories(typed.tolist())
    if isinstance(column.dtype, pd.ArrowDtype):
        kind = column.dtype.pyarrow_dtype
        if pa.types.is_nested(kind):
            return column
        cells = _series_of(pa.chunked_array(pa.array(column)))
        return typed_column(_like(column, cells.array))
    if column.dtype.kind == "S":
        column = column.astype(object)
    if column.dtype != object:
        return column
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content == "bytes":
        return column.map(lambda cell: cell.decode(errors="backslashreplace"), na_action="ignore").astype(TEXT)
    if content in _NUMBER_OBJECTS or (content.startswith("mixed") and _holds_decimals(column)):
        return _like(column, _as_numbers(column))
    return column


def _holds_decimals(column: pd.Series) -> bool:
    """Decimals among other numbers, or among missing values that pandas does not skip."""
    cells = column.dropna()
    return len(cells) > 0 and all(isinstance(cell, Decimal | int | float) for cell in cells)


def _as_numbers(column: pd.Series) -> Any:
    """Floats; or, if all are whole, integers. Whole numbers that a float would round, such as ids, keep each digit."""
    cells = column.mask(column.isna(), None).tolist()
    values = np.array([np.nan if cell is None else float(cell) for cell in cells])
    known = values[~np.isnan(values)]
    if not np.isfinite(known).all() or (known % 1).any():
        return values
    if not (np.abs(known) >= LARGEST_EXACT).any():
        return values if len(known) < len(values) else values.astype(np.int64)
    whole = [None if np.isnan(value) else int(cell) for cell, value in zip(cells, values, strict=True)]
    if np.abs(known).max() < 2**63:
        return pd.array(whole, "Int64")
    return pd.array([None if cell is None else level_text(cell) for cell in whole], TEXT)


def _like(column: pd.Series, cells: Any) -> pd.Series:
    result = pd.Series(cells, column.index, name=column.name)
    result.attrs = column.attrs
    return result
