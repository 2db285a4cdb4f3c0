"""Text that is too large to hold. It is parsed once, into temporary Arrow files that later passes map into memory."""

import copy
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import Origin
from shiftkit.data.tables import Part, Table
from shiftkit.data.text import cells_of, plain_numbers, remember_numbers, to_frame
from shiftkit.files.layout import Block

_LINE = ""
_NUMBERS = " "
"""The column of line numbers, and what stands before a column's name for its numbers. Real names are stripped."""


def noting_missing_word(origin: Origin, cells: pa.Table) -> Origin:
    """A cell of text is missing, as opposed to empty, only where R wrote NA."""
    has_missing = any(column.null_count for column in cells.columns)
    return origin._replace(missing_word="NA") if has_missing else origin


class _Folder:
    """A temporary folder that lasts as long as any table that reads from it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="shiftkit-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class SpooledTable(Table):
    """Blocks of text on disk, one file each."""

    def __init__(self, blocks: Iterable[Block], origin: Origin) -> None:
        self.origin = origin
        self.name = str(origin.file)
        self._folder = _Folder()
        self._ends = [0]
        for block in blocks:
            self.columns = block.cells.column_names
            self.origin = noting_missing_word(self.origin, block.cells)
            narrow = pa.schema([(name, pa.string()) for name in self.columns])  # Offsets of 4 bytes a cell, not 8.
            cells = block.cells.cast(narrow).append_column(_LINE, pa.array(block.lines))
            for name in self.columns:
                numbers = plain_numbers(cells[name])
                if numbers is not None:
                    cells = cells.append_column(_NUMBERS + name, numbers)
            try:
                with pa.ipc.new_file(self._file(self._ends[-1]), cells.schema) as writer:
                    writer.write_table(cells)
            except OSError as error:
                raise ShiftkitError(
                    f"Cannot keep a copy of {self.name} in {self._folder.path.parent}: {error}. "
                    "Set TMPDIR to a folder with more room."
                ) from error
            self._ends.append(self._ends[-1] + len(block))

    def _file(self, start: int) -> str:
        return str(self._folder.path / f"{start}.arrow")

    def _cells(self, start: int) -> pa.Table:
        with pa.memory_map(self._file(start)) as file:
            return pa.ipc.open_file(file).read_all()

    def _frames(self, start: int) -> Iterator[pd.DataFrame]:
        cells = self._cells(start)
        frame = to_frame(cells.select(self.columns), pd.Index(cells[_LINE].to_numpy(), name="line"))
        for name in self.columns:
            if cells.schema.get_field_index(_NUMBERS + name) >= 0:
                remember_numbers(cells_of(frame[name]), cells[_NUMBERS + name])
        yield self.origin.mark(frame)

    def __len__(self) -> int:
        return self._ends[-1]

    def _batches(self, start: int) -> Iterator[pa.Table]:
        yield self._cells(start).select(self.columns)

    def parts(self) -> list[Part]:
        spans = pairwise(self._ends)
        return [Part(start, stop, partial(self._frames, start), partial(self._batches, start)) for start, stop in spans]

    def only(self, columns: Sequence[str]) -> "SpooledTable":
        narrower = copy.copy(self)
        narrower.columns = list(columns)
        return narrower
