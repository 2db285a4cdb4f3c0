"""Numbers from cells as people write them: `1.234,5`, `$1,200`, `51%`, `NA`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, counted, flag, warn
from shiftkit.data.places import Origin, origin_of, place
from shiftkit.data.text import TEXT, cells_of, holds_any, plain_numbers
from shiftkit.data.text import as_text as as_text

MISSING_WORDS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "–", "—", ".", "..")
TRUTH_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
EITHER_MARK = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""A number in which the mark may separate thousands or decimals."""

_SIGNS = "$€£¥%"
_SPACERS = " \u00a0\u202f\u2009'’"


def _pattern(decimal: str, thousands: str) -> str:
    spacer = f"[{thousands}{_SPACERS}]"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{spacer}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is already a real number or a truth value."""
    return bool(column.dtype.kind in "biuf")


def _bare(text: pd.Series) -> pd.Series:
    """Text without currency and percent signs, and with every kind of minus in front."""
    bare = text.str.replace(f"[ \u00a0\u202f]*[{_SIGNS}][ \u00a0\u202f]*", "", regex=True).str.replace("−", "-")
    return bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*[0-9])-$", r"-\1", regex=True)


def _fits(bare: pd.Series) -> dict[str, Array]:
    return {mark: bare.str.fullmatch(pattern).to_numpy(bool) for mark, pattern in _PATTERNS.items()}


def looks_numeric(text: pd.Series) -> Array:
    """Which cells are numbers under either decimal mark."""
    fits = _fits(_bare(text))
    return np.asarray(fits["."] | fits[","])


def _evident(fits: dict[str, Array]) -> str | None:
    """The mark with which more cells can be read than with the other."""
    need_dot = (fits["."] & ~fits[","]).sum()
    need_comma = (fits[","] & ~fits["."]).sum()
    if need_comma > need_dot:
        return ","
    return "." if need_dot else None


def evident_mark(text: pd.Series) -> str | None:
    """The decimal mark that these cells show, if any does."""
    return _evident(_fits(_bare(text)))


def _decimal_mark(column: pd.Series, origin: Origin, bare: pd.Series, fits: dict[str, Array]) -> str:
    """The user's word settles it; then the column's own cells; then the rest of its file."""
    if mark := origin.decimal or _evident(fits) or origin.usual_decimal(column.name):
        return mark
    doubtful = bare.str.fullmatch(EITHER_MARK).to_numpy(bool)
    if origin.delimiter in (None, ","):
        doubtful = doubtful & bare.str.contains(",").to_numpy(bool)
    if doubtful.any():
        raise ShiftkitError(
            f'In the column "{column.name}", "{bare[doubtful].iloc[0]}" ({place(column, doubtful)}) may have '
            "decimals or thousands. Give the decimal mark with --decimal . or --decimal , "
            "(decimal= of shiftkit.read)."
        )
    return "."


def _plain(text: pd.Series, origin: Origin) -> Vector | None:
    """Digits and a decimal mark, by far the commonest case, need no patterns."""
    cells = cells_of(text)
    mark = origin.decimal or origin.usual_decimal(text.name)
    dot_is_decimal = mark == "." or (mark is None and origin.delimiter in (None, ","))
    if not dot_is_decimal and holds_any(cells, "."):
        return None
    values = plain_numbers(pc.replace_substring(cells, ",", ".") if mark == "," else cells)
    return None if values is None else np.asarray(values.to_numpy(zero_copy_only=False))


def _as_they_stand(column: pd.Series) -> Vector | None:
    """The numbers, if no cell needs mending."""
    if is_numeric(column):
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return _plain(column, origin_of(column)) if column.dtype == TEXT else None


def parse_numbers(column: pd.Series) -> tuple[Vector, Array]:
    """The numbers in a column, with NaN for the rest, and which cells are neither numbers nor missing."""
    none = np.zeros(len(column), dtype=bool)
    values = _as_they_stand(column)
    if values is not None:
        return values, none
    text = as_text(column)
    origin = origin_of(column)
    values = _plain(text, origin)
    if values is not None:
        return values, none
    lower = text.str.lower()
    missing = lower.isin(MISSING_WORDS).to_numpy(bool)
    if (lower.isin(list(TRUTH_WORDS)).to_numpy(bool) | missing).all():
        return lower.map(TRUTH_WORDS).to_numpy(np.float64), none
    bare = _bare(text)
    fits = _fits(bare)
    mark = _decimal_mark(column, origin, bare, fits)
    plain = bare.where(fits[mark]).str.replace(f"[^0-9eE{mark}+-]", "", regex=True).str.replace(",", ".")
    parsed = pa.array(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_percentage = text.str.contains("%").to_numpy(bool)
    return parsed / np.where(is_percentage, 100, 1), ~fits[mark] & ~missing


def codes_of(column: pd.Series) -> pd.Series | None:
    """The codes behind a column's value labels, if it has any."""
    codes = (origin_of(column).codes or {}).get(column.name)
    if not (codes and isinstance(column.dtype, pd.CategoricalDtype) and set(column.cat.categories) <= set(codes)):
        return None
    return column.astype(object).map(codes)


