"""`regress`: weighted linear and logistic coefficients, with the standard errors that tables get."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import stdtr

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, listing, warn
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.evaluation.regression.model import Model, complete_rows, inverse
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.survey.figures import Figures
from shiftkit.evaluation.survey.questions import Question
from shiftkit.evaluation.survey.survey import Survey, Variance, columns_named, surveyed
from shiftkit.problem.problem import copied_column
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Names, Settings, takes
from shiftkit.targets.adjustment import beside
from shiftkit.targets.intervals import Linearised, Noise
from shiftkit.targets.target import Target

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
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Regression:
    """The coefficients of `y` on the variables in the target: linear, or logistic if `y` has two values.

    A category gets a term for each level but its first. Rows that lack any of the answers are left out, and counted.
    `tabulate` describes the other options.

    >>> regress({"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]}, "y", ["x"]).frame["value"].round(9).tolist()
    [1.0, 2.0]
    """
    table, label = _with_label(as_table(X, "the source"), y)
    if label in (names := columns_named(variables, table, "the variables")):
        raise ShiftkitError(f'The label "{label}" is among the variables too. Leave it out of them.')
    how = Variance(variance, replicate_count, replicate_weights, replicate_scale, level)
    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    with surveyed(table, [label, *names], label, target, weights, how, **shared, **settings) as survey:
        form = survey.questionnaire
        levels = form.as_levels([name for name in (label, *names) if form.holds_levels(name)])
        questions = [levels.get(name) or form.as_numbers(name) for name in (label, *names)]
        survey.weigh(questions)
        model, n_rows, references = _model(survey.rows, questions)
        if left_out := len(table) - n_rows:
            warn(f"Left out {counted(left_out, 'row')} of {len(table):,} without an answer to all, or without weight.")
        _warn_of_rare_levels(survey.rows, questions)
        estimates = _estimates(survey, model)
    frame = pd.DataFrame(
        [(term, *_line(each, level)) for term, each in zip(model.terms, estimates, strict=True)],
        columns=["term", "value", "standard_error", "low", "high", "p_value"],
    )
    recipe = recipe_of("regress", survey.problem, weights=survey.weights.name, **how.options())
    recipe["arguments"] = f"X, {label!r}, {names!r}, {recipe['target']['call']}"
    outcome = model.outcome.levels
    event = None if model.event is None else outcome[int(model.event)] if outcome else level_text(model.event)
    warnings = survey.problem.warnings
    return Regression(frame, label, event, references, n_rows, level, survey.method, survey.weights, recipe, warnings)


def _with_label(table: Table, y: Any) -> tuple[Table, str]:
    if y is None:
        raise ShiftkitError("A regression needs the label: give y, or the name of its column.")
    if name := copied_column(y, table):
        return table, name
    labels = per_row(y, table, "y")
    name = str(labels.name) if labels.name not in table.columns else f"{labels.name} (label)"
    return MemoryTable(table.load().assign(**{name: labels.to_numpy()}), table.name), name


def _seen(questions: Sequence[Question], block: Rows) -> tuple[int, list[Array]]:
    """The complete rows with any weight, the levels in them, and up to three values of each number."""
    used = complete_rows(questions, block) & (beside(block) > 0)
    return int(used.sum()), [pd.unique(each.read(block)[used])[: None if each.levels else 3] for each in questions]


def _units(questions: Sequence[Question], block: Rows) -> dict[str, set[int]]:
    """For each level of each variable, a few of the clusters, or else of the block's rows, that have it."""
    used, clusters = complete_rows(questions, block) & (beside(block) > 0), block.sampling.clusters
    units, found = (np.arange(len(block)) if clusters is None else clusters)[used], {}
    for each in questions[1:]:
        if levels := each.levels or ("0", "1") * each.is_binary:
            pairs = pd.DataFrame({"level": each.read(block)[used], "unit": units}).drop_duplicates()
            for at, own in pairs[pairs["level"].isin(range(len(levels)))].groupby("level")["unit"]:
                found[f"{each.name}={levels[int(at)]}"] = set(own[:_FEW_UNITS])
    return found


def _warn_of_rare_levels(rows: Rows, questions: Sequence[Question]) -> None:
    """A level's term is fitted to its own units, whose residuals then hide their noise: all of it, if there is one."""
    units = defaultdict[str, set[tuple[int, int]]](set)
    for at, block in enumerate(rows.each(partial(_units, questions))):
        for level, own in block.items():
            units[level] |= {(at * (rows.sampling.clusters is None), unit) for unit in own}
    if rare := [level for level, own in units.items() if len(own) < _FEW_UNITS]:
        noun = "rows" if rows.sampling.clusters is None else "clusters"
        warn(
            f"Fewer than {_FEW_UNITS} {noun} have {listing(rare, 4)}. The standard errors and p-values of "
            "terms that rest on them can be far too small. Merge such levels with others."
        )


def _model(rows: Rows, questions: Sequence[Question]) -> tuple[Model, int, dict[str, str]]:
    counts, blocks = zip(*rows.each(partial(_seen, questions)), strict=True)
    (outcome, *variables), (values, *seen) = questions, [np.unique(np.hstack(e)) for e in zip(*blocks, strict=True)]
    if not sum(counts):
        raise ShiftkitError(f"No row with any weight has an answer to all of {listing(e.name for e in questions)}.")
    for question, own in zip(questions, [values, *seen], strict=True):
        if len(own) < 2:
            raise ShiftkitError(f'"{question.name}" has one value in the rows that are complete, and so shows nothing.')
    if (levels := outcome.levels) and len(values) > 2:
        raise ShiftkitError(
            f'The label "{outcome.name}" has {len(values)} levels, but a logistic regression takes two. Group them.'
        )
    event = None if len(values) > 2 else float(values[1])
    if levels and [level_key(levels[at]) for at in values] == ["1", "0"]:
        event = float(values[0])  # "Yes" is the event, wherever a category lists it.
    kept = [own[1:] if each.levels else None for each, own in zip(variables, seen, strict=True)]
    model = Model(outcome, variables, kept, event)
    if (n_terms := len(model.terms)) > _MOST_TERMS or n_terms >= sum(counts):
        raise ShiftkitError(
            f"The regression has {counted(n_terms, 'term')} and {counted(sum(counts), 'complete row')}. It takes "
            f"fewer terms than rows, and at most {_MOST_TERMS}. Use fewer variables, or group their levels."
        )
    references = {each.name: each.levels[own[0]] for each, own in zip(variables, seen, strict=True) if each.levels}
    return model, sum(counts), references


def _estimates(survey: Survey, model: Model) -> list[Linearised]:
    coefficients, unpivot = model.fit(survey.rows), model.unpivot
    count = len(coefficients)
    slopes = np.vstack([np.zeros(count), inverse(model.information(survey.rows, coefficients)) @ unpivot.T])
    (linearisation,) = survey.linearised(partial(model.scores, coefficients), [np.eye(count + 1, 1)])
    if replicated := survey.replicated(partial(model.refit, coefficients)):
        replicated = replicated._replace(values=replicated.values @ unpivot.T)
        if failed := int(np.isnan(replicated.values[:, 0]).sum()):
            warn(
                f"The regression could not be fitted in {failed} of {counted(len(replicated.scales), 'replicate')}, "
                "as when a rare level loses its rows. The standard errors leave those out, and may be too small."
            )
    none, unknown = np.zeros(count), np.full(count, np.nan)
    figures = Figures(linearisation, replicated, unpivot @ coefficients, slopes, none, none.astype(int), unknown)
    # As in R's survey, each term but the intercept costs a degree of freedom.
    freedom, unseen = (each[0] for each in figures.freedom)
    if unseen:
        warn("The complete rows lie in too few clusters to show their noise, so there are no standard errors.")
    elif (freedom := freedom - (count - 1)) < 1:
        warn("The regression has too many terms for its clusters, so its standard errors are only a rough guide.")
    return [
        Linearised(each.value, [Noise(each.noises[0].variance, max(freedom, 1)), *each.noises[1:]], each.bias)
        for each in figures.each()
    ]


def _line(estimate: Linearised, level: float) -> tuple[float, ...]:
    error = estimate.standard_error
    size = abs(estimate.value) / error if error else np.nan
    return estimate.value, error, *estimate.interval(level), 2 * float(stdtr(estimate.degrees_of_freedom, -size))
