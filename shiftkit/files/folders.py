"""The Parquet files that make up a folder's table, and the columns that stand in the names of its subfolders."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import ShiftkitError

_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
"""Formats whose folders keep removed rows, and the logs by which they are known."""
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
    return sorted(files, key=lambda file: [_natural(part) for part in file.parts])


def _natural(name: str) -> list[Any]:
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split("([0-9]+)", name))]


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
    names = [part.partition("=")[0] for file in files for part in file.relative_to(folder).parts[:-1] if "=" in part]
    keys = pa.schema([(name, pa.string()) for name in dict.fromkeys(names) if name not in stored])
    if not keys:
        return pa.table({})
    import pyarrow.dataset as ds

    hive = ds.partitioning(keys, flavor="hive")
    dataset = ds.dataset(list(map(str, files)), keys, "parquet", partitioning=hive, partition_base_dir=str(folder))
    rows = [ds.get_partition_keys(fragment.partition_expression) for fragment in dataset.get_fragments()]
    table = pa.Table.from_pylist(rows, keys)
    return pa.table({name: table[name] if name in texts else _typed(table[name]) for name in keys.names})


def _typed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    for kind in _KEY_TYPES:
        with suppress(pa.ArrowInvalid):
            spelt = pc.replace_substring_regex(pc.utf8_lower(cells), r"\.0$", "")
            if (typed := cells.cast(kind)).cast(pa.string()).equals(spelt):
                return typed
    return cells