def _check_units(column: pd.Series, values: Vector) -> None:
    """A number without a currency sign is in that of its neighbours, and 0 needs no sign at all."""
    if is_numeric(column):
        return
    text = column.astype(TEXT)
    if not holds_any(cells_of(text), _SIGNS):
        return
    with_sign = {sign: text.str.contains(sign, regex=False, na=False) for sign in _SIGNS}
    units = {sign: rows for sign, rows in with_sign.items() if rows.any()}
    bare = (np.abs(values) > 0) & ~np.any(list(units.values()), axis=0)
    if "%" in units and (bare & (np.abs(values) > 1)).any():
        units[""] = bare & (np.abs(values) > 1)
    if len(units) > 1:
        first, second = (f'"{column[rows].iloc[0]}" ({place(column, rows)})' for rows in list(units.values())[:2])
        raise ShiftkitError(f'The column "{column.name}" has {first} and {second}. Write all of it in one unit.')
    if "%" in units and bare.any():
        warn(f'The column "{column.name}" has numbers with % and without. Those without were taken as fractions.')


def to_numbers(column: pd.Series, advice: str | None = None, *, one_unit: bool = True) -> Vector:
    """A column as finite numbers, with NaN where a value is missing. Value labels that are words give their codes."""
    values = _as_they_stand(column)
    if values is not None and not np.isinf(values).any():
        return values
    values, stray = parse_numbers(column)
    codes = codes_of(column) if stray.any() else None
    if codes is not None:
        if not set((origin_of(column).codes or {})[column.name].values()) <= {0, 1}:
            warn(f'Numbers were needed of "{column.name}", so its codes were used in place of its value labels.')
        column = codes
        values, stray = parse_numbers(column)
    if stray.any():
        if advice is None:
            advice = f"If it holds categories, name it in {flag('categorical')}."
        raise ShiftkitError(
            f'The column "{column.name}" should hold numbers, but {place(column, stray)} has '
            f'"{column[stray].iloc[0]}" ({counted(int(stray.sum()), "such cell")}). Mend it. {advice}'.strip()
        )
    is_infinite = np.isinf(values)
    if is_infinite.any():
        raise ShiftkitError(
            f'The column "{column.name}" is infinite at {place(column, is_infinite)}. Mend or empty that cell.'
        )
    if one_unit:
        _check_units(column, values)
    return values


def to_weights(column: pd.Series, noun: str) -> Vector:
    """A column of weights, none missing or negative."""
    values = to_numbers(column, advice="")
    for fault, at_fault in (("missing", np.isnan(values)), ("negative", values < 0)):
        if at_fault.any():
            raise ShiftkitError(
                f'The {noun} "{column.name}" are {fault} in {counted(int(at_fault.sum()), "row")}, first at '
                f"{place(column, at_fault)}. Mend or remove those rows."
            )
    return values
