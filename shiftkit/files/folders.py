"""The Parquet files that make up a folder's table, and the columns that stand in the names of its subfolders."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.ordering import natural_key

_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
"""Formats whose folders keep removed rows, and the logs by which they are known."""
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_KEY_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32())


def files_under(folder: Path) -> list[Path]:
    """In natural order, with part 2 before part 10. A file counts by its content, whatever its suffix."""
    files = [file for file in folder.rglob("*") if _is_data(file, folder)]
    for around in {folder.resolve(), *(parent for file in files for parent in _table_folders(file, folder))}:
        for name, log in _LOGS.items():
            if any(around.glob(log)):
                raise ShiftkitError(
                    f"{around} is a table in the {name} format, whose files also hold rows that were removed or "
                    f"replaced. Export its current rows as plain Parquet, with a tool that reads {name}."
                )
    if not files:
        raise ShiftkitError(f"There are no Parquet files under {folder}.")
    return sorted(files, key=lambda file: [natural_key(part, amounts=False) for part in file.parts])


def _is_data(file: Path, folder: Path) -> bool:
    if not file.is_file() or any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts):
        return False
    with file.open("rb") as stream:
        return file.suffix.lower() in (".parquet", ".pq") or stream.read(4) == b"PAR1"


def _table_folders(file: Path, folder: Path) -> list[Path]:
    """Where the log of a file's table could be. The folder that was named may be a part of that table."""
    result = [(folder / parent).resolve() for parent in file.relative_to(folder).parents]
    while "=" in result[-1].name or result[-1].name == "data":
        result.append(result[-1].parent)
    return result


def partition_columns(files: list[Path], folder: Path, stored: Collection[str], texts: Collection[str]) -> pa.Table:
    """One row a file, with the values of folders such as `year=2024`. They are typed where nothing is lost by it."""
    rows = [_keys_of(file.relative_to(folder)) for file in files]
    names = dict.fromkeys(name for row in rows for name in row if name not in stored)
    columns = {name: pa.chunked_array([[row.get(name) for row in rows]], pa.string()) for name in names}
    return pa.table({name: cells if name in texts else _typed(cells) for name, cells in columns.items()})


def _keys_of(file: Path) -> dict[str, str | None]:
    """Hive's convention, in which both the name and the value are escaped as in a URL."""
    keys = {}
    for part in file.parts[:-1]:
        name, equals, value = part.partition("=")
        if equals:
            keys[unquote(name)] = None if value == _MISSING_KEY else unquote(value)
    return keys


def _typed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    for kind in _KEY_TYPES:
        with suppress(pa.ArrowInvalid):
            spelt = pc.replace_substring_regex(pc.utf8_lower(cells), r"\.0$", "")
            typed = cells.cast(kind)
            if typed.cast(pa.string()).equals(spelt):
                return typed
    return cells
