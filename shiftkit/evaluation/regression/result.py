"""The result of `regress`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from shiftkit.base.as_html import Html
from shiftkit.base.as_text import WIDTH, part_as_text
from shiftkit.base.display import Grid, Part, Plot, Section
from shiftkit.base.errors import counted
from shiftkit.base.text import p_value_text, rounded
from shiftkit.evaluation.analysis import notices
from shiftkit.evaluation.survey.result import Tabular
from shiftkit.weighing.result import Weights
from shiftkit.weighing.sections import balance_section


@dataclass(repr=False, eq=False, kw_only=True)
class Regression(Tabular):
    """Coefficients, as `regress` returns them.

    Attributes
    ----------
    frame : DataFrame
        One row a term, the intercept first: `term`, `value`, `standard_error`, `low`, `high` and `p_value`.
    event : str or None
        The value whose log odds are modelled, or None if the regression is linear.
    references : dict
        For each category, the level that its terms are measured from.
    n_rows : int
        The complete rows that were used.
    """

    frame: pd.DataFrame
    label: str
    event: str | None
    references: dict[str, str]
    n_rows: int
    level: float
    method: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]

    key_fact_names = ("Reference levels", "Assumes")

    @property
    def verdict(self) -> str:
        what = f'Linear regression of "{self.label}"'
        if self.event is not None:
            what = f'Logistic regression for the log odds that "{self.label}" is {self.event}'
        return notices(self.weights, f"{what}, on {counted(self.n_rows, 'row')}.")

    def facts(self) -> dict[str, str]:
        references = ", ".join(f"{name}={level}" for name, level in self.references.items())
        return ({"Reference levels": references} if references else {}) | super().facts()

    def lines(self) -> list[list[str]]:
        """The table as text, with its header first."""
        result = [["Term", "Coefficient", "Standard error", f"{self.level * 100:g}% from", "to", "p"]]
        for row in self.frame.itertuples():
            figures = (row.value, row.standard_error, row.low, row.high)
            result.append(
                [row.term, *(rounded(each, row.standard_error) for each in figures), p_value_text(row.p_value)]
            )
        return result

    def _grid(self) -> Grid:
        header, *lines = self.lines()
        return Grid(header, lines, numbers=range(1, len(header)))

    def sections(self) -> list[Section]:
        caption = "Each is in the units of its own variable, so their sizes cannot be compared."
        plot = Plot("intervals.coefficients", "The coefficients with their intervals", caption)
        parts: list[Part] = [self._grid()]
        if len(self.frame) > 1:
            parts.append(plot)
        return [Section("Coefficients", parts, id="coefficients"), balance_section(self.weights)]

    def text(self, width: int = WIDTH) -> str:
        return part_as_text(self._grid(), width)

    def html(self) -> str:
        return str(Html().part(self._grid()))

    def to_dict(self) -> dict[str, Any]:
        own = {"label": self.label, "event": self.event, "references": self.references, "complete_rows": self.n_rows}
        return super().to_dict() | own
