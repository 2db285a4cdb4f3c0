"""Where a table came from, finding a column by name, and saying where a cell is."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing, suggestion

STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")

_LISTED_COLUMNS = 60  # About six lines of a terminal.


class Origin(NamedTuple):
    """The file that cells came from, and what it says of them."""

    file: str | None = None
    delimiter: str | None = None
    """None where the format gives each column a type."""
    decimal: str | None = None
    """The mark that the user named."""
    marks: Mapping[str, str] | None = None
    """The decimal mark of each column that shows one, so that all its blocks are read alike."""
    assumed: str | None = None
    """The encoding, where the bytes did not prove it."""
    codes: Mapping[str, Mapping[str, Any]] | None = None
    """For each column that holds value labels, the code of each."""
    row_names: Sequence[str] = ()
    """Columns that pandas stored as its index."""
    wording: Mapping[str, str] | None = None
    """The question or description that the file gives for each column that has one."""
    missing_word: str | None = None
    """How a text file spells a missing value where that differs from all text, as R's NA without quotes does."""
    recoded: Mapping[str, Mapping[str, Sequence[str]]] | None = None
    """The recode that each column has been through."""

    def usual_decimal(self, column: object = None) -> str | None:
        """The mark that this column shows, or else that on which the others agree."""
        marks = self.marks or {}
        if str(column) in marks:
            return marks[str(column)]
        shown = set(marks.values())
        return shown.pop() if len(shown) == 1 else None

    def __deepcopy__(self, _: object) -> "Origin":
        return self  # pandas would copy every label at every step.

    def mark(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Users and plugins hold plain frames, and `attrs` alone follows one into its slices and columns."""
        marked = frame.copy(deep=False)  # pandas 2 keeps the columns that were looked at, with their old attrs.
        marked.attrs = {"shiftkit": self}  # A tuple, since pandas saves attrs as JSON.
        return marked


def origin_of(cells: pd.DataFrame | pd.Series) -> Origin:
    return Origin(*cells.attrs.get("shiftkit", ()))


def folded(text: str) -> str:
    """Text without the differences that people do not see: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(STRAIGHT_QUOTES).casefold().split())


def _loose(name: str) -> str:
    return re.sub(r"[ _]+", " ", folded(name))


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """The column called `name`, exactly or else but for case and spacing."""
    names = list(columns)
    if name in names:
        return name
    alike = [column for column in names if _loose(column) == _loose(name)]
    if len(alike) > 1:
        raise ShiftkitError(f'"{name}" could be any of the columns {listing(alike)}. Spell it exactly.')
    return alike[0] if alike else None


def find_column(name: str, columns: Iterable[str], owner: str) -> str:
    """As `match_column`, but a missing column is an error."""
    names = list(columns)
    result = match_column(str(name), names)
    if result is None:
        raise ShiftkitError(
            f'There is no column "{name}" in {owner}. {suggestion(str(name), names, most=_LISTED_COLUMNS)}'
        )
    return result


def column_of(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column of a frame that goes by `name`."""
    if name in frame.columns:
        return frame[name]
    return frame[find_column(name, frame.columns, origin_of(frame).file or "the rows")]


def place(column: pd.Series | pd.DataFrame, at_fault: Array) -> str:
    """Where the first row at fault is: `line 12 of a.csv` or `row 10`."""
    label = column.index[int(np.argmax(at_fault))]
    if column.index.names == ["row", "file"]:
        return "row {} of {}".format(*label)
    where = f"{'line' if column.index.name == 'line' else 'row'} {label}"
    file = origin_of(column).file
    return f"{where} of {file}" if file else where
