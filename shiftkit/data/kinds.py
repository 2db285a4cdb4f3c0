"""What a column holds: numbers, categories, or something that is no use as a feature."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.numbers import MISSING_WORDS, TRUTH_WORDS, as_text, is_numeric, looks_numeric
from shiftkit.data.places import origin_of

ColumnKind: TypeAlias = Literal["number", "category", "date", "id", "empty"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{2,4}}"
)
_DATE = rf"(?:[a-z]+, )?(?:{_DAY})(?:,?[ t]{_TIME})?|{_TIME}"
_ID_NAME = re.compile(r"(?i:^(?:.*[ _.-])?(?:id|uuid|index)$|^id[ _.-]|^unnamed: \d+$)|[a-z]I[dD]$")
_FEW_LEVELS = 50  # A convention: the states of the USA are still a category.


def kind_of(column: pd.Series) -> ColumnKind:
    """Decide from a sample of the source's rows. The target and new rows are then read the same way."""
    if column.dtype.kind == "c":
        raise ShiftkitError(f'Complex data not supported: the column "{column.name}" holds complex numbers.')
    if column.name in origin_of(column).row_names:
        return "id"
    if column.dtype.kind in "mM":
        return "date"
    if is_numeric(column):
        if column.isna().all():
            return "empty"
        return "id" if _named_id(column) and (column.dropna() % 1 == 0).all() else "number"
    text = as_text(column)
    lower = text.str.lower()
    filled = ~lower.isin(MISSING_WORDS)
    if not filled.any():
        return "category" if text.nunique() > 1 else "empty"
    text, lower = text[filled], lower[filled]
    distinct = pd.Series(lower.unique())
    if distinct.str.fullmatch(_DATE).mean() > 0.5:
        return "date"
    if distinct.isin(list(TRUTH_WORDS)).all():
        return "number"
    if _named_id(text):
        return "id"
    if not isinstance(column.dtype, pd.CategoricalDtype) and _holds_numbers(text, distinct):
        return "number"
    nearly_unique = len(text) >= 10 and len(distinct) >= 0.9 * len(text)
    return "id" if nearly_unique or len(distinct) > max(_FEW_LEVELS, len(text) / 4) else "category"


def _named_id(column: pd.Series) -> bool:
    """Numbers alone cannot show that they are ids, so the name must say so."""
    return bool(_ID_NAME.search(str(column.name))) and column.nunique() > max(2, len(column) / 4)


def _holds_numbers(text: pd.Series, distinct: pd.Series) -> bool:
    numeric = looks_numeric(distinct)
    if distinct[numeric].str.fullmatch(r"0[0-9]+").any():
        return False  # Leading zeros mark a code.
    few = len(distinct) <= _FEW_LEVELS
    if numeric.all():
        # Outside text files, a few whole numbers are stored as text on purpose.
        return bool(origin_of(text).delimiter) or not (few and distinct.str.fullmatch("[0-9]+").all())
    if numeric.sum() > _FEW_LEVELS / 2 and numeric.mean() > 0.5:
        return True
    # A rare word among numbers is a slip, which reading the column will report. "0, 1, 2, 3+" is a category.
    words = int(np.sum(~looks_numeric(text)))
    return bool(numeric.any() and words <= max(len(text) > 4, 0.02 * len(text)))
