"""The rows on which candidates are judged: the weighted source, unless labelled target rows contradict it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, collecting, warn
from shiftkit.evaluation.comparison.candidates import Candidate
from shiftkit.evaluation.comparison.verdict import rare_classes
from shiftkit.learning.adapting import source_rows
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.known import Known
from shiftkit.learning.predicted import Predicted
from shiftkit.learning.recalibration import Recalibration
from shiftkit.variance.engine import mean_of
from shiftkit.variance.inference import Inference
from shiftkit.weighing.result import Weights


@dataclass
class Judge:
    """A candidate is judged as `fit` would deliver it, with any correction by what is `known` of the label."""

    data: TrainingData
    weights: Weights
    known: Known | None
    quantile: float | None = None
    """If every learner predicts the same one."""
    labelled: Predicted | None = None
    """The target's labelled rows, once they have taken the source's place."""
    notice: str = ""
    _losses: dict[Candidate, Vector] = field(default_factory=dict)

    @classmethod
    def of(cls, data: TrainingData, weights: Weights, known: Known | None, candidates: list[Candidate]) -> "Judge":
        """It finds each candidate's promise, which no correction may undo, and whose loss it goes by if it can."""
        for candidate in candidates:
            with suppress(ShiftkitError), collecting(quiet=True):  # Cross-validation will tell of either.
                candidate.promise = data.trainer(candidate.learner)[0].promise
        promises = list(dict.fromkeys(candidate.promise for candidate in candidates))
        for promise in promises:
            known = known and known.keeping(promise)
        quantiles = {promise.quantile if promise else None for promise in promises}
        judge = cls(data, weights, known, quantiles.pop() if len(quantiles) == 1 else None)
        for promise in promises:
            if promise and promise.is_loss and judge.quantile is None:
                warn(f"Candidates are ranked by their {judge.metric}, which is not the learner's {promise.text}.")
        return judge

    @property
    def metric(self) -> str:
        if self.quantile is not None:
            return f"pinball loss at {self.quantile:g}"
        return "mean squared error" if self.data.classes is None else "Brier score"

    def consult(self, candidates: list[Candidate]) -> None:
        """Hold what is known against the candidate that does best on the source."""
        if not self.known:
            return
        source, target = self._both(min(candidates, key=self.loss), self.known)
        _, contradictions = self.known.correct(source, target)
        for sentence in contradictions.values():
            warn(sentence)
        if "labels" in contradictions:
            self.labelled = target.take(target.is_labelled)
            self._losses = {}
            self.notice = (
                f"The label behaves otherwise in the target, so the losses are those of its {len(self.labelled):,} "
                "labelled rows, after a correction."
            )
        elif contradictions:
            self.notice = "The label behaves otherwise in the target. The losses assume that only its level differs."

    def qualified(self, sentence: str) -> str:
        """A verdict, with what its losses stand for. Labelled rows stand for the uncovered part of the target too."""
        uncovered = self.weights.uncovered_notice
        if uncovered and not self.labelled:
            uncovered += " The losses are those of the rest."
        return " ".join(filter(None, (self.notice, uncovered, sentence, self.weights.left_out_notice)))

    def rare_classes(self, candidate: Candidate) -> list[Any]:
        """Among the rows that are judged."""
        if self.data.classes is None:
            return []
        rows = self.labelled
        if rows:
            return rare_classes(self.data.classes, rows.truth, self.losses(candidate), rows.weights)
        truth = self.data.truth * (self.data.rows.weights > 0)[:, None]
        return rare_classes(self.data.classes, truth, self.losses(candidate), self.weights.values)

    def _both(self, candidate: Candidate, known: Known) -> tuple[Predicted, Predicted]:
        source = source_rows(self.data, np.arange(len(self.data.y)), self.weights.values, candidate.outputs)
        return source, known.target(source, candidate.target_outputs)

    def _source_losses(self, candidate: Candidate) -> Vector:
        outputs = candidate.outputs
        truth = self.data.truth
        if self.quantile is not None:
            return np.asarray((truth - outputs) * (self.quantile - (truth < outputs)))
        if self.known and candidate.promise is None:
            outputs = Recalibration.fit(outputs, truth, self.weights.values)(outputs)
        return np.asarray(((outputs - truth) ** 2).reshape(len(truth), -1).sum(axis=1))

    def losses(self, candidate: Candidate) -> Vector:
        if candidate not in self._losses:
            if self.known and self.labelled:
                self._losses[candidate] = self.known.cross_validated(*self._both(candidate, self.known)).losses
            else:
                self._losses[candidate] = self._source_losses(candidate)
        return self._losses[candidate]

    def loss(self, candidate: Candidate) -> float:
        weights = self.labelled.weights if self.labelled else self.weights.values
        return float(np.average(self.losses(candidate), weights=weights))

    def difference(self, candidate: Candidate, control: Candidate | None) -> Inference | None:
        if control is None or control.error:
            return None
        differences = self.losses(candidate) - self.losses(control)
        if self.labelled:
            return mean_of(differences, self.labelled.sampling, self.labelled.weights)
        return self.weights.mean(differences)
