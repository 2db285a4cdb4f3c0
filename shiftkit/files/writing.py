"""The one writer: the user's rows as they came, with columns added."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.data.computed import Computed, evaluated
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable, Table, as_table, is_dask_frame, per_row
from shiftkit.data.text import TEXT
from shiftkit.files.atomic import PART_MARK, Folder, check_output, output_path, replacing, replacing_folder, whole_file
from shiftkit.files.feather import write_feather
from shiftkit.files.formats import PACKERS, Format, delimiter_for, format_of
from shiftkit.files.inputs import Content
from shiftkit.files.json_lines import write_json_lines
from shiftkit.files.labelled_output import check_names, write_labelled
from shiftkit.files.parquet import write_parquet
from shiftkit.files.text_output import write_text
from shiftkit.files.text_types import cast_text, number_types, warn_of_thousands, workbook_types
from shiftkit.files.typed import ArrowTable, computing_frame
from shiftkit.files.workbook import SHEET_COLUMNS, SHEET_ROWS, write_sheet
from shiftkit.parallel.tasks import progress, run

Added = Mapping[str | tuple[str, ...], Array | Computed]
"""New columns. A tuple of names stands for the columns of a matrix."""


def write(rows: Any, path: str | PathLike[str], added: Mapping[Any, Any], *, verbatim: bool = False) -> None:
    """Write rows as they came with columns added, in the format that the name says, as the command line does.

    The file appears whole or not at all, and never replaces one that shiftkit has read as an input.

    Parameters
    ----------
    rows : DataFrame or Table
        A pandas, polars or Dask frame, or what `scan` gives. A frame's index is written if it has a name.
    path : str or path
        Delimited text, .xlsx, .parquet, .feather, .jsonl, .sav or .dta, or "-" for standard output. A path that ends
        in / gives a folder of Parquet files, each of which is computed and written by a task of its own.
    added : mapping
        The new columns by name. Each is one value a row, `Weights.column()`, or a function of a frame such as
        `model.predict`. A function gets the cells as `read` gives them, so those of a text file are text. One that
        gives a matrix needs a tuple of names.
    verbatim : bool, default False
        Write text that a spreadsheet would run as a formula unchanged, without a leading apostrophe.

    Examples
    --------
    >>> import shiftkit
    >>> rows = shiftkit.read("source.csv")
    >>> weights = shiftkit.weigh(rows, shiftkit.Moments.read("census.csv"))
    >>> shiftkit.write(rows, "weighted.csv", {"shift_weight": weights.column()})
    """
    table = _table_of(rows)
    output = output_path(path)
    columns = {name: _new_column(values, table, name) for name, values in added.items()}
    if _has_named_index(rows, table):
        table = as_table(rows.reset_index(), table.name)
    check_output(output, [Path(table.origin.file)] if table.origin.file else [])
    write_rows(_storable(table), columns, output, verbatim=verbatim)


def write_frame(frame: pd.DataFrame, path: Path, *, verbatim: bool = False) -> None:
    """Write the figures of a result in the format that the name says."""
    write_rows(_storable(as_table(frame, "the result")), {}, path, verbatim=verbatim, holds="result")


def _table_of(rows: Any) -> Table:
    """The cells of polars and Arrow do not pass through pandas, which lacks some of their types."""
    if isinstance(rows, Table):
        if not len(rows):
            raise ShiftkitError(f"There are no rows in {rows.name}.")
        return rows
    cells = rows.to_arrow() if hasattr(rows, "to_arrow") else rows
    if isinstance(cells, pa.Table) and len(cells) and not cells.schema.pandas_metadata:
        return as_table(ArrowTable(cells, Origin(), pd.RangeIndex(len(cells))), "the rows")
    return as_table(rows, "the rows")


def _new_column(values: Any, table: Table, name: Any) -> Array | Computed:
    if callable(values):
        values = Computed(values)
    if not isinstance(values, Computed):
        column = per_row(values, table, name)
        is_whole_with_missing = column.dtype.kind in "iub" and column.hasnans
        return np.asarray(column.to_numpy(object, na_value=None) if is_whole_with_missing else column.to_numpy())
    if values.factors is not None and len(values.factors) != len(table):
        raise ShiftkitError(f"{table.name} has {len(table):,} rows, but {name} is for {len(values.factors):,}.")
    return values


def _has_named_index(rows: Any, table: Table) -> bool:
    """Whether it is a frame whose index holds the user's ids, and not the places that `read` gave to its rows."""
    if not (isinstance(rows, pd.DataFrame) or is_dask_frame(rows)):
        return False
    names = set(rows.index.names if isinstance(rows, pd.DataFrame) else [rows.index.name]) - {None}
    places = {"line", "row", "file"} if table.origin.file else set()
    return bool(names - places) and names.isdisjoint(table.columns)


