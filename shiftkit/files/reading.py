"""The one reader of source, target, moments and prediction files."""

import json
import lzma
import tomllib
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.places import Origin
from shiftkit.data.tables import Table
from shiftkit.files import records
from shiftkit.files.database import query_rows
from shiftkit.files.feather import read_feather
from shiftkit.files.formats import PACKERS, format_of, split_name
from shiftkit.files.inputs import note_input
from shiftkit.files.json_lines import read_json_lines
from shiftkit.files.labelled import LabelledTable
from shiftkit.files.parquet import ParquetTable
from shiftkit.files.r_data import RTable
from shiftkit.files.records import Dialect
from shiftkit.files.stacking import named_paths, stacked
from shiftkit.files.text_tables import read_text, read_workbook
from shiftkit.files.typed import ArrowTable

STREAM_BYTES = 200_000_000
"""Size of text, or of Parquet cells at 8 bytes each, from which a table is streamed."""
_PACKING = 5
"""How many times smaller a table of numbers and levels is when packed, roughly."""
_OPTIONS = {
    "encoding": ("text", "jsonl", "sql", "spss", "stata", "sas", "r"),
    "delimiter": ("text",),
    "decimal": ("text", "xlsx"),
    "sheet": ("xlsx", "r"),
    "database": ("sql",),
}
"""The formats that each applies to."""


def read(
    path: str | PathLike[str] | Sequence[Any] | Mapping[Any, Any],
    *,
    file_column: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    database: str | None = None,
) -> pd.DataFrame:
    """Read a table into memory, as the command line reads it.

    The name gives the format: delimited text, Excel, Parquet, Feather, JSON Lines, SPSS, Stata, SAS, R, or a query in
    a .sql file. What is not given is detected.

    Parameters
    ----------
    path : str, path, list or mapping
        A file, a folder of Parquet files, or "-" for standard input. Several files, in a list or under names, are
        stacked. Their columns are matched by name, and are missing in the rows of a file that lacks them.
    file_column : str, optional
        The name of a new column that says which file each row came from: its key, or its name without the suffix.
    encoding : str, optional
        Of a text file, or of a statistics package's file that does not state its own.
    delimiter : str, optional
        What separates the cells of a text file: one character, "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark of a text file, where its numbers do not show it.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file, where there are several. A path such as
        "polls.RData#march" says the same.
    database : str, optional
        The SQLAlchemy URL of the database that answers a .sql file. The default is the environment variable
        SHIFTKIT_DATABASE.

    Returns
    -------
    pandas.DataFrame
        The rows. Cells of text files and workbooks stay text, and are typed when shiftkit uses them. Columns with
        value labels, and R's factors, are categories. The frame remembers their codes and the questions' wording.

    Examples
    --------
    >>> import shiftkit
    >>> rows = shiftkit.read("source.csv")
    >>> rows = shiftkit.read("customers.sql", database="sqlite:///shop.db")  # doctest: +SKIP
    """
    dialect = Dialect(encoding=encoding, delimiter=delimiter, decimal=decimal, sheet=sheet, database=database)
    is_one = isinstance(path, str | PathLike)
    paths = named_paths([path] if isinstance(path, str | PathLike) else path)
    _warn_of_idle_options(list(paths.values()), dialect)
    tables = {name: open_table(file, dialect, stream=False) for name, file in paths.items()}
    if is_one and file_column is None:
        return next(iter(tables.values())).load()
    return stacked(tables, file_column).load()


def scan(
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    database: str | None = None,
) -> Table:
    """Open a table whose rows stay on disk and are read in blocks.

    Delimited text, workbooks and Parquet are streamed. The other formats of `read` are held in memory.

    Parameters
    ----------
    path : str or path
        A file, a folder of Parquet files, or "-" for standard input.
    encoding : str, optional
        Of a text file, or of a statistics package's file that does not state its own.
    delimiter : str, optional
        What separates the cells of a text file: one character, "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark of a text file, where its numbers do not show it.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file, where there are several. A path such as
        "polls.RData#march" says the same.
    database : str, optional
        The SQLAlchemy URL of the database that answers a .sql file. The default is the environment variable
        SHIFTKIT_DATABASE.

    Returns
    -------
    Table
        It stands in for a frame in every function. `write` gives its cells back exactly as they came.

    Examples
    --------
    >>> import shiftkit
    >>> rows = shiftkit.scan("source.csv")
    >>> weights = shiftkit.weigh(rows, shiftkit.Moments.read("census.csv"), lazy=True)
    """
    dialect = Dialect(encoding=encoding, delimiter=delimiter, decimal=decimal, sheet=sheet, database=database)
    _warn_of_idle_options([Path(path)], dialect)
    return open_table(Path(path), dialect, stream=True)


