"""Parquet files as a Table whose parts any process can read."""

import copy
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.data.places import Origin
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, Part, Table
from shiftkit.files.folders import files_under, partition_columns
from shiftkit.files.inputs import note_input
from shiftkit.files.typed import NAMELESS, check_distinct, computing_frame

_PART_ROWS = 500_000  # Enough work to outweigh the cost of a task.


def _opened(path: Path) -> pq.ParquetFile:
    # In nanoseconds, Spark's INT96 dates overflow outside the years 1677 to 2262.
    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us")


@dataclass(frozen=True)
class _Piece:
    """Some row groups of one file."""

    path: Path
    origin: Origin
    groups: tuple[int, ...]
    first_row: int
    n_rows: int
    partition: dict[str, pa.Scalar]
    """Columns that stand in the names of folders, as `region=North`."""
    counted: dict[str, range]
    """An index of which pandas stored only the start and the step."""

    def batches(self, schema: pa.Schema) -> Iterator[pa.Table]:
        try:
            with _opened(self.path) as file:
                stored = [name for name in schema.names if name not in self.partition and name not in self.counted]
                row = self.first_row
                for batch in file.iter_batches(BLOCK_ROWS, list(self.groups), stored, use_threads=False):
                    table = pa.Table.from_batches([batch])
                    for name, value in self.partition.items():
                        table = table.append_column(name, pa.repeat(value, len(batch)))
                    rows = slice(row, row + len(batch))
                    row = rows.stop
                    for name, index in self.counted.items():
                        table = table.append_column(name, pa.array(np.fromiter(index[rows], np.int64)))
                    table = table.select(schema.names)
                    yield _conformed(table, schema)
        except (OSError, pa.ArrowException) as error:
            raise ShiftkitError(f"Cannot read {self.origin.file}: {error}") from error

    def frames(self, schema: pa.Schema) -> Iterator[pd.DataFrame]:
        row = self.first_row + 1
        for batch in self.batches(schema):
            yield self.origin.mark(computing_frame(batch, pd.RangeIndex(row, row + len(batch))))
            row += len(batch)


class ParquetTable(Table):
    """One Parquet file, or all those under a folder."""

    shared = True

    def __init__(self, path: Path, *, stream: bool = True) -> None:
        self.name = str(path)
        self.stream = stream
        files = files_under(path) if path.is_dir() else [path]
        schemas, sizes = zip(*map(_outline, files), strict=True)
        numbered = any(NAMELESS[0] + "0__" in schema.names for schema in schemas)
        counted = [_counted(schema, sum(size), numbered) for schema, size in zip(schemas, sizes, strict=True)]
        schemas = tuple(map(_with_index, schemas, counted))
        for file, schema in zip(files, schemas, strict=True):
            odd = set(schema.names) ^ set(schemas[0].names)
            if odd:
                raise ShiftkitError(f"{file} and {files[0]} differ in the columns {listing(sorted(odd))}.")
        told = schemas[0].pandas_metadata or {}
        texts = [each["name"] for each in told.get("columns", ()) if each["pandas_type"] in ("unicode", "object")]
        keys = partition_columns(files, path, schemas[0].names, texts)
        stored = _unified(files, schemas)
        self._schema = pa.schema([*stored, *keys.schema], _for_pandas(told, len(files)))
        self.columns = [name for name in self._schema.names if not name.startswith(NAMELESS)]
        row_names = [name for name in told.get("index_columns", ()) if name in self.columns]
        self.origin = Origin(self.name, row_names=row_names)
        self._pieces: list[_Piece] = []
        for at, file in enumerate(files):
            note_input(file)
            origin = self.origin._replace(file=str(file))
            partition = {key: keys[key][at] for key in keys.schema.names}
            piece = partial(_Piece, file.resolve(), origin, partition=partition, counted=counted[at])
            self._pieces += [piece(*span) for span in _spans(sizes[at])]

    def __len__(self) -> int:
        return sum(piece.n_rows for piece in self._pieces)

    def parts(self) -> list[Part]:
        """What is written back includes pandas' index, and what pandas needs to know it again."""
        read = pa.schema([self._schema.field(name) for name in self.columns])
        names = {*self.columns, *(name for name in self._schema.names if name.startswith(NAMELESS))}
        kept = pa.schema([field for field in self._schema if field.name in names], self._schema.metadata)
        ends = pairwise(accumulate((piece.n_rows for piece in self._pieces), initial=0))
        return [
            Part(*span, partial(piece.frames, read), partial(piece.batches, kept))
            for piece, span in zip(self._pieces, ends, strict=True)
        ]

    def only(self, columns: Sequence[str]) -> "ParquetTable":
        narrower = copy.copy(self)
        narrower.columns = list(columns)
        return narrower

    def load(self) -> pd.DataFrame:
        return self.origin.mark(super().load() if len(self) else pd.DataFrame(columns=self.columns))

    def working(self) -> Table:
        return self if self.stream or not len(self) else MemoryTable(self.load())


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The files of a folder may differ in their types."""
    if table.schema.equals(schema):
        return table.replace_schema_metadata(schema.metadata)
    columns = (
        pa.nulls(len(table), field.type) if column.null_count == len(table) else column.cast(field.type)
        for column, field in zip(table.columns, schema, strict=True)
    )
    return pa.table(list(columns), schema=schema)


def _unified(files: list[Path], schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Types that hold the cells of all files. A file that has no value in a column has no say in its type."""

    def merged(fields: Iterable[pa.Field]) -> pa.Field:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")[0]

    def field_of(name: str) -> pa.Field:
        with suppress(pa.ArrowException):
            return merged(schema.field(name) for schema in schemas)
        kinds: dict[pa.DataType, Path] = {}
        for file, schema in zip(files, schemas, strict=True):
            kind = schema.field(name).type
            if pa.types.is_dictionary(kind):
                kind = kind.value_type
            if kind not in kinds:
                with _opened(file) as opened:
                    if any(len(batch) > batch[0].null_count for batch in opened.iter_batches(columns=[name])):
                        kinds[kind] = file
        try:
            return merged(pa.field(name, kind) for kind in kinds or [pa.null()])
        except pa.ArrowException:
            found = " and ".join(f"{kind} in {file}" for kind, file in kinds.items())
            raise ShiftkitError(f'The column "{name}" is {found}. Store it with one type.') from None

    with suppress(pa.ArrowException):
        return pa.unify_schemas(list(schemas), promote_options="permissive")
    return pa.schema(map(field_of, schemas[0].names))


