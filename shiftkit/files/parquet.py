"""Parquet files as a Table whose parts any process can read."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.data.places import Origin
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, Part, Table

LINE = "__line__"
"""In a file spooled from text, the column that holds each row's line."""
_PART_ROWS = 500_000  # Enough work to outweigh the cost of a task.


@dataclass(frozen=True)
class _Piece:
    """Some row groups of one file."""

    path: Path
    origin: Origin
    groups: tuple[int, ...]
    first_row: int
    n_rows: int
    partition: tuple[tuple[str, str], ...]
    """Columns that stand in the names of folders, as `region=North`."""

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        try:
            with pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
                stored = [name for name in columns if name not in dict(self.partition)]
                for batch in file.iter_batches(BLOCK_ROWS, list(self.groups), stored, use_threads=False):
                    table = pa.Table.from_batches([batch])
                    for name, value in self.partition:
                        cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                        table = table.append_column(name, pa.repeat(pa.scalar(cell, pa.string()), len(batch)))
                    yield table.select(columns).replace_schema_metadata()
        except (OSError, pa.ArrowException) as error:
            raise ShiftkitError(f"Cannot read {self.origin.file}: {error}") from error

    def frames(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        row, spooled = self.first_row + 1, self.origin.delimiter
        for batch in self.batches([*columns, LINE] if spooled else columns):
            frame = batch.to_pandas(use_threads=False)
            frame.index = (
                pd.Index(frame.pop(LINE), name="line") if spooled else pd.RangeIndex(row, row := row + len(batch))
            )
            yield self.origin.mark(frame)


class ParquetTable(Table):
    """One Parquet file, or all those under a folder in the order of their names."""

    def __init__(self, path: Path, *, stream: bool = True, origin: Origin | None = None) -> None:
        self.origin, self.stream = origin or Origin(str(path)), stream
        self.path = self.name = str(self.origin.file)
        self.shared = origin is None
        self._pieces: list[_Piece] = []
        files = [path] if not path.is_dir() else sorted(f for f in path.rglob("*") if _is_data(f.relative_to(path)))
        if not files:
            raise ShiftkitError(f"There are no .parquet files under {path}.")
        schemas = [self._add(file, file.relative_to(path).parts[:-1]) for file in files]
        for file, schema in zip(files, schemas, strict=True):
            if odd := set(schema.names) ^ set(schemas[0].names):
                raise ShiftkitError(f"{file} and {files[0]} differ in the columns {listing(sorted(odd))}.")
        self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        self.columns = [name for name in self._schema.names if name != LINE and "__index_level_" not in name]

    def _add(self, file: Path, folders: Sequence[str]) -> pa.Schema:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema().remove_metadata()
        if twice := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise ShiftkitError(f'The column name "{twice[0]}" stands twice in {file}. Rename one.')
        pairs = (folder.partition("=") for folder in folders)
        partition = tuple((name, value) for name, equals, value in pairs if equals and name not in schema.names)
        origin = Origin(str(file)) if self.shared else self.origin
        groups: list[int] = []
        first = rows = 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            rows += metadata.row_group(group).num_rows
            if rows >= _PART_ROWS or (rows and group == metadata.num_row_groups - 1):
                self._pieces.append(_Piece(file.resolve(), origin, tuple(groups), first, rows, partition))
                groups, first, rows = [], first + rows, 0
        return pa.schema([*schema, *(pa.field(name, pa.string()) for name, _ in partition)])

    def __len__(self) -> int:
        return sum(piece.n_rows for piece in self._pieces)

    def parts(self) -> list[Part]:
        result, start = [], 0
        for piece in self._pieces:
            result.append(Part(start, start := start + piece.n_rows, partial(piece.frames, self.columns)))
        return result

    def only(self, columns: Sequence[str]) -> "ParquetTable":
        narrower = copy.copy(self)
        narrower.columns = list(columns)
        return narrower

    def batches(self) -> Iterator[pa.Table]:
        schema = pa.schema([self._schema.field(name) for name in self.columns])
        for piece in self._pieces:
            for batch in piece.batches(self.columns):
                yield batch.cast(schema)

    def load(self) -> pd.DataFrame:
        return self.origin.mark(super().load())

    def working(self) -> Table:
        return self if self.stream or not len(self) else MemoryTable(self.load())


def _is_data(relative: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in relative.parts)
    return relative.suffix.lower() in (".parquet", ".pq") and not hidden
