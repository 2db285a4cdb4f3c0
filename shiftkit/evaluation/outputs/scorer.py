"""What a fitted model and its logged predictions have in common."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.labels import read_label
from shiftkit.data.levels import UNKNOWN, level_text
from shiftkit.data.tables import Table
from shiftkit.evaluation.metrics import METRICS, Metric, Outputs, metric_of, scikit_learn
from shiftkit.evaluation.metrics.lookup import with_guesses
from shiftkit.evaluation.metrics.metric import NEEDS
from shiftkit.evaluation.outputs.classes import Classes

AMOUNTS = ("amounts",)
PROBABILITIES = ("probabilities", "scores", "classes")
SCORES_AND_CLASSES = ("scores", "classes")
SCORES = ("scores",)
CLASSES = ("classes",)


class Scorer(ABC):
    """The model that is being judged."""

    gives: tuple[str, ...]
    """What a metric may need of it, from the most telling down."""
    columns: Sequence[str] = ()
    """Those that it reads, if they are known."""
    source: Outputs
    """Its outputs for the source's rows, with their truth."""

    def __init__(self, label: str, classes: Classes | None, threshold: Any, positive: Any) -> None:
        self.label = label
        self._classes = classes
        self.threshold = _checked_threshold(threshold)
        self.positive = self._position_of(positive)

    @property
    def classes(self) -> Array | None:
        """None for amounts."""
        return None if self._classes is None else self._classes.values

    @property
    def positive_name(self) -> str | None:
        if self.classes is None or self.positive is None:
            return None
        return level_text(self.classes[self.positive])

    def _position_of(self, positive: Any) -> int | None:
        if self._classes is None:
            if self.threshold is not None or positive is not None:
                raise ShiftkitError("A threshold and a positive class go with a classifier, and this predicts amounts.")
            return None
        if positive is not None:
            (position,) = self._classes.find([level_text(positive)])
            if position == UNKNOWN:
                raise ShiftkitError(f'The positive class "{positive}" is none of {listing(self._classes.values)}.')
            return int(position)
        if len(self._classes) == 2:
            return 1
        if self.threshold is not None:
            raise ShiftkitError(
                f"With over two classes, a threshold needs the class that it is for: {flag('positive')}."
            )
        return None

    @abstractmethod
    def outputs(self, table: Table) -> Outputs | None:
        """For other rows than the source's. None if they lack what it takes."""

    @abstractmethod
    def _outputs(self, table: Table) -> Outputs:
        """For rows that have what it takes."""

    def judge(self, table: Table) -> Outputs:
        """For further rows of the source, with their truth."""
        return self.judged(self._outputs(table), table.column(self.label))

    def judged(self, outputs: Outputs, labels: pd.Series) -> Outputs:
        """The outputs with their truth."""
        if self._classes is None:
            return replace(outputs, truth=read_label(labels, "regression"))
        return replace(outputs, truth=self._classes.marks(labels))

    def decided(self, values: Array, decisions: Array | None = None) -> Outputs:
        """The positive class above a threshold; else the model's own decisions; else the likeliest class."""
        outputs = Outputs(values, decisions, self.positive)
        if self.threshold is None and decisions is not None:
            return outputs
        return outputs.decided(self.threshold)

    def recipe(self) -> dict[str, Any]:
        """The arguments that would give it again, as far as they can be written down."""
        return {}

    def metric(self, given: Any) -> Metric:
        """The metric asked for, or else the usual one, with all that it left undeclared settled."""
        served = [name for name, metric in METRICS.items() if metric.needs in self.gives]
        metric = with_guesses(metric_of(served[0] if given is None else given), self.gives)
        if metric.needs in self.gives:
            return metric

        # scikit-learn computes its metrics from predicted classes too, as for the mean error of a rating.
        classes_can_serve = self.gives == CLASSES or (metric.needs == "amounts" and "classes" in self.gives)
        if classes_can_serve and scikit_learn.facts_of(metric.function):
            needed = NEEDS[str(metric.needs)]
            warn(f'The metric "{metric.name}" is meant for {needed}, but was given the predicted classes.')
            return replace(metric, needs="classes") if metric.needs == "amounts" else metric

        if "scores" in self.gives and metric.needs == "probabilities":
            hint = "It takes probabilities, and these scores are not all between 0 and 1."
        elif self.gives == SCORES and metric.needs == "classes":
            hint = f"Scores that are no probabilities need a {flag('threshold')}."
        else:
            hint = (
                f"It takes {NEEDS[str(metric.needs)]}, and the model gives {NEEDS[self.gives[0]]}. "
                f"For those there are: {listing(served, len(served))}."
            )
        raise ShiftkitError(f'This model has no metric "{metric.name}". {hint}')


def _checked_threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    if np.size(threshold) > 1:
        raise ShiftkitError(
            "Give one threshold here. For metrics at several, all from one fit, use shiftkit.thresholds(..., at=[...]) "
            "or the command shiftkit thresholds."
        )
    value = np.ravel(threshold).tolist()[0] if np.size(threshold) else threshold
    if not isinstance(value, numbers.Real) or math.isnan(value):
        raise ShiftkitError(f"The threshold must be a number, not {threshold!r}.")
    return float(value)