def _storable(table: Table) -> Table:
    """A frame with its columns in types that Arrow has."""
    if type(table) is not MemoryTable:
        return table
    frame = (table.frame if table.given is None else table.given).copy(deep=False)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.SparseDtype):
            frame[name] = frame[name].sparse.to_dense()
        elif isinstance(dtype, pd.CategoricalDtype):
            levels = dtype.categories
            if isinstance(levels, pd.IntervalIndex | pd.PeriodIndex) or not _has_one_type(levels):
                words = levels.map(str)
                codes, distinct = pd.factorize(words)
                positions = np.append(codes, -1)[frame[name].cat.codes]
                frame[name] = pd.Categorical.from_codes(positions, distinct, ordered=dtype.ordered)
        elif dtype.kind == "c":
            frame[name] = frame[name].astype(TEXT)
    return MemoryTable(table.frame, table.name, given=frame)


def _has_one_type(values: pd.Index) -> bool:
    try:
        pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return False
    return True


def names_of(added: Iterable[str | tuple[str, ...]]) -> list[str]:
    return [name for key in added for name in ([key] if isinstance(key, str) else key)]


def _format_for(path: Path) -> Format:
    return "parquet" if isinstance(path, Folder) else format_of(path, writing=True)


def check_room(table: Table, added: Iterable[str | tuple[str, ...]], path: Path) -> None:
    """Refuse, before any long work, what could not be written."""
    kind = _format_for(path)
    new = names_of(added)
    for name in set(new) & set(table.columns):
        raise ShiftkitError(f'{table.name} already has a column "{name}". Name the new one with --name.')
    names = [*table.columns, *new]
    if kind == "xlsx" and (len(table) > SHEET_ROWS or len(names) > SHEET_COLUMNS):
        raise ShiftkitError(
            f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and {path} would have "
            f"{len(table):,} of {len(names):,}. Use CSV or Parquet."
        )
    if kind in ("spss", "stata"):
        check_names(names, path)


def write_rows(
    table: Table,
    added: Added,
    path: Path,
    *,
    verbatim: bool = False,
    categories: Collection[str] = (),
    n_jobs: int | None = None,
    holds: str = "rows",
) -> None:
    """Write in the format that the name says. Text in `categories` stays text, though it looks like numbers."""
    check_room(table, added, path)
    kind = _format_for(path)
    content = Content(kind=holds, columns=[*table.columns, *names_of(added)])
    types = {} if kind == "text" else number_types(table, categories)
    if kind in ("xlsx", "spss", "stata"):
        types = workbook_types(table) | types
    warn_of_thousands(table, path)
    extended = partial(_extended, table.origin, table.columns, types)
    if isinstance(path, Folder):
        with replacing_folder(path, content) as folder:
            _write_parts(table, extended, added, folder, n_jobs, f"Writing {path}")
        return
    with replacing(path, content) as stream, progress(f"Writing {path}", len(table)) as advance:

        def batches() -> Iterator[pa.Table]:
            keeps_index = kind in ("parquet", "feather")
            for batch in extended(table.batches(), added, 0):
                yield batch if keeps_index else batch.select(content.columns)
                advance(len(batch))

        try:
            _write_file(table, batches(), path, stream, verbatim)
        except pa.ArrowNotImplementedError as error:
            raise ShiftkitError(f"Cannot write {path}: {str(error).rstrip('.')}. Choose another format.") from error


