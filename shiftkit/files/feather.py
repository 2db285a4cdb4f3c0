"""Feather, which is Arrow's own file format."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import Origin
from shiftkit.files.parquet import index_as_column
from shiftkit.files.typed import NAMELESS, ArrowTable, check_distinct

_FILE_MARK = b"ARROW1"
_STREAM_MARK = b"\xff\xff\xff\xff"
_INSTEAD_OF_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def read_feather(path: Path) -> ArrowTable:
    """Also Arrow's stream format, which goes by the same suffixes."""
    with path.open("rb") as file:
        start = file.read(len(_FILE_MARK))
        file.seek(0)
        if not start.startswith((_FILE_MARK, _STREAM_MARK)):
            raise ShiftkitError(f"Cannot read {path}: it is not a Feather file of version 2.")
        opener = pa.ipc.open_file if start == _FILE_MARK else pa.ipc.open_stream
        cells = opener(file).read_all()
    cells.validate(full=True)  # The reader trusts the offsets in a file.
    check_distinct(cells.column_names, str(path))
    cells = index_as_column(_without_views(cells))
    index = (cells.schema.pandas_metadata or {}).get("index_columns", ())
    row_names = [name for name in index if isinstance(name, str) and not name.startswith(NAMELESS)]
    return ArrowTable(cells, Origin(file=str(path), row_names=row_names))


def _without_views(cells: pa.Table) -> pa.Table:
    """polars stores text as views, which few of Arrow's functions take."""
    for at, field in enumerate(cells.schema):
        if "_view" in str(field.type):
            chunks = [_ordinary(chunk) for chunk in cells[at].chunks]
            cells = cells.set_column(at, field.name, pa.chunked_array(chunks) if chunks else pa.nulls(0))
    return cells


def _ordinary(chunk: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(chunk.type):
        codes = chunk.indices.cast(pa.int32())
        return pa.DictionaryArray.from_arrays(codes, _ordinary(chunk.dictionary), ordered=chunk.type.ordered)
    return chunk.cast(_ordinary_type(chunk.type))


def _ordinary_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_ordinary_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_ordinary_type(kind.value_type))
    return _INSTEAD_OF_VIEWS.get(kind, kind)


def write_feather(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    first = next(batches)
    batches = chain([first], batches)
    if any(map(pa.types.is_dictionary, first.schema.types)):  # A file has one list of levels for all its rows.
        batches = iter([pa.concat_tables(batches).unify_dictionaries()])
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(stream, first.schema, options=options) as writer:
        for batch in batches:
            writer.write_table(batch)
