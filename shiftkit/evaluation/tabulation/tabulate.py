"""`tabulate`: many variables by many groups, from one weighing."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Unpack

import pandas as pd

from shiftkit.base.errors import ShiftkitError, collecting, flag, suggestion, warn
from shiftkit.data.tables import as_table
from shiftkit.evaluation.analysis import Analysis, warn_of_unused_labels, weights_for
from shiftkit.evaluation.survey.questions import Questionnaire
from shiftkit.evaluation.tabulation.cells import cells_of
from shiftkit.evaluation.tabulation.contrasts import contrasts_of
from shiftkit.evaluation.tabulation.frames import frame_of, warn_of_thin_bases
from shiftkit.evaluation.tabulation.independence import Test, tests_of
from shiftkit.evaluation.tabulation.options import TableOptions
from shiftkit.evaluation.tabulation.planning import Plan, plan_of
from shiftkit.evaluation.tabulation.request import Request
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.columns import named
from shiftkit.problem.problem import Problem, posed
from shiftkit.problem.recipes import argument, recipe_of
from shiftkit.problem.settings import Names, Settings, takes
from shiftkit.strategies.specs import spec_of
from shiftkit.targets.target import Target
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.weighing.result import Weights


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
    where: Any = None,
    base: str | None = None,
    nets: Mapping[str, Mapping[str, Any]] | None = None,
    multiple: Mapping[str, Any] | None = None,
    order: Mapping[str, Sequence[Any]] | None = None,
    scores: Mapping[str, Mapping[Any, float]] | None = None,
    leads: Mapping[str, Sequence[Any]] | None = None,
    differences: Mapping[str, Sequence[Any]] | None = None,
    wording: Mapping[str, str] | None = None,
    title: str | None = None,
    weights: Any = "auto",
    sample_weight: Any = None,
    y: Any = None,
    population: float | None = None,
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    replicate_centre: str | None = None,
    outcome_model: Any = None,
    small_areas: bool = False,
    level: float = 0.95,
    min_rows: float = FEW_ROWS,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Tables:
    """Give a number's mean or a category's shares, for everybody and by groups, with standard errors and tests.

    Parameters
    ----------
    variables : str or list of str
        The columns to tabulate, and any names from `multiple`.
    by : str or list of str, optional
        The banners: columns whose levels are the groups. "sex*age" crosses two.
    statistic : str or list of str, default "mean"
        "mean" (for a category, its shares), "share", "total", "ratio", "sd", "median", or a percentile such as "p25".
        Each variable gets those that it has. With both "share" and "mean", value labels get the mean of their codes.
    over : str, optional
        The denominator of a ratio.
    where : str, list of str or array of bool, optional
        A filter, which applies after weighting: conditions such as "likely=yes", "party=Dem|Rep" or "age>=65".
    base : str, optional
        What the tables call those who pass the filter, such as "likely voters".
    nets : dict, optional
        For each variable, sets of its levels to show as one: ``{"q1": {"Approve": ["Strongly", "Somewhat"]}}``.
    multiple : dict, optional
        Questions with several answers. Each has a list of columns, a pattern such as "q5_*", or the separator
        between the answers in its own column. A dict may give "columns" or "separator" with "chosen", the value
        that marks an answer, and "base": "chose" (those who chose anything; the default), "answered" or "all".
    order : dict, optional
        For each variable or column of groups, its levels in the order to show them. Those without rows are kept.
    scores : dict, optional
        For each variable, the number that each level stands for. Their mean then stands under the shares. A level
        that is left out, such as "Don't know", is left out of the mean.
    leads : dict, optional
        For each variable, two levels or nets whose difference is added to its table, or a list of such pairs.
    differences : dict, optional
        For each banner, two groups whose difference is added to every table, or a list of such pairs.
    wording : dict, optional
        The wording of each question or banner. That of an SPSS, Stata, SAS or R file is used without it.
    title : str, optional
        For the workbook and the page.
    y : str or array-like, optional
        The label, for weights that need one.
    population : float, optional
        The size of the population, for totals. By default it comes from the figures or the design weights.
    outcome_model : str, estimator or None, default None
        With target rows: a learner, or "auto", whose predictions for them correct the figures. It takes no quantiles.
        With `small_areas`, the learner that takes the place of the multilevel model's own terms.
    small_areas : bool, default False
        Estimate means and shares for every group that the target has in the one column `by`, even those with few
        respondents or none, by multilevel regression and post-stratification. The target is rows or census cells.
    level : float, default 0.95
        The level of the intervals. Letters are at one minus that.
    min_rows : float, default 30
        Figures on fewer effective rows are marked as having a low base.

    Returns
    -------
    Tables
        With `frame`, `tests` and `contrasts`; `lead` and `difference`; `write` and `report`.

    Examples
    --------
    >>> rows = {"vote": ["yes", "no", "yes", None], "weight": [1, 1, 2, 5]}
    >>> tabulate(rows, ["vote"], sample_weight="weight").frame[["level", "value", "rows"]].to_numpy().tolist()
    [['no', 0.25, 3], ['yes', 0.75, 3]]
    """
    options = TableOptions(
        statistic=statistic,
        over=over,
        where=where,
        base=base,
        nets=nets,
        multiple=multiple,
        order=order,
        scores=scores,
        leads=leads,
        differences=differences,
        wording=wording,
        title=title,
        population=population,
        min_rows=min_rows,
        level=level,
        outcome_model=outcome_model,
        small_areas=small_areas,
        variance=variance,
        replicate_count=replicate_count,
        replicate_weights=replicate_weights,
        replicate_scale=replicate_scale,
        replicate_centre=replicate_centre,
    )
    table = as_table(X, "the source")
    request = Request.of(table, variables, by, options)
    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    if small_areas:
        with posed(table, y, target, weights, **shared, **settings) as problem:
            if not (isinstance(weights, str) and weights == "auto"):
                warn(f"Small areas come from a model and not from weights, and do without {flag('weights')}.")
            return _small_areas(problem, request, options, problem.warnings)
    fitted = weights_for(
        table,
        target,
        asked=request.columns,
        y=y,
        weights=weights,
        replicate_weights=replicate_weights,
        **shared,
        **settings,
    )
    return _tables(fitted, request, options)


def tables_of(weights: Weights, variables: Names, by: Names = None, **given: Any) -> Tables:
    """`Weights.tabulate`."""
    known = [field.name for field in fields(TableOptions)]
    for name in given.keys() - set(known):
        raise ShiftkitError(f'Tables of fitted weights take no option "{name}". {suggestion(name, known)}')
    options = TableOptions(**given)
    request = Request.of(weights.problem.table, variables, by, options)
    if options.small_areas:
        with one_thread(), collecting() as warnings:
            return _small_areas(weights.problem, request, options, warnings)
    return _tables(weights, request, options)


def _small_areas(problem: Problem, request: Request, options: TableOptions, warnings: list[str]) -> Tables:
    from shiftkit.evaluation.areas.estimate import small_areas  # It loads the learners, which tables seldom need.

    recipe = recipe_of(
        "tabulate",
        problem,
        level=None if options.level == TableOptions.level else options.level,
        outcome_model=None if options.outcome_model is None else spec_of(options.outcome_model),
        **request.recipe(),
        **options.recipe(),
    )
    return small_areas(problem, request, options, _with_arguments(recipe, request), warnings)


def _tables(weights: Weights, request: Request, options: TableOptions) -> Tables:
    problem = weights.problem
    with weights.answering() as warnings:
        request.warn_of_unused()
        categorical = named(problem.settings.get("categorical"), problem.table)
        questionnaire = Questionnaire(problem.table, request.columns, categorical)
        plan = plan_of(request, questionnaire, problem.n_jobs)
        analysis = Analysis.of(
            weights,
            options.standard_errors(),
            level=options.level,
            population=options.population,
            outcome_model=options.outcome_model,
            columns=request.columns,
        )
        warn_of_unused_labels(weights)
        if analysis.rows.in_memory:
            analysis = _with_answers(analysis, plan, request)
        cells = cells_of(analysis, plan.panels, questionnaire.sample)
        warn_of_thin_bases(cells, analysis)
        population = analysis.population if "total" in request.statistics else None
        if population and not population.origin:
            warn(
                f"Nothing gives the size of the population, so totals are for {population.size:,.0f} people, "
                f"as many as the source has rows. Give it with {flag('population')}."
            )
        if options.population and not population and analysis.rows.sampling.fractions is None:
            warn(f"{flag('population')} bears on totals alone, and none were asked for in {flag('statistic')}.")
        tests = [test for each in cells for test in tests_of(each, options.min_rows)]
        return Tables(
            frame=frame_of(cells, plan.banners, analysis, options.min_rows),
            level=options.level,
            min_rows=options.min_rows,
            method=analysis.method,
            population=population,
            weights=weights,
            recipe=_with_arguments(analysis.recipe("tabulate", **request.recipe(), **options.recipe()), request),
            warnings=warnings,
            _cells=cells,
            tests=pd.DataFrame(tests, columns=list(Test._fields)),
            contrasts=contrasts_of(cells, request.leads, request.differences, options.level, options.min_rows),
            captions=plan.captions,
            base=request.base,
            title=options.title or "",
            columns=request.columns,
        )


def _with_answers(analysis: Analysis, plan: Plan, request: Request) -> Analysis:
    """Rows in memory are read once, and then carry the answers from before the filter, and the filter."""
    questions = {question.key: question for panel in plan.panels for question in panel.questions}
    answers = {key: replace(question, where=None).read(analysis.rows) for key, question in questions.items()}
    if request.where:
        answers[request.where.key] = request.where.inside(analysis.rows)
    return analysis.carrying(answers)


def _with_arguments(recipe: dict[str, Any], request: Request) -> dict[str, Any]:
    arguments = f"X, {request.variables!r}, {recipe['target']['call']}"
    if recipe["label"]:
        arguments += f", y={argument(recipe['label'] if recipe['label_is_column'] else None, 'y')}"
    return recipe | {"arguments": arguments}
