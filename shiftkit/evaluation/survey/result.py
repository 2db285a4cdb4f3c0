"""What the results of `tabulate` and `regress` have in common."""

from abc import abstractmethod
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from shiftkit.base.text import to_json
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

WIDTH = 110  # Characters: that of the commands' help.


class Tabular(Result):
    """A result with one row of `frame` for each figure."""

    frame: pd.DataFrame
    level: float
    method: str
    """How the standard errors were found."""
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]

    @abstractmethod
    def text(self, width: int = WIDTH) -> str:
        """The figures, laid out for a terminal of this width."""

    @abstractmethod
    def html(self) -> str:
        """The figures, laid out for a notebook."""

    def facts(self) -> dict[str, str]:
        weights, facts = self.weights, {"Standard errors": self.method}
        if not weights.target.shows_target:
            return facts | {"Effective size": weights.facts()["Effective size"]}
        assumes = weights.target.assumption("every answer", weights.depends_on_label)
        return facts | {"Assumes": assumes, "Shift": weights.finding} | weights.facts()

    def _with_notices(self, finding: str) -> str:
        uncovered = self.weights.uncovered_notice
        notices = uncovered, "The intervals do not allow for that." * bool(uncovered)
        return " ".join(filter(None, (*notices, finding, self.weights.left_out_notice)))

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def write(self, path: str | PathLike[str], *, verbatim: bool = False) -> Path:
        """A formatted workbook if the name ends in .xlsx, and otherwise `frame` in the format that the name says."""
        from shiftkit.reporting.workbook import write_figures

        return write_figures(self, Path(path), verbatim=verbatim)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values. The figures are under "rows"."""
        result: dict[str, Any] = to_json({
            "verdict": self.verdict,
            "rows": self.frame.to_dict("records"),
            "level": self.level,
            "method": self.method,
            "weights": self.weights.to_dict(),
            "warnings": self.warnings,
        })  # fmt: skip
        return result

    def summary(self) -> str:
        return f"{self.verdict}\n\n{self.text()}\n{super().summary().removeprefix(self.verdict)}"

    def _repr_html_(self) -> str:
        doubts = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in self.doubts())
        notes = f"<p>Standard errors: {escape(self.method)}.</p>{doubts}"
        return f'<div class="tex2jax_ignore"><p><b>{escape(self.verdict)}</b></p>{self.html()}{notes}</div>'

    def __repr__(self) -> str:
        return self.summary()
