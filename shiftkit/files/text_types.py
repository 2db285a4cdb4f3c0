"""The types that columns of text get in a format that has types, where nothing is lost by them."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import listing, warn
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table
from shiftkit.files.formats import format_of
from shiftkit.files.plain import is_text
from shiftkit.files.typed import ArrowTable

_WHOLE = r"^(?:0|-?[1-9][0-9]{0,14})?$"
_PLAIN = r"^(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2})?)?$"
"""Numbers that lose nothing when stored as numbers: no leading zeros, no more digits than fit, no codes like 1E5."""
_POINTED = r"^\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_WORKBOOK_TYPES = {
    pa.bool_(): "^(?:True|False)?$",
    pa.date32(): f"^(?:{_DATE})?$",
    pa.timestamp("us"): f"^(?:{_DATE}(?: [0-9:.]+)?)?$",
}
"""As a workbook's typed cells are spelt when they are read."""


def number_types(table: Table, categories: Collection[str]) -> dict[str, pa.DataType]:
    """Columns of a text file that typed formats should hold as numbers."""
    origin = table.origin
    if not origin.delimiter or isinstance(table, ArrowTable):
        return {}
    whole = set(table.columns)
    coded = {match_column(name, table.columns) for name in categories}
    plain = {name for name in whole - coded if (origin.decimal or origin.usual_decimal(name)) != ","}
    for batch in table.batches():
        whole = {name for name in whole if _all_match(batch[name], _WHOLE)}
        plain = {name for name in plain if name in whole or _all_match(batch[name], _PLAIN)}
    return dict.fromkeys(plain, pa.float64()) | dict.fromkeys(whole, pa.int64())


def workbook_types(table: Table) -> dict[str, pa.DataType]:
    """Columns that were dates or truth values in a workbook."""
    if not (table.origin.delimiter and table.origin.file and format_of(Path(table.origin.file)) == "xlsx"):
        return {}

    def fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
        if _all_match(cells, _WORKBOOK_TYPES[kind]):
            with suppress(pa.ArrowInvalid):
                cast_text(cells, kind)
                return True
        return False

    kinds = {name: list(_WORKBOOK_TYPES) for name in table.columns}
    for batch in table.batches():
        kinds = {name: [kind for kind in left if fits(batch[name], kind)] for name, left in kinds.items()}
    return {name: left[0] for name, left in kinds.items() if left}


def warn_of_thousands(table: Table, path: Path) -> None:
    """Of columns like `1.250`, which only the decimal commas elsewhere showed to be thousands."""
    origin = table.origin
    unproven = [name for name in table.columns if name not in (origin.marks or {})]
    if not unproven or (origin.decimal or origin.usual_decimal()) != ",":
        return
    pointed = {
        name
        for batch in table.only(unproven).batches()
        for name in unproven
        if is_text(batch[name].type) and pc.any(pc.match_substring_regex(batch[name], _POINTED)).as_py()
    }
    if pointed:
        warn(
            f"The points in {listing(sorted(pointed))} stand for thousands in {table.name}. They are written as they "
            f"came, and in {path} would be taken for decimal points. Remove them before it is read again."
        )


def cast_text(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text).cast(kind)


def _all_match(cells: pa.ChunkedArray, pattern: str) -> Any:
    """False for a column that was given a type after it was read."""
    return is_text(cells.type) and pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
