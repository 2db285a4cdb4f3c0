"""The candidates of `compare`, weighed and cross-validated. One that fails does not cost the others their results."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.rows import Rows
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.predictor import rows_of
from shiftkit.learning.promises import Promise
from shiftkit.learning.training import Training
from shiftkit.parallel.folds import cross_fit
from shiftkit.parallel.tasks import run
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.strategies.contracts import Combiner
from shiftkit.strategies.specs import spec_of
from shiftkit.weighing.importance import Importance
from shiftkit.weighing.procedure import Procedure
from shiftkit.weighing.result import Weights
from shiftkit.weighing.weigh import warn_of_spread

T = TypeVar("T")


@dataclass(eq=False)
class SharedWeights:
    """One weight estimator, fitted once for all its candidates."""

    given: Any
    weighing: Weighing | None = None
    importance: Vector | None = None
    function: Importance | None = None
    error: str | None = None


@dataclass(eq=False)
class Candidate:
    weights: SharedWeights
    learner: Any
    combiner: Combiner
    error: str | None = None
    outputs: Array = field(default_factory=lambda: np.empty(0))
    """Held-out predictions of the source's rows."""
    target_outputs: Array | None = None
    """The mean of the folds' predictions of the target's rows, if there is a correction to fit."""
    promise: Promise | None = None
    """The learner's own loss or constraint."""

    @property
    def is_single(self) -> bool:
        """Whether one fitted estimator makes all its predictions. A learner with a promise is never averaged."""
        return not self.combiner.needs_importance and (not self.combiner.averages or self.promise is not None)

    @property
    def is_baseline(self) -> bool:
        weighing = self.weights.weighing
        return not self.combiner.uses_weights or bool(weighing and weighing.estimator.always_equal)

    def shuffled(self, seed: int) -> "Candidate":
        """The same candidate with weights of the same spread that mean nothing."""
        assert self.weights.importance is not None
        importance = np.random.default_rng(seed).permutation(self.weights.importance)
        return Candidate(
            replace(self.weights, importance=importance), self.learner, self.combiner, promise=self.promise
        )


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


def _importance(procedure: Procedure, weighing: Weighing) -> tuple[Importance, Vector]:
    function, importance = procedure.fit(weighing.estimator, weighing.target.shift)
    warn_of_spread(importance, f'With "{spec_of(weighing.estimator)}": ')
    return function, importance


def weigh_all(candidates: list[Candidate], scoring: Weights, n_jobs: int | None) -> None:
    pending = []
    tasks = []
    for weights in dict.fromkeys(candidate.weights for candidate in candidates):
        if weights.weighing is None:
            continue
        if isinstance(weights.given, str) and spec_of(weights.weighing.estimator) == scoring.name:
            weights.function = scoring.function
            weights.importance = scoring.source_importance
        else:
            pending.append(weights)
            tasks.append(partial(_attempt, partial(_importance, scoring.procedure, weights.weighing)))
    for weights, outcome in zip(pending, run(tasks, n_jobs, "Weighing"), strict=True):
        if isinstance(outcome, str):
            weights.error = outcome
        else:
            weights.function, weights.importance = outcome


@dataclass
class _Trial:
    """What a task needs of a candidate."""

    combiner: Combiner
    importance: Vector
    dependence: bool | None
    target_importance: Vector | None

    def outputs(self, training: Training, held: Array, X: Any, target_X: Any) -> tuple[Array, Array | None]:
        """`training` is of the rows that are not held out, and `X` of those that are."""
        fitted = clone(self.combiner)
        classes = training.classes
        composing.fit_combiner(fitted, training.weighed(self.importance[~held], self.dependence))
        own = composing.combined(fitted, X, self.importance[held] if fitted.needs_importance else None, classes)
        return own, None if target_X is None else composing.combined(fitted, target_X, self.target_importance, classes)


def _try_fold(training: Training, trials: list[_Trial], target_X: Any, held: Array) -> tuple[list[Any], Array]:
    """One learner's candidates are one task, so that a model which several of them need is trained once.

    For each, an error or its predictions of the target; and the held-out predictions, side by side.
    """
    rest = training.take(~held)
    X = rows_of(training.X, held)
    failed = training.truth[held] * np.nan
    done = [_attempt(partial(trial.outputs, rest, held, X, target_X)) for trial in trials]
    own = [failed if isinstance(each, str) else each[0] for each in done]
    return [each if isinstance(each, str) else each[1] for each in done], np.stack(own, axis=1)


def cross_validate(candidates: list[Candidate], data: TrainingData, target: Rows | None, n_jobs: int | None) -> None:
    """Fill in each candidate's predictions or error. An unweighted model is trained once, whatever its weights."""
    features: dict[str, tuple[Any, Any]] = {}
    learners: dict[int, tuple[Training, Any, list[_Trial], list[Candidate]]] = {}
    for candidate in candidates:
        weights = candidate.weights
        combiner = candidate.combiner
        try:
            if weights.weighing is None or weights.importance is None or weights.function is None:
                raise ShiftkitError(weights.error)
            trainer, inputs = data.trainer(candidate.learner)
            composing.check_composition(weights.weighing, trainer, combiner)
            theirs = weights.function(target.table) if target is not None and combiner.needs_importance else None
        except ShiftkitError as error:
            candidate.error = str(error)
            continue
        if inputs.form not in features:
            features[inputs.form] = inputs.of(data.rows), None if target is None else inputs.of(target)
        X, target_X = features[inputs.form]
        training = data.training(X, trainer, weights.importance, None)
        *_, trials, members = learners.setdefault(id(candidate.learner), (training, target_X, [], []))
        trials.append(_Trial(combiner, weights.importance, weights.weighing.label_dependence, theirs))
        members.append(candidate)
    if not learners:
        return
    fold = np.argmax(next(iter(learners.values()))[0].folds(), axis=0)
    works = [partial(_try_fold, training, trials, target_X) for training, target_X, trials, _ in learners.values()]
    for (*_, members), (folds, outputs) in zip(
        learners.values(), cross_fit(works, fold, n_jobs, "Comparing"), strict=True
    ):
        for at, candidate in enumerate(members):
            others = [each[at] for each in folds]
            candidate.error = next((each for each in others if isinstance(each, str)), None)
            candidate.outputs = outputs[:, at]
            if target is not None and not candidate.error:
                candidate.target_outputs = np.mean(others, axis=0)
