"""Reading delimited text: its records, with their lines.

PyArrow reads each chunk in which every line is one whole record. It tells no line numbers and forgives broken
quotes, so a chunk with anything else in it goes through the strict reader of the standard library.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.files.records import Chunk, Record, Run
from shiftkit.files.styles import Style, long_cells

_FIRST_CHARACTERS = 2**14
"""The first chunks are small, since they are searched for the header row by row."""
_CHUNK_CHARACTERS = 2**23


def chunks_of(text: TextIO, name: str, style: Style) -> Iterator[Chunk]:
    """Every record of the text, in order."""
    delimiter = style.delimiter
    line = 1
    size = _FIRST_CHARACTERS
    swallowing: list[tuple[int, int]] = []
    while part := text.read(size) + text.readline():
        size = min(4 * size, _CHUNK_CHARACTERS)
        part = style.tidied(part)
        if line == 1 and style.unnamed_first_column:
            part = re.sub(r"[^\r\n]", lambda first: f'""{delimiter}{first[0]}', part, count=1)
        regular = _regular(part.encode(), delimiter)
        if regular is not None:
            yield Run(line, regular)
            line += len(regular)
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
        first, last = swallowing[0]
        rows = counted(len(swallowing), "such row")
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
    records = []
    line = first_line
    try:
        with long_cells():
            while reader.line_num < len(lines):
                records.append((line, next(reader)))
                line = first_line + reader.line_num
    except csv.Error as error:
        raise ShiftkitError(
            f"Cannot read line {line} of {name}: {error}. Look for a stray quote, and check that it was not cut short."
        ) from error
    return records, line


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether most lines of a record would be whole rows, but for its quotes."""
    lines = [line for line in re.split(r"[\r\n]", delimiter.join(cells)) if line]
    return sum(line.count(delimiter) >= len(cells) - 1 for line in lines) > len(lines) / 2
