"""`regress`: weighted linear and logistic coefficients, with the standard errors that tables get."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, listing, warn
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.evaluation.analysis import Analysis, columns_named, warn_of_unused_labels, weights_for
from shiftkit.evaluation.regression.model import Coefficients, Model, complete_rows
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.survey.questions import Question, Questionnaire
from shiftkit.problem.columns import named
from shiftkit.problem.problem import Problem, copied_column
from shiftkit.problem.recipes import argument
from shiftkit.problem.settings import Names, Settings, takes
from shiftkit.targets.target import Target
from shiftkit.variance.blocks import weights_of
from shiftkit.variance.inference import Inference
from shiftkit.variance.replication import ReplicateCovariance
from shiftkit.weighing.result import Weights
from shiftkit.weighing.standard_errors import VarianceOptions

_MOST_TERMS = 500  # A block of rows then takes 260 MB.
_FEW_UNITS = 5  # With fewer, the residuals hide over a fifth of a level's variance.


@takes(Settings)
def regress(
    X: Any,
    y: Any,
    variables: Names,
    target: Target | None = None,
    *,
    variance: str = "linearised",
    weights: Any = "auto",
    sample_weight: Any = None,
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    replicate_centre: str | None = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Regression:
    """The coefficients of `y` on the variables in the target: linear, or logistic if `y` has two values.

    A category gets a term for each level but its first. Rows that lack any of the answers are left out, and counted.

    Parameters
    ----------
    y : str or array
        The label, as a column's name or one value a row.
    variables : str or list of str
        The columns to regress it on.

    Returns
    -------
    Regression
        `frame` has each term's value, standard error, interval and p-value.

    Examples
    --------
    >>> regress({"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]}, "y", ["x"]).frame["value"].round(9).tolist()
    [1.0, 2.0]
    """
    table = as_table(X, "the source")
    label = _column_of_label(table, y)
    names = _variables(variables, table, label)
    fitted = weights_for(
        table,
        target,
        asked=[label, *names] if label else names,
        y=label or y,
        weights=weights,
        replicate_weights=replicate_weights,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
        **settings,
    )
    return fitted.regress(
        label or y,
        names,
        variance=variance,
        replicate_count=replicate_count,
        replicate_weights=replicate_weights,
        replicate_scale=replicate_scale,
        replicate_centre=replicate_centre,
        level=level,
    )


def regression_of(
    weights: Weights,
    y: Any,
    variables: Names,
    *,
    variance: str = "linearised",
    replicate_count: int | None = None,
    replicate_weights: Any = None,
    replicate_scale: Any = None,
    replicate_centre: str | None = None,
    level: float = 0.95,
) -> Regression:
    """`Weights.regress`."""
    options = VarianceOptions(
        method=variance,
        count=replicate_count,
        columns=replicate_weights,
        scale=replicate_scale,
        centre=replicate_centre,
    )
    problem = weights.problem
    with weights.answering() as warnings:
        column = _column_of_label(problem.given_table, y)
        names = _variables(variables, problem.table, column)
        table, label = (problem.table, column) if column else _with_label(problem, y)
        questions = _questions(table, [label, *names], problem)
        analysis = Analysis.of(weights, options, level=level, columns=[column, *names] if column else names)
        warn_of_unused_labels(weights)
        if isinstance(table, MemoryTable):
            rows = Rows(table, problem.encoder)
            analysis = analysis.carrying({question.key: question.read(rows) for question in questions})
        model, n_rows, references = _model(analysis.rows, questions)
        if n_rows < len(table):
            left_out = counted(len(table) - n_rows, "row")
            warn(f"Left out {left_out} of {len(table):,} without an answer to all, or without weight.")
        _warn_of_rare_levels(analysis.rows, questions)
        coefficients = _coefficients(analysis, model)
    recipe = analysis.recipe("regress")
    recipe["arguments"] = f"X, {argument(column, 'y')}, {names!r}, {recipe['target']['call']}"
    return Regression(
        frame=_frame(model, coefficients, level),
        label=label,
        event=_event(model),
        references=references,
        n_rows=n_rows,
        level=level,
        method=analysis.method,
        weights=weights,
        recipe=recipe,
        warnings=warnings,
    )


def _column_of_label(table: Table, y: Any) -> str | None:
    if y is None:
        raise ShiftkitError("A regression needs the label: give y, or the name of its column.")
    return copied_column(y, table)


def _variables(variables: Names, table: Table, label: str | None) -> list[str]:
    names = columns_named(variables, table, "the variables")
    if label in names:
        raise ShiftkitError(f'The label "{label}" is among the variables too. Leave it out of them.')
    return names


def _with_label(problem: Problem, y: Any) -> tuple[Table, str]:
    """The table with the user's own values as a further column."""
    labels = problem.outcome(per_row(y, problem.table, "y"))
    name = str(labels.name)
    if name in problem.given_table.columns:
        name = f"{name} (label)"
    return MemoryTable(problem.table.load(), problem.table.name).with_column(name, labels), name


def _questions(table: Table, names: Sequence[str], problem: Problem) -> list[Question]:
    form = Questionnaire(table, names, named(problem.settings.get("categorical"), problem.table))
    levels = form.as_levels([name for name in names if form.holds_levels(name)])
    return [levels.get(name) or form.as_numbers(name) for name in names]


def _seen(questions: Sequence[Question], block: Rows) -> tuple[int, list[Array]]:
    """The complete rows with any weight, the levels in them, and up to three values of each number."""
    used = complete_rows(questions, block) & (weights_of(block) > 0)
    return int(used.sum()), [pd.unique(each.read(block)[used])[: None if each.levels else 3] for each in questions]


def _units(questions: Sequence[Question], block: Rows) -> dict[str, set[int]]:
    """For each level of each variable, a few of the clusters, or else of the block's rows, that have it."""
    used = complete_rows(questions, block) & (weights_of(block) > 0)
    clusters = block.sampling.clusters
    units = (np.arange(len(block)) if clusters is None else clusters)[used]
    found = {}
    for each in questions[1:]:
        levels = ("0", "1") if each.is_binary else each.levels
        if levels:
            pairs = pd.DataFrame({"level": each.read(block)[used], "unit": units}).drop_duplicates()
            for at, own in pairs[pairs["level"].isin(range(len(levels)))].groupby("level")["unit"]:
                found[f"{each.name}={levels[int(at)]}"] = set(own[:_FEW_UNITS])
    return found


def _warn_of_rare_levels(rows: Rows, questions: Sequence[Question]) -> None:
    """A level's term is fitted to its own units, whose residuals then hide their variance: all, if there is one."""
    units = defaultdict[str, set[tuple[int, int]]](set)
    for at, block in enumerate(rows.each(partial(_units, questions))):
        for level, own in block.items():
            units[level] |= {(at * (rows.sampling.clusters is None), unit) for unit in own}
    rare = [level for level, own in units.items() if len(own) < _FEW_UNITS]
    if rare:
        noun = "rows" if rows.sampling.clusters is None else "clusters"
        warn(
            f"Fewer than {_FEW_UNITS} {noun} have {listing(rare, 4)}. The standard errors and p-values of "
            "terms that rest on them can be far too small. Merge such levels with others."
        )


def _model(rows: Rows, questions: Sequence[Question]) -> tuple[Model, int, dict[str, str]]:
    counts, blocks = zip(*rows.each(partial(_seen, questions)), strict=True)
    outcome, *variables = questions
    values, *seen = [np.unique(np.hstack(each)) for each in zip(*blocks, strict=True)]
    if not sum(counts):
        raise ShiftkitError(f"No row with any weight has an answer to all of {listing(e.name for e in questions)}.")
    for question, own in zip(questions, [values, *seen], strict=True):
        if len(own) < 2:
            raise ShiftkitError(f'"{question.name}" has one value in the rows that are complete, and so shows nothing.')
    levels = outcome.levels
    if levels and len(values) > 2:
        raise ShiftkitError(
            f'The label "{outcome.name}" has {len(values)} levels, but a logistic regression takes two. Group them.'
        )
    event = None if len(values) > 2 else float(values[1])
    if levels and [level_key(levels[at]) for at in values] == ["1", "0"]:
        event = float(values[0])  # "Yes" is the event, wherever a category lists it.
    kept = [own[1:] if each.levels else None for each, own in zip(variables, seen, strict=True)]
    model = Model(outcome, variables, kept, event)
    n_terms = len(model.terms)
    if n_terms > _MOST_TERMS or n_terms >= sum(counts):
        raise ShiftkitError(
            f"The regression has {counted(n_terms, 'term')} and {counted(sum(counts), 'complete row')}. It takes "
            f"fewer terms than rows, and at most {_MOST_TERMS}. Use fewer variables, or group their levels."
        )
    references = {each.name: each.levels[own[0]] for each, own in zip(variables, seen, strict=True) if each.levels}
    return model, sum(counts), references


def _coefficients(analysis: Analysis, model: Model) -> Inference:
    (estimates,) = analysis.estimate([Coefficients(model, analysis.rows)])
    covariance = estimates.source.covariance
    if isinstance(covariance, ReplicateCovariance) and np.isnan(covariance.values).any():
        failed = int(np.isnan(covariance.values[:, 0]).sum())
        warn(
            f"The regression could not be fitted in {failed} of {counted(len(covariance.scales), 'replicate')}, "
            "as when a rare level loses its rows. The standard errors leave those out, and may be too small."
        )
    source, *others = estimates.inference.errors
    # As in R's survey, each term but the intercept costs a degree of freedom.
    degrees_of_freedom = source.degrees_of_freedom - (len(estimates) - 1)
    if estimates.too_few_units[0]:
        warn("The complete rows lie in too few clusters to show their variance, so there are no standard errors.")
        source = replace(source, variance=source.variance * np.nan)
    elif degrees_of_freedom[0] < 1:
        warn("The regression has too many terms for its clusters, so its standard errors are only a rough guide.")
    source = replace(source, degrees_of_freedom=degrees_of_freedom.clip(1))
    return replace(estimates.inference, errors=[source, *others])


def _frame(model: Model, coefficients: Inference, level: float) -> pd.DataFrame:
    low, high = coefficients.interval(level)
    columns = {
        "term": model.terms,
        "value": coefficients.value,
        "standard_error": coefficients.standard_error,
        "low": low,
        "high": high,
        "p_value": coefficients.p_value,
    }
    return pd.DataFrame(columns)


def _event(model: Model) -> str | None:
    if model.event is None:
        return None
    levels = model.outcome.levels
    return levels[int(model.event)] if levels else level_text(model.event)