def _write_file(table: Table, batches: Iterator[pa.Table], path: Path, stream: BinaryIO, verbatim: bool) -> None:
    kind = _format_for(path)
    if kind == "parquet":
        write_parquet(batches, stream)
    elif kind == "feather":
        write_feather(batches, stream)
    elif kind == "xlsx":
        write_sheet(batches, stream)
    elif kind in ("spss", "stata"):
        write_labelled(table, pa.concat_tables(batches), path, stream)
    else:
        packer = PACKERS.get(path.suffix.lower())
        with packer(stream, "wb") if packer else nullcontext(stream) as packed:
            if kind == "jsonl":
                write_json_lines(batches, packed)
            else:
                missing_word = table.origin.missing_word
                write_text(batches, packed, delimiter_for(path), verbatim=verbatim, missing_word=missing_word)


def _extended(
    origin: Origin,
    columns: list[str],
    types: dict[str, pa.DataType],
    batches: Iterable[pa.Table],
    added: Added,
    rows_before: int,
) -> Iterator[pa.Table]:
    """The batches with their new columns, and with typed cells in the columns of text that `types` names."""
    start = 0
    for batch in batches:
        span = slice(start, start + len(batch))
        start = span.stop
        rows = pd.RangeIndex(span.start, span.stop) + rows_before + 1
        frame = cache(lambda cells=batch, rows=rows: origin.mark(computing_frame(cells.select(columns), rows)))
        for name, kind in types.items():
            batch = batch.set_column(batch.column_names.index(name), name, cast_text(batch[name], kind))
        for key, values in added.items():
            names = names_of([key])
            matrix = evaluated(values[span], frame)
            if matrix.shape[:1] != (len(batch),) or matrix.size != len(batch) * len(names):
                raise ShiftkitError(
                    f"The function for {listing(names)} gave an array of shape {matrix.shape} for {len(batch):,} rows. "
                    "It must give one value for each row and name; several names go in a tuple."
                )
            for name, column in zip(names, matrix.reshape(len(batch), -1).T, strict=True):
                batch = batch.append_column(name, _cells(column))
        yield batch


def _cells(column: Array) -> pa.Array:
    """Objects may be missing. They are text where they are of several types, or are all missing."""
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(column, from_pandas=column.dtype == object)
        if cells.type != pa.null():
            return cells
    return pa.array(pd.Series(column).astype(TEXT), pa.string())


def _write_parts(
    table: Table, extended: Callable[..., Any], added: Added, folder: Path, n_jobs: int | None, doing: str
) -> None:
    """Each task reads its rows, works out their new columns and writes its own file. No row comes back."""
    parts = [(part.start, part.stop, part.batches) for part in table.parts() if part.batches]

    def write_part(start: int, batches: Callable[[], Iterator[pa.Table]], own: Added, file: Path) -> None:
        with whole_file(file) as stream:  # A task may run twice, if its worker was given up for lost.
            write_parquet(extended(batches(), own, start), stream, PART_MARK)

    digits = max(5, len(str(len(parts))))
    tasks = []
    files = []
    for number, (start, stop, batches) in enumerate(parts or [(0, len(table), table.batches)]):
        files.append(folder / f"part-{number:0{digits}}.parquet")
        own = {key: values[start:stop] for key, values in added.items()}
        tasks.append(partial(write_part, start, batches, own, files[-1]))
    list(run(tasks, n_jobs, doing, threads=not table.shared))
    for begun in set(folder.iterdir()) - set(files):  # By a worker that was killed.
        begun.unlink(missing_ok=True)
