"""Any metric at each threshold, from one set of weights and one model of the label."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.evaluation.estimation.assessment import assess
from shiftkit.evaluation.estimation.model_metrics import ModelInTarget, ModelMetric
from shiftkit.evaluation.metrics import METRICS, Metric
from shiftkit.parallel.tasks import one_thread

COLUMNS = ("threshold", "metric", "value", "low", "high", "plausible_low", "plausible_high", "source", "flagged")


def positive_scores(model: ModelInTarget) -> tuple[Vector, Vector]:
    """The target's scores and weights: its own rows' if the model can score them, or the weighted source's."""
    positive = model.scorer.positive
    if model.target is None:
        return model.scorer.source.values[:, positive], model.analysis.weights.values
    return model.target.values[:, positive], model.rows.weights


def require_classes(metric: Metric) -> None:
    if metric.needs != "classes":
        raise ShiftkitError(
            f'The metric "{metric.name}" is the same at every threshold, since it takes {metric.needs}. '
            "Use estimate for it."
        )


@dataclass(frozen=True)
class Curves:
    model: ModelInTarget
    thresholds: Vector

    def metric(self, given: Any) -> Metric:
        metric = self.model.scorer.metric(given)
        require_classes(metric)
        return metric

    def of(self, metric: Metric) -> pd.DataFrame:
        """A line for each threshold. A metric that is undefined at some has no value there."""
        scores, weights = positive_scores(self.model)
        lines = []
        failures = []
        # Among so many tests of the same labels, some would raise a false alarm. `warn_once` makes one.
        with one_thread(), collecting(quiet=True):
            for threshold in self.thresholds.tolist():
                flagged = float(np.average(scores > threshold, weights=weights))
                line = {"threshold": threshold, "metric": metric.name, "flagged": flagged}
                try:
                    line |= self._figures(metric, threshold)
                except ShiftkitError as error:
                    failures.append(error)
                lines.append(line)
        if len(failures) == len(lines) and failures[0].__cause__:  # The metric's own function has failed.
            raise failures[0]
        return pd.DataFrame(lines, columns=list(COLUMNS))

    def warn_once(self) -> None:
        """Voice the doubts that `estimate` would have of one figure: the accuracy at the middle threshold."""
        self._figures(METRICS["accuracy"], float(np.median(self.thresholds)))

    def _figures(self, metric: Metric, threshold: float) -> dict[str, float]:
        assessment = assess(ModelMetric(self._decided_at(threshold), metric))
        ranges = assessment.ranges
        return {
            "value": ranges.value,
            "low": ranges.interval[0],
            "high": ranges.interval[1],
            "plausible_low": ranges.plausible[0],
            "plausible_high": ranges.plausible[1],
            "source": assessment.found.in_source,
        }

    def _decided_at(self, threshold: float) -> ModelInTarget:
        """The same rows with other decisions. They keep their probabilities, so that the curves are coherent."""
        scorer = copy.copy(self.model.scorer)
        scorer.threshold = threshold
        scorer.source = scorer.source.decided(threshold)
        decided = ModelInTarget(scorer, self.model.analysis, self.model.known)
        decided.target = None if self.model.target is None else self.model.target.decided(threshold)
        decided.labelled = self.model.labelled
        decided.probabilities = self.model.probabilities
        return decided
