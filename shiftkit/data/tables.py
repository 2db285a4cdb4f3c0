"""Tables of rows, in memory or read part by part, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.decoding import note_encoding
from shiftkit.data.frames import as_frame, from_arrow, is_foreign_frame, to_arrow, typed_column, typed_frame, unmasked
from shiftkit.data.places import Origin, column_of, find_column, origin_of
from shiftkit.parallel.tasks import run

BLOCK_ROWS = 65_536  # PyArrow's own size of a batch.


@dataclass(frozen=True)
class Part:
    """A run of rows that one task can read for itself."""

    start: int
    stop: int
    frames: Callable[[], Iterator[pd.DataFrame]]
    batches: Callable[[], Iterator[pa.Table]] | None = None
    """The cells exactly as they came, where the task can write them back too."""


class Table(ABC):
    """Named columns of equal length."""

    name: str
    columns: list[str]
    origin = Origin()
    shared: bool = False
    """Whether other processes and machines can read the parts."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def parts(self) -> list[Part]: ...

    @abstractmethod
    def only(self, columns: Sequence[str]) -> "Table":
        """The same rows with fewer columns."""

    def batches(self) -> Iterator[pa.Table]:
        """The cells exactly as they came, for writing back."""
        for part in self.parts():
            assert part.batches
            yield from part.batches()

    def find(self, name: str) -> str:
        """The column that goes by `name`."""
        return find_column(name, self.columns, self.name)

    def frames(self) -> Iterator[pd.DataFrame]:
        for part in self.parts():
            yield from part.frames()

    def load(self) -> pd.DataFrame:
        """Every row at once."""
        return joined(list(self.frames()))

    def column(self, name: str) -> pd.Series:
        return column_of(self.only([self.find(name)]).load(), name)

    def take(self, positions: Array) -> pd.DataFrame:
        """The rows at these positions, which are in rising order."""
        tasks: list[Callable[[], list[pd.DataFrame]]] = []
        for part in self.parts():
            first, last = np.searchsorted(positions, [part.start, part.stop])
            if last > first or not (tasks or len(positions)):
                tasks.append(partial(_taken, part, positions[first:last] - part.start))
        return joined([frame for frames in run(tasks, None, threads=not self.shared) for frame in frames])

    def working(self) -> "Table":
        """The form to compute on: this table, unless it is better read into memory."""
        return self


def _taken(part: Part, positions: Array) -> list[pd.DataFrame]:
    result = []
    start = 0
    for frame in part.frames():
        first, last = np.searchsorted(positions, [start, start + len(frame)])
        result.append(frame.take(positions[first:last] - start))
        start += len(frame)
        if last == len(positions):
            break
    return result


def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Frames end to end. Where they come from several files, the label of each row names its file."""
    whole = pd.concat(frames)
    names = [origin_of(frame).file for frame in frames]
    if len(set(names)) > 1:
        files = pd.Categorical(names).repeat([len(frame) for frame in frames])
        whole.index = pd.MultiIndex.from_arrays([whole.index, files], names=["row", "file"])
    return whole


class MemoryTable(Table):
    """A pandas frame as a Table."""

    given: pd.DataFrame | None = None
    """The cells as they came, where those of `frame` were given other types."""

    def __init__(self, frame: pd.DataFrame, name: str = "the rows", *, given: pd.DataFrame | None = None) -> None:
        self.frame = frame
        self.given = given
        self.origin = origin_of(frame)
        self.name = self.origin.file or name
        self.columns = list(frame.columns)

    def __len__(self) -> int:
        return len(self.frame)

    def parts(self) -> list[Part]:
        return [
            Part(start, min(start + BLOCK_ROWS, len(self)), partial(self._block, start))
            for start in range(0, len(self), BLOCK_ROWS)
        ]

    def _block(self, start: int) -> Iterator[pd.DataFrame]:
        yield self.frame.iloc[start : start + BLOCK_ROWS]

    def only(self, columns: Sequence[str]) -> "MemoryTable":
        names = list(columns)
        if names == self.columns:
            return self
        return MemoryTable(self.frame[names], self.name, given=None if self.given is None else self.given[names])

    def with_column(self, name: str, values: pd.Series) -> "MemoryTable":
        """The table with values from `per_row` as a column, which keeps the codes of their value labels."""
        frame = self.frame.copy(deep=False)
        frame[name] = values.array
        codes = (origin_of(values).codes or {}).get(str(values.name))
        if codes:
            frame = self.origin._replace(codes={**(self.origin.codes or {}), name: codes}).mark(frame)
        return MemoryTable(frame, self.name)

    def batches(self) -> Iterator[pa.Table]:
        cells = to_arrow(self.frame if self.given is None else self.given)
        return (cells.slice(start, BLOCK_ROWS) for start in range(0, len(self), BLOCK_ROWS))

    def load(self) -> pd.DataFrame:
        return self.frame

    def take(self, positions: Array) -> pd.DataFrame:
        return self.frame if len(positions) == len(self) else self.frame.take(positions)


Change = Callable[[pd.DataFrame], pd.DataFrame]


def mapped(table: Table, change: Change, origin: Origin | None = None) -> Table:
    """A table whose cells are changed: at once if it is in memory, and otherwise as each block is read.

    The change keeps the rows and the names, and must take a frame that has only some of the columns.
    """
    if isinstance(table, MemoryTable):
        return MemoryTable(change(table.frame), table.name)
    return _MappedTable(table, change, origin or table.origin)


class _MappedTable(Table):
    def __init__(self, table: Table, change: Change, origin: Origin) -> None:
        self.table = table
        self.change = change
        self.origin = origin
        self.name = table.name
        self.columns = table.columns
        self.shared = table.shared

    def __len__(self) -> int:
        return len(self.table)

    def parts(self) -> list[Part]:
        return [Part(each.start, each.stop, partial(_changed, self.change, each.frames)) for each in self.table.parts()]

    def only(self, columns: Sequence[str]) -> Table:
        return _MappedTable(self.table.only(columns), self.change, self.origin)

    def batches(self) -> Iterator[pa.Table]:
        return self.table.batches()

    def load(self) -> pd.DataFrame:
        return self.change(self.table.load())

    def take(self, positions: Array) -> pd.DataFrame:
        return self.change(self.table.take(positions))


def _changed(change: Change, frames: Callable[[], Iterator[pd.DataFrame]]) -> Iterator[pd.DataFrame]:
    return map(change, frames())


def is_dask_frame(rows: Any) -> bool:
    return hasattr(type(rows), "to_delayed") and getattr(rows, "ndim", 0) == 2 and hasattr(rows, "columns")


def as_table(rows: Any, name: str) -> Table:
    """A frame of pandas, Dask or any library that offers Arrow's stream, an array or a Table, with at least one row."""
    if is_dask_frame(rows):
        from shiftkit.data.dask_frames import DaskTable

        rows = DaskTable(rows, name)
    table = rows.working() if isinstance(rows, Table) else memory_table(as_frame(rows, name), name)
    if not len(table):
        raise ShiftkitError(f"There are no rows in {table.name}.")
    if not table.columns:
        raise ShiftkitError(f"There are no columns in {table.name}.")
    note_encoding(table.origin)
    return table


