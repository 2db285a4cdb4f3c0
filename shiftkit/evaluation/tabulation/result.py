"""The result of `tabulate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from shiftkit.base.errors import ShiftkitError, counted, listing, suggestion
from shiftkit.data.levels import level_text, match_levels
from shiftkit.data.places import find_column
from shiftkit.evaluation.survey.result import WIDTH, Tabular
from shiftkit.evaluation.tabulation.cells import Cells
from shiftkit.evaluation.tabulation.crosstabs import MARK, Crosstab
from shiftkit.weighing.population import Population
from shiftkit.weighing.result import Weights


class Difference(NamedTuple):
    value: float
    standard_error: float
    low: float
    high: float


@dataclass(repr=False, eq=False)
class Tables(Tabular):
    """Figures for everybody and for each group."""

    frame: pd.DataFrame
    """One row a figure. `level` is missing for a number, and `group` and `by` for everybody."""
    level: float
    min_rows: float
    method: str
    population: Population | None
    """What the totals are for, if there are any."""
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    _cells: Sequence[Cells]

    @cached_property
    def crosstabs(self) -> list[Crosstab]:
        over = self.recipe["options"].get("over")
        return [
            Crosstab(name, f"ratio to {over}" if statistic == "ratio" else statistic, rows, statistic == "share")
            for (name, statistic), rows in self.frame.groupby(["variable", "statistic"], sort=False)
        ]

    def difference(
        self,
        variable: str,
        first: Any,
        second: Any,
        *,
        level: Any = None,
        by: str | None = None,
        statistic: str | None = None,
    ) -> Difference:
        """The first group's figure less the second's, with an error that allows for their covariance.

        None is everybody. A category needs its `level`; `by` and `statistic` are needed where they are ambiguous.
        """
        name = find_column(variable, self.frame["variable"].unique(), "these tables")
        by = by and find_column(by, self.frame["by"].dropna().unique(), "the groups of these tables")
        own = [each for each in self._cells if each.panel.variable.name == name and each.panel.by]
        own = [each for each in own if by in (None, each.panel.by and each.panel.by.name)]
        if not (own := [each for each in own if statistic in (None, each.panel.statistic, each.statistic)]):
            raise ShiftkitError(f'These tables have no {statistic or "figure"} of "{name}" by groups.')
        groups = [group for group in (first, second) if group is not None]
        fitting = [each for each in own if all(_position(group, each.panel.groups) >= 0 for group in groups)]
        if not fitting:
            known = dict.fromkeys(group for each in own for group in each.panel.groups)
            raise ShiftkitError(f"No one column has the groups {listing(groups)}. There are: {listing(known, 12)}.")
        fitting = [each for each in fitting if bool(each.panel.variable.levels) == (level is not None)] or fitting
        if len(fitting) > 1:
            raise ShiftkitError(f'Several tables of "{name}" have these groups. Choose one with by= or statistic=.')
        panel, line = fitting[0].panel, 0
        if levels := panel.variable.levels:
            if level is None or (line := _position(level, levels)) < 0:
                raise ShiftkitError(f'Give one of the levels of "{name}" as level=. {suggestion(str(level), levels)}')
        elif level is not None:
            raise ShiftkitError(f'"{name}" holds numbers, and has no level "{level}".')
        one, other = (0 if group is None else 1 + _position(group, panel.groups) for group in (first, second))
        return Difference(*fitting[0].difference(line * panel.width + one, line * panel.width + other, self.level))

    @property
    def verdict(self) -> str:
        variables, banners = self.frame["variable"].unique(), self.frame["by"].dropna().unique()
        what = listing(variables) if len(variables) <= 3 else counted(len(variables), "variable")
        finding = f"Tables of {what}{f' by {listing(banners, 4)}' * bool(len(banners))}"
        finding += f", from {counted(len(self.weights.shift.source), 'row')}."
        if marked := int(self.frame["few_rows"].sum()):
            finding += f" Too few rows stand behind {marked:,} of {counted(len(self.frame), 'figure')}."
        return self._with_notices(finding)

    @property
    def key(self) -> str:
        """What the crosstabs' signs mean."""
        marked = f" {MARK} Fewer than {self.min_rows:g} effective rows, or too few clusters."
        return "Standard errors are in brackets." + marked * bool(self.frame["few_rows"].any())

    def facts(self) -> dict[str, str]:
        if self.population is None:
            return super().facts()
        origin = self.population.origin or "as many as the source has rows"
        return {"Population": f"{self.population.size:,.0f}, {origin}"} | super().facts()

    def text(self, width: int = WIDTH) -> str:
        return "\n\n".join([*(crosstab.text(width) for crosstab in self.crosstabs), self.key])

    def html(self) -> str:
        tables = (f"<p><b>{escape(crosstab.title)}</b></p>{crosstab.html()}" for crosstab in self.crosstabs)
        return f"{''.join(tables)}<p>{self.key}</p>"


def _position(level: Any, known: Sequence[str]) -> int:
    return int(match_levels([level_text(level)], known, merge=True)[0])
