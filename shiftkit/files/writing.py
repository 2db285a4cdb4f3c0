"""The one writer: the user's rows as they came, with columns added."""

import gzip
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.numbers import looks_numeric
from shiftkit.data.tables import Table
from shiftkit.files.atomic import replacing
from shiftkit.files.reading import format_of
from shiftkit.parallel.tasks import progress

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's limits, less the header.
_WHOLE = r"^(?:0|-?[1-9][0-9]{0,14})?$"
_PLAIN = r"^(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?)?$"
"""Numbers that lose nothing when stored as numbers: no leading zeros, and no more digits than fit."""


def check_room(table: Table, added: Iterable[str], path: Path) -> None:
    """Refuse, before any long work, what could not be written."""
    for name in set(added) & set(table.columns):
        raise ShiftkitError(f'{table.name} already has a column "{name}". Name the new one with --name.')
    if format_of(path) == "xlsx" and (len(table) > _SHEET_ROWS or len(table.columns) >= _SHEET_COLUMNS):
        raise ShiftkitError(f"A workbook holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Use CSV or Parquet.")


def write_rows(table: Table, added: Mapping[str, Array], path: Path, *, verbatim: bool = False) -> None:
    """Write in the format that the name shows. Text files are UTF-8, with commas unless named .tsv."""
    check_room(table, added, path)
    kind = format_of(path)
    with replacing(path) as stream, progress(f"Writing {path}", len(table)) as advance:

        def batches() -> Iterator[pa.Table]:
            start, types = 0, {} if kind == "text" else _number_types(table)
            for batch in table.batches():
                for name, number in types.items():
                    cells = pc.if_else(pc.equal(batch[name], ""), None, batch[name]).cast(number)
                    batch = batch.set_column(batch.column_names.index(name), name, cells)
                span = slice(start, start := start + len(batch))
                for name, values in added.items():
                    batch = batch.append_column(name, pa.array(values[span]))
                yield batch
                advance(len(batch))

        if kind == "parquet":
            _write_parquet(batches(), stream)
        elif kind == "xlsx":
            _write_sheet(batches(), stream)
        else:
            _write_text(batches(), stream, [suffix.lower() for suffix in path.suffixes], verbatim)


def _number_types(table: Table) -> dict[str, pa.DataType]:
    """Columns of a text file that typed formats should hold as numbers."""
    if not table.origin.delimiter:
        return {}
    dotted = (table.origin.decimal or table.origin.usual_decimal) != ","
    fitting = {pattern: set(table.columns) for pattern in ([_PLAIN, _WHOLE] if dotted else [_WHOLE])}
    for batch in table.batches():
        for pattern, names in fitting.items():
            names -= {name for name in names if not pc.all(pc.match_substring_regex(batch[name], pattern)).as_py()}
    return {name: pa.int64() if p == _WHOLE else pa.float64() for p, names in fitting.items() for name in names}


def _write_parquet(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    first = next(batches)
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, first.schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def _guarded(cells: pd.Series) -> tuple[pd.Series, int]:
    """Text that a spreadsheet would run gets the apostrophe that spreadsheets take to mean text."""
    risky = cells.str.contains(r"^\s*[=+@-]\s*\S", na=False)
    if risky.any():
        risky[risky] = ~looks_numeric(cells[risky].str.strip())
    return cells.mask(risky, "'" + cells) if risky.any() else cells, int(risky.sum())


def _write_text(batches: Iterator[pa.Table], stream: BinaryIO, suffixes: list[str], verbatim: bool) -> None:
    guarded = 0
    packed: Any = gzip.GzipFile("", "wb", 6, stream, mtime=0) if suffixes[-1:] == [".gz"] else nullcontext(stream)
    with packed as target:
        for number, batch in enumerate(batches):
            frame = batch.to_pandas(integer_object_nulls=True)
            header = pd.Series(frame.columns, dtype="str")
            if not verbatim:
                for name in frame.select_dtypes(["str", "category"]):
                    frame[name], count = _guarded(frame[name].astype("str"))
                    guarded += count
                header, count = _guarded(header)
                guarded += count * (number == 0)
            text = io.StringIO()
            options = {"sep": "\t" if ".tsv" in suffixes else ",", "lineterminator": "\n", "index": False}
            frame.to_csv(text, header=number == 0 and header.tolist(), **options)
            target.write(text.getvalue().encode())
    if guarded:
        warn(
            f"Put ' before {counted(guarded, 'cell')} that a spreadsheet would run as a formula. "
            "--verbatim writes them unchanged."
        )


def _write_sheet(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")

    def cell_of(value: Any) -> Any:
        exact = isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15)
        if value is None or exact or (hasattr(value, "year") and not getattr(value, "tzinfo", None)):
            return None if value != value else value
        text = str(value)
        if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise ShiftkitError(f"A workbook cannot hold the cell {text[:40]!r}. Use CSV or Parquet.")
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # openpyxl takes a leading = for a formula.
        return cell

    try:
        for number, batch in enumerate(batches):
            rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
            for row in chain([batch.column_names] * (number == 0), rows):
                sheet.append([cell_of(value) for value in row])
    except BaseException:
        sheet.close()
        raise
    book.save(stream)
