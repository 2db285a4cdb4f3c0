"""Finding the table among a file's rows: the header below any title, the rows above any footnote."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.numbers import MISSING_WORDS, looks_numeric
from shiftkit.data.places import folded
from shiftkit.data.text import TEXT
from shiftkit.files.records import Chunk, Record, Run, records_in
from shiftkit.files.styles import usual_width

_LOOKED_AT = 100  # Rows. Far more than any title takes.
_TOTALS = ("total", "totals", "total:", "sum", "grand total")
_DASHES = "-–—"
_CENSUS_NESTING = "!!"
"""In the names that data.census.gov exports. They may repeat, and may stand in a second header."""


@dataclass(frozen=True)
class Block:
    """Rows of text under the header's names."""

    cells: pa.Table
    lines: Array
    short: Array
    """Which rows had fewer fields than the header."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, which: slice | Array) -> "Block":
        cells = self.cells[which] if isinstance(which, slice) else self.cells.filter(which)
        return Block(cells, self.lines[which], self.short[which])

    def rows_where(self, test: Callable[[str, pa.Array], pa.Array], first_column: int = 0) -> Array:
        """The rows in which every stripped cell passes. One column usually rules out all."""
        result = np.ones(len(self), dtype=bool)
        for name in self.cells.column_names[first_column:]:
            cells = self.cells[name] if result.all() else self.cells[name].filter(result)
            result[result] = test(name, pc.utf8_trim_whitespace(cells)).to_numpy()
            if not result.any():
                break
        return result


@dataclass
class _Lines:
    """How many lines had some fault, and the first of them."""

    count: int = 0
    first: int = 0

    def add(self, lines: Array) -> None:
        self.first = self.first or int(lines[:1].sum())
        self.count += len(lines)


def _extent(cells: list[str]) -> int:
    """Position of the last cell that holds anything."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _numbers(cells: list[str]) -> int:
    return int(looks_numeric(pd.Series(cells, dtype=TEXT).str.strip()).sum())


def _header_position(top: list[Record]) -> int:
    """Rows that are much shorter than the table's, or shorter than a row of words below them, are titles."""
    extents = [_extent(cells) for _, cells in top]
    usual = usual_width(extents)
    for at, (_, cells) in enumerate(top[:-1]):
        filled = sum(bool(cell.strip()) for cell in cells)
        if extents[at] >= usual and (filled > 1 or usual <= 2):
            return at
        below = top[at + 1 :]
        words_next = not _numbers(below[0][1]) and any(_numbers(others) for _, others in below[1:6])
        if filled > usual / 2 and not words_next:
            return at
    return len(top) - 1


def _names(header: Record, name: str, published: bool) -> list[str]:
    line, cells = header
    names = [cell.strip() or f"Unnamed: {at}" for at, cell in enumerate(cells[: _extent(cells)])]
    if _numbers(names) == len(names) and names != [str(at) for at in range(len(names))]:
        raise ShiftkitError(
            f"Line {line} of {name} holds numbers where the column names should be. Add a header row, or name "
            "the separator with --delimiter."
        )
    if published and (names[0] == "Label (Grouping)" or any(_CENSUS_NESTING in each for each in names)):
        names = [each + " " * names[:at].count(each) for at, each in enumerate(names)]
    twice = [column for column, count in Counter(names).items() if count > 1]
    if twice:
        raise ShiftkitError(f'The column name "{twice[0]}" stands twice in line {line} of {name}. Rename one.')
    return names


def blocks_of(chunks: Iterator[Chunk], name: str, *, ragged: bool, published: bool) -> Iterator[Block]:
    """The table's rows, in at least one block. With `ragged`, short rows are normal, as in a workbook.

    A `published` table of figures has no row for each person, so empty rows and totals are normal in it.
    """
    seen: list[Record] = []
    top: list[Record] = []
    for records in map(records_in, chunks):
        seen += records
        top += [record for record in records if any(cell.strip().strip(_DASHES) for cell in record[1])]
        if len(top) >= _LOOKED_AT:
            break
    top = top[:_LOOKED_AT]
    if not top:
        raise ShiftkitError(f"{name} is empty.")
    at = _header_position(top)
    names = _names(top[at], name, published)
    if at:
        warn(f"Took line {top[at][0]} of {name} as the header, and skipped {counted(at, 'line')} above it.")
    if at + 1 == len(top):
        raise ShiftkitError(f"There are no rows below the header of {name}.")
    has_second_header = published and any(_CENSUS_NESTING in cell for cell in top[at + 1][1])
    while not has_second_header and _holds_units(top[at + 1 :]):
        at += 1
        warn(f"Skipped line {top[at][0]} of {name}, which seems to give units or descriptions, not a row.")
    below = chain([[record for record in seen if record[0] > top[at][0]]], chunks)
    blocks = _filled((_evened(chunk, names, name, ragged) for chunk in below if chunk), name, ragged, published)
    short = _Lines()
    for block in _without_footer(blocks, name, published):
        repeats = block.rows_where(lambda column, cells: pc.equal(cells, column))
        if repeats.any():
            raise ShiftkitError(f"Line {block.lines[repeats][0]} of {name} repeats the header. Remove it.")
        short.add(block.lines[block.short])
        yield block
    if short.count and not ragged:
        warn(
            f"{counted(short.count, 'line')} of {name}, first line {short.first}, had fewer fields than the header. "
            "The last cells were taken as missing; check that the file was not cut short."
        )


