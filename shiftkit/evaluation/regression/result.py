"""The result of `regress`."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from shiftkit.base.errors import counted
from shiftkit.base.text import number
from shiftkit.evaluation.survey.result import WIDTH, Tabular
from shiftkit.weighing.result import Weights


@dataclass(repr=False, eq=False)
class Regression(Tabular):
    """Coefficients, the intercept first."""

    frame: pd.DataFrame
    label: str
    event: str | None
    """The value whose log odds are modelled, or None if the regression is linear."""
    references: dict[str, str]
    """For each category, the level that its terms are measured from."""
    n_rows: int
    level: float
    method: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]

    @property
    def verdict(self) -> str:
        what = f'Linear regression of "{self.label}"'
        if self.event is not None:
            what = f'Logistic regression for the log odds that "{self.label}" is {self.event}'
        return self._with_notices(f"{what}, on {counted(self.n_rows, 'row')}.")

    def facts(self) -> dict[str, str]:
        references = ", ".join(f"{name}={level}" for name, level in self.references.items())
        return ({"Reference levels": references} if references else {}) | super().facts()

    def lines(self) -> list[list[str]]:
        """The table as text, with its header first."""
        result = [["Term", "Coefficient", "Standard error", f"{self.level * 100:g}% from", "to", "p"]]
        for term, *values, p in self.frame.itertuples(index=False):
            result.append([term, *map(number, values), "" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"])
        return result

    def text(self, width: int = WIDTH) -> str:
        lines = self.lines()
        first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            term + " " * (first - cell_len(term)) + "".join(map(str.rjust, cells, (size + 2 for size in widths)))
            for term, *cells in lines
        )

    def html(self) -> str:
        header, *lines = ([*map(escape, line)] for line in self.lines())
        body = "".join(f"<tr><td>{'</td><td>'.join(line)}</td></tr>" for line in lines)
        return f"<table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"

    def to_dict(self) -> dict[str, Any]:
        own = {"label": self.label, "event": self.event, "references": self.references, "complete_rows": self.n_rows}
        return super().to_dict() | own
