"""The one writer: the user's rows as they came, with columns added."""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table
from shiftkit.files.atomic import replacing
from shiftkit.files.formats import format_of
from shiftkit.files.labelled import LabelledTable, storable, write_labelled
from shiftkit.files.parquet import write_parquet
from shiftkit.files.text_output import write_text
from shiftkit.files.workbook import SHEET_COLUMNS, SHEET_ROWS, write_sheet
from shiftkit.parallel.tasks import progress

_WHOLE = r"^(?:0|-?[1-9][0-9]{0,14})?$"
_PLAIN = r"^(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2})?)?$"
"""Numbers that lose nothing when stored as numbers: no leading zeros, no more digits than fit, no codes like 1E5."""


def check_room(table: Table, added: Iterable[str], path: Path) -> None:
    """Refuse, before any long work, what could not be written."""
    kind, added = format_of(path, writing=True), list(added)
    for name in set(added) & set(table.columns):
        raise ShiftkitError(f'{table.name} already has a column "{name}". Name the new one with --name.')
    if kind == "xlsx" and (len(table) > SHEET_ROWS or len(table.columns) + len(added) > SHEET_COLUMNS):
        raise ShiftkitError(f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns. Use CSV or Parquet.")
    if kind in ("spss", "stata"):
        write_labelled(pd.DataFrame(), {}, dict.fromkeys([*table.columns, *added], np.zeros(1)), path, io.BytesIO())


def write_rows(
    table: Table, added: Mapping[str, Array], path: Path, *, verbatim: bool = False, categories: Collection[str] = ()
) -> None:
    """Write in the format that the name says. Text in `categories` stays text, though it looks like numbers."""
    check_room(table, added, path)
    kind = format_of(path, writing=True)
    with replacing(path) as stream, progress(f"Writing {path}", len(table)) as advance:

        def batches(added: Mapping[str, Array]) -> Iterator[pa.Table]:
            start, types = 0, {} if kind == "text" else _number_types(table, categories)
            for batch in table.batches():
                batch = batch if kind == "parquet" else batch.select(table.columns)
                for name, number in types.items():
                    cells = pc.if_else(pc.equal(batch[name], ""), None, batch[name]).cast(number)
                    batch = batch.set_column(batch.column_names.index(name), name, cells)
                span = slice(start, start := start + len(batch))
                for name, values in added.items():
                    batch = batch.append_column(name, pa.array(values[span]))
                yield batch
                advance(len(batch))

        if kind == "parquet":
            write_parquet(batches(added), stream)
        elif kind == "xlsx":
            write_sheet(batches(added), stream)
        elif kind == "text":
            write_text(batches(added), stream, path, verbatim=verbatim)
        elif isinstance(table, LabelledTable):
            write_labelled(*table.stored(kind), added, path, stream)
        else:
            write_labelled(storable(pa.concat_tables(batches({}))), {}, added, path, stream)


def _number_types(table: Table, categories: Collection[str]) -> dict[str, pa.DataType]:
    """Columns of a text file that typed formats should hold as numbers."""
    origin = table.origin
    if not origin.delimiter:
        return {}
    whole, coded = set(table.columns), {match_column(name, table.columns) for name in categories}
    plain = {name for name in whole - coded if (origin.decimal or origin.usual_decimal(name)) != ","}
    for batch in table.batches():
        whole = {name for name in whole if _all_match(batch[name], _WHOLE)}
        plain = {name for name in plain if name in whole or _all_match(batch[name], _PLAIN)}
    return dict.fromkeys(plain, pa.float64()) | dict.fromkeys(whole, pa.int64())


def _all_match(cells: pa.ChunkedArray, pattern: str) -> Any:
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py()
