"""The one reader of source, target, moments and prediction files."""

import json
import lzma
import tomllib
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.decoding import note_encoding
from shiftkit.data.numbers import EITHER_MARK, evident_mark, looks_numeric
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.data.text import TEXT, holds_any, plain_numbers, to_frame
from shiftkit.files import records
from shiftkit.files.atomic import STANDARD_STREAM
from shiftkit.files.delimited import chunks_of, find_delimiter
from shiftkit.files.formats import PACKERS, format_of, is_labelled
from shiftkit.files.labelled import LabelledTable
from shiftkit.files.layout import Block, blocks_of
from shiftkit.files.parquet import ParquetTable
from shiftkit.files.records import Dialect
from shiftkit.files.spool import SpooledTable
from shiftkit.files.workbook import sheet_chunks

STREAM_BYTES = 200_000_000
"""Size of text, or of Parquet cells at 8 bytes each, from which a table is streamed."""
_TELLING_CELLS = 2000  # A bound on the cost of finding a decimal mark.
_PACKING = 5
"""How many times smaller a table of numbers and levels is when packed, roughly."""


def read(path: str | PathLike[str], **dialect: str | None) -> pd.DataFrame:
    """A CSV, xlsx, Parquet, SPSS, Stata or SAS file, or "-" for standard input, as the command line reads it.

    Cells of text files stay text, and are typed when the frame is used. `encoding`, `delimiter`, `decimal`
    and `sheet` settle what is ambiguous.
    """
    return open_table(Path(path), Dialect(**dialect), stream=False).load()


def scan(path: str | PathLike[str], **dialect: str | None) -> Table:
    """As `read`, also for a folder of Parquet files, but the rows stay on disk and are read in blocks."""
    return open_table(Path(path), Dialect(**dialect), stream=True)


def read_figures(path: str | PathLike[str], **dialect: str | None) -> pd.DataFrame:
    """As `read`, for a published table: it may have gaps and a row of totals."""
    return open_table(Path(path), Dialect(**dialect), stream=False, published=True).load()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        what = str(error)
        if isinstance(error, UnicodeDecodeError):  # Its position counts from the start of a buffer, not of the file.
            what = f"{error.object[max(error.start - 20, 0) : error.end + 20]!r} is not {error.encoding}"
        raise ShiftkitError(f"Cannot decode {path}: {what}. Name its encoding with --encoding {path}=NAME.") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        ParseError,
        KeyError,
        pa.ArrowException,
    ) as error:
        raise ShiftkitError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def open_table(path: Path, dialect: Dialect, stream: bool | None = None, *, published: bool = False) -> Table:
    """A file as a Table. Left out, `stream` goes by its size."""
    with _explained(path):
        if (kind := format_of(path)) == "parquet":
            table = ParquetTable(path)
            table.stream = 8 * len(table) * len(table.columns) > STREAM_BYTES if stream is None else stream
            return table
        if is_labelled(path):
            return LabelledTable(path, dialect.encoding)
        if stream is None:
            packing = _PACKING if path.suffix.lower() in PACKERS else 1
            stream = path.is_file() and packing * path.stat().st_size > STREAM_BYTES
        name, marks = "standard input" if str(path) == STANDARD_STREAM else str(path), dict[str, str]()
        with records.opened(path) as data:
            if kind == "xlsx":
                delimiter, assumed, chunks = ",", None, sheet_chunks(data, path, dialect, published=published)
            else:
                text = records.as_text_stream(data, path, dialect.encoding, whole=not stream)
                assumed = "Windows-1252" if text.encoding == "cp1252" and not dialect.encoding else None
                chunks = chunks_of(text, name, delimiter := find_delimiter(text, name, dialect.delimiter))
            blocks = _noting_marks(blocks_of(chunks, name, ragged=kind == "xlsx", published=published), marks)
            note_encoding(origin := Origin(name, delimiter, dialect.decimal, marks, assumed))
            return SpooledTable(blocks, origin) if stream else _held(list(blocks), origin)


def _held(blocks: list[Block], origin: Origin) -> Table:
    lines = pd.Index(np.concatenate([block.lines for block in blocks]), name="line")
    return MemoryTable(origin.mark(to_frame(pa.concat_tables(block.cells for block in blocks), lines)))


def _noting_marks(blocks: Iterable[Block], marks: dict[str, str]) -> Iterator[Block]:
    """The same blocks. On the way, `marks` gets the decimal mark of each column from the first block that shows it."""
    settled = set()
    for block in blocks:
        for name, cells in zip(block.cells.column_names, block.cells.columns, strict=True):
            if name in settled or not holds_any(cells, ".,"):
                continue
            cells = pc.utf8_trim_whitespace(cells.filter(pc.match_substring_regex(cells, "[0-9][.,]|[.,][0-9]")))
            telling = cells.filter(pc.invert(pc.match_substring_regex(cells, f"^{EITHER_MARK}$")))[:_TELLING_CELLS]
            if not len(telling):
                continue
            if plain_numbers(telling) is not None:
                marks[name] = "."
            elif looks_numeric(text := pd.Series(telling.to_pylist(), dtype=TEXT)).mean() > 0.5:
                if not (mark := evident_mark(text)):
                    continue
                marks[name] = mark
            settled.add(name)
        yield block


def read_document(path: str | PathLike[str], encoding: str | None) -> Any:
    """The content of a JSON or TOML file."""
    file = Path(path)

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise ShiftkitError(f'"{twice[0]}" is given twice in {file}.')
        return dict(pairs)

    with _explained(file), records.opened(file) as data:
        text = records.as_text_stream(data, file, Dialect(encoding).encoding).read()
    try:
        if file.suffix.lower() == ".toml":
            return tomllib.loads("\n".join(text.splitlines()))
        return json.loads(text, object_pairs_hook=once_each)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ShiftkitError(f"Cannot read {file}: {error}") from error
