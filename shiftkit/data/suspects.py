"""Values that look like codes for a missing value, although nobody declared them."""

import json
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS, codes_of, is_numeric, parse_numbers
from shiftkit.data.places import Origin, folded, match_column
from shiftkit.data.tables import MemoryTable, Table

_CODE = re.compile(r"-?(?:[7-9]|9+[4-9]|7{2,}|8{2,}|6{3,}|9{2,}\.9*[7-9])|-[1-6]")
"""The series of survey codebooks: 7 to 9, 94 to 99, 77, 88, 666, 999.9, and small negative numbers."""
_NO_ANSWER = re.compile(
    r"\W*(?:vol\W*)?(?:do(?:n'?t| not) know|dk|refus(?:ed|al)|no answer|not (?:applicable|asked|answered|stated)"
    r"|inapplicable|missing|skipped|prefer not to (?:say|answer)|can'?t (?:say|choose))(?:\W.*)?"
)
"""Value labels that codebooks give to no answer."""
_WRITTEN_FOR_MISSING = ("NA", "<NA>", "NaN", "nan", "NULL", "#N/A")
"""What R, pandas, databases and Excel write. "None" and "N/A" are often answers."""
# Bounds on cost.
_ROWS = 50_000  # In a sample.
_FIRST_ROWS = 1_000_000  # It is drawn from these, so that a long file is not read to its end.
_CELLS = 500_000  # In the sample of a long table.
_TYPED_ROWS = 500  # That show a column's kind.
_RUN = 50  # Rows: a few lines of the processor's cache.
_NUMBER_START = re.compile(r"\W*[0-9]")
_FEWEST_ROWS = 10  # Fewer values show no range.
_FAR = 1.5
"""A convention: the distance to the other values, in their range. A code is then plain to the eye in a histogram."""
_FAR_FROM_ZEROS = 9.0
"""The same for a column that is mostly 0, which shows too little of its tail: ten times its highest value."""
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
    return sorted(_codes_at_end(distinct, counts, 1) + _codes_at_end(distinct[::-1], counts[::-1], -1))


def _codes_at_end(values: Vector, counts: Array, sign: int) -> list[float]:
    """Among distinct values in order, the last: the highest if `sign` is 1, and the lowest if it is -1."""
    rising = sign * values
    # Codes at the other end would widen the range.
    is_inner = ~np.isin(values, [value for value in _outermost(values) if value * sign < -6])
    # The most codes first, since 97, 98 and 99 stand apart only together.
    for size in range(len(_outermost(values[::-1])), 0, -1):
        is_rest = is_inner & (np.arange(len(values)) < len(values) - size)
        code = rising[-size]
        if code > 0 and _stands_apart(code, counts[-size:].sum(), rising[is_rest], counts[is_rest], sign):
            return list(values[-size:].tolist())
    return []


def _outermost(inward: Vector) -> list[float]:
    """The values from one end, up to the first that is no code. A codebook has a handful at most."""
    return list(takewhile(looks_like_code, inward[:6].tolist()))


def _stands_apart(code: float, times: int, rest: Vector, counts: Array, sign: int) -> bool:
    """For values that rise toward the code: negative ones have been mirrored."""
    if counts.sum() < _FEWEST_ROWS or len(rest) < 2:
        return False
    distance = code - rest[-1]
    span = rest[-1] - rest[0]
    is_repeated = times > 1
    if sign < 0 and rest[-1] <= 0 and is_repeated and (code >= 7 or rest[-1] < 0):
        return bool(code >= 7 or rest[-1] <= -5)  # A negative value among amounts; −1 only where 0 is far too.
    many = max(_ABRUPT * counts.sum(), 3)
    is_mostly_zero = counts[rest == 0].sum() > counts.sum() / 2 and counts[-1] < many
    far = _FAR_FROM_ZEROS if is_mostly_zero else _FAR
    if distance > far * span and distance >= 3 and (is_repeated or code > 990):
        return True
    if is_repeated and code >= _LONG:
        return True
    ends_abruptly = rest[-1] - rest[-2] == 1 and counts[-2:].min() >= many
    return bool(ends_abruptly and times >= 3 and distance >= max(3, span / 10))


