"""`monitor`: a model's metrics in each period or segment of new rows, before their labels arrive."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, collecting, listing, warn
from shiftkit.data.levels import factorize, level_text, match_levels
from shiftkit.data.missing import blanked_table, read_codes
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table, as_table, per_row
from shiftkit.evaluation.estimation.estimate import estimated, source_table, unshared, weights_for_estimates
from shiftkit.evaluation.estimation.statistics import ModelMetric, Scored
from shiftkit.evaluation.metrics import Metric, metric_of
from shiftkit.evaluation.monitoring.periods import Period, column_of_periods, periods_of
from shiftkit.evaluation.monitoring.result import COLUMNS, Monitoring
from shiftkit.evaluation.outputs import Logged, Scorer, scorer_of
from shiftkit.parallel.tasks import run
from shiftkit.problem.columns import named
from shiftkit.problem.parts import held_source
from shiftkit.problem.problem import posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.shifts.balance import MISSING_LEVEL
from shiftkit.targets.combined import is_blank
from shiftkit.targets.sample import Sample
from shiftkit.weighing.result import Weights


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
    floor: float | Mapping[str, float] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    level: float = 0.95,
    weights: Any = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[Settings],
) -> Monitoring:
    """Estimate a model's `metrics` for each value of the column `by` of the new rows.

    `X` and `y` are labelled rows that the model was not trained on. A column of dates is cut by `every`: day, week
    or month. Where the new rows have the label's column, the labels that have arrived are used. `floor` is the
    worst that the metric may be, or one for each by name. `estimate` describes the other options.
    """
    table, new = source_table(X, predictions, y), as_table(new_rows, "the new rows")
    asked = list(metrics) if isinstance(metrics, list | tuple) and metrics else [metrics or None]
    blanked = blanked_table(new, read_codes(settings.get("missing")))
    column, dates = column_of_periods(by, blanked), settings.get("dates")
    reserved = [match_column(str(column.name), table.columns), *unshared(predictions, table, new.columns)]
    if isinstance(dates, Mapping):
        settings["dates"] = {name: form for name, form in dates.items() if name != column.name}
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "random_state": random_state,
        "n_jobs": n_jobs,
        **settings,
    }
    with posed(table, y, Sample(new, partial=True), weights, reserved, **shared) as problem:
        table, changed = held_source(problem, table)
        labels, rows = problem.outcome(per_row(y, table, "y")), blanked_table(table, problem.missing)
        pattern = dates.get(column.name) if isinstance(dates, Mapping) else None
        periods = periods_of(blanked, column, every, pattern, match_column(str(labels.name), new.columns), problem.seed)
        scorer = scorer_of(X, rows, labels, asked, model, predictions, threshold=threshold, positive=positive)
        _warn_of_unused(scorer, new)
        chosen = _by_name(map(scorer.metric, asked))
        floors, shared = _floors(floor, chosen), shared | changed | {"random_state": problem.seed}
        if segments := None if every or pattern else _segments(rows, str(column.name), list(periods)):
            reserved = reserved[1:]
            shared["categorical"] = [*named(settings.get("categorical"), table), segments]
            shared["columns"] = shared.get("columns") and [*named(shared["columns"], table), segments]
        job = _Job(
            table, y, weights, reserved, shared, scorer, list(chosen.values()), level, str(labels.name), segments
        )
        tasks = [partial(job.period, period) for period in periods.values()]
        lines, where, last = [], defaultdict(list), None
        for name, (own, messages, weighed) in zip(periods, run(tasks, n_jobs, "Monitoring"), strict=True):
            lines += [{"period": name, **line} for line in own]
            if weighed and not (last and name == MISSING_LEVEL):
                last = weighed, name
            for message in messages:
                where[message].append(name)
        if last is None:
            raise ShiftkitError(lines[0]["error"])
        for message, names in where.items():
            warn(message if len(names) == len(periods) else f"In {listing(names, 4)}: {message}")
    recipe = recipe_of(
        "monitor", problem, by=str(column.name), every=every, metrics=list(chosen), floor=floors or None,
        threshold=threshold, positive=positive, level=None if level == 0.95 else level, weights=last[0].name,
        **scorer.recipe(),
    )  # fmt: skip
    recipe["arguments"] = "X, y, new_rows"
    frame, classes = pd.DataFrame(lines, columns=list(COLUMNS)), scorer.classes
    positive = None if classes is None or scorer.positive is None else level_text(classes[scorer.positive])
    return Monitoring(frame, chosen, floors, level, *last, recipe, problem.warnings, positive, threshold)


def _warn_of_unused(scorer: Scorer, new: Table) -> None:
    lacking = [name for name in scorer.columns if not match_column(name, new.columns)]
    if lacking or (isinstance(scorer, Logged) and not scorer.columns):
        why = f"The new rows lack {listing(lacking)}" if lacking else "The predictions were not given by name"
        warn(f"{why}, so the model's output in the new rows is unknown, and only the source's is used.")


def _segments(source: Table, by: str, periods: list[str]) -> str | None:
    """The source's column, if it has rows of every one of these segments. It can have none of a later period."""
    name = match_column(by, source.columns)
    if name is None:
        return None
    names = [period for period in periods if period != MISSING_LEVEL]
    known = match_levels(names, factorize(source.column(name))[1], merge=True)[:-1] >= 0
    if known.sum() > 1 and not known.all():
        warn(
            f'The source has no rows of {listing(np.array(names)[~known], 4)} in "{name}", so that column is no '
            "feature: the estimates take the label to behave alike in all its values."
        )
    return name if known.all() and len(names) > 1 else None


