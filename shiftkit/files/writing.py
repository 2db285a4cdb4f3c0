"""The one writer: the user's rows as they came, with columns added."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.computed import Computed, evaluated
from shiftkit.data.places import Origin, match_column
from shiftkit.data.tables import MemoryTable, Table, as_table, is_dask_frame, per_row
from shiftkit.data.text import TEXT, to_frame
from shiftkit.files.atomic import PART_MARK, Folder, check_output, output_path, replacing, replacing_folder
from shiftkit.files.formats import format_of
from shiftkit.files.labelled import LabelledTable, check_names, storable, write_labelled
from shiftkit.files.parquet import write_parquet
from shiftkit.files.text_output import write_text
from shiftkit.files.workbook import SHEET_COLUMNS, SHEET_ROWS, write_sheet
from shiftkit.parallel.tasks import progress, run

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


Added = Mapping[str | tuple[str, ...], Array | Computed]
"""New columns. A tuple of names stands for the columns of a matrix."""


def write(rows: Any, path: str | PathLike[str], added: Mapping[Any, Any], *, verbatim: bool = False) -> None:
    """Write rows as they came with columns added, in the format that the name says, as the command line does.

    Each new column is one value a row, `Weights.column`, or a function of a frame such as `model.predict`. It gets
    the cells as `read` gives them, so those of a text file are text. One that gives a matrix needs a tuple of names.
    A path that ends in / gives a folder of Parquet files, each of which is computed and written by a task of its own.
    """
    table, output = rows if isinstance(rows, Table) else as_table(rows, "the rows"), output_path(path)
    columns: dict[Any, Array | Computed] = {}
    for name, values in added.items():
        values = Computed(values) if callable(values) else values
        if isinstance(values, Computed) and values.factors is not None and len(values.factors) != len(table):
            raise ShiftkitError(f"{table.name} has {len(table):,} rows, but {name} is for {len(values.factors):,}.")
        columns[name] = values if isinstance(values, Computed) else per_row(values, table, name).to_numpy()
    if _has_named_index(rows, table):
        table = as_table(rows.reset_index(), table.name)
    check_output(output, [Path(table.origin.file)] if table.origin.file else [])
    write_rows(_of_one_type(table), columns, output, verbatim=verbatim)


def _has_named_index(rows: Any, table: Table) -> bool:
    """Whether it is a frame whose index holds the user's ids, and not the places that `read` gave to its rows."""
    if not (isinstance(rows, pd.DataFrame) or is_dask_frame(rows)):
        return False
    names = set(rows.index.names if isinstance(rows, pd.DataFrame) else [rows.index.name]) - {None}
    places = {"line", "row", "file"} if table.origin.file else set()
    return bool(names - places) and names.isdisjoint(table.columns)


def _of_one_type(table: Table) -> Table:
    """A frame's column may mix numbers and words, as `pandas.read_excel` leaves them. It is written as text."""
    if type(table) is not MemoryTable:
        return table
    frame = table.frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == "object"]:
        try:
            pa.array(frame[name], from_pandas=True)
        except (pa.ArrowException, OverflowError):
            frame[name] = frame[name].astype(TEXT)
    return MemoryTable(frame, table.name)


def names_of(added: Iterable[str | tuple[str, ...]]) -> list[str]:
    return [name for key in added for name in ([key] if isinstance(key, str) else key)]


