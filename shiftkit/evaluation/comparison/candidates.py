"""The candidates of `compare`, weighed and cross-validated. One that fails does not cost the others their results."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.predictor import rows_of
from shiftkit.learning.training import Training
from shiftkit.parallel.folds import cross_fit
from shiftkit.parallel.tasks import run
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.strategies.contracts import Combiner
from shiftkit.strategies.specs import spec_of
from shiftkit.weighing.importance import fit_importance
from shiftkit.weighing.weigh import warn_of_spread

T = TypeVar("T")


@dataclass(eq=False)
class SharedWeights:
    """One weight estimator, fitted once for all its candidates."""

    given: Any
    weighing: Weighing | None = None
    importance: Vector | None = None
    error: str | None = None


@dataclass(eq=False)
class Candidate:
    weights: SharedWeights
    learner: Any
    combiner: Combiner
    error: str | None = None
    losses: Vector = field(default_factory=lambda: np.empty(0))

    @property
    def is_baseline(self) -> bool:
        weighing = self.weights.weighing
        return not self.combiner.uses_weights or bool(weighing and weighing.estimator.always_equal)

    def shuffled(self, seed: int) -> "Candidate":
        """The same candidate with weights of the same spread that mean nothing."""
        assert self.weights.importance is not None
        importance = np.random.default_rng(seed).permutation(self.weights.importance)
        return Candidate(replace(self.weights, importance=importance), self.learner, self.combiner)


def _attempt(work: Callable[[], T]) -> T | str:
    """A result, or why there is none."""
    try:
        return work()
    except ShiftkitError as error:
        return str(error)


def prepare(given: Any, problem: Problem) -> SharedWeights:
    try:
        return SharedWeights(given, problem.weighing(given))
    except ShiftkitError as error:
        return SharedWeights(given, error=str(error))


def _importance(weighing: Weighing) -> Vector:
    importance = fit_importance(weighing.estimator, weighing.target.shift)[1]
    warn_of_spread(importance, f'With "{spec_of(weighing.estimator)}": ')
    return importance


def weigh_all(candidates: list[Candidate], known: dict[str, Vector], n_jobs: int | None) -> None:
    pending, tasks = [], []
    for weights in dict.fromkeys(candidate.weights for candidate in candidates):
        if weighing := weights.weighing:
            weights.importance = known.get(spec_of(weighing.estimator)) if isinstance(weights.given, str) else None
            if weights.importance is None:
                pending.append(weights)
                tasks.append(partial(_attempt, partial(_importance, weighing)))
    for weights, outcome in zip(pending, run(tasks, n_jobs, "Weighing"), strict=True):
        weights.error, weights.importance = (outcome, None) if isinstance(outcome, str) else (None, outcome)


def _predict_fold(combiner: Combiner, training: Training, held: Array) -> tuple[str | None, Array]:
    """Why there are no predictions, if there are none, and the predictions."""
    fitted, importance = clone(combiner), training.importance[held] if combiner.needs_importance else None
    try:
        composing.fit_combiner(fitted, training.take(~held))
        return None, composing.combined(fitted, rows_of(training.X, held), importance, training.classes)
    except ShiftkitError as error:
        return str(error), training.truth[held] * np.nan


def cross_validate(candidates: list[Candidate], data: TrainingData, n_jobs: int | None) -> None:
    """Fill in each candidate's losses or error. An unweighted model is trained once, whatever its weights."""
    features: dict[str, Any] = {}
    shared: dict[Any, tuple[Training, list[Candidate]]] = {}
    for candidate in candidates:
        weights, combiner = candidate.weights, candidate.combiner
        try:
            if weights.weighing is None or weights.importance is None:
                raise ShiftkitError(weights.error)
            trainer, inputs = data.trainer(candidate.learner)
            composing.check_composition(weights.weighing, trainer, combiner)
        except ShiftkitError as error:
            candidate.error = str(error)
            continue
        if inputs.form not in features:
            features[inputs.form] = inputs.of(data.rows)
        training = data.training(features[inputs.form], trainer, weights.importance, weights.weighing.label_dependence)
        key = id(candidate.learner), id(combiner), weights if combiner.uses_weights else None
        shared.setdefault(key, (training, []))[1].append(candidate)
    if not shared:
        return
    fold = np.argmax(next(iter(shared.values()))[0].folds(), axis=0)
    works = [partial(_predict_fold, twins[0].combiner, training) for training, twins in shared.values()]
    done = cross_fit(works, fold, n_jobs, "Comparing")
    for (training, twins), (errors, predictions) in zip(shared.values(), done, strict=True):
        for candidate in twins:
            candidate.error, candidate.losses = next(filter(None, errors), None), training.loss(predictions)
