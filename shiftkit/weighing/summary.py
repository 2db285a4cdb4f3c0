"""What the results of `weigh`, `fit`, `compare` and `estimate` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights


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
        return "\n".join([self.verdict, *lines, *(f"Warning: {warning}" for warning in self.doubts())])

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
        doubts = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in self.doubts())
        return f'<div class="tex2jax_ignore"><p><b>{escape(self.verdict)}</b></p><table>{rows}</table>{doubts}</div>'