def warn_of_codes(cells: pd.Series, owner: str, extremes: Sequence[float] = (), known: Collection[str] = ()) -> None:
    """For a sample of a column that is used as numbers, and the extremes of all of it.

    Values in `known` are meant as they are. Value labels that are words are judged by their codes and their wording.
    """
    if len(extremes) and not any(map(looks_like_code, extremes)):
        return
    values, is_word = parse_numbers(cells)
    labels: dict[str, str] = {}
    behind = codes_of(cells) if is_word.any() else None
    if behind is not None:
        values = parse_numbers(behind.infer_objects())[0]
        pairs = pd.DataFrame({"code": values, "label": cells.to_numpy()}).dropna().drop_duplicates()
        labels = {_text(code): str(label) for code, label in pairs.itertuples(index=False)}
    values = np.r_[values, [extreme for extreme in extremes if extreme not in values]]
    suspects = {float(code) for code, label in labels.items() if _NO_ANSWER.fullmatch(folded(label))}
    if len(values) and (looks_like_code(np.fmin.reduce(values)) or looks_like_code(np.fmax.reduce(values))):
        suspects |= set(suspected_codes(values))
    codes = [_text(code) for code in sorted(suspects)]
    codes = [code for code in codes if code not in known and level_key(labels.get(code, code)) not in known]
    if not codes:
        return
    name = str(cells.name)
    shown = " and ".join(f'{code} ("{labels[code]}")' if labels.get(code, code) != code else code for code in codes)
    warn(
        f'In {owner}, "{name}" has {shown}, apart from its other values. If that stands for a '
        f"missing value, say so with --missing {shlex.quote(name + '=' + ','.join(codes))} "
        f'(missing={{"{name}": [{", ".join(codes)}]}} in Python).'
    )


def warn_of_missing_words(name: str, levels: Collection[str], origin: Origin) -> None:
    """For the levels of a question: R and pandas write NA, or the like, where there is no answer.

    Among other codes of two capitals, as of countries, NA is one of them. So it is if the file tells the two apart.
    """
    words = [level for level in levels if level in _WRITTEN_FOR_MISSING and level != origin.missing_word]
    others = [level for level in levels if level not in words]
    if words == ["NA"] and others and all(re.fullmatch("[A-Z]{2}", level) for level in others):
        return
    if words:
        warn(
            f'In "{name}", {listing(words)} counts as an answer. If it stands for none, say so with '
            f"--missing {shlex.quote(name + '=' + ','.join(words))} (missing={json.dumps({name: words})} in Python)."
        )


def screen(table: Table, names: Collection[str], known: Collection[str] = ()) -> None:
    """Warn of suspected codes in those of these columns that hold numbers, or value labels of numbers."""
    present = list(dict.fromkeys(filter(None, (match_column(name, table.columns) for name in names))))
    if not present:
        return
    positions = _screened_positions(min(len(table), _FIRST_ROWS), len(present))
    numeric = [name for name, cells in _typical_rows(table.only(present), positions).items() if _may_hold_codes(cells)]
    if not numeric:
        return
    for _, cells in table.only(numeric).take(positions).items():
        with suppress(ShiftkitError):  # Whatever uses the column reports its faults.
            if is_numeric(cells) or codes_of(cells) is not None or kind_of(cells) == "number":
                warn_of_codes(cells, table.name, known=known)


def _screened_positions(n_rows: int, n_columns: int) -> Array:
    """Short runs of rows, evenly spread, which are fetched faster than single ones."""
    if n_rows <= _ROWS:
        return np.arange(n_rows)
    most = max(min(_ROWS, _CELLS // n_columns), _RUN)
    starts = np.linspace(0, n_rows - _RUN, most // _RUN).astype(np.intp)
    return (starts[:, None] + np.arange(_RUN)).ravel()


def _typical_rows(table: Table, positions: Array) -> pd.DataFrame:
    """A few rows that show each column's kind. Of a long frame, a slice costs far less than rows from all over it."""
    if isinstance(table, MemoryTable) and len(table) > _ROWS:
        return table.frame.iloc[:_TYPED_ROWS]
    return table.take(positions[:: 1 + len(positions) // _TYPED_ROWS])


def _may_hold_codes(cells: pd.Series) -> bool:
    """No number has a letter before its first digit, which rules out most text at once."""
    if is_numeric(cells) or codes_of(cells) is not None:
        return True
    levels = [level for level in factorize(cells)[1] if level.lower() not in MISSING_WORDS]
    if not levels:
        return True  # The other rows will tell.
    with suppress(ShiftkitError):
        return any(map(_NUMBER_START.match, levels)) and kind_of(cells) == "number"
    return False