def _by_name(metrics: Iterable[Metric]) -> dict[str, Metric]:
    """Functions that share a name, as lambdas do, are numbered."""
    chosen: dict[str, Metric] = {}
    for number, metric in enumerate(metrics, 1):
        name = metric.name if chosen.get(metric.name, metric) is metric else f"{metric.name} {number}"
        chosen[name] = metric if name == metric.name else replace(metric, name=name)
    return chosen


def _floors(floor: float | Mapping[str, float] | None, metrics: Mapping[str, Metric]) -> dict[str, float]:
    if floor is None:
        return {}
    names = list(metrics)
    if not isinstance(floor, Mapping):
        if len(names) > 1:
            raise ShiftkitError(
                f"Say which metric the floor is for, as in --floor {names[0]}={floor} (a dict in Python)."
            )
        floor = {names[0]: floor}
    floors = {name if name in names else metric_of(name).name: float(value) for name, value in floor.items()}
    if strangers := set(floors) - set(names):
        raise ShiftkitError(f"There is a floor for {listing(sorted(strangers))}, but the metrics are {listing(names)}.")
    for name, value in floors.items():
        least, most = metrics[name].limits
        if not least <= value <= most:
            raise ShiftkitError(f"The floor of {name} must be between {least:g} and {most:g}, not {value:g}.")
    return floors


@dataclass
class _Job:
    """What all periods share."""

    source: Table
    y: Any
    weights: Any
    reserved: list[Any]
    settings: dict[str, Any]
    scorer: Scorer
    metrics: list[Metric]
    level: float
    label: str
    segments: str | None
    """The column that tells the periods apart, if it is a feature."""

    def period(self, period: Period) -> tuple[list[dict[str, Any]], list[str], Weights | None]:
        """A line for each metric, the warnings and the weights. One period's failure does not cost the others."""
        rows, weights, size = period
        arrived = match_column(self.label, rows.columns)
        classes = () if self.scorer.classes is None else self.scorer.classes
        labels = arrived if arrived and not is_blank(rows.column(arrived), lambda: classes).all() else None
        target = Sample(rows, weights, partial=True, labels=labels)
        lines = [{"metric": m.name, "rows": size, "labelled": 0, "shifted": [], "error": ""} for m in self.metrics]
        with collecting(quiet=True) as messages:
            try:
                with posed(self.source, self.y, target, self.weights, self.reserved, **self.settings) as problem:
                    scored = Scored(self.scorer, weights_for_estimates(problem, self.level))
            except ShiftkitError as error:
                return [line | {"error": str(error)} for line in lines], [*messages, str(error)], None
            for line, metric in zip(lines, self.metrics, strict=True):
                moved = [name for name in scored.weights.shifted if name != self.segments]
                line |= {"uncovered": scored.weights.uncovered, "shifted": moved}
                try:
                    line |= self._figures(ModelMetric(scored, metric))
                except ShiftkitError as error:
                    warn(str(error))
                    line["error"] = str(error)
        return lines, messages, scored.weights

    def _figures(self, statistic: ModelMetric) -> dict[str, Any]:
        result, observed = estimated(statistic, statistic.scored.weights, self.level, self.label, self.scorer), np.nan
        if result.unseen:
            warn(f"The model also uses {listing(result.unseen, 4)}, whose shift is not corrected.")
        with suppress(ShiftkitError):  # A few labels may all be of one class.
            observed = statistic.observed()
        names = "value", "low", "high", "plausible_low", "plausible_high", "labelled", "observed", "source"
        figures = result.value, result.low, result.high, *result.plausible, result.labelled, observed, result.unweighted
        return dict(zip(names, figures, strict=True))
