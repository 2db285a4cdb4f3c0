"""A file's bytes as text, and the numbered rows of cells that delimited files and workbooks give."""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import pyarrow as pa

from shiftkit.base import limits
from shiftkit.base.errors import ShiftkitError
from shiftkit.files.atomic import STANDARD_STREAM
from shiftkit.files.formats import PACKERS

Record = tuple[int, list[str]]
"""A line number and its cells."""


class Run(NamedTuple):
    """Records of equal length on consecutive lines."""

    first_line: int
    cells: pa.Table


Chunk = Run | list[Record]
_DECODING_BYTES = 16_000_000  # A bound on the cost of detection.
_SPELT_OUT: dict[str | None, str] = {"tab": "\t", "\\t": "\t", "space": " "}


def records_in(chunk: Chunk) -> list[Record]:
    if not isinstance(chunk, Run):
        return chunk
    rows = zip(*(column.to_pylist() for column in chunk.cells.columns), strict=True)
    return list(enumerate(map(list, rows), chunk.first_line))


@dataclass
class Dialect:
    """What the user says of a file. What is left out is detected."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    database: str | None = field(default=None, repr=False)  # It may hold a password.

    def __post_init__(self) -> None:
        self.delimiter = _SPELT_OUT.get(self.delimiter, self.delimiter)
        if hasattr(self.database, "render_as_string"):  # SQLAlchemy's URL, whose text has stars for the password.
            self.database = cast(Any, self.database).render_as_string(hide_password=False)
        if not isinstance(self.database, str | None):
            raise ShiftkitError("Give the database as a URL, such as sqlite:///file.db.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ShiftkitError(f'--delimiter must be one character, tab or space, not "{self.delimiter}".')
        if self.decimal not in (None, ".", ","):
            raise ShiftkitError(f'--decimal must be "." or ",", not "{self.decimal}".')
        try:
            b"".decode(self.encoding or "ascii")
            "".encode(self.encoding or "ascii")
        except LookupError:
            raise ShiftkitError(f'--encoding: there is no encoding "{self.encoding}".') from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The bytes of a file, packed or not, or of standard input, in a stream that can be rewound."""
    with io.BytesIO(sys.stdin.buffer.read()) if str(path) == STANDARD_STREAM else path.open("rb") as file:
        stream = file if file.seekable() else io.BytesIO(file.read())
        packer = PACKERS.get(path.suffix.lower())
        yield cast(BinaryIO, packer(stream, "rb") if packer else stream)


def as_text_stream(stream: BinaryIO, path: Path, encoding: str | None, *, whole: bool = True) -> io.TextIOWrapper:
    """Decoded text. A file that is too large to hold is judged by its first lines."""
    if encoding is None:
        import charset_normalizer

        data = stream.read(-1 if whole else _DECODING_BYTES)
        if stream.read(1):  # Whole lines, so that no character is cut. In big-endian UTF-16 a line ends in 00 0A.
            data = data.rpartition(b"\n")[0]
            data = data.removesuffix(b"\0" * (len(data) % 2))
        matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
        # Nearly any bytes are valid Windows text, and a table has too few words for the library to rank by.
        best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        if best is None:
            raise ShiftkitError(f"{path} is not UTF-8, UTF-16 or Windows text. Name its encoding with --encoding.")
        encoding = best.encoding
        stream.seek(0)
    return io.TextIOWrapper(stream, "utf-8-sig" if re.fullmatch("(?i)utf.?8", encoding) else encoding, newline="")


def check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.UNPACKED_BYTES:
        raise ShiftkitError(f"{path} unpacks to {size:,} bytes; the limit is {limits.UNPACKED_BYTES:,}.")
