"""`tabulate`: many variables by many groups, from one weighing."""

import numbers
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.tables import as_table
from shiftkit.data.text import TEXT
from shiftkit.evaluation.survey.questions import Question, Questionnaire
from shiftkit.evaluation.survey.survey import Survey, Variance, columns_named, surveyed
from shiftkit.evaluation.tabulation.cells import Cells, cells_of
from shiftkit.evaluation.tabulation.panels import OF_LEVELS, Panel, probability_of
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Names, Settings, takes
from shiftkit.targets.intervals import UNSEEN_NOISE
from shiftkit.targets.target import Target
from shiftkit.targets.two_samples import FEW_ROWS

_MOST_CELLS = 20_000
"""Levels × groups in one crosstab. Nobody reads more, and the work grows with their square."""


@takes(Settings)
def tabulate(
    X: Any,
    variables: Names,
    target: Target | None = None,
    by: Names = None,
    statistic: str | Sequence[str] = "mean",
    over: str | None = None,
    variance: str = "linearised",
    *,
    weights: Any = "auto",
    sample_weight: Any = None,
    y: Any = None,
    population: float | None = None,
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    level: float = 0.95,
    min_rows: float = FEW_ROWS,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Tables:
    """A number's mean or a category's shares, for everybody and for the groups of each column in `by`.

    `statistic` may also be total, ratio (to the column `over`), median, a percentile such as p25, or several.
    Totals are for a `population` of that size; left out, it comes from the figures or the design weights.
    `variance` may be jackknife or bootstrap, which fit the weights anew in up to `replicate_count` replicates.
    `replicate_weights` names columns that came with the rows, as in "repwt*", and `replicate_scale` multiplies
    their squared deviations. Figures on fewer than `min_rows` effective rows are marked. `y` is the label for
    weights that need one. `weigh` describes the other options.

    >>> rows = {"vote": ["yes", "no", "yes", None], "weight": [1, 1, 2, 5]}
    >>> tabulate(rows, ["vote"], sample_weight="weight").frame[["level", "value", "rows"]].to_numpy().tolist()
    [['no', 0.25, 3], ['yes', 0.75, 3]]
    """
    table, statistics = as_table(X, "the source"), [statistic] if isinstance(statistic, str) else list(statistic)
    names, banners = columns_named(variables, table, "the variables"), columns_named(by, table, "by")
    _check(names, statistics, over, min_rows)
    how, below = (
        Variance(variance, replicate_count, replicate_weights, replicate_scale, level),
        over and table.find(over),
    )
    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    asked = [*names, *banners, *([below] if below else [])]
    with surveyed(table, asked, y, target, weights, how, population=population, **shared, **settings) as survey:
        panels = _panels(survey.questionnaire, names, banners, list(dict.fromkeys(statistics)), below)
        survey.weigh(list({each for panel in panels for each in (panel.variable, panel.by, panel.over) if each}))
        cells = cells_of(survey, panels)
        frame = _frame(cells, survey, min_rows)
        if "total" in statistics and not survey.population.origin:
            warn(
                f"Nothing gives the size of the population, so totals are for {survey.population.size:,.0f} people, "
                f"as many as the source has rows. Give it with {flag('population')}."
            )
    options: dict[str, Any] = {
        "by": banners or None,
        "statistic": None if statistic == "mean" else statistic,
        "over": below,
    }
    options |= {"population": population, "min_rows": None if min_rows == FEW_ROWS else min_rows, **how.options()}
    recipe = recipe_of("tabulate", survey.problem, weights=survey.weights.name, **options)
    recipe["arguments"] = f"X, {names!r}, {recipe['target']['call']}" + ", y=y" * (y is not None)
    totals = survey.population if "total" in statistics else None
    return Tables(frame, level, min_rows, survey.method, totals, survey.weights, recipe, survey.problem.warnings, cells)


def _check(names: Sequence[str], statistics: Sequence[str], over: str | None, min_rows: float) -> None:
    if not (names and statistics):
        raise ShiftkitError(f"Name at least one {'statistic' if names else 'variable'} to tabulate.")
    for statistic in statistics:
        probability_of(statistic)
    if ("ratio" in statistics) != (over is not None):
        raise ShiftkitError(f'The statistic "ratio" and its denominator, {flag("over")}, go together.')
    if not (isinstance(min_rows, numbers.Real) and min_rows >= 0):
        raise ShiftkitError(f"{flag('min-rows')} must be a number of at least 0, not {min_rows}.")


def _panels(
    form: Questionnaire, names: Sequence[str], banners: Sequence[str], statistics: Sequence[str], over: str | None
) -> list[Panel]:
    """Each variable gets those of the statistics that it has."""
    wanted: dict[tuple[str, str], bool] = {}
    for name in names:
        own = [each for each in statistics if each in OF_LEVELS or form.has_numbers(name)]
        if not own:
            raise ShiftkitError(f'"{name}" holds categories, which have shares and totals but no {statistics[0]}.')
        for each in own:
            as_levels = each == "share" or (each in OF_LEVELS and form.holds_levels(name))
            wanted[name, "mean" if each == "share" and form.holds_levels(name) else each] = as_levels
    if over and not form.has_numbers(over):
        raise ShiftkitError(f'"{over}" holds categories, and so cannot be the denominator of a ratio.')
    levels = form.as_levels([*banners, *(name for (name, _), as_levels in wanted.items() if as_levels)])
    panels, groups = [], [levels.get(name) for name in banners] or [None]
    for (name, statistic), as_levels in wanted.items():
        variable = levels[name] if as_levels and levels[name].levels else form.as_numbers(name)
        below = Question(over) if over and statistic == "ratio" else None
        panels += [Panel(statistic, variable, by, below) for by in groups]
    for panel in panels:
        if panel.by and panel.n_levels * panel.width > _MOST_CELLS:
            raise ShiftkitError(
                f'"{panel.variable.name}" by "{panel.by.name}" has {panel.n_levels * panel.width:,} cells, and the '
                f"limit is {_MOST_CELLS:,}. Group their levels."
            )
    return panels


def _frame(cells: Sequence[Cells], survey: Survey, min_rows: float) -> pd.DataFrame:
    """Variable by variable and level by level, with everybody first."""
    parts = []
    for each in cells:
        part, unseen, panel = each.frame(survey.level), each.figures.freedom[1], each.panel
        part["few_rows"] = unseen | (part["effective_rows"] < min_rows * (1 - 1e-9))
        parts.append(part.assign(place=np.arange(len(part)) // panel.width))
        if not part["rows"].any():
            warn(f'Nobody with any weight answered "{panel.variable.name}".')
        if survey.problem.sampling.clusters is not None and len(blind := part[unseen & (part["rows"] > 1)]):
            groups = blind["group"].fillna("everybody").unique()
            warn(f'The figure of "{panel.variable.name}" for {listing(groups, 4)} {UNSEEN_NOISE}')
    for by in dict.fromkeys(each.panel.by for each in cells):
        if by and (lacking := survey.rows.sum(lambda block, by=by: np.sum(by.read(block) == len(by.levels)))):  # type: ignore[misc]
            warn(f'"{by.name}" is missing in {counted(int(lacking), "row")}, which count for everybody and no group.')
    frame = pd.concat(parts, ignore_index=True).drop_duplicates(["variable", "statistic", "level", "by", "group"])
    frame["table"] = frame.groupby(["variable", "statistic"], sort=False).ngroup()
    frame = frame.sort_values(["table", "place"], kind="stable", ignore_index=True).drop(columns=["table", "place"])
    return frame.astype(dict.fromkeys(["level", "group", "by"], TEXT))
