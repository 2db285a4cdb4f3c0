"""`monitor`: a model's metrics in each period of new rows, before and after their labels arrive."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, Unpack

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.designs import read_sampling
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table, per_row
from shiftkit.evaluation.estimation.estimate import source_table, unshared
from shiftkit.evaluation.monitoring.floors import floors_of
from shiftkit.evaluation.monitoring.judging import Judge, Judged
from shiftkit.evaluation.monitoring.lines import frame_of, place_of, some
from shiftkit.evaluation.monitoring.memory import follow_one_another, remember, times_of
from shiftkit.evaluation.monitoring.news import Baseline, baseline_of, mark_contradictions, mark_falls
from shiftkit.evaluation.monitoring.parts import (
    NewRows,
    Part,
    Segment,
    feature_among_periods,
    parts_of,
    rows_of_segment,
)
from shiftkit.evaluation.monitoring.periods import column_of_periods, periods_of
from shiftkit.evaluation.monitoring.result import Monitoring
from shiftkit.evaluation.outputs import Logged, Scorer, scorer_of
from shiftkit.evaluation.outputs.choosing import metrics_of, several
from shiftkit.problem.columns import named
from shiftkit.problem.parts import held_source
from shiftkit.problem.preparation import Preparation
from shiftkit.problem.problem import posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.shifts.balance import MISSING_LEVEL
from shiftkit.strategies.specs import spec_of


@takes(Settings)
def monitor(
    X: Any,
    y: Any,
    new_rows: Any,
    by: Any,
    *,
    predictions: Any = None,
    model: Any = None,
    metrics: Any = None,
    every: str | None = None,
    segments: Any = None,
    memory: bool | None = None,
    floor: float | Mapping[str, float] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    level: float = 0.95,
    weights: Any = "auto",
    outcome_model: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Monitoring:
    """Estimate a model's metrics in each period of new rows, with whatever labels have arrived.

    Parameters
    ----------
    X : table
        The source: labelled rows that the model was not trained on, such as its test set.
    y : str or array
        Their label. The new rows may have a column of the same name, blank where a label has not arrived.
    new_rows : table or Sample
        The rows that the model has scored since. As a `Sample`, they may have `weights`, `strata`, `clusters`,
        and `labels` under another name.
    by : str or array
        The date or period of each new row.
    predictions : str or list of str, optional
        The column in which the model's output was logged, or one for each class.
    model : estimator, optional
        The fitted model, in place of `predictions`.
    metrics : str, function, Metric or a list of them, optional
        Left out, mse for amounts, brier for probabilities, auc for other scores, and accuracy for classes.
    every : {"day", "week", "month"}, optional
        How dates are cut. Left out, by month.
    segments : str, array or list of str, optional
        Each value of these columns gets its own lines within each period.
    memory : bool, optional
        Whether what the labels of one period show is carried into later ones. Left out, it is if the periods read
        as times (dates, months, quarters, "week 3") or were cut from dates.
    floor : float or dict, optional
        The worst that the metric may be, or that each may be, by name. See `Monitoring.breaches`.
    threshold : float, optional
        A score above it predicts the positive class.
    positive : optional
        The class that scores, precision and recall are for. Left out, the later of two in sorted order.
    level : float, default 0.95
        Of the intervals, and of the test of whether a figure fell.

    Returns
    -------
    Monitoring

    Examples
    --------
    >>> import shiftkit
    >>> tested = {"score": [0.2, 0.4, 0.6, 0.8] * 10, "late": [0, 0, 1, 1] * 9 + [1, 1, 0, 0]}
    >>> log = {"score": tested["score"], "late": [0, 0, 1, 1] * 5 + [1, 0, 1, 0] * 5, "week": [1] * 20 + [2] * 20}
    >>> watched = shiftkit.monitor(tested, "late", log, "week", predictions="score", metrics="accuracy")
    >>> watched.frame["value"].round(2).tolist()
    [1.0, 0.5]
    """
    table = source_table(X, predictions, y)
    new = NewRows.of(new_rows, segments)
    new_table = Preparation.of(settings).table(new.table, new.design_columns)
    column = column_of_periods(_one_column(by, new_table), new_table)
    by_name = str(column.name)
    if by_name in new.segments:
        raise ShiftkitError(f'"{by_name}" gives the periods, so it cannot give their segments too.')
    date_format, settings["dates"] = _split_dates(settings.get("dates"), by_name)

    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    shared |= settings
    reserved = unshared(predictions, table, new_table.columns)
    by_in_source = list(filter(None, [match_column(by_name, table.columns)]))
    with posed(table, y, new.as_sample(), weights, [*by_in_source, *reserved], **shared) as problem:
        table, changed = held_source(problem, table)
        shared |= changed | {"random_state": problem.seed}
        source = problem.prepared(table)
        labels = problem.outcome(per_row(y, table, "y"))
        asked = several(metrics)
        scorer = scorer_of(X, source, labels, asked, model, predictions, threshold=threshold, positive=positive)
        _warn_of_unused(scorer, new_table)
        chosen = metrics_of(scorer, asked)
        floors = floors_of(floor, chosen)

        label_column = new.label_column(scorer.label)
        periods = periods_of(new_table, column, every, date_format, label_column, problem.seed)
        parts = parts_of(periods, new, source)
        is_cut = bool(every or date_format)
        by_feature = None if is_cut else feature_among_periods(source, by_name, list(periods))
        if by_feature is None:
            reserved += by_in_source
        groups = [*filter(None, [by_feature]), *_segments_in(source, new.segments)]
        shared = _with_categories(shared, groups, table)

        judge = Judge(
            source=table,
            y=y,
            weights=weights,
            reserved=reserved,
            settings=shared,
            scorer=scorer,
            metrics=list(chosen.values()),
            level=level,
            outcome_model=outcome_model,
            label_column=label_column,
            by_feature=by_feature,
        )
        judged = judge.all_of(parts, n_jobs)
        lines = [line for each in judged for line in each.lines]
        _set_baselines(judge, source, parts, judged)
        _warn_of_each(parts, judged)
        mark_contradictions(lines)

    in_time = bool(memory) or (by_feature is None and follow_one_another(list(periods)))
    times = times_of(list(periods))
    if in_time and (memory is None or memory):
        remember(lines, times, chosen, level)
    mark_falls(lines, chosen, level)

    weighed = {part.period: each.weights for part, each in zip(parts, judged, strict=True) if each.weights}
    if not weighed:
        raise ShiftkitError(lines[0].error)
    last = [*weighed, *(name for name in weighed if name in times and name != MISSING_LEVEL)][-1]
    recipe = recipe_of(
        "monitor",
        problem,
        by=by_name,
        every=every,
        segments=list(new.segments) or None,
        memory=memory,
        metrics=list(chosen) if all(isinstance(each, str | None) for each in asked) else "(array)",
        model=None if model is None else "(array)",
        floor=floors or None,
        threshold=threshold,
        positive=positive,
        level=None if level == 0.95 else level,
        weights=spec_of(weights),
        **scorer.recipe(),
    )
    if outcome_model != "auto":
        recipe["options"]["outcome_model"] = None if outcome_model is None else spec_of(outcome_model)
    recipe["arguments"] = f"X, y, {new.written}"
    if date_format:
        recipe["options"]["dates"] = {**recipe["options"].get("dates", {}), by_name: date_format}
    return Monitoring(
        frame=frame_of(lines),
        metrics=chosen,
        floors=floors,
        level=level,
        weights=weighed[last],
        last=last,
        recipe=recipe,
        warnings=problem.warnings,
        positive=scorer.positive_name,
        threshold=scorer.threshold,
        in_time=in_time,
        _worst_first=sorted(range(len(lines)), key=lambda at: -lines[at].severity),
        _explainers={part.period: partial(judge.explanation, part) for part in parts if part.segment is None},
    )


def _one_column(by: Any, rows: Table) -> Any:
    if not (isinstance(by, list | tuple) and len(by) != len(rows) and all(isinstance(name, str) for name in by)):
        return by
    if len(by) != 1:
        raise ShiftkitError(f"The periods come from one column. Give any others as {flag('segments')}.")
    return by[0]


def _split_dates(dates: Any, by: str) -> tuple[str | None, Any]:
    """The format of the periods' dates, if it is given, and the option for the other columns."""
    if not isinstance(dates, Mapping):
        return None, dates
    own = [name for name in dates if match_column(name, [by])]
    others = {name: form for name, form in dates.items() if name not in own}
    return (dates[own[0]] if own else None), others