def _holds_units(top: list[Record]) -> bool:
    """Whether the first row has words, and no number, above several columns of numbers.

    A word that comes again in its column is an answer, such as "Refused".
    """
    (_, first), *others = top
    if len(others) < 5 or _numbers(first):
        return False
    columns = zip(first, *(cells for _, cells in others), strict=False)
    numeric = (column for column in columns if _numbers(list(column[1:])) > 0.8 * len(others))
    above = [unit.strip().lower() for unit, *cells in numeric if unit not in cells]
    words = [unit for unit in above if unit not in MISSING_WORDS]
    return len(words) > 1 or any(unit[0] + unit[-1] in ("()", "[]") for unit in words)


def _evened(chunk: Chunk, names: list[str], name: str, ragged: bool) -> Block:
    width = len(names)
    if isinstance(chunk, Run) and len(columns := chunk.cells.columns) >= width:
        lines = chunk.first_line + np.arange(len(chunk.cells))
        if not any(pc.max(pc.binary_length(spare)).as_py() for spare in columns[width:]):
            return Block(pa.table(columns[:width], names), lines, np.zeros(len(lines), dtype=bool))
    records = records_in(chunk)
    for line, cells in records:
        if len(cells) > width and _extent(cells) > width:
            advice = (
                "Give each column a name, or clear what stands beside the table."
                if ragged
                else "Put quotes round a cell that holds the separator, or name the separator with --delimiter."
            )
            raise ShiftkitError(
                f"Line {line} of {name} has {_extent(cells)} fields, but the header has {width}. {advice}"
            )
    rows = (cells[:width] + [""] * (width - len(cells)) for _, cells in records)
    table = pa.table([pa.array(column, pa.large_string()) for column in zip(*rows, strict=True)], names)
    return Block(table, np.array([line for line, _ in records]), np.array([len(cells) < width for _, cells in records]))


def _filled(blocks: Iterable[Block], name: str, ragged: bool, published: bool) -> Iterator[Block]:
    """Without the rows that hold nothing. An empty line is no row, unless a row of empty cells would look the same."""
    skipped = _Lines()
    for block in blocks:
        blank = block.rows_where(lambda _, cells: pc.equal(pc.utf8_trim(cells, _DASHES), ""))
        skipped.add(block.lines[blank if ragged or block.cells.num_columns == 1 else blank & ~block.short])
        if not blank.all():
            yield block[~blank] if blank.any() else block
    if skipped.count and not published:
        warn(f"Skipped {counted(skipped.count, 'row')} of {name} without any value, first line {skipped.first}.")


def _notes(block: Block) -> Array:
    """Rows with words in their first cell alone.

    One word may be a level whose only other cell is empty, but hardly if the row lacks more than that.
    """
    width = block.cells.num_columns
    result: Array = block.rows_where(lambda _, cells: pc.equal(cells, ""), first_column=1) & (width > 1)
    if result.any():
        first = pd.Series(block.cells[0].filter(result).to_pylist(), dtype=TEXT).str.strip()
        wordy = first.str.contains(" ").to_numpy(bool) | block.short[result] | (width > 2)
        result[result] = wordy & ~looks_numeric(first)
    return result


def _without_footer(blocks: Iterable[Block], name: str, published: bool) -> Iterator[Block]:
    """Notes are held back until a row follows them."""
    notes: list[Block] = []
    last: Block | None = None
    for block in blocks:
        end = len(block)
        if _notes(block[-1:])[0]:
            end = int(np.flatnonzero(~_notes(block)).max(initial=-1 if last else 0)) + 1
        if end:
            yield from notes
            last = block[:end]
            yield last
            notes = []
        if end < len(block):
            notes.append(block[end:])
    if last and not published and "variable" not in map(folded, last.cells.column_names):
        label = next((cell for column in last.cells.columns if (cell := column[-1].as_py()).strip()), "")
        if folded(label) in _TOTALS:
            raise ShiftkitError(f'Line {last.lines[-1]} of {name} looks like a row of totals ("{label}"). Remove it.')
    if notes:
        warn(f'Skipped the notes from line {notes[0].lines[0]} of {name}: "{notes[0].cells[0][0].as_py()[:40]}".')
