"""Tables of rows, in memory or read part by part, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.decoding import note_encoding
from shiftkit.data.places import Origin, column_of, find_column, origin_of
from shiftkit.data.sparse import frame_of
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
    result, start = [], 0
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
    if len(set(names := [origin_of(frame).file for frame in frames])) > 1:
        files = pd.Categorical(names).repeat([len(frame) for frame in frames])
        whole.index = pd.MultiIndex.from_arrays([whole.index, files], names=["row", "file"])
    return whole


class MemoryTable(Table):
    """A pandas frame as a Table."""

    def __init__(self, frame: pd.DataFrame, name: str = "the rows") -> None:
        self.frame, self.origin = frame, origin_of(frame)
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
        return self if list(columns) == self.columns else MemoryTable(self.frame[list(columns)], self.name)

    def batches(self) -> Iterator[pa.Table]:
        cells = pa.Table.from_pandas(self.frame, preserve_index=False, nthreads=1).replace_schema_metadata()
        return (cells.slice(start, BLOCK_ROWS) for start in range(0, len(self), BLOCK_ROWS))

    def load(self) -> pd.DataFrame:
        return self.frame

    def take(self, positions: Array) -> pd.DataFrame:
        return self.frame if len(positions) == len(self) else self.frame.take(positions)


def is_dask_frame(rows: Any) -> bool:
    return hasattr(type(rows), "to_delayed") and getattr(rows, "ndim", 0) == 2 and hasattr(rows, "columns")


def as_table(rows: Any, name: str) -> Table:
    """A pandas, polars or Dask frame, an array or a Table, as a Table with at least one row."""
    if is_dask_frame(rows):
        from shiftkit.data.dask_frames import DaskTable

        rows = DaskTable(rows, name)
    table = rows.working() if isinstance(rows, Table) else MemoryTable(as_frame(rows, name), name)
    if not len(table) or not table.columns:
        raise ShiftkitError(f"There are no {'columns' if len(table) else 'rows'} in {table.name}.")
    note_encoding(table.origin)
    return table


def as_frame(rows: Any, name: str) -> pd.DataFrame:
    if sparse.issparse(rows):
        rows = frame_of(rows, name)
    if isinstance(rows, str) or hasattr(rows, "__fspath__"):
        raise ShiftkitError(f'Give rows as {name}, not the name of a file: shiftkit.read("{rows}") reads one.')
    if hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if isinstance(rows, pd.Series):
        rows = rows.to_frame("x0" if rows.name is None else rows.name)
    try:
        if isinstance(rows, pd.DataFrame | Mapping):
            frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)
        else:
            array = _unmasked(rows, object if isinstance(rows, list | tuple) else None)
            frame = pd.DataFrame(array, copy=False)
            frame = frame if array.dtype.names else frame.add_prefix("x")
    except ValueError as error:
        raise ShiftkitError(f"Cannot read {name} as a table of rows and columns: {error}") from error
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ShiftkitError(f'The column name "{twice}" stands twice in {name}. Rename one.')
    for column in frame.columns[frame.dtypes == "object"]:
        if not isinstance(next(iter(frame[column]), ""), str):
            frame[column] = frame[column].infer_objects()
    return frame


def _unmasked(values: Any, dtype: Any = None) -> Array:
    """An array in which what was masked is missing. NumPy would hand over whatever lies under the mask."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if not np.ma.isMaskedArray(values):
        return np.asarray(values, dtype)
    if names := values.dtype.names:
        return np.asarray(pd.DataFrame({name: _unmasked(values[name]) for name in names}).to_records(index=False))
    if not np.ma.is_masked(values):
        return np.asarray(values)
    return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)


def per_row(values: Any, table: Table, name: str) -> pd.Series:
    """One value for each row of a table, given as the name of a column or as the values themselves."""
    if isinstance(values, str):
        return table.column(values)
    indexed = isinstance(values, pd.Series | pd.DataFrame)
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        array = _unmasked(values)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise ShiftkitError(f"Give {name} as one value for each row, not an array of shape {array.shape}.")
        values = pd.Series(array.ravel())
    elif isinstance(table, MemoryTable) and _reordered(values.index, table.frame.index):
        raise ShiftkitError(
            f"The index of {name} has the rows of {table.name} in another order. Align them with "
            ".loc[X.index], or pass .to_numpy() to match by position."
        )
    if len(values) != len(table):
        raise ShiftkitError(f"{table.name} has {len(table):,} rows, but {name} has {len(values):,} values.")
    if indexed and isinstance(table, MemoryTable) and _other_rows(values.index, table.frame):
        warn(
            f"The index of {'a Series' if values.name is None else listing([values.name])} is not that of "
            f"{table.name}, so it may belong to other rows. They were paired by position. If that is meant, "
            "pass .to_numpy()."
        )
    values = values.infer_objects().rename(name if not values.name else str(values.name))
    return values.set_axis(table.frame.index) if isinstance(table, MemoryTable) else values


def _other_rows(index: pd.Index, frame: pd.DataFrame) -> bool:
    """Rows that came as an array have no index of the user's."""
    unnamed = frame.columns[0].startswith("x0") and frame.index.equals(pd.RangeIndex(len(frame)))
    return not (unnamed or index.equals(frame.index))


def _reordered(ours: pd.Index, theirs: pd.Index) -> bool:
    return len(ours) == len(theirs) and not ours.equals(theirs) and ours.is_unique and set(ours) == set(theirs)