def _segments_in(source: Table, segments: Sequence[str]) -> list[str]:
    for name in segments:
        if not match_column(name, source.columns):
            warn(
                f'The source has no column "{name}". Until labels arrive, its segments differ only by their '
                "features, and each is held against the whole source."
            )
    return [found for name in segments if (found := match_column(name, source.columns))]


def _with_categories(settings: Mapping[str, Any], groups: Sequence[str], source: Table) -> dict[str, Any]:
    """A column that tells the lines apart is a feature and a category, so that each is judged by rows of its kind."""
    changed = dict(settings)
    if groups:
        changed["categorical"] = [*named(settings.get("categorical"), source), *groups]
        if settings.get("columns"):
            changed["columns"] = [*named(settings["columns"], source), *groups]
    return changed


def _warn_of_unused(scorer: Scorer, new: Table) -> None:
    if lacking := [name for name in scorer.columns if not match_column(name, new.columns)]:
        why = f"The new rows lack {listing(lacking)}"
    elif isinstance(scorer, Logged) and not scorer.columns:
        why = "The predictions were not given by name"
    else:
        return
    warn(f"{why}, so the model's output in the new rows is unknown, and only the source's is used.")


def _warn_of_each(parts: Sequence[Part], judged: Sequence[Judged]) -> None:
    """Each doubt once, with where it arose. Those that differ only in their numbers are told by the first."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for part, each in zip(parts, judged, strict=True):
        for message in each.warnings:
            without_numbers = re.sub(r'("[^"]*")|[0-9][0-9,.]*', r"\1", message)
            alike[without_numbers].setdefault(place_of(part.period, part.segment_name), message)

    every_period = {place_of(part.period, None) for part in parts}
    for messages in alike.values():
        first, *others = messages
        if len(set(messages.values())) > 1:
            warn(f"In {first}, and much the same in {some(others)}: {messages[first]}")
        elif every_period <= set(messages):
            warn(messages[first])
        else:
            warn(f"In {some(messages)}: {messages[first]}")


def _set_baselines(judge: Judge, source: Table, parts: Sequence[Part], judged: Sequence[Judged]) -> None:
    """Give each line the same figure in the source."""
    given = judge.settings.get
    sampling = read_sampling(judge.source, given("sample_weight"), given("strata"), given("clusters"), given("fpc"))

    @cache
    def baselines(segment: Segment | None) -> list[Baseline]:
        inside = None if segment is None else rows_of_segment(source, segment)
        return [baseline_of(metric, judge.scorer.source, sampling, inside) for metric in judge.metrics]

    for part, each in zip(parts, judged, strict=True):
        for line, baseline in zip(each.lines, baselines(part.segment), strict=True):
            line.source, line.source_error, line.spread = baseline
