"""Cells of any Arrow type, for the formats that hold only numbers, text and dates."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def as_words(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Cells that Arrow does not spell as people do. A missing one is empty."""
    if pa.types.is_nested(column.type):  # NumPy would round a list's numbers, and leave out the middle of a long one.
        return pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())
    cells = column.to_pandas(integer_object_nulls=True)
    words = cells.map(_word) if cells.dtype == object else cells.astype(str)
    return pa.array(words.where(cells.notna(), "").tolist(), pa.large_string())


def _word(cell: Any) -> str:
    if isinstance(cell, bytes):  # Impala and older Spark store text so.
        with suppress(UnicodeDecodeError):
            text = cell.decode()
            if text.isprintable():
                return text
    return f"{cell:f}" if isinstance(cell, Decimal) else str(cell)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Numbers, truth values and dates stay what they are. The rest becomes text, as does what a float would round."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain(column.cast(kind.value_type))
    if kind == pa.float32():  # 0.7 is not to become 0.699999988, nor a long whole number to lose its last digits.
        exact = column.cast(pa.float64())
        printed = column.cast(pa.string()).cast(pa.float64())
        return pc.if_else(pc.equal(pc.floor(exact), exact), exact, printed)
    if pa.types.is_decimal(kind):
        if all(cell is None or Decimal(f"{float(cell):.15g}") == cell for cell in column.to_pylist()):
            return column.cast(pa.string()).cast(pa.float64())
    elif is_text(kind) or pa.types.is_primitive(kind):
        return column
    return as_words(column)
