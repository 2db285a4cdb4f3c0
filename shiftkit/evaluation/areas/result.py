"""The result of `tabulate(..., small_areas=True)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.as_text import WIDTH, part_as_text
from shiftkit.base.display import Grid, Note, Part, Plot, Section
from shiftkit.base.errors import ShiftkitError, counted, listing
from shiftkit.base.text import rounded
from shiftkit.data.places import find_column
from shiftkit.evaluation.areas.figures import AreaFigures
from shiftkit.evaluation.tabulation.contrasts import Difference, lines_named
from shiftkit.evaluation.tabulation.levels import find_level
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.weighing.result import Weights

_LISTED_AREAS = 60  # The states of a country. Of more, a table shows the ends.
_ENDS = 10
_MOST_PLOTS = 12  # Each may take a second.


@dataclass(repr=False, eq=False, kw_only=True)
class SmallAreas(Tables):
    """Estimates for every area of the target, from a multilevel model.

    It is a `Tables`, with `lead`, `difference`, `write` and `report`. It has no weights, letters or tests.

    Attributes
    ----------
    frame : pandas.DataFrame
        One row an area and level, with `value`, `standard_error`, `low` and `high`. `rows` counts the area's own
        respondents, and `direct` is their mean under the design weights. `borrowed` is the part of the area's
        effect that rests on the other areas: 1 without a respondent, and near 0 with very many.
        `share_of_target` is the area's part of everybody.
    by : str
        The column of areas.
    areas : list of str
        The target's areas, those without a respondent too.
    model : str
        The learner.
    predictors : list of str
        The columns that the model knows, besides the area.
    """

    by: str
    areas: Sequence[str]
    model: str
    predictors: Sequence[str]
    allowances: Sequence[str]
    _figures: Sequence[AreaFigures]

    has_weights: ClassVar[bool] = False
    key_fact_names: ClassVar[tuple[str, ...]] = ("Assumes", "Predictors", "Adds up")

    @property
    def verdict(self) -> str:
        variables = list(dict.fromkeys(table.panel.variable.name for table in self._figures))
        what = listing(variables) if len(variables) <= 3 else counted(len(variables), "variable")
        rows = np.concatenate([table.rows[1:] for table in self._figures])
        borrowed = np.concatenate([table.borrowed[1:] for table in self._figures])
        sentences = [
            f'Estimates of {what} in {len(self.areas):,} areas of "{self.by}". They rest on a model: the median area '
            f"has {counted(int(np.median(rows)), 'respondent')}, and borrows {np.median(borrowed):.0%} from the others."
        ]
        n_empty = max(int((table.rows[1:] == 0).sum()) for table in self._figures)
        if n_empty:
            sentences.append(f"{counted(n_empty, 'area')} {'has' if n_empty == 1 else 'have'} no respondent.")
        contradicting = list(dict.fromkeys(area for table in self._figures for area in table.contradicting))
        if contradicting:
            sentences.append(f"The direct estimates contradict the model in {listing(contradicting, 4)}.")
        if any(table.contradicts_figure for table in self._figures):
            sentences.append("The published figure contradicts the model.")
        return " ".join(sentences)

    @property
    def key(self) -> str:
        return (
            "Direct is the mean of the area's own respondents. Borrowed is the part of the area's effect that rests "
            "on the other areas."
        )

    def facts(self) -> dict[str, str]:
        facts = {
            "Assumes": "Within an area, respondents answer as other people do who are like them in the predictors.",
            "Predictors": ", ".join(self.predictors) or "none but the area",
        }
        known = [table.panel.variable.name for table in self._figures if table.adds_up]
        if known:
            facts["Adds up"] = f"To the published figure for {listing(known)}"
        facts["Model"] = self.model
        facts["Standard errors"] = self.method
        if self.allowances:
            facts["Allows for"] = ", ".join(self.allowances)
        return facts

    def weighing(self) -> Weights:
        raise ShiftkitError("Small areas come from a model, and have no weights. weigh gives some.")

    def scope(self) -> str:
        source = Path(self.recipe["source"]).name
        return f"{counted(self.recipe['rows'], 'row')} of {source}, for {counted(len(self.areas), 'area')}"

    def sections(self) -> list[Section]:
        parts: list[Part] = []
        whole: list[Part] = []
        lines = self.frame.groupby(["variable", "statistic", "level"], sort=False, dropna=False)
        for position, ((variable, statistic, level), figures) in enumerate(lines):
            level = None if pd.isna(level) else level
            title = f"{variable}: mean" if level is None else f"{variable}: share of {level}"
            caption = "Areas in the order of their estimates. Direct estimates beyond the plot stand at its edge."
            options = {"variable": variable, "level": level}
            plots = [Plot("areas.areas", f"{title}, in every area", caption, options)] * (position < _MOST_PLOTS)
            parts.append(Section(title, [*plots, self._grid(figures, statistic == "share", most=_LISTED_AREAS)]))
            if len(self.areas) > _LISTED_AREAS:
                whole.append(Section(title, [self._grid(figures, statistic == "share", most=len(self.areas))]))
        if len(self.contrasts):
            parts.append(Section("Leads and differences", [self._grid_of_contrasts()]))
        sections = [Section(self.title or "Small areas", [*parts, Note(self.key)], id="areas")]
        if whole:
            sections.append(Section("Every area", whole, shown="workings"))
        return sections

    def _grid(self, figures: pd.DataFrame, is_share: bool, most: int) -> Grid:
        note = ""
        if len(self.areas) > most:
            ranked = figures[1:].sort_values("value", ascending=False, kind="stable")
            figures = pd.concat([figures[:1], ranked[:_ENDS], ranked[-_ENDS:]])
            note = f"The {_ENDS} highest and the {_ENDS} lowest of {len(self.areas):,} areas. The frame has all."
        error = float(figures["standard_error"].median()) if figures["standard_error"].notna().any() else 0.0
        lines = [
            [
                "Everybody" if pd.isna(row.group) else row.group,
                _shown(row.value, error, is_share),
                _interval(row.low, row.high, error, is_share),
                f"{row.rows:,}",
                _shown(row.direct, error, is_share),
                "" if np.isnan(row.borrowed) else f"{row.borrowed:.0%}",
            ]
            for row in figures.itertuples()
        ]
        header = [self.by, "Estimate", f"{self.level * 100:g}% interval", "Rows", "Direct", "Borrowed"]
        return Grid(header, lines, numbers=range(1, 6), note=note)

    def _grid_of_contrasts(self) -> Grid:
        lines = [
            [
                row.variable,
                "" if pd.isna(row.level) else row.level,
                "Everybody" if pd.isna(row.group) else row.group,
                _shown(row.value, row.standard_error, row.statistic == "share"),
                _interval(row.low, row.high, row.standard_error, row.statistic == "share"),
            ]
            for row in self.contrasts.itertuples()
        ]
        return Grid(["Variable", "Level", self.by, "Estimate", f"{self.level * 100:g}% interval"], lines, range(3, 5))

    def text(self, width: int = WIDTH) -> str:
        """The estimates, laid out for a terminal of this width."""
        return str(part_as_text(self.sections()[0], width))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values. The figures are under "rows"."""
        return self._json(
            rows=self.frame.to_dict("records"),
            level=self.level,
            method=self.method,
            weights=None,
            tests=[],
            contrasts=self.contrasts.to_dict("records"),
            model=self.model,
            predictors=list(self.predictors),
        )

    def _compared(
        self, variable: str, level: Any, groups: Sequence[Any], by: str | None, statistic: str | None
    ) -> Difference:
        name = find_column(variable, dict.fromkeys(self.frame["variable"]), "these tables")
        if by is not None:
            find_column(by, [self.by], "the groups of these tables")
        if statistic not in (None, "mean", "share"):
            raise ShiftkitError(f"Small areas have means and shares, and no {statistic}.")
        own = [table for table in self._figures if table.panel.variable.name == name]
        table = next((each for each in own if bool(each.panel.variable.levels) == (level is not None)), own[0])
        columns = [0 if group is None else 1 + find_level(group, self.areas, self.by) for group in groups]
        return table.contrast(lines_named(table.panel, level), columns, self.level)


def _shown(value: float, standard_error: float, is_share: bool) -> str:
    if np.isnan(value):
        return ""
    return f"{value:z.1%}" if is_share else rounded(value, standard_error)


def _interval(low: float, high: float, standard_error: float, is_share: bool) -> str:
    return "" if np.isnan(low) else " to ".join(_shown(end, standard_error, is_share) for end in (low, high))
