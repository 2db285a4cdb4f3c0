"""Finding the table among a file's rows: the header below any title, the rows above any footnote."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.numbers import MISSING_WORDS, looks_numeric
from shiftkit.data.places import folded
from shiftkit.data.tables import BLOCK_ROWS
from shiftkit.files.records import Record

_LOOKED_AT = 100  # Rows. Far more than any title takes.
_TOTALS = ("total", "totals", "total:", "sum", "grand total")


def _extent(cells: list[str]) -> int:
    """Position of the last cell that holds anything."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _numbers(cells: list[str]) -> int:
    return int(looks_numeric(pd.Series(cells, dtype="str").str.strip()).sum())


def _header_position(top: list[Record]) -> int:
    """Rows that are much shorter than the table's, or shorter than a row of words below them, are titles."""
    extents = [_extent(cells) for _, cells in top]
    usual = max(Counter(extents).items(), key=lambda item: (item[1] * item[0], item[0]))[0]
    for at, (_, cells) in enumerate(top[:-1]):
        filled = sum(bool(cell.strip()) for cell in cells)
        if extents[at] >= usual and (filled > 1 or usual <= 2):
            return at
        below = top[at + 1 :]
        words_next = not _numbers(below[0][1]) and any(_numbers(others) for _, others in below[1:6])
        if filled > usual / 2 and not words_next:
            return at
    return len(top) - 1


def _names(header: Record, name: str) -> list[str]:
    line, cells = header
    names = [cell.strip() or f"Unnamed: {at}" for at, cell in enumerate(cells[: _extent(cells)])]
    if _numbers(names) == len(names) and names != [str(at) for at in range(len(names))]:
        raise ShiftkitError(
            f"Line {line} of {name} holds numbers where the column names should be. Add a header row, or name "
            "the separator with --delimiter."
        )
    if twice := [column for column, count in Counter(names).items() if count > 1]:
        raise ShiftkitError(f'The column name "{twice[0]}" stands twice in line {line} of {name}. Rename one.')
    return names


def frames_of(records: Iterator[Record], name: str, *, ragged: bool) -> Iterator[pd.DataFrame]:
    """Blocks of text cells, indexed by line. With `ragged`, short rows are normal, as in a workbook."""
    filled = ((line, cells) for line, cells in records if any(cell.strip().strip("-–—") for cell in cells))
    top = list(islice(filled, _LOOKED_AT))
    if not top:
        raise ShiftkitError(f"{name} is empty.")
    at = _header_position(top)
    names = _names(top[at], name)
    if at:
        warn(f"Took line {top[at][0]} of {name} as the header, and skipped {counted(at, 'line')} above it.")
    if at + 1 == len(top):
        raise ShiftkitError(f"There are no rows below the header of {name}.")
    if _holds_units(top[at + 1 :]):
        at += 1
        warn(f"Skipped line {top[at][0]} of {name}, which seems to give units or descriptions, not a row.")
    rows = _evened(_without_footer(chain(top[at + 1 :], filled), names, name), names, name, ragged)
    while block := list(islice(rows, BLOCK_ROWS)):
        lines, cells = zip(*block, strict=True)
        columns = {
            column: pd.array(values, "str") for column, values in zip(names, zip(*cells, strict=True), strict=True)
        }
        yield pd.DataFrame(columns, pd.Index(np.array(lines), name="line"))


def _is_note(cells: list[str], width: int) -> bool:
    """One word may be a level whose only other cell is empty, but hardly if the row lacks more than that."""
    return (" " in cells[0].strip() or len(cells) == 1 or width > 2) and not _numbers(cells[:1])


def _holds_units(top: list[Record]) -> bool:
    """Whether the first row has words, and no number, above several columns of numbers."""
    (_, first), *others = top
    if len(others) < 5 or _numbers(first):
        return False
    columns = zip(first, *(cells for _, cells in others), strict=False)
    above = [unit.strip().lower() for unit, *cells in columns if _numbers(cells) > 0.8 * len(cells)]
    words = [unit for unit in above if unit not in MISSING_WORDS]
    return len(words) > 1 or any(unit[0] + unit[-1] in ("()", "[]") for unit in words)


def _without_footer(rows: Iterator[Record], names: list[str], name: str) -> Iterator[Record]:
    """Closing lines with words in their first cell alone are notes, not rows."""
    notes: list[Record] = []
    last: Record | None = None
    for row in rows:
        cells = row[1]
        if last and len(names) > 1 and not any(map(str.strip, cells[1:])) and _is_note(cells, len(names)):
            notes.append(row)
            continue
        if notes:
            yield from notes
            notes = []
        yield (last := row)
    if last and "variable" not in map(folded, names):
        label = next(cell for cell in last[1] if cell.strip())
        if folded(label) in _TOTALS:
            raise ShiftkitError(f'Line {last[0]} of {name} looks like a row of totals ("{label}"). Remove it.')
    if notes:
        warn(f'Skipped the notes from line {notes[0][0]} of {name}: "{notes[0][1][0][:40]}".')


def _evened(rows: Iterator[Record], names: list[str], name: str, ragged: bool) -> Iterator[Record]:
    width, short = len(names), []
    for line, cells in rows:
        if len(cells) > width:
            if _extent(cells) > width:
                raise ShiftkitError(
                    f"Line {line} of {name} has {_extent(cells)} fields, but the header has {width}. Put quotes "
                    "round a cell that holds the separator, or name the separator with --delimiter."
                )
            cells = cells[:width]
        elif len(cells) < width:
            short.append(line)
            cells = cells + [""] * (width - len(cells))
        if cells[0] == names[0] and [cell.strip() for cell in cells] == names:
            raise ShiftkitError(f"Line {line} of {name} repeats the header. Remove it.")
        yield line, cells
    if short and not ragged:
        warn(
            f"{counted(len(short), 'line')} of {name}, first line {short[0]}, had fewer fields than the header. "
            "The last cells were taken as missing; check that the file was not cut short."
        )