def _warn_of_idle_options(paths: list[Path], dialect: Dialect) -> None:
    kinds = {format_of(split_name(path)[0]) for path in paths}
    for option, formats in _OPTIONS.items():
        if getattr(dialect, option) is not None and kinds.isdisjoint(formats):
            warn(f"{option}= does not apply to a file such as {paths[0]}, and was not used.")


def read_figures(path: str | PathLike[str], **dialect: str | None) -> pd.DataFrame:
    """As `read`, for a published table: it may have empty rows and a row of totals."""
    return open_table(Path(path), Dialect(**dialect), stream=False, published=True).load()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        what = str(error)
        if isinstance(error, UnicodeDecodeError):  # Its position counts from the start of a buffer, not of the file.
            what = f"{error.object[max(error.start - 20, 0) : error.end + 20]!r} is not {error.encoding}"
        raise ShiftkitError(f"Cannot decode {path}: {what}. Name its encoding with --encoding {path}=NAME.") from error
    except EOFError as error:
        raise ShiftkitError(f"Cannot read {path}: it is cut short. Copy or download it again.") from error
    except pa.ArrowException as error:
        raise ShiftkitError(f"Cannot read {path}: {str(error).rstrip('.')}. It may be cut short or damaged.") from error
    except (
        OSError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        ParseError,
        LookupError,
    ) as error:
        raise ShiftkitError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def open_table(path: Path, dialect: Dialect, stream: bool | None = None, *, published: bool = False) -> Table:
    """A file as a Table. Left out, `stream` goes by its size. No output can replace the file from then on."""
    path, part = split_name(path)
    if part:
        dialect = replace(dialect, sheet=part)
    with _explained(path):
        table = _table_in(path, dialect, stream, published)
    note_input(path, table.columns)
    return table


def _table_in(path: Path, dialect: Dialect, stream: bool | None, published: bool) -> Table:
    kind = format_of(path)
    if kind == "parquet":
        table = ParquetTable(path)
        table.stream = 8 * len(table) * len(table.columns) > STREAM_BYTES if stream is None else stream
        return table
    if kind in ("spss", "stata", "sas"):
        return LabelledTable(path, dialect.encoding)
    if kind == "r":
        return RTable(path, dialect.sheet, dialect.encoding)
    if kind == "feather":
        return read_feather(path)
    if kind == "sql":
        cells = query_rows(_text_of(path, dialect.encoding), path, dialect.database)
        return ArrowTable(cells, Origin(file=str(path)))
    if stream is None:
        packing = _PACKING if path.suffix.lower() in PACKERS else 1
        stream = path.is_file() and packing * path.stat().st_size > STREAM_BYTES
    with records.opened(path) as data:
        if kind == "xlsx":
            return read_workbook(data, path, dialect, stream=stream, published=published)
        with records.as_text_stream(data, path, dialect.encoding, whole=not stream) as text:
            if kind == "jsonl":
                return read_json_lines(text, path)
            return read_text(text, path, dialect, stream=stream, published=published)


def _text_of(path: Path, encoding: str | None) -> str:
    with records.opened(path) as data, records.as_text_stream(data, path, encoding) as text:
        return text.read()


def read_document(path: str | PathLike[str], encoding: str | None) -> Any:
    """The content of a JSON or TOML file."""
    file = Path(path)

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        twice = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        if twice:
            raise ShiftkitError(f'"{twice[0]}" is given twice in {file}.')
        return dict(pairs)

    with _explained(file):
        text = _text_of(file, Dialect(encoding).encoding)
    note_input(file)
    try:
        if file.suffix.lower() == ".toml":
            return tomllib.loads("\n".join(text.splitlines()))
        return json.loads(text, object_pairs_hook=once_each)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ShiftkitError(f"Cannot read {file}: {error}") from error
