"""JSON Lines: one object a line.

PyArrow's reader would take text for timestamps, refuse a column of mixed types and give no line, so the standard
library parses each line.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError
from shiftkit.base.text import to_json
from shiftkit.data.places import Origin
from shiftkit.files.plain import is_text, plain
from shiftkit.files.typed import ArrowTable, check_distinct, column_from


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        check_distinct([name for name, _ in pairs], "one object")
    return record


def read_json_lines(text: TextIO, path: Path) -> ArrowTable:
    """The columns are all keys, in the order in which they first appear. A key that a line lacks is missing."""
    decoder = json.JSONDecoder(object_pairs_hook=_once_each)
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError) as error:
            cause = str(getattr(error, "msg", error)).rstrip(".")
            raise ShiftkitError(
                f"Cannot read line {number} of {path}: {cause}. Each line must be one whole JSON object, with no "
                "comma or brackets between them. Check also that the file was not cut short."
            ) from error
        if not isinstance(record, dict):
            raise ShiftkitError(f'Line {number} of {path} is not an object, such as {{"age": 41, "region": "North"}}.')
        for name in record:
            if name not in columns:
                columns[name] = [None] * len(lines)
        for name, values in columns.items():
            values.append(record.get(name))
        lines.append(number)
    if not columns:
        raise ShiftkitError(f"{path} is empty.")
    cells = pa.table({name: column_from(values) for name, values in columns.items()})
    # Where every value is in quotes, as converters from CSV leave them, the quotes say nothing of a column's type.
    is_all_text = all(is_text(column.type) or column.null_count == len(cells) for column in cells.columns)
    origin = Origin(file=str(path), delimiter="," if is_all_text else None)
    return ArrowTable(cells, origin, pd.Index(lines, name="line"))


def write_json_lines(batches: Iterable[pa.Table], stream: BinaryIO) -> None:
    """Lists and records stay what they are. What JSON has no type for, dates and infinity among it, becomes text."""
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str)

    def line_of(record: dict[str, Any]) -> str:
        try:
            return encoder.encode(record) + "\n"
        except ValueError:  # It holds NaN or infinity.
            return encoder.encode(to_json(record)) + "\n"

    for batch in batches:
        rows = zip(*map(_values, batch.columns), strict=True)
        records = (dict(zip(batch.column_names, row, strict=True)) for row in rows)
        stream.write("".join(map(line_of, records)).encode())


def _values(column: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = (column if pa.types.is_nested(column.type) else plain(column)).to_pylist()
    if not column.null_count:
        return values
    return [value if present else None for value, present in zip(values, column.is_valid().to_pylist(), strict=True)]
