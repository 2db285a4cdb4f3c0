"""Excel workbooks, read and written through openpyxl."""

import datetime
import io
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from shiftkit.base.errors import ShiftkitError, counted, listing, suggestion, warn
from shiftkit.data.numbers import EITHER_MARK
from shiftkit.data.tables import BLOCK_ROWS
from shiftkit.files.plain import plain
from shiftkit.files.records import Chunk, Dialect, Record, check_unpacked_size

# Excel's limits.
SHEET_ROWS = 1_048_575  # Below the header.
SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_FIRST_YEAR = 1900
ILLEGAL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""Those that XML lacks. A workbook with one of them does not open."""


def sheet_chunks(stream: BinaryIO, path: Path, dialect: Dialect, *, published: bool) -> Iterator[Chunk]:
    """The rows of a workbook's one sheet that holds a table, or of the sheet that was named.

    A cell that is merged down several rows holds for each, unless it is `published`: a count would be counted twice.
    """
    archive = _archive(stream, path)
    sheet = _chosen(_opened(stream, values=True), path, dialect.sheet)
    unknown = _uncalculated(sheet, stream) if _has_formulas(archive) else set()
    if unknown:
        line, column = min(unknown)
        warn(
            f"{path} has {counted(len(unknown), 'formula')} without a stored value, first in row {line}, column "
            f"{column}. Such cells were taken as missing. Open the workbook in a spreadsheet program and save it."
        )

    merged = {} if published else _merged_down(archive.read(sheet._worksheet_path))

    def records() -> Iterator[Record]:
        decimal = dialect.decimal or "."
        after = 1
        above: dict[int, tuple[int, str]] = {}
        for line, row in enumerate(sheet.iter_rows(), 1):
            cells = ["" if (line, at) in unknown else _cell_text(cell, decimal) for at, cell in enumerate(row, 1)]
            if any(cells):  # Empty rows below the table are mere formatting.
                above = {at: (last, text) for at, (last, text) in above.items() if last >= line}
                above |= {at: (last, cells[at]) for at, last in merged.get(line, ()) if at < len(cells)}
                for at, (_, text) in above.items():
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = text
                yield from ((empty, []) for empty in range(after, line))
                yield line, cells
                after = line + 1

    rows = records()
    return iter(lambda: list(islice(rows, BLOCK_ROWS)), [])


def _archive(stream: BinaryIO, path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(stream)
    except zipfile.BadZipFile as error:
        raise ShiftkitError(
            f"Cannot read {path}: it is cut short, locked with a password, or not what its name says."
        ) from error
    check_unpacked_size(archive, path)
    if b"purl.oclc.org/ooxml" in archive.read("_rels/.rels"):
        raise ShiftkitError(f'{path} is a "Strict Open XML" workbook. Save it as an ordinary "Excel Workbook".')
    return archive


def _opened(stream: BinaryIO, *, values: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(stream, read_only=True, data_only=values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too small a size.
    return book


def _chosen(book: Any, path: Path, named: str | None) -> Any:
    if not book.worksheets:
        raise ShiftkitError(f"{path} has no sheet of cells.")
    titles = [sheet.title for sheet in book.worksheets]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [sheet.title for sheet in visible if _has_rows(sheet, 2)]
    filled = tables or [sheet.title for sheet in visible if _has_rows(sheet, 1)]
    name = named if named and len(titles) > 1 else next(iter(filled), titles[0])
    if name not in titles:
        raise ShiftkitError(f'{path} has no sheet "{name}". {suggestion(name, titles)}')
    if len(filled) > 1 and not named:
        raise ShiftkitError(f"{path} has the sheets {listing(filled)}. Choose one with --sheet, or as {path}#NAME.")
    return book[name]


def _has_rows(sheet: Any, width: int) -> bool:
    """Whether a header and a row have so many cells. A sheet of notes has one cell a line."""
    wide = (row for row in sheet.values if sum(value is not None for value in row) >= width)
    return len(list(islice(wide, width))) == width


def _merged_down(sheet: bytes) -> dict[int, list[tuple[int, int]]]:
    """By its first row, the position and last row of each cell that spans rows. openpyxl streams no such thing."""
    from openpyxl.utils import range_boundaries

    result: dict[int, list[tuple[int, int]]] = {}
    for span in re.findall(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"', sheet):
        left, first, right, last = range_boundaries(span.decode())
        if left == right:
            result.setdefault(first, []).append((left - 1, last))
    return result


def _has_formulas(archive: zipfile.ZipFile) -> bool:
    """openpyxl gives formulas or their values, never both, and this search spares most workbooks a second reading."""
    sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    return any(re.search(rb"[<:]f[ >]", sheet) for sheet in sheets)


def _uncalculated(sheet: Any, stream: BinaryIO) -> set[tuple[int, int]]:
    """The row and column of each formula whose value was never worked out.

    Libraries that write formulas store no value, or else 0 for all with a request to calculate on opening.
    """
    written = _opened(stream, values=False)[sheet.title]
    stored = {
        (formula.row, formula.column): "" if cell.data_type == "str" else cell.value
        for formulas, cells in zip(written.iter_rows(), sheet.iter_rows(), strict=True)
        for formula, cell in zip(formulas, cells, strict=True)
        if formula.data_type == "f"
    }
    asks = re.search(rb'fullCalcOnLoad="(1|true)"', zipfile.ZipFile(stream).read("xl/workbook.xml"))
    return set(stored) if asks and not any(stored.values()) else {at for at, value in stored.items() if value is None}


def _cell_text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        # A fourth decimal shows that the point does not separate thousands.
        return (f"{value!r}0" if re.fullmatch(EITHER_MARK, repr(value)) else repr(value)).replace(".", decimal)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).replace("_x000D_", "\r")  # Excel's escape, which openpyxl leaves.


def _has_type(value: Any) -> bool:
    """Whether a workbook can hold the value as anything but text."""
    if isinstance(value, datetime.date):
        return value.year >= _FIRST_YEAR and not getattr(value, "tzinfo", None)
    return (isinstance(value, float) and math.isfinite(value)) or (isinstance(value, int) and abs(value) < 10**15)


def write_sheet(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")

    def cell_of(value: Any, name: str) -> Any:
        if value is None or value == "" or value != value:
            return None
        if _has_type(value):
            return value
        text = str(value)
        if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS.search(text):
            raise ShiftkitError(f'A workbook cannot hold the cell {text[:40]!r} of "{name}". Use CSV or Parquet.')
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # openpyxl takes a leading = for a formula.
        return cell

    packed = io.BytesIO()  # After a failure on the disk itself, openpyxl's archive would complain as Python ends.
    try:
        for number, batch in enumerate(batches):
            rows = zip(*(plain(column).to_pylist() for column in batch.columns), strict=True)
            for row in chain([batch.column_names] * (number == 0), rows):
                sheet.append(list(map(cell_of, row, batch.column_names)))
        book.save(packed)
    except BaseException:
        _discard(sheet)
        raise
    stream.write(packed.getbuffer())


def _discard(sheet: Any) -> None:
    """openpyxl keeps the rows in a temporary file, which it would remove only at an orderly exit."""
    with suppress(Exception):
        sheet.close()
    with suppress(Exception):
        sheet._writer.cleanup()