def _counted(schema: pa.Schema, n_rows: int, numbered: bool) -> dict[str, range]:
    """A file's index, if it is a range that must become a column: it has a name, or other files store theirs."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and (index["name"] is not None or numbered):
            name = NAMELESS[0] + "0__" if index["name"] is None else str(index["name"])
            # Each file of a partitioned frame repeats the range of the whole.
            rows = range(index["start"], index["stop"], index["step"])
            if len(rows) == n_rows and name not in schema.names:
                return {name: rows}
    return {}


def _with_index(schema: pa.Schema, counted: dict[str, range]) -> pa.Schema:
    """As if pandas had stored the index as a column."""
    for name in counted:
        told = schema.pandas_metadata
        column = {"name": told["index_columns"][0]["name"], "field_name": name, "metadata": None}
        column |= {"pandas_type": "int64", "numpy_type": "int64"}
        told |= {"index_columns": [name], "columns": [*told["columns"], column]}
        schema = pa.schema([*schema, pa.field(name, pa.int64())], {"pandas": json.dumps(told)})
    return schema


def index_as_column(cells: pa.Table) -> pa.Table:
    """With the named index of which pandas stored only the start and the step, if there is one."""
    counted = _counted(cells.schema, len(cells), numbered=False)
    if not counted:
        return cells
    numbers = [pa.array(rows, pa.int64()) for rows in counted.values()]
    return pa.table([*cells.columns, *numbers], schema=_with_index(cells.schema, counted))


def _outline(path: Path) -> tuple[pa.Schema, list[int]]:
    """A file's columns, and the rows in each of its groups."""
    try:
        with _opened(path) as file:
            schema = file.schema_arrow
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
    except pa.ArrowException as error:
        raise ShiftkitError(f"Cannot read {path}: {error} Check that it was not cut short.") from error
    check_distinct(schema.names, str(path))
    return schema, sizes


def _spans(sizes: list[int]) -> Iterator[tuple[tuple[int, ...], int, int]]:
    """Row groups that one task reads together, their first row, and their number of rows."""
    groups: list[int] = []
    first = rows = 0
    for group, size in enumerate(sizes):
        groups.append(group)
        rows += size
        if rows >= _PART_ROWS or (rows and group == len(sizes) - 1):
            yield tuple(groups), first, rows
            groups = []
            first += rows
            rows = 0


def _for_pandas(told: dict[str, Any], n_files: int) -> dict[str, str] | None:
    """What pandas says of the first file, as far as it holds for all of them with columns added."""
    index = [each for each in told.get("index_columns", ()) if isinstance(each, str) or n_files == 1]
    columns = [each for each in told.get("columns", ()) if n_files == 1 or each.get("field_name") in index]
    kept = told | {"index_columns": index, "columns": columns, "column_indexes": []}
    return {"pandas": json.dumps(kept)} if told else None


def write_parquet(batches: Iterable[pa.Table], stream: BinaryIO, mark: bytes | None = None) -> None:
    """`mark` becomes a key of the file's metadata."""
    batches = iter(batches)
    first = next(batches)
    schema = first.schema.with_metadata((first.schema.metadata or {}) | {mark: b""}) if mark else first.schema
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)
