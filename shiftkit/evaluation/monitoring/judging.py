"""A model's metrics in one period or segment, by the path that `estimate` takes."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftkit.base.errors import ShiftkitError, collecting, listing, warn
from shiftkit.data.tables import Table
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.assessment import Assessment, assess
from shiftkit.evaluation.estimation.estimate import unseen_columns, weights_for_estimates
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget, ModelMetric
from shiftkit.evaluation.estimation.unseen import unseen_shift
from shiftkit.evaluation.explanation.result import Explanation
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring.lines import BeforeLabels, Line, Surprise
from shiftkit.evaluation.monitoring.parts import Part
from shiftkit.evaluation.outputs import Scorer
from shiftkit.parallel.tasks import one_thread, run
from shiftkit.problem.problem import posed
from shiftkit.targets.combined import CONTRADICTS
from shiftkit.targets.labelled import is_blank
from shiftkit.weighing.result import Weights


class Judged(NamedTuple):
    lines: list[Line]
    warnings: list[str]
    weights: Weights | None
    """Of a whole period, if it could be weighed."""


@dataclass(frozen=True, kw_only=True)
class Judge:
    """What all periods share."""

    source: Table
    y: Any
    weights: Any
    reserved: Sequence[Any]
    settings: Mapping[str, Any]
    scorer: Scorer
    metrics: Sequence[Metric]
    level: float
    outcome_model: Any
    label_column: str | None
    """That of the new rows."""
    by_feature: str | None
    """The column that tells the periods apart, if it is a feature."""
    fits: dict[Any, Any] = field(default_factory=dict)
    """The outcome models. They depend on the source alone, so those of the first part serve all."""

    def all_of(self, parts: Sequence[Part], n_jobs: int | None) -> list[Judged]:
        first = self._judged(parts[0])
        return [first, *run([partial(self._judged_apart, part) for part in parts[1:]], n_jobs, "Monitoring")]

    def explanation(self, part: Part, metric: Metric) -> Explanation:
        """The part is weighed again, which spares keeping every period's weights."""
        with one_thread(), collecting(quiet=True) as messages:
            model = self._in_target(part, has_labels=not self._blank_labels(part).all())
            quantity = ModelMetric(model, metric)
            return replace(Explanation.of(quantity, quantity.find()), warnings=messages)

    def _judged_apart(self, part: Part) -> Judged:
        """Any model that only this part needs is not kept."""
        return replace(self, fits=dict(self.fits))._judged(part)

    def _judged(self, part: Part) -> Judged:
        """One part's failure does not cost the others, nor one metric's."""
        lines = [Line(part.period, part.segment_name, metric.name, part.size) for metric in self.metrics]
        blank = self._blank_labels(part)
        weights = None
        with collecting(quiet=True) as messages:
            try:
                model = self._in_target(part, has_labels=not blank.all())
            except ShiftkitError as error:
                for line in lines:
                    line.error = str(error)
            else:
                weights = model.analysis.weights
                for line, metric in zip(lines, self.metrics, strict=True):
                    self._estimate(line, model, metric, part)
            if not blank.any() and len(blank) == part.size:
                self._make_exact(lines, part)

        errors = list(dict.fromkeys(line.error for line in lines if line.error))
        if part.segment is not None:
            return Judged(lines, errors, None)  # Any other doubt is its period's too, or shows in its interval.
        # Among many lines some would contradict the source by chance, so that test is made of all together.
        return Judged(lines, [message for message in messages if CONTRADICTS not in message] + errors, weights)

    def _blank_labels(self, part: Part) -> Any:
        if self.label_column is None:
            return np.ones(len(part.rows), bool)
        classes = () if self.scorer.classes is None else self.scorer.classes
        return is_blank(part.rows.column(self.label_column), lambda: classes)

    def _in_target(self, part: Part, *, has_labels: bool) -> ModelInTarget:
        target = part.as_sample(self.label_column if has_labels else None)
        with posed(self.source, self.y, target, self.weights, self.reserved, **self.settings) as problem:
            weights = weights_for_estimates(problem)
        analysis = Analysis.of(weights, level=self.level, outcome_model=self.outcome_model, fits=self.fits)
        if unseen := unseen_columns(weights, self.scorer):
            warn(f"The model also uses {listing(unseen, 4)}, whose shift is not corrected.")
        return ModelInTarget(self.scorer, analysis, weights.target.labelled)

    def _estimate(self, line: Line, model: ModelInTarget, metric: Metric, part: Part) -> None:
        weights = model.analysis.weights
        by_design = (self.by_feature, part.segment and part.segment.in_source)
        line.shifted = [name for name in weights.shifted if name not in by_design]
        line.uncovered = math.nan if weights.uncovered is None else weights.uncovered
        try:
            quantity = ModelMetric(model, metric)
            assessment = assess(quantity)
        except ShiftkitError as error:
            line.error = str(error)
            return
        line.value = assessment.ranges.value
        line.low, line.high = assessment.ranges.interval
        line.plausible_low, line.plausible_high = assessment.ranges.plausible
        line.labelled = assessment.n_labelled
        line.before_labels = _before_labels(assessment, weights)
        line.surprise = _surprise(assessment, line.before_labels)
        with suppress(ShiftkitError):  # A few labels may all be of one class.
            line.observed = quantity.observed()

    def _make_exact(self, lines: Sequence[Line], part: Part) -> None:
        """With every label in, the metric needs no estimate, nor any weights. Its range is that of the labels alone."""
        assert self.label_column is not None
        try:
            outputs = self.scorer.outputs(part.rows)
            weights = part.weights()
            if outputs is None or not weights.any():
                return
            outputs = self.scorer.judged(outputs, part.rows.column(self.label_column))
        except ShiftkitError:  # The estimate has met the same fault, and told it.
            return
        for line, metric in zip(lines, self.metrics, strict=True):
            try:
                line.observed = metric.value(outputs, weights / weights.sum())
            except ShiftkitError as error:
                line.error = line.error or f"All labels are in, but {metric.name} is only an estimate. {error}"
                continue
            line.value = line.observed
            line.labelled = part.size
            line.exact = True
            line.low = line.plausible_low = float(np.minimum(line.plausible_low, line.value))
            line.high = line.plausible_high = float(np.maximum(line.plausible_high, line.value))


def _before_labels(assessment: Assessment, weights: Weights) -> BeforeLabels:
    estimated = assessment.found.in_target
    of_source, *of_target = [error.variance for error in estimated.mean.errors] or [0.0]
    return BeforeLabels(
        value=estimated.mean.value,
        source_error=math.sqrt(of_source + estimated.mean.bias**2),
        target_error=math.sqrt(sum(of_target)),
        unseen=unseen_shift(weights, estimated),
    )


def _surprise(assessment: Assessment, before: BeforeLabels) -> Surprise | None:
    shown = assessment.shown
    if shown is None or not shown.standard_error > 0:
        return None
    lacking = assessment.selection.lacking if assessment.selection else 0.0
    # The filter takes errors to be normal, so those from a few labels are stretched to Student's width.
    error = shown.standard_error * shown.factor(0.95) / 1.96
    # As in `labelled_ranges`: what the labels show of their own part may have happened in the rest too.
    beyond = math.hypot(before.source_error, lacking * shown.value / 1.96) if lacking else 0.0
    return Surprise(value=(1 - lacking) * shown.value, standard_error=(1 - lacking) * error, beyond_labels=beyond)
