"""Delimited text and workbooks as tables whose cells are text, in memory or spooled to disk."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.data.decoding import note_encoding
from shiftkit.data.numbers import EITHER_MARK, evident_mark, looks_numeric
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.data.text import TEXT, holds_any, plain_numbers, to_frame
from shiftkit.files.atomic import STANDARD_STREAM
from shiftkit.files.delimited import chunks_of
from shiftkit.files.layout import Block, blocks_of
from shiftkit.files.records import Dialect
from shiftkit.files.spool import SpooledTable, noting_missing_word
from shiftkit.files.styles import QUOTED_NA, find_style
from shiftkit.files.sums import warn_of_sums
from shiftkit.files.workbook import sheet_chunks

_TELLING_CELLS = 2000  # A bound on the cost of finding a decimal mark.


def read_text(text: TextIO, path: Path, dialect: Dialect, *, stream: bool, published: bool) -> Table:
    name = "standard input" if str(path) == STANDARD_STREAM else str(path)
    style = find_style(text, name, dialect.delimiter)
    if published:  # NA is then the name of a level.
        style = replace(style, quotes_all_text=False)
    origin = Origin(file=name, delimiter=style.delimiter, decimal=dialect.decimal)
    if text.encoding == "cp1252" and not dialect.encoding:
        origin = origin._replace(assumed="Windows-1252")
    note_encoding(origin)
    blocks = blocks_of(chunks_of(text, name, style), name, ragged=False, published=published)
    if style.quotes_all_text:
        blocks = map(_with_missing, blocks)
    return _table_of(blocks, origin, stream=stream, published=published)


def read_workbook(data: BinaryIO, path: Path, dialect: Dialect, *, stream: bool, published: bool) -> Table:
    chunks = sheet_chunks(data, path, dialect, published=published)
    blocks = blocks_of(chunks, str(path), ragged=True, published=published)
    origin = Origin(file=str(path), delimiter=",", decimal=dialect.decimal)
    return _table_of(blocks, origin, stream=stream, published=published)


def _table_of(blocks: Iterable[Block], origin: Origin, *, stream: bool, published: bool) -> Table:
    marks: dict[str, str] = {}
    origin = origin._replace(marks=marks)
    blocks = _noting_marks(blocks, marks)
    table = SpooledTable(blocks, origin) if stream else _in_memory(list(blocks), origin)
    if not published:
        warn_of_sums(table)
    return table


def _in_memory(blocks: list[Block], origin: Origin) -> Table:
    lines = pd.Index(np.concatenate([block.lines for block in blocks]), name="line")
    cells = pa.concat_tables(block.cells for block in blocks)
    return MemoryTable(noting_missing_word(origin, cells).mark(to_frame(cells, lines)))


def _with_missing(block: Block) -> Block:
    """R's NA is missing, and the "NA" that stood in quotes is text again."""
    columns = {}
    for name, cells in zip(block.cells.column_names, block.cells.columns, strict=True):
        if holds_any(cells, "N"):
            cells = pc.if_else(pc.equal(cells, "NA"), None, cells)
            cells = pc.replace_substring(cells, QUOTED_NA, "NA")
        columns[name.replace(QUOTED_NA, "NA")] = cells
    return replace(block, cells=pa.table(columns))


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
            else:
                text = pd.Series(telling.to_pylist(), dtype=TEXT)
                if looks_numeric(text).mean() > 0.5:
                    mark = evident_mark(text)
                    if mark is None:
                        continue
                    marks[name] = mark
            settled.add(name)
        yield block
