"""Values that look like codes for a missing value, although nobody declared them."""

import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_text
from shiftkit.data.numbers import is_numeric, parse_numbers
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table

_CODE = re.compile(r"-?(?:[7-9]|9+[4-9]|7{2,}|8{2,}|6{3,}|9{2,}\.9*[7-9])|-[1-6]")
"""The series of survey codebooks: 7 to 9, 94 to 99, 77, 88, 666, 999.9, and small negative numbers."""
_ROWS, _FIRST_ROWS = 50_000, 1_000_000  # Bounds on cost: a sample, for which a long file is not read to its end.
_CELLS, _TYPED_ROWS = 500_000, 500  # Further bounds: on the sample of a long table, and on the rows that show a kind.
_RUN = 50  # Rows: a few lines of the processor's cache.
_NUMBER_START = re.compile(r"\W*[0-9]")
_FEWEST_ROWS = 10  # Fewer values show no range.
_FAR, _FAR_FROM_ZEROS = 1.5, 9.0
"""The gap to the other values, in their range. A column that is mostly 0 shows too little of its tail to judge by."""
_LONG = 999_990
"""From here, equal values that are all nines are no coincidence. Below, they may be prices or the top of a scale."""
_ABRUPT = 0.005
"""The share of the rows at the end of a scale. A count that merely thins out has fewer."""


def looks_like_code(value: float) -> bool:
    return bool(np.isfinite(value) and _CODE.fullmatch(_text(value)))


def _text(value: float) -> str:
    return level_text(round(float(value), 4))


def suspected_codes(values: Vector) -> list[float]:
    """The outermost values, if they look like codes and stand apart from all others."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    result: list[float] = []
    for sign in (1, -1):
        ordered, times = sign * distinct[::sign], counts[::sign]
        # Codes at the other end would widen the range.
        inner = ~np.isin(sign * ordered, [value for value in _outermost(sign * ordered) if value * sign < -6])
        # The most codes first, since 97, 98 and 99 stand apart only together.
        for size in range(len(_outermost(sign * ordered[::-1])), 0, -1):
            rest = inner & (np.arange(len(ordered)) < len(ordered) - size)
            if ordered[-size] > 0 and _apart(ordered[-size], times[-size:].sum(), ordered[rest], times[rest], sign):
                result += (sign * ordered[-size:]).tolist()
                break
    return sorted(result)


def _outermost(inward: Vector) -> list[float]:
    """The values from one end, up to the first that is no code. A codebook has a handful at most."""
    result = []
    for value in inward[:6].tolist():
        if not looks_like_code(value):
            break
        result.append(value)
    return result


def _apart(code: float, times: int, rest: Vector, counts: Array, sign: int) -> bool:
    """For values that rise toward the code: negative ones have been mirrored."""
    if counts.sum() < _FEWEST_ROWS or len(rest) < 2:
        return False
    gap, span, repeated = code - rest[-1], rest[-1] - rest[0], times > 1
    if sign < 0 and rest[-1] <= 0 and repeated and (code >= 7 or rest[-1] < 0):
        return bool(code >= 7 or rest[-1] <= -5)  # A negative value among amounts; −1 only where 0 is far too.
    many = max(_ABRUPT * counts.sum(), 3)
    mostly_zero = counts[rest == 0].sum() > counts.sum() / 2 and counts[-1] < many
    if gap > (_FAR_FROM_ZEROS if mostly_zero else _FAR) * span and gap >= 3 and (repeated or code > 990):
        return True
    scale_ends = rest[-1] - rest[-2] == 1 and counts[-2:].min() >= many
    return bool((repeated and code >= _LONG) or (scale_ends and times >= 3 and gap >= max(3, span / 10)))


def warn_of_codes(cells: pd.Series, owner: str, extremes: Sequence[float] = (), known: Collection[str] = ()) -> None:
    """For a sample of a column of numbers, and the extremes of all of it. Values in `known` are meant as they are."""
    if len(extremes) and not any(map(looks_like_code, extremes)):
        return
    values, name = parse_numbers(cells)[0], str(cells.name)
    if not any(looks_like_code(side.reduce(np.r_[values, extremes])) for side in (np.fmin, np.fmax)):
        return
    values = np.r_[values, [extreme for extreme in extremes if extreme not in values]]
    if codes := [text for code in suspected_codes(values) if (text := _text(code)) not in known]:
        warn(
            f'In {owner}, "{name}" has {" and ".join(codes)}, apart from its other values. If that stands for a '
            f"missing value, say so with --missing {shlex.quote(name + '=' + ','.join(codes))} "
            f'(missing={{"{name}": [{", ".join(codes)}]}} in Python).'
        )


def screen(table: Table, names: Collection[str], known: Collection[str] = ()) -> None:
    """Warn of suspected codes in those of these columns that hold numbers."""
    if present := list(dict.fromkeys(filter(None, (match_column(name, table.columns) for name in names)))):
        positions = _screened_positions(min(len(table), _FIRST_ROWS), len(present))
        few = table.only(present).take(positions[:: 1 + len(positions) // _TYPED_ROWS])
        if numeric := [name for name in present if is_numeric(few[name]) or _holds_numbers(few[name])]:
            for _, cells in table.only(numeric).take(positions).items():
                with suppress(ShiftkitError):  # Whatever uses the column reports its faults.
                    warn_of_codes(cells, table.name, known=known)


def _screened_positions(n_rows: int, n_columns: int) -> Array:
    """Short runs of rows, evenly spread, which are fetched faster than single ones."""
    most = max(min(_ROWS, _CELLS // n_columns), _RUN)
    starts = np.linspace(0, n_rows - _RUN, most // _RUN).astype(np.intp)
    return np.arange(n_rows) if n_rows <= _ROWS else (starts[:, None] + np.arange(_RUN)).ravel()


def _holds_numbers(cells: pd.Series) -> bool:
    """No number has a letter before its first digit, which rules out most text at once."""
    with suppress(ShiftkitError):
        return any(map(_NUMBER_START.match, factorize(cells)[1])) and kind_of(cells) == "number"
    return False
