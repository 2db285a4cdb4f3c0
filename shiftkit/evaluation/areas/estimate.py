"""`tabulate(..., small_areas=True)`: from a request to estimates for every area."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.text import TEXT
from shiftkit.evaluation.areas.figures import AreaFigures
from shiftkit.evaluation.areas.known import figures_for_target
from shiftkit.evaluation.areas.model import pools_areas
from shiftkit.evaluation.areas.result import SmallAreas
from shiftkit.evaluation.areas.sides import Sides
from shiftkit.evaluation.survey.questions import Questionnaire
from shiftkit.evaluation.tabulation.contrasts import Contrast, lines_named
from shiftkit.evaluation.tabulation.crosstabs import Caption
from shiftkit.evaluation.tabulation.frames import COLUMNS
from shiftkit.evaluation.tabulation.levels import find_level
from shiftkit.evaluation.tabulation.options import TableOptions
from shiftkit.evaluation.tabulation.planning import plan_of
from shiftkit.evaluation.tabulation.request import Request
from shiftkit.problem.problem import Problem
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import resolve, spec_of

_TEXTS = ("variable", "level", "group", "statistic", "by", "letter", "above")


def small_areas(
    problem: Problem, request: Request, options: TableOptions, recipe: dict[str, Any], warnings: list[str]
) -> SmallAreas:
    """No weights are fitted: the model's predictions are averaged over the target instead."""
    by = _checked_area(problem, request)
    outcome_model = options.outcome_model
    is_default = outcome_model is None or (isinstance(outcome_model, str) and outcome_model == "auto")
    learner = resolve("learner", default_for("small-area-model") if is_default else outcome_model)
    questionnaire = Questionnaire(problem.table, request.variables, problem.encoder.categorical)
    plan = plan_of(replace(request, banners={}), questionnaire, problem.n_jobs)

    moments = getattr(problem.target, "moments", None)
    published = moments.figures if moments else []
    for_target = figures_for_target(published, request.variables, problem.target.own_columns())
    sides = Sides.of(problem, by, request.variables, for_target)
    tables = [AreaFigures.of(panel, sides, published, learner, problem.seed) for panel in plan.panels]

    method = "From the posterior of a multilevel model, which they take to be right"
    model = spec_of(learner)
    if not pools_areas(learner, "regression" if "regression" in getattr(learner, "tasks", ()) else "classification"):
        model += ", fitted without each area in turn, and then a pooled effect for each area"
    return SmallAreas(
        frame=_frame(tables, sides, options.level, options.min_rows),
        level=options.level,
        min_rows=options.min_rows,
        method=method,
        population=None,
        weights=None,  # type: ignore[arg-type]
        recipe=recipe,
        warnings=warnings,
        contrasts=pd.DataFrame(list(_contrasts(tables, sides, request, options.level)), columns=list(Contrast._fields)),
        title=options.title or "",
        captions={**plan.captions, by: Caption(request.wording.get(by) or by)},
        by=by,
        areas=sides.names,
        model=model,
        predictors=sides.predictors,
        allowances=_allowances(problem, sides),
        _figures=tables,
    )


def _checked_area(problem: Problem, request: Request) -> str:
    """The column of areas. What cannot apply is refused, or named, before any work."""
    if len(request.banner_columns) != 1:
        raise ShiftkitError(f"Small areas need one column of areas: name it, and no other, in {flag('by')}.")
    (by,) = request.banner_columns
    if by in request.variables:
        raise ShiftkitError(f'"{by}" holds the areas, and so is no variable to estimate in them.')
    others = [statistic for statistic in request.statistics if statistic not in ("mean", "share")]
    if others:
        raise ShiftkitError(f"Small areas get means and shares, and no {others[0]}.")
    if request.where:
        raise ShiftkitError(f"Small areas take no {flag('where')}. Keep only those people in both tables instead.")
    if request.multiple.keys() & set(request.variables):
        raise ShiftkitError(f"Small areas take no {flag('multiple')}. Tabulate each of its columns instead.")
    unused = [name for name in ("trim", "max_weight", "within", "fpc") if problem.settings.get(name) is not None]
    if by in request.order:
        unused.append(f'the order of "{by}"')
    if unused:
        warn(f"Small areas come from a model and not from weights, and do without {listing(unused)}.")
    request.warn_of_unused()
    return by


def _frame(tables: Sequence[AreaFigures], sides: Sides, level: float, min_rows: float) -> pd.DataFrame:
    frame = pd.concat([table.frame(sides.by, sides.names, level) for table in tables], ignore_index=True)
    frame["few_rows"] = frame["effective_rows"] < min_rows
    frame["design_effect"] = np.nan
    frame["letter"] = None
    frame["above"] = ""
    frame["share_of_target"] = np.resize(np.append(1.0, sides.sizes), len(frame))
    frame = frame.reindex(columns=[*COLUMNS, "direct", "borrowed", "share_of_target"])
    return frame.astype(dict.fromkeys(_TEXTS, TEXT))


def _contrasts(tables: Sequence[AreaFigures], sides: Sides, request: Request, level: float) -> Iterator[Contrast]:
    """Each lead in every area, and each difference between areas on every line."""
    groups = [None, *sides.names]
    differences = [
        tuple(1 + find_level(area, sides.names, sides.by) for area in pair)
        for pair in request.differences.get(sides.by, ())
    ]
    for table in tables:
        panel = table.panel
        pairs = request.leads.get(panel.variable.name, ()) if panel.variable.levels else ()
        wanted = [((line,), columns) for columns in differences for line in range(len(panel.lines))]
        all_columns = [*((column,) for column in range(len(groups))), *differences]
        for lines, columns in [*wanted, *((lines_named(panel, pair), each) for pair in pairs for each in all_columns)]:
            difference = table.contrast(lines, columns, level)
            yield Contrast(
                variable=panel.variable.name,
                statistic=panel.statistic,
                level=" − ".join(filter(None, (panel.lines[line] for line in lines))) or None,
                by=sides.by if any(columns) else None,
                group=" − ".join(filter(None, (groups[column] for column in columns))) or None,
                **difference._asdict(),
                p_value=difference.p_value,
                few_rows=False,
            )


def _allowances(problem: Problem, sides: Sides) -> list[str]:
    """What the estimates allow for besides the predictors."""
    applies = {
        "design weights": problem.sampling.weights is not None,
        "clusters": sides.clusters is not None,
        "the respondents being among the target's rows": sides.holds_source,
        "the size of each area": sides.people is not None,
        "the sampling error of the target's rows": not (sides.is_cells or sides.holds_source),
    }
    return [text for text, holds in applies.items() if holds]
