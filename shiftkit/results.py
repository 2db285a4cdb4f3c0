"""What the results of `weigh`, `fit`, `compare` and `estimate` have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shiftkit.weights import Weights


def plain(value: Any) -> Any:
    """A value made of what JSON can hold. NaN becomes None, and infinity text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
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


class Result(ABC):
    """A verdict, a few facts, and any warnings: as text, in a notebook, or as a page."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The outcome in plain words."""

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """The lines of the summary."""

    @abstractmethod
    def doubts(self) -> list[str]:
        """The warnings that were issued while this result was made."""

    @abstractmethod
    def weighing(self) -> "Weights":
        """The weights behind this result."""

    def summary(self) -> str:
        """A few lines of text."""
        facts = self.facts()
        width = max(map(len, facts), default=0)
        lines = [f"{name:<{width}}  {text}" for name, text in facts.items()]
        return "\n".join([self.verdict, *lines, *(f"Warning: {doubt}" for doubt in self.doubts())])

    def report(self, path: str | PathLike[str], command: str | None = None, warnings: Sequence[str] = ()) -> Path:
        """Write one self-contained HTML page.

        `command` replaces the Python call that it shows, and `warnings` are added to the result's own.
        """
        from shiftkit.reporting.page import write_report

        return write_report(self, Path(path), command, warnings)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th style="text-align:left">{escape(name)}</th><td style="text-align:left">{escape(text)}</td></tr>'
            for name, text in self.facts().items()
        )
        doubts = "".join(f"<p>Warning: {escape(doubt)}</p>" for doubt in self.doubts())
        return f'<div class="tex2jax_ignore"><p><b>{escape(self.verdict)}</b></p><table>{rows}</table>{doubts}</div>'