def check_room(table: Table, added: Iterable[str | tuple[str, ...]], path: Path) -> None:
    """Refuse, before any long work, what could not be written."""
    kind, added = "parquet" if isinstance(path, Folder) else format_of(path, writing=True), names_of(added)
    for name in set(added) & set(table.columns):
        raise ShiftkitError(f'{table.name} already has a column "{name}". Name the new one with --name.')
    if kind == "xlsx" and (len(table) > SHEET_ROWS or len(table.columns) + len(added) > SHEET_COLUMNS):
        raise ShiftkitError(f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns. Use CSV or Parquet.")
    if kind in ("spss", "stata"):
        check_names([*table.columns, *added], path)


def write_rows(
    table: Table,
    added: Added,
    path: Path,
    *,
    verbatim: bool = False,
    categories: Collection[str] = (),
    n_jobs: int | None = None,
) -> None:
    """Write in the format that the name says. Text in `categories` stays text, though it looks like numbers."""
    check_room(table, added, path)
    kind = "parquet" if isinstance(path, Folder) else format_of(path, writing=True)
    types = {} if kind == "text" else _number_types(table, categories)
    if kind in ("xlsx", "spss", "stata"):
        types = _workbook_types(table) | types
    _warn_of_thousands(table, path)
    extended = partial(_extended, table.origin, table.columns, types)
    if isinstance(path, Folder):
        _write_parts(table, extended, added, path, n_jobs)
        return
    with replacing(path) as stream, progress(f"Writing {path}", len(table)) as advance:

        def batches() -> Iterator[pa.Table]:
            for batch in extended(table.batches(), added, 0):
                yield batch if kind == "parquet" else batch.select([*table.columns, *names_of(added)])
                advance(len(batch))

        if kind == "parquet":
            write_parquet(batches(), stream)
        elif kind == "xlsx":
            write_sheet(batches(), stream)
        elif kind == "text":
            write_text(batches(), stream, path, verbatim=verbatim)
        elif isinstance(table, LabelledTable):
            frame, told = table.stored(kind)
            new = storable(pa.concat_tables(batches()).select(names_of(added)))
            write_labelled(pd.concat([frame.reset_index(drop=True), new], axis=1), told, path, stream)
        else:
            write_labelled(storable(pa.concat_tables(batches())), {}, path, stream)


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
        span = slice(start, start := start + len(batch))
        rows = pd.RangeIndex(span.start, span.stop) + rows_before + 1
        frame = cache(lambda cells=batch, rows=rows: origin.mark(to_frame(cells.select(columns), rows)))
        for name, kind in types.items():
            batch = batch.set_column(batch.column_names.index(name), name, _cast(batch[name], kind))
        for key, values in added.items():
            names, matrix = names_of([key]), evaluated(values[span], frame)
            if matrix.shape[:1] != (len(batch),) or matrix.size != len(batch) * len(names):
                raise ShiftkitError(
                    f"The function for {listing(names)} gave an array of shape {matrix.shape} for {len(batch):,} rows. "
                    "It must give one value for each row and name; several names go in a tuple."
                )
            for name, column in zip(names, matrix.reshape(len(batch), -1).T, strict=True):
                batch = batch.append_column(name, _cells(column))
        yield batch


def _cells(column: Array) -> pa.Array:
    """Objects may have gaps. They are text where they are of several types, or are nothing but gaps."""
    with suppress(pa.ArrowException, OverflowError):
        if (cells := pa.array(column, from_pandas=column.dtype == object)).type != pa.null():
            return cells
    return pa.array(pd.Series(column).astype(TEXT), pa.string())


def _write_parts(table: Table, extended: Callable[..., Any], added: Added, path: Path, n_jobs: int | None) -> None:
    """Each task reads its rows, works out their new columns and writes its own file. No row comes back."""
    parts = [(part.start, part.stop, part.batches) for part in table.parts() if part.batches]

    def write_part(start: int, batches: Callable[[], Iterator[pa.Table]], own: Added, file: Path) -> None:
        with replacing(file) as stream:  # A task may run twice, if its worker was given up for lost.
            write_parquet(extended(batches(), own, start), stream, PART_MARK)

    with replacing_folder(path) as folder:
        tasks, files = [], []
        for number, (start, stop, batches) in enumerate(parts or [(0, len(table), table.batches)]):
            files.append(folder / f"part-{number:0{max(5, len(str(len(parts))))}}.parquet")
            own = {key: values[start:stop] for key, values in added.items()}
            tasks.append(partial(write_part, start, batches, own, files[-1]))
        list(run(tasks, n_jobs, f"Writing {path}", threads=not table.shared))
        for begun in set(folder.iterdir()) - set(files):  # By a worker that was killed.
            begun.unlink(missing_ok=True)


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


def _workbook_types(table: Table) -> dict[str, pa.DataType]:
    """Columns that were dates or truth values in a workbook."""
    if not (table.origin.delimiter and table.origin.file and format_of(Path(table.origin.file)) == "xlsx"):
        return {}

    def fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
        if _is_text(cells) and _all_match(cells, _WORKBOOK_TYPES[kind]):
            with suppress(pa.ArrowInvalid):
                _cast(cells, kind)
                return True
        return False

    kinds = {name: list(_WORKBOOK_TYPES) for name in table.columns}
    for batch in table.batches():
        kinds = {name: [kind for kind in left if fits(batch[name], kind)] for name, left in kinds.items()}
    return {name: left[0] for name, left in kinds.items() if left}


def _warn_of_thousands(table: Table, path: Path) -> None:
    """Of columns like `1.250`, which only the decimal commas elsewhere showed to be thousands."""
    origin = table.origin
    unproven = [name for name in table.columns if name not in (origin.marks or {})]
    if not unproven or (origin.decimal or origin.usual_decimal()) != ",":
        return
    pointed = {
        name
        for batch in table.only(unproven).batches()
        for name in unproven
        if _is_text(batch[name]) and pc.any(pc.match_substring_regex(batch[name], _POINTED)).as_py()
    }
    if pointed:
        warn(
            f"The points in {listing(sorted(pointed))} stand for thousands in {table.name}. They are written as they "
            f"came, and in {path} would be taken for decimal points. Remove them before it is read again."
        )


def _is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text).cast(kind)


def _all_match(cells: pa.ChunkedArray, pattern: str) -> Any:
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py()
