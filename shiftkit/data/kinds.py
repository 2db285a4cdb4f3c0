"""What a column holds: numbers, categories, or something that is no use as a feature."""

import re
from decimal import Decimal
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.numbers import MISSING_WORDS, TRUTH_WORDS, as_text, is_numeric, looks_numeric
from shiftkit.data.places import origin_of
from shiftkit.data.sparse import is_packed

ColumnKind: TypeAlias = Literal["number", "category", "date", "id", "empty", "sparse", "embedding", "list"]

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[- ]{MONTH},?[- ]\d{{2,4}}|{MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{2,4}}"
)
DATE = rf"(?:[a-z]+, )?(?:{_DAY})(?:,?[ t]{TIME})?|{TIME}"
_ID_NAME = re.compile(r"(?i:^(?:.*[ _.-])?(?:id|uuid)$|^(?:row[ _.-]?)?index$|^id[ _.-]|^unnamed: \d+$)|[a-z]I[dD]$")
_INDEX_NAME = re.compile(r"(?i)[ _.-]index$")
_FEW_LEVELS = 50  # A convention: the states of the USA are still a category.
_UNTIED = 5_000  # So many values of a measure would have a tie, unless it has eight digits.
_PROBED = 100  # A bound on cost: cells, and items of each, that show what a column of lists holds.
_EVEN = 0.9  # A convention: fewer lists of another length are slips, which reading the column will report.


def kind_of(column: pd.Series) -> ColumnKind:
    """Decide from a sample of the source's rows. The target and new rows are then read the same way."""
    if column.dtype.kind == "c":
        raise ShiftkitError(f'Complex data not supported: the column "{column.name}" holds complex numbers.')
    if is_packed(column):
        return "sparse"
    if column.name in origin_of(column).row_names:
        return "id"
    if column.dtype.kind in "mM":
        return "date"
    if is_numeric(column):
        if column.isna().all():
            return "empty"
        return "id" if _is_named_id(column.dropna()) else "number"
    return kind_of_lists(column) or _kind_of_text(column)


def kind_of_lists(column: pd.Series) -> ColumnKind | None:
    """An embedding has several numbers in each cell, and as many in most. None unless the cells are lists."""
    if not (column.dtype == object or isinstance(column.dtype, pd.ArrowDtype)):
        return None
    cells = column.dropna().iloc[:_PROBED].tolist()
    if not cells or not all(isinstance(cell, list | tuple | np.ndarray) and np.iterable(cell) for cell in cells):
        return None
    lengths = pd.Series([len(cell) for cell in cells if len(cell)])
    if lengths.empty:
        return "list"
    items = [item for cell in cells for item in cell[:_PROBED] if item is not None]
    are_numbers = all(isinstance(item, Real | Decimal) for item in items)
    is_even = lengths.value_counts(normalize=True).iloc[0] > _EVEN
    return "embedding" if items and are_numbers and is_even else "list"


def _kind_of_text(column: pd.Series) -> ColumnKind:
    text = as_text(column)
    lower = text.str.lower()
    is_filled = ~lower.isin(MISSING_WORDS)
    if not is_filled.any():
        return "category" if text.nunique() > 1 else "empty"
    text = text[is_filled]
    distinct = pd.Series(lower[is_filled].unique())
    if distinct.str.fullmatch(DATE).mean() > 0.5:
        return "date"
    if distinct.isin(list(TRUTH_WORDS)).all():
        return "number"
    if _is_named_id(text):
        return "id"
    if not isinstance(column.dtype, pd.CategoricalDtype) and _holds_numbers(text, distinct):
        return "number"
    is_nearly_unique = len(text) >= 10 and len(distinct) >= 0.9 * len(text)
    if is_nearly_unique or len(distinct) > max(_FEW_LEVELS, len(text) / 4):
        return "id"
    return "category"


def _is_named_id(column: pd.Series) -> bool:
    """Numbers alone cannot show that they are ids, so the name must say so. A fraction is never one."""
    name = str(column.name)
    if not (_ID_NAME.search(name) or _INDEX_NAME.search(name)):
        return False
    if column.nunique() <= max(2, len(column) / 4):
        return False
    text = as_text(column).str.removesuffix(".0")
    are_whole = text.str.fullmatch("-?[0-9]+").all() or (is_numeric(column) and (column % 1 == 0).all())
    if _ID_NAME.search(name):
        return bool(are_whole or not looks_numeric(text).all())
    if not (are_whole and column.is_unique):
        return False
    # A measure such as price_index has ties or wide gaps. A count of rows has neither, but for gaps in a large sample.
    return bool(len(column) > _UNTIED or np.ptp(text.astype(float)) < 1.5 * len(text))


def _holds_numbers(text: pd.Series, distinct: pd.Series) -> bool:
    is_number = looks_numeric(distinct)
    if distinct[is_number].str.fullmatch(r"0[0-9]+").any():
        return False  # Leading zeros mark a code.
    if is_number.all():
        # Outside text files, a few whole numbers are stored as text on purpose.
        are_codes = len(distinct) <= _FEW_LEVELS and distinct.str.fullmatch("[0-9]+").all()
        return bool(origin_of(text).delimiter) or not are_codes
    if is_number.sum() > _FEW_LEVELS / 2 and is_number.mean() > 0.5:
        return True
    # A rare word among numbers is a slip, which reading the column will report. "0, 1, 2, 3+" is a category.
    n_words = int(np.sum(~looks_numeric(text)))
    n_slips = max(1 if len(text) > 4 else 0, 0.02 * len(text))
    return bool(is_number.any() and n_words <= n_slips)
