"""Reading delimited text: what separates its cells, and its records with their lines.

PyArrow reads each chunk in which every line is one whole record. It tells no line numbers and forgives broken
quotes, so a chunk with anything else in it goes through the strict reader of the standard library.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.files.records import Chunk, Record, Run

_CANDIDATES = "\t;|,"
"""Of two that fit equally, the one that is rarer inside cells wins."""
_SAMPLE_LINES = 100  # Far more than a title and its notes take.
_OTHER_DELIMITER = re.compile(r"[\t;|]|,(?![ 0-9])|(?<![0-9]),[0-9]")
"""A comma before a space or between digits is at home in a cell."""
_FIRST_CHARACTERS, _CHUNK_CHARACTERS = 2**14, 2**23
"""The first chunks are searched for the header, row by row."""
_CELL_CHARACTERS = 2**27
"""A quote that is never closed would otherwise take in the rest of a file of any size."""


@contextmanager
def _long_cells() -> Iterator[None]:
    """The limit is a setting of the whole process, so it is put back."""
    before = csv.field_size_limit(_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def usual_width(widths: list[int]) -> int:
    """The length of the rows that hold most of the cells."""
    return max(Counter(widths).items(), key=lambda item: (item[1] * item[0], item[0]))[0]


def find_delimiter(text: TextIO, name: str, given: str | None) -> str:
    """The one that cuts most of the first lines into equally many cells, and leaves no other inside them."""
    lines = list(islice(filter(str.strip, text), _SAMPLE_LINES))
    text.seek(0)
    if "\0" in "".join(lines[:1]):  # Further down, it is the padding of a cell.
        raise ShiftkitError(
            f"{name} is not plain text. Check that its name ends as its format does (.xlsx, .parquet, .gz), "
            "or name its encoding with --encoding."
        )
    if given or not lines:
        return given or ","
    if told := re.fullmatch(r'"?sep=([^"\w])"?', lines[0].rstrip("\r\n")):  # Excel's convention.
        return told[1]

    def fit(delimiter: str) -> float:
        reader = csv.reader(lines, delimiter=delimiter)
        with _long_cells():
            rows, ends = zip(*((cells, reader.line_num) for cells in reader), strict=True)
        width = usual_width([len(cells) for cells in rows])
        # A record counts for each of its lines, as it would if another delimiter tore it apart.
        even = [(cells, n) for cells, n in zip(rows, np.diff([0, *ends]), strict=True) if len(cells) == width > 1]
        return float(sum(n * (1 if any(map(_OTHER_DELIMITER.search, cells)) else 1.5) for cells, n in even))

    fits = {delimiter: fit(delimiter) for delimiter in _CANDIDATES if any(delimiter in line for line in lines)}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","


def chunks_of(text: TextIO, name: str, delimiter: str) -> Iterator[Chunk]:
    """Every record of the text, in order."""
    line, size = 1, _FIRST_CHARACTERS
    swallowing: list[tuple[int, int]] = []
    while part := text.read(size) + text.readline():
        size = min(4 * size, _CHUNK_CHARACTERS)
        if (cells := _regular(part.encode(), delimiter)) is not None:
            yield Run(line, cells)
            line += len(cells)
            continue
        records, line = _strictly(part, text, line, name, delimiter)
        ends = [*(start for start, _ in records[1:]), line]
        swallowing += [
            (start, end - 1)
            for (start, cells), end in zip(records, ends, strict=True)
            if end > start + 1 and _holds_rows(cells, delimiter)
        ]
        yield records
    if swallowing:
        (first, last), rows = swallowing[0], counted(len(swallowing), "such row")
        warn(
            f"Line {first} of {name} opens a quote that closes only in line {last}, so these lines were read as one "
            f"row ({rows}). They look like rows of their own: if they are, remove the stray quotes."
        )


def _regular(data: bytes, delimiter: str) -> pa.Table | None:
    """The cells, if each line is a record of the same length with sound quotes."""
    if not delimiter.isascii():
        return None
    if b'"' in data:
        mark = rf"\x{ord(delimiter):02x}"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*)?'
        sound = rf"\A{cell}(?:[{mark}\r\n]{cell})*\z"
        if not pc.match_substring_regex(pa.scalar(data, pa.large_binary()), sound).as_py():
            return None
    first = re.split(rb"[\r\n]", data[: data.find(b"\n") + 1 or None], maxsplit=1)[0]
    types = {f"f{at}": pa.large_string() for at in range(first.count(delimiter.encode()) + 1)}
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    return cells if len(cells) == _count_lines(data) else None


def _count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
    return int(np.count_nonzero(ends)) + (not ends[-1])


def _strictly(part: str, rest: TextIO, first_line: int, name: str, delimiter: str) -> tuple[list[Record], int]:
    """The records that start in `part`, of which the last may end in `rest`, and the line after them."""
    lines = list(io.StringIO(part, newline=""))
    reader = csv.reader(chain(lines, iter(rest.readline, "")), delimiter=delimiter, strict=True)
    records, line = [], first_line
    try:
        with _long_cells():
            while reader.line_num < len(lines):
                records.append((line, next(reader)))
                line = first_line + reader.line_num
    except csv.Error as error:
        raise ShiftkitError(f"Cannot read line {line} of {name}: {error}. Look for a stray quote.") from error
    return records, line


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether most lines of a record would be whole rows, but for its quotes."""
    lines = [line for line in re.split(r"[\r\n]", delimiter.join(cells)) if line]
    return sum(line.count(delimiter) >= len(cells) - 1 for line in lines) > len(lines) / 2
