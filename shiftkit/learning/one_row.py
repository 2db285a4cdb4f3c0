"""One row to predict by a short cut, since building and reading a frame would take most of the time.

It takes only what is beyond doubt. Whatever needs a rule, such as another spelling or a date, goes the usual way.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.levels import MISSING, level_key, level_text
from shiftkit.data.missing import codes_for
from shiftkit.data.numbers import TRUTH_WORDS
from shiftkit.data.places import match_column
from shiftkit.data.readers import Levels, Reader, Words
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.learning.inputs import Inputs

_NO_COLUMNS = MemoryTable(pd.DataFrame(index=[0]))
_UNTIDY = object()
_NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)
_LARGEST = 2**53  # Beyond it, doubles skip whole numbers.
_POSITIONS: WeakKeyDictionary[Reader, dict[str, int]] = WeakKeyDictionary()


def encoded_row(encoder: Encoder, cells: list[Array]) -> Rows:
    """One row that has its features, and no frame."""
    row = Rows(_NO_COLUMNS, encoder)
    row.cells = cells
    return row


def tidy_row(X: Any, inputs: Inputs, source_columns: Sequence[str]) -> Rows | None:
    """`X` if it is one row in which each feature stands under its own name, and needs no mending."""
    values = None if inputs.form in ("frame", "whole") else _by_name(X, source_columns)
    if not values:
        return None
    encoder = inputs.encoder
    terms: dict[Reader, Mapping[int, float] | None] = {}
    cells = []
    for column in encoder.columns:
        value = _prepared(encoder, column.source, values.get(column.source, _UNTIDY))
        if column.reader is None:
            cell = _number(value) if column.levels is None else _level(column.levels, value)
        else:
            if column.reader not in terms:
                terms[column.reader] = _terms(column.reader, value)
            cell = _derived(column, terms[column.reader])
        if cell is None:
            return None
        cells.append(np.array([cell]))
    return encoded_row(encoder, cells)


def _by_name(X: Any, source_columns: Sequence[str]) -> Mapping[str, Any] | None:
    if type(X) is dict:
        return X
    if type(X) is pd.DataFrame and len(X) == 1 and not X.attrs and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.to_numpy(object)[0], strict=True))
    if type(X) is np.ndarray and X.shape == (1, len(source_columns)):
        values = {f"x{at}": value for at, value in enumerate(X[0])}
        return values if list(values) == list(source_columns) else None
    return None


def _is_plain_number(value: Any) -> bool:
    is_real = isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64)
    return is_real and not abs(value) > _LARGEST  # NaN passes, as a missing value.


def _is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or (_is_plain_number(value) and math.isnan(value))


def _prepared(encoder: Encoder, name: str, value: Any) -> Any:
    """The value after any recode. One that may be a code for a missing value is left to the usual way."""
    if not (encoder.missing or encoder.recode) or _is_missing(value):
        return value
    if not isinstance(value, str | int | float | np.integer):
        return _UNTIDY
    text = level_text(value)
    if level_key(text) in map(level_key, codes_for(name, encoder.missing or {})):
        return _UNTIDY
    recoded = match_column(name, encoder.recode or {})
    if recoded is None or encoder.recode is None:
        return value
    if not isinstance(value, str):
        return _UNTIDY  # It may be due a band.
    for new, olds in encoder.recode[recoded].items():
        if level_key(text) in map(level_key, olds):
            return new if text in olds else _UNTIDY
    return value if text[:1].isalpha() else _UNTIDY


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return TRUTH_WORDS.get(value.lower())
    if _is_missing(value):
        return math.nan
    return float(value) if _is_plain_number(value) else None


def _level(levels: list[str], value: Any) -> int | None:
    if _is_missing(value):
        return MISSING
    if not (isinstance(value, str) or _is_plain_number(value)):
        return None
    text = level_text(value)
    return levels.index(text) if text in levels else None


def _terms(reader: Reader, value: Any) -> Mapping[int, float] | None:
    """The terms that a known level of a wide category has, or a text in ASCII, by their positions."""
    if not (isinstance(value, str) and isinstance(reader, Levels | Words)):
        return None
    if reader not in _POSITIONS:
        _POSITIONS[reader] = {term: at for at, term in enumerate(reader.terms.tolist())}
    positions = _POSITIONS[reader]
    if isinstance(reader, Levels):
        return {positions[value]: 1.0} if value in positions else None
    if not value.isascii():
        return None
    words = re.findall("[a-z0-9]+", value.lower())
    return {0: len(words)} | {positions[word]: 1.0 for word in words if word in positions}


def _derived(column: Column, terms: Mapping[int, float] | None) -> float | None:
    if terms is None:
        return None
    if column.score is None:
        return float(terms.get(column.term, 0.0))
    total = sum(column.score.slopes[at] * terms[at] for at in sorted(terms))
    return float(column.score.linked(np.array(total - column.score.centre)))
