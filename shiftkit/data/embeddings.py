"""A column with a list of numbers in each cell, such as an embedding. Each place in the lists is a feature."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, counted
from shiftkit.data.places import place
from shiftkit.data.readers import Reader


@dataclass(eq=False)
class Embedding(Reader):
    """A row without a list has NaN in the first place alone, so that one column marks it, and the mean in the rest."""

    centre: Vector
    """The source's mean in each place."""
    is_wide: ClassVar[bool] = False

    @classmethod
    def of(cls, cells: pd.Series) -> "Embedding":
        lists = _lists(cells)
        width = pc.mode(pc.list_value_length(lists).filter(_is_filled(lists)))[0]["mode"].as_py()
        values = _as_matrix(cells, width)
        known = ~np.isnan(values)
        centre = np.where(known, values, 0).sum(axis=0) / known.sum(axis=0).clip(1)
        return cls(str(cells.name), np.array([f"mean of [{at}]" for at in range(width)]), centre)

    def features(self) -> list[tuple[str, str]]:
        return [(self.name, term) for term in self.terms.tolist()]

    def matrix(self, cells: pd.Series) -> Matrix:
        values = _as_matrix(cells, len(self.terms))
        values[:, 1:] = np.where(np.isnan(values[:, 1:]), self.centre[1:], values[:, 1:])
        return values

    def term(self, frame: pd.DataFrame, at: int) -> Vector:
        return np.asarray(self(frame)[:, at])


def _lists(cells: pd.Series) -> Any:
    """The cells as one Arrow array of lists of floats."""
    floats = pa.large_list(pa.float64())
    if cells.isna().all():
        return pa.nulls(len(cells), floats)
    try:
        lists = pa.chunked_array([pa.array(cells, from_pandas=True)]).combine_chunks()
        return lists.cast(floats)
    except (pa.ArrowException, TypeError):
        pass
    try:  # Arrow takes longer, but accepts lists of several types, when it is told the type.
        plain = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
        return pa.array(plain, floats, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise ShiftkitError(f'The column "{cells.name}" should hold a list of numbers in each cell: {error}') from error


def _is_filled(lists: Any) -> Array:
    return np.asarray(pc.list_value_length(lists).fill_null(0).to_numpy() > 0)


def _as_matrix(cells: pd.Series, width: int) -> Matrix:
    """A row for each cell, all NaN where it has no list or an empty one."""
    lists = _lists(cells)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    is_stray = (lengths != width) & (lengths > 0)
    if is_stray.any():
        raise ShiftkitError(
            f'The lists in "{cells.name}" should have {counted(width, "number")} each, but that at '
            f"{place(cells, is_stray)} has {lengths[is_stray][0]:,}."
        )
    values = np.full((len(cells), width), np.nan, order="F")
    values[lengths > 0] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    is_infinite = np.asarray(np.isinf(values).any(axis=1))
    if is_infinite.any():
        raise ShiftkitError(f'The column "{cells.name}" is infinite at {place(cells, is_infinite)}. Mend that cell.')
    return values
