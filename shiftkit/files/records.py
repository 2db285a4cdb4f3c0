"""Numbered rows of text cells, from a delimited file or a workbook."""

import csv
import datetime
import gzip
import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, cast

import charset_normalizer
import clevercsv

from shiftkit.base import limits
from shiftkit.base.errors import ShiftkitError, listing, suggestion
from shiftkit.data.numbers import EITHER_MARK
from shiftkit.files.atomic import STANDARD_STREAM

Record = tuple[int, list[str]]
"""A line number and its cells."""

_DIALECT_CHARACTERS = 20_000  # A hundred ordinary lines; detection is slow on more.
_DECODING_BYTES = 4_000_000  # A bound on the cost of detection.


@dataclass
class Dialect:
    """What the user says of a file. What is left out is detected."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            self.delimiter = "\t"
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ShiftkitError(f'--delimiter must be one character, or tab, not "{self.delimiter}".')
        if self.decimal not in (None, ".", ","):
            raise ShiftkitError(f'--decimal must be "." or ",", not "{self.decimal}".')
        try:
            b"".decode(self.encoding or "ascii")
            "".encode(self.encoding or "ascii")
        except LookupError:
            raise ShiftkitError(f'--encoding: there is no encoding "{self.encoding}".') from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The bytes of a file, of a .gz file or of standard input, in a stream that can be rewound."""
    with (gzip.open if path.suffix.lower() == ".gz" else _open)(path, "rb") as stream:
        yield cast(BinaryIO, stream) if stream.seekable() else io.BytesIO(stream.read())


def _open(path: Path, mode: str) -> Any:
    return io.BytesIO(sys.stdin.buffer.read()) if str(path) == STANDARD_STREAM else path.open(mode)


def as_text_stream(stream: BinaryIO, path: Path, encoding: str | None, *, whole: bool) -> io.TextIOWrapper:
    """Decoded text. A file that is too large to hold is judged by its first lines."""
    if encoding is None:
        data = stream.read() if whole else stream.read(_DECODING_BYTES) + stream.readline()
        matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
        # Nearly any bytes are valid Windows text, and a table has too few words for the library to rank by.
        best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        if best is None:
            raise ShiftkitError(f"{path} is not UTF-8, UTF-16 or Windows text. Name its encoding with --encoding.")
        encoding = best.encoding
        stream.seek(0)
    return io.TextIOWrapper(stream, "utf-8-sig" if re.fullmatch("(?i)utf.?8", encoding) else encoding, newline="")


def delimited_records(text: io.TextIOWrapper, path: Path, delimiter: str | None) -> tuple[str, Iterator[Record]]:
    """The delimiter, and the records."""
    sample = text.read(_DIALECT_CHARACTERS) + text.readline()
    text.seek(0)
    if "\0" in sample:
        raise ShiftkitError(
            f"{path} is not plain text. Check that its name ends as its format does (.xlsx, .parquet, .gz), "
            "or name its encoding with --encoding."
        )
    if delimiter is None:
        dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
        if dialect is None and sample.strip():
            raise ShiftkitError(f"Cannot tell what separates the columns of {path}. Name it with --delimiter.")
        delimiter = (dialect and dialect.delimiter) or ","

    def records() -> Iterator[Record]:
        reader, line = csv.reader(text, delimiter=delimiter, strict=True), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ShiftkitError(f"Cannot read line {line} of {path}: {error}. Look for a stray quote.") from error

    return delimiter, records()


def check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > limits.UNPACKED_BYTES:
        raise ShiftkitError(f"{path} unpacks to {size:,} bytes; the limit is {limits.UNPACKED_BYTES:,}.")


def sheet_records(stream: BinaryIO, path: Path, dialect: Dialect) -> Iterator[Record]:
    """The rows of a workbook's one sheet that holds a table, or of the sheet that was named."""
    import openpyxl

    check_unpacked_size(zipfile.ZipFile(stream), path)
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too small a size.
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [sheet.title for sheet in visible if _has_rows(sheet, 2)]
    filled = tables or [sheet.title for sheet in visible if _has_rows(sheet, 1)]
    name = dialect.sheet if dialect.sheet and len(book.sheetnames) > 1 else next(iter(filled), book.sheetnames[0])
    if name not in book.sheetnames:
        raise ShiftkitError(f'{path} has no sheet "{name}". {suggestion(name, book.sheetnames)}')
    if len(filled) > 1 and not dialect.sheet:
        raise ShiftkitError(f"{path} has the sheets {listing(filled)}. Choose one with --sheet.")
    for line, cells in enumerate(book[name].iter_rows(), 1):
        yield line, [_cell_text(cell, dialect.decimal or ".") for cell in cells]


def _has_rows(sheet: Any, width: int) -> bool:
    """Whether a header and a row have so many cells. A sheet of notes has one cell a line."""
    wide = (row for row in sheet.values if sum(value is not None for value in row) >= width)
    return len(list(islice(wide, width))) == width


def _cell_text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        # A fourth decimal shows that the point does not separate thousands.
        return (f"{value!r}0" if re.fullmatch(EITHER_MARK, repr(value)) else repr(value)).replace(".", decimal)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
