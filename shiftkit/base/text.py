"""Values as JSON, and as text for reading."""

import math
from collections.abc import Mapping
from typing import Any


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
