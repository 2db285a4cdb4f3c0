"""Columns of text, held and searched as Arrow arrays."""

import weakref
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
"""What pandas 3 calls `str`."""
LARGEST_EXACT = 2**53
"""Beyond it, floats skip whole numbers."""
_PROBED = 20
"""Cells that are cast first: Arrow takes long over a column that it fails on."""
_parsed: dict[int, pa.ChunkedArray] = {}
"""The numbers in an array of text, by its id, for as long as it lives. Arrow's arrays never change."""


def as_text(column: pd.Series) -> pd.Series:
    """Cells as stripped text; a missing one is empty."""
    if column.dtype == object and isinstance(next(iter(column.dropna()), None), bytes):
        column = column.map(lambda cell: cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell)
    return column.astype(TEXT).fillna("").str.strip()


def to_frame(cells: pa.Table, index: pd.Index) -> pd.DataFrame:
    """A file's cells as a frame. Whole numbers of which some are missing become floats, unless that rounds them."""
    if cells.num_columns and all(kind == pa.float64() for kind in cells.schema.types):  # Half of the cost is spared.
        return pd.DataFrame(
            np.array([column.to_numpy() for column in cells.columns]).T, index, cells.column_names, copy=False
        )
    types = {pa.string(): TEXT, pa.large_string(): TEXT}
    frame = cells.to_pandas(use_threads=False, ignore_metadata=True, types_mapper=types.get)
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if column.null_count and _is_rounded_by_floats(column):
            exact = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = column.to_pandas(types_mapper={column.type: exact}.get)
    frame.index = index
    return frame


def _is_rounded_by_floats(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.int64(), pa.uint64()):
        return False
    return any(abs(end or 0) > LARGEST_EXACT for end in pc.min_max(column).as_py().values())


def end_to_end(cells: pa.Array | pa.ChunkedArray) -> bytes:
    """The bytes of all cells, in which one search is far quicker than a search in each."""
    result = []
    for chunk in filter(len, getattr(cells, "chunks", [cells])):
        _, offsets, data = chunk.buffers()
        kind = np.int32 if chunk.type == pa.string() else np.int64
        starts = np.frombuffer(offsets, kind, chunk.offset + len(chunk) + 1)
        result.append(data[starts[chunk.offset] : starts[-1]] if data else b"")
    return b"".join(result)


def holds_any(cells: pa.Array | pa.ChunkedArray, characters: str) -> bool:
    data = end_to_end(cells)
    return any(character.encode() in data for character in characters)


def cells_of(text: pd.Series) -> pa.ChunkedArray:
    """The very array that a column of TEXT holds."""
    return text.array.__arrow_array__()


def remember_numbers(cells: pa.ChunkedArray, numbers: pa.ChunkedArray) -> None:
    """Spare `plain_numbers` the work, for a table that is passed over many times."""
    _parsed[id(cells)] = numbers
    weakref.finalize(cells, _parsed.pop, id(cells), None)


def plain_numbers(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray | None:
    """The cells as numbers, if each is empty or written as a program writes one."""
    if id(cells) in _parsed:
        return _parsed[id(cells)]
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    with suppress(pa.ArrowInvalid):
        cells[:_PROBED].cast(pa.float64())
        return cells.cast(pa.float64())
    return None
