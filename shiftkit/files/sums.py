"""Noticing a closing row of sums, whatever it is called."""

from contextlib import suppress

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.numbers import parse_numbers
from shiftkit.data.places import folded
from shiftkit.data.tables import Table

_NEIGHBOURS = 50
"""Rows above the last that are looked at first. They rule out nearly every column, so few are read whole."""
_FEWEST_TERMS = 3
"""Of a sum. Among fewer, as in 1, 2, 3, one is the sum of the others too often."""
_MANY_TERMS = 10
"""From so many, one column is evidence enough. An exponential value exceeds the sum of 10 others once in 2**10."""
_TOLERANCE = 1e-3
"""A sum that is printed to four digits, or is made of unrounded values, lies within this share of the true one."""


def warn_of_sums(table: Table) -> None:
    """Of a table of text whose last row holds the sums of the rows above it."""
    if len(table) <= _FEWEST_TERMS or "variable" in map(folded, table.columns):
        return
    tail = table.take(np.arange(max(len(table) - _NEIGHBOURS - 1, 0), len(table)))
    cells = tail.to_numpy(object, na_value="")
    numeric = [at for at, last in enumerate(cells[-1]) if any(map(str.isdigit, last))]
    unmatched = [table.columns[at] for at in numeric if cells[-1, at] not in cells[:-1, at]]
    terms = {name: _terms(table, name) for name in unmatched if _last_is_largest(_numbers(tail[name]))}
    sums = [name for name, count in terms.items() if count >= _FEWEST_TERMS]
    if sums and (max(terms.values()) >= _MANY_TERMS or len(sums) > len(numeric) / 2):
        warn(
            f"Line {tail.index[-1]} of {table.name} holds the sum of the rows above it in {listing(sums)}, but was "
            "read as a row like the others. If it is a row of totals, remove it."
        )


def _numbers(column: pd.Series) -> np.ndarray:
    with suppress(ShiftkitError):  # An unclear decimal mark is reported if the column is used.
        return np.nan_to_num(parse_numbers(column)[0], posinf=0, neginf=0)
    return np.zeros(len(column))


def _last_is_largest(values: np.ndarray) -> bool:
    """Where all have one sign, it must also reach their sum."""
    sizes = np.abs(values)
    has_one_sign = (values >= 0).all() or (values <= 0).all()
    with np.errstate(over="ignore"):
        least = (1 - _TOLERANCE) * sizes[:-1].sum() if has_one_sign else 0
    return bool(sizes[-1] > sizes[:-1].max() and sizes[-1] >= least)


def _terms(table: Table, name: str) -> int:
    """The number of values other than 0 of which the last is the sum, or 0 if it is not their sum."""
    total = 0.0
    count = 0
    for frame in table.only([name]).frames():
        values = _numbers(frame[name])
        total += sum(values.tolist())
        count += int(np.count_nonzero(values))
    last = float(values[-1])
    return count - 1 if abs(total - 2 * last) <= _TOLERANCE * abs(last) else 0
