"""Values as JSON, and as text for reading."""

import math
import re
from collections.abc import Mapping
from typing import Any

_MOST_DIGITS = 6  # Significant ones, for a figure that has no error to go by: those of C's %g.
_MOST_DECIMALS = 8  # Beyond these, a reader would have to count zeros.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def to_json(value: Any) -> Any:
    """A value made of what JSON can hold. NaN becomes None, and infinity text."""
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return to_json(value.tolist())
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def number(value: float, digits: int = 4) -> str:
    """A number for reading: a few significant digits, and no exponent for ordinary sizes."""
    if value is None or math.isnan(value):
        return ""
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def decimals_for(standard_error: float) -> int:
    """As many decimal places as give a standard error, which must be above 0, two significant digits."""
    return max(1 - math.floor(math.log10(standard_error)), 0)


def rounded(value: float, standard_error: float) -> str:
    """A figure with as many digits as its standard error supports.

    >>> rounded(1376.2184, 11.3), rounded(0.4718, 0.0213), rounded(0.25, 0)
    ('1,376', '0.472', '0.25')
    """
    if value is None or not math.isfinite(value):
        return number(value)
    if not 0 < standard_error < math.inf or standard_error < abs(value) * 10.0**-_MOST_DIGITS:
        return number(value, _MOST_DIGITS)
    decimals = decimals_for(standard_error)
    if decimals > _MOST_DECIMALS:
        return number(round(value, decimals) + 0.0, _MOST_DIGITS)
    return f"{value:z,.{decimals}f}"


def span(low: float, high: float, standard_error: float | None = None) -> str:
    """The ends of an interval. Left out, the standard error is taken as a quarter of its width.

    >>> span(1354.07, 1398.36), span(0.4301, 0.5132, 0.0213)
    ('1,354 to 1,398', '0.430 to 0.513')
    """
    if low is None or math.isnan(low):
        return ""
    if standard_error is None:
        standard_error = (high - low) / 4
    return f"{rounded(low, standard_error)} to {rounded(high, standard_error)}"


def p_value_text(p_value: float) -> str:
    """Three decimals, or "<0.001"."""
    if math.isnan(p_value):
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def phrase(value: Any) -> str:
    """One of a strategy's details, on one line."""
    if isinstance(value, Mapping):
        items = [f"{key} {phrase(item)}" for key, item in value.items()]
    elif isinstance(value, list | tuple):
        items = [phrase(item) for item in value]
    else:
        return number(value) if isinstance(value, float) else str(value)
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")


def detail_lines(details: Mapping[str, Any]) -> dict[str, str]:
    """A strategy's details as lines of a summary. Those that start with `_` are data for plots."""
    shown = {key: value for key, value in details.items() if not key.startswith("_") and phrase(value)}
    return {key.replace("_", " ").capitalize(): phrase(value) for key, value in shown.items()}