def memory_table(frame: pd.DataFrame, name: str) -> MemoryTable:
    """A user's frame, typed for computing. It is still written as it came."""
    typed = typed_frame(frame)
    return MemoryTable(typed, name, given=None if typed is frame else frame)


def per_row(values: Any, table: Table, name: str) -> pd.Series:
    """One value for each row of a table, given as the name of a column or as the values themselves."""
    columns = per_row_columns(values, table, name)
    if len(columns) != 1:
        shape = (len(table), len(columns))
        raise ShiftkitError(f"Give {name} as one value for each row, not an array of shape {shape}.")
    return columns[0]


def per_row_columns(values: Any, table: Table, name: str) -> list[pd.Series]:
    """As `per_row`, for values that may have several columns.

    All that is given row by row passes through here, so that its length and its index are checked against the
    table's, and it keeps its names, the order of its categories and the codes of its value labels.
    """
    if isinstance(values, str):
        return [table.column(values)]
    has_index = isinstance(values, pd.Series | pd.DataFrame)
    cells = _as_pandas(values, name)
    if len(cells) != len(table):
        raise ShiftkitError(f"{table.name} has {len(table):,} rows, but {name} has {len(cells):,} values.")
    if isinstance(table, MemoryTable):
        if has_index:
            _check_index(cells, table, name)
        cells = cells.set_axis(table.frame.index)
    if isinstance(cells, pd.Series):
        return [typed_column(cells.infer_objects()).rename(str(cells.name or name))]
    columns = [typed_column(column.infer_objects()) for _, column in cells.items()]
    if len(columns) == 1:
        return [columns[0].rename(str(columns[0].name or name))]
    is_named = has_index or is_foreign_frame(values)
    return [column.rename(str(column.name) if is_named else name) for column in columns]


def _as_pandas(values: Any, name: str) -> pd.Series | pd.DataFrame:
    if is_foreign_frame(values):
        return from_arrow(values, name)
    if isinstance(values, pd.Series | pd.DataFrame):
        return values
    if isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
        return pd.Series(values)
    try:
        # Among text, NumPy would spell a missing value as "nan".
        has_text = isinstance(values, list | tuple) and any(isinstance(value, str) for value in values)
        array = unmasked(values, object if has_text else None)
    except ValueError as error:
        raise ShiftkitError(f"Give {name} as one value for each row: {error}") from error
    if array.ndim not in (1, 2):
        raise ShiftkitError(f"Give {name} as one value for each row, not an array of shape {array.shape}.")
    return pd.Series(array) if array.ndim == 1 else pd.DataFrame(array)


def _check_index(cells: pd.Series | pd.DataFrame, table: MemoryTable, name: str) -> None:
    """Values are paired with rows by position, which an index can show to be wrong."""
    ours = table.frame.index
    theirs = cells.index
    if theirs.equals(ours):
        return
    if theirs.is_unique and set(theirs) == set(ours):
        raise ShiftkitError(
            f"The index of {name} has the rows of {table.name} in another order. Align them with "
            ".loc[X.index], or pass .to_numpy() to match by position."
        )
    came_as_array = table.columns[0].startswith("x0") and ours.equals(pd.RangeIndex(len(ours)))
    if came_as_array:
        return
    if isinstance(cells, pd.DataFrame):
        what = listing(cells.columns, 3)
    else:
        what = "a Series" if cells.name is None else listing([cells.name])
    warn(
        f"The index of {what} is not that of {table.name}, so it may belong to other rows. They were paired by "
        "position. If that is meant, pass .to_numpy()."
    )
