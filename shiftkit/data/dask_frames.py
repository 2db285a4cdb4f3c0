"""A Dask frame as a Table: each partition is a part, computed by the task that needs it."""

import copy
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa

from shiftkit.data.frames import as_frame
from shiftkit.data.tables import Part, Table, memory_table


class DaskTable(Table):
    """The partitions of a persisted frame belong to its own cluster, and are fetched from there one by one."""

    def __init__(self, frame: Any, name: str) -> None:
        dask: Any = import_module("dask")

        self.name = name
        self.columns = list(as_frame(pd.DataFrame(columns=frame.columns), name))
        self._ends = [0, *accumulate(map(int, frame.map_partitions(len).compute()))]
        self._partitions = [dask.optimize(each)[0] for each in frame.to_delayed()]  # Each with its own graph alone.
        self.shared = not ("distributed" in sys.modules and sys.modules["distributed"].futures_of(frame))

    def __len__(self) -> int:
        return self._ends[-1]

    def parts(self) -> list[Part]:
        parts = []
        for partition, (start, stop) in zip(self._partitions, pairwise(self._ends), strict=True):
            rows = partial(_computed, partition, "synchronous" if self.shared else None, self.name, self.columns)
            parts.append(Part(start, stop, partial(_frames, rows), partial(_batches, rows)))
        return [part for part in parts if part.stop > part.start]

    def only(self, columns: Sequence[str]) -> "DaskTable":
        narrower = copy.copy(self)
        narrower.columns = list(columns)
        return narrower


def _computed(partition: Any, scheduler: str | None, name: str, columns: list[str]) -> Table:
    return memory_table(as_frame(partition.compute(scheduler=scheduler), name)[columns], name)


def _frames(rows: partial[Table]) -> Iterator[pd.DataFrame]:
    return rows().frames()


def _batches(rows: partial[Table]) -> Iterator[pa.Table]:
    return rows().batches()
