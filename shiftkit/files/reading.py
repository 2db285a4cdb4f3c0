"""The one reader of source, target, moments and prediction files."""

import json
import shutil
import tempfile
import tomllib
import weakref
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.numbers import evident_mark, looks_numeric
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.files import records
from shiftkit.files.layout import frames_of
from shiftkit.files.parquet import LINE, ParquetTable
from shiftkit.files.records import Dialect

STREAM_BYTES = 200_000_000
"""Size of text, or of Parquet cells at 8 bytes each, from which a table is streamed."""


def read(path: str | PathLike[str], **dialect: str | None) -> pd.DataFrame:
    """A CSV, TSV, .gz, xlsx or Parquet file, or "-" for standard input, as the command line reads it.

    Cells of text files stay text, and are typed when the frame is used. `encoding`, `delimiter`, `decimal`
    and `sheet` settle what is ambiguous.
    """
    return open_table(Path(path), Dialect(**dialect), stream=False).load()


def scan(path: str | PathLike[str], **dialect: str | None) -> Table:
    """As `read`, also for a folder of Parquet files, but the rows stay on disk and are read in blocks."""
    return open_table(Path(path), Dialect(**dialect), stream=True)


def format_of(path: Path) -> str:
    """ "parquet", "xlsx" or "text", by the name alone."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise ShiftkitError(f"{path}: {suffix} files are not supported. Use .xlsx or CSV.")
    if suffix in (".parquet", ".pq") or path.is_dir():
        return "parquet"
    return "xlsx" if suffix in (".xlsx", ".xlsm") else "text"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ShiftkitError(f"Cannot decode {path}: {error}. Name its encoding with --encoding.") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        ParseError,
        KeyError,
        pa.ArrowException,
    ) as error:
        raise ShiftkitError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def open_table(path: Path, dialect: Dialect, stream: bool | None = None) -> Table:
    """A file as a Table. Left out, `stream` goes by its size."""
    with _explained(path):
        if format_of(path) == "parquet":
            table = ParquetTable(path)
            table.stream = 8 * len(table) * len(table.columns) > STREAM_BYTES if stream is None else stream
            return table
        if stream is None:
            packing = 5 if path.suffix.lower() == ".gz" else 1
            stream = path.is_file() and packing * path.stat().st_size > STREAM_BYTES
        with records.opened(path) as data:
            name = "standard input" if str(path) == "-" else str(path)
            if format_of(path) == "xlsx":
                delimiter, rows = ",", records.sheet_records(data, path, dialect)
            else:
                text = records.as_text_stream(data, path, dialect.encoding, whole=not stream)
                delimiter, rows = records.delimited_records(text, path, dialect.delimiter)
            frames = frames_of(rows, name, ragged=format_of(path) == "xlsx")
            first = next(frames)
            origin = Origin(name, delimiter, dialect.decimal, _usual_decimal(first))
            if stream:
                return _spooled(chain([first], frames), origin)
            return MemoryTable(origin.mark(pd.concat([first, *frames])))


def _usual_decimal(frame: pd.DataFrame) -> str | None:
    """The decimal mark of all numeric columns that show one, for those that do not."""
    marks = set()
    for name in frame.columns:
        cells = frame[name].head(2000).str.strip()
        if (cells := cells[cells.str.contains("[.,]")]).size and looks_numeric(cells).mean() > 0.5:
            marks.add(evident_mark(cells))
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def _spooled(frames: Iterator[pd.DataFrame], origin: Origin) -> Table:
    """Text is parsed once, into a temporary Parquet file that later passes read many times faster."""
    keeper = _Folder()
    path = keeper.path / "rows.parquet"
    tables = (pa.Table.from_pandas(frame.reset_index(names=LINE), preserve_index=False) for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False, write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    spooled = ParquetTable(path, origin=origin)
    vars(spooled)["_keeper"] = keeper
    return spooled


class _Folder:
    """A temporary folder that lasts as long as any table that reads from it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="shiftkit-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def read_document(path: str | PathLike[str], encoding: str | None) -> Any:
    """The content of a JSON or TOML file."""
    file = Path(path)

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise ShiftkitError(f'"{twice[0]}" is given twice in {file}.')
        return dict(pairs)

    with _explained(file), records.opened(file) as data:
        text = records.as_text_stream(data, file, Dialect(encoding).encoding, whole=True).read()
    try:
        if file.suffix.lower() == ".toml":
            return tomllib.loads("\n".join(text.splitlines()))
        return json.loads(text, object_pairs_hook=once_each)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ShiftkitError(f"Cannot read {file}: {error}") from error
