"""The result of `tabulate`."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.as_html import Html
from shiftkit.base.as_text import WIDTH
from shiftkit.base.display import Note, Part, Plot, Section
from shiftkit.base.errors import ShiftkitError, counted, listing
from shiftkit.base.text import to_json
from shiftkit.evaluation.analysis import notices
from shiftkit.evaluation.survey.result import Tabular
from shiftkit.evaluation.tabulation import layouts
from shiftkit.evaluation.tabulation.cells import Cells
from shiftkit.evaluation.tabulation.contrasts import (
    Contrast,
    Difference,
    columns_named,
    compared,
    find_cells,
    lines_named,
)
from shiftkit.evaluation.tabulation.crosstabs import MOST_LINES, Caption, Crosstab, crosstabs_of
from shiftkit.evaluation.tabulation.independence import Test
from shiftkit.weighing.population import Population
from shiftkit.weighing.result import Weights
from shiftkit.weighing.sections import balance_section

_MOST_PLOTS = 40  # Each takes a fifth of a second.


@dataclass(repr=False, eq=False)
class Tables(Tabular):
    """Figures for everybody and for each group, as `tabulate` returns them.

    Printed, they are crosstabs. `write("tables.xlsx")` makes a workbook of them, and `report` a page.

    Attributes
    ----------
    frame : pandas.DataFrame
        One row a figure. `level` is missing for a number, and `group` and `by` for everybody. `letter` is the
        group's, and `above` has the letters of the groups that the figure significantly exceeds.
    tests : pandas.DataFrame
        One row for each variable and banner: `statistic` is the F of the test that the groups do not differ, beside
        its `p_value`. `few_rows` marks a table that is too sparse for the test.
    contrasts : pandas.DataFrame
        The `leads` and `differences` that were asked for, each with its interval and `p_value`.
    level : float
        The level of the intervals. Letters are at one minus that.
    min_rows : float
        Figures on fewer effective rows have a low base.
    method : str
        How the standard errors were found.
    population : Population or None
        What the totals are for, if there are any.
    weights : Weights
        The weights behind the figures.
    """

    frame: pd.DataFrame
    level: float
    min_rows: float
    method: str
    population: Population | None
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    _cells: Sequence[Cells] = ()
    tests: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(Test._fields)))
    contrasts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(Contrast._fields)))
    captions: Mapping[str, Caption] = field(default_factory=dict)
    base: str = ""
    """Who the tables are about, if not everybody."""
    title: str = ""
    columns: Sequence[str] = ()
    """Those of the source that the tables read."""

    key_fact_names: ClassVar[tuple[str, ...]] = ("Assumes", "Population", "Effective size")

    @cached_property
    def crosstabs(self) -> list[Crosstab]:
        """One for each variable and statistic."""
        return crosstabs_of(self.frame, self.contrasts, self.tests, self.captions, self.recipe["options"].get("over"))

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
        """One group's figure less another's, with an error that allows for their covariance.

        Parameters
        ----------
        variable : str
            One of the tables' variables.
        first, second : str or None
            Two groups of one banner, such as two waves or the arms of an experiment. None is everybody.
        level : str or pair of str, optional
            For a category: the level or net whose shares are compared. With a pair, the groups' leads are.
        by, statistic : str, optional
            The banner and the statistic, where several tables have these groups.

        Returns
        -------
        Difference
            With `value`, `standard_error`, `low`, `high` and `p_value`.

        Examples
        --------
        >>> from shiftkit import tabulate
        >>> tables = tabulate({"spend": [1, 2, 3, 6, 7, 8], "arm": list("aaabbb")}, "spend", by="arm")
        >>> round(tables.difference("spend", "b", "a").value, 9)
        5.0
        """
        return self._compared(variable, level, (first, second), by, statistic)

    def lead(
        self,
        variable: str,
        first: Any,
        second: Any,
        *,
        group: Any = None,
        by: str | None = None,
        statistic: str | None = None,
    ) -> Difference:
        """One level's share less another's, with an error that allows for their covariance.

        Parameters
        ----------
        variable : str
            One of the tables' variables, which holds categories.
        first, second : str
            Two of its levels or nets.
        group : str, optional
            The group in which to compare them. By default, everybody.
        by, statistic : str, optional
            The banner and the statistic, where several tables have that group.

        Returns
        -------
        Difference
            With `value`, `standard_error`, `low`, `high` and `p_value`.

        Examples
        --------
        >>> from shiftkit import tabulate
        >>> round(tabulate({"vote": ["Red"] * 52 + ["Blue"] * 48}, "vote").lead("vote", "Red", "Blue").value, 9)
        0.04
        """
        return self._compared(variable, (first, second), (group,), by, statistic)

    def _compared(
        self, variable: str, level: Any, groups: Sequence[Any], by: str | None, statistic: str | None
    ) -> Difference:
        if not self._cells:
            raise ShiftkitError("Figures for small areas come from a model, and have no leads or differences.")
        cells = find_cells(self._cells, variable, groups, by, statistic, level)
        return compared(cells, lines_named(cells.panel, level), columns_named(cells.panel, groups), self.level)

    def wording_of(self, name: str) -> str:
        """The wording of a variable or a banner, or else its name."""
        return self.captions.get(name, Caption()).wording or name

    @property
    def has_low_bases(self) -> bool:
        """Whether any figure or test stands in square brackets."""
        return bool(self.frame["few_rows"].any() or self.tests["few_rows"].any())

    @property
    def verdict(self) -> str:
        variables = self.frame["variable"].unique()
        banners = self.frame["by"].dropna().unique()
        finding = f"Tables of {listing(variables) if len(variables) <= 3 else counted(len(variables), 'variable')}"
        if len(banners):
            finding += f" by {listing(banners, 4)}"
        if self.base:
            finding += f", for {self.base}"
        finding += f", from {counted(self.recipe['rows'], 'row')}{' in all' if self.base else ''}."
        n_marked = int(self.frame["few_rows"].sum())
        if n_marked:
            finding += f" Too few rows stand behind {n_marked:,} of {counted(len(self.frame), 'figure')}."
        return notices(self.weights, finding)

    @property
    def key(self) -> str:
        """What the crosstabs' signs mean."""
        sentences = ["Standard errors are in round brackets."]
        if self.frame["letter"].notna().any():
            sentences.append(
                "Letters name the groups of the same line and banner that a figure is significantly above "
                f"({(1 - self.level) * 100:g}% level, with Holm's correction)."
            )
        if self.has_low_bases:
            sentences.append(
                f"[Square brackets] mark a low base: fewer than {self.min_rows:g} effective rows, too few clusters, "
                "or a table too sparse for its test."
            )
        return " ".join(sentences)

    def facts(self) -> dict[str, str]:
        if self.population is None:
            return super().facts()
        origin = self.population.origin or "as many as the source has rows"
        return {"Population": f"{self.population.size:,.0f}, {origin}"} | super().facts()

    def sections(self) -> list[Section]:
        parts: list[Part] = []
        for position, crosstab in enumerate(self.crosstabs):
            plots = _plot(crosstab) if position < _MOST_PLOTS else []
            parts.append(Section(crosstab.title, [layouts.layout_of(crosstab), *plots]))
        parts.append(Note(self.key))
        if len(self.crosstabs) > _MOST_PLOTS:
            parts.append(Section("", [Note(f"Only the first {_MOST_PLOTS} tables are plotted.")], shown="page"))
        return [Section(self.title or "Tables", parts, id="tables"), balance_section(self.weights)]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values. The figures are under "rows", beside "tests" and "contrasts"."""
        own: dict[str, Any] = to_json({
            "tests": self.tests.to_dict("records"),
            "contrasts": self.contrasts.to_dict("records"),
            "wording": {name: caption.wording for name, caption in self.captions.items() if caption.wording},
            "where": self.recipe["options"].get("where"),
        })  # fmt: skip
        return super().to_dict() | own

    def text(self, width: int = WIDTH) -> str:
        """The crosstabs, laid out for a terminal of this width."""
        return "\n\n".join([*(crosstab.text(width) for crosstab in self.crosstabs), textwrap.fill(self.key, width)])

    def html(self) -> str:
        """The crosstabs, laid out for a notebook."""
        return str(Html().parts(self.sections()[0].parts))


def _plot(crosstab: Crosstab) -> list[Part]:
    if len(crosstab.cells) < 2 or crosstab.frame["value"].isna().all():
        return []
    remarks = []
    if crosstab.is_plotted_by_level and len(crosstab.columns) > 1:
        remarks.append("For everybody alone.")
    n_lines = len(crosstab.lines) if crosstab.is_plotted_by_level else len(crosstab.columns)
    if n_lines > MOST_LINES:
        remarks.append(f"The first {MOST_LINES} of {n_lines:,} lines.")
    if any(cell.few_rows for cell in crosstab.cells):
        remarks.append("Hollow marks have a low base.")
    options = {"variable": crosstab.variable, "statistic": crosstab.statistic}
    return [Plot("intervals.estimates", f"{crosstab.title}, with intervals", " ".join(remarks), options)]
