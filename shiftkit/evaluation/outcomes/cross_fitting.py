"""The one outcome model: a learner fitted without each fold in turn, so that no row is predicted by its own label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, random_positions
from shiftkit.base.errors import LearnerError, ShiftkitError, blaming
from shiftkit.data.rows import Rows
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.forwarding import takes_weights
from shiftkit.learning.inputs import Inputs
from shiftkit.learning.predictor import Predictor, rows_of
from shiftkit.parallel.folds import cross_fit
from shiftkit.strategies.contracts import Learner
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import name_of, resolve

_FOLDS = 5  # The usual number.
_TRAINING_ROWS = 20_000  # A bound on cost.
_MOST_CLASSES = 3  # Of a 0/1 outcome's scores: yes, no, and outside the figure's base.


def outcome_learner(given: Any) -> Any:
    """From a learner's spec, an estimator, or "auto"."""
    if isinstance(given, str) and given == "auto":
        given = default_for("outcome-model")
    return resolve("learner", given)


@dataclass(frozen=True)
class CrossFitted:
    """Each prediction has one column, or one for each member if the estimator offers `predict_members(X)`."""

    inputs: Inputs
    models: Sequence[Predictor | float]
    """A number where a fold's outcome did not vary."""
    held_out: Matrix
    fold: Array

    @classmethod
    def fit(
        cls, learner: Any, rows: Rows, outcome: Vector, seed: int, *, X: Matrix | None = None, is_class: bool = False
    ) -> "CrossFitted":
        """The outcome's expected value, from the rows' features or else from `X`.

        A class is 0 or 1, and is learnt under the design weights. An amount is not: they would only add variance.
        """
        task = _task(learner, is_class)
        classes = np.unique(outcome) if task == "classification" else None
        if classes is not None and len(classes) > _MOST_CLASSES:
            raise ShiftkitError(f'The outcome model "{name_of(learner)}" predicts classes, and this is an amount.')
        labels = outcome if classes is None else np.searchsorted(classes, outcome)
        data = TrainingData(rows, labels, task, None if classes is None else np.arange(len(classes)), seed, False)
        trainer, inputs = data.trainer(learner)
        weights = rows.weights
        if not (is_class and takes_weights(trainer.estimator)):
            weights = (weights > 0).astype(np.float64)
        strata = outcome if is_class else None
        fold = deal_folds(len(rows), _FOLDS, seed, strata, clusters=rows.sampling.units.clip(0))
        work = partial(_fit_without, data, learner, inputs.of(rows) if X is None else X, outcome, weights, classes)
        ((models, _),) = cross_fit([work], fold, rows.n_jobs, "Modelling the outcome", threads=True)
        parts = [held_out for _, held_out in models]
        width = max(part.shape[1] for part in parts)
        held_out = np.empty((len(rows), width))
        for number, part in zip(np.unique(fold), parts, strict=True):
            held_out[fold == number] = part
        return cls(inputs, [model for model, _ in models], held_out, fold)

    def predict(self, X: Any) -> Matrix:
        """For other rows: the mean of the folds' models."""
        result = np.zeros((len(X), self.held_out.shape[1]))
        for model in self.models:
            result += _predictions(model, X) / len(self.models)
        return result


def _task(learner: Any, is_class: bool) -> str:
    if not isinstance(learner, Learner):
        return "classification" if hasattr(learner, "__sklearn_tags__") and is_classifier(learner) else "regression"
    wanted = "classification" if is_class else "regression"
    return wanted if wanted in learner.tasks else learner.tasks[0]


def _fit_without(
    data: TrainingData, learner: Any, X: Any, outcome: Vector, weights: Vector, classes: Array | None, held: Array
) -> tuple[tuple[Predictor | float, Matrix], Array]:
    used = np.flatnonzero(~held & (weights > 0))
    used = used[random_positions(len(used), _TRAINING_ROWS, data.seed)]
    model: Predictor | float
    if len(used) and np.ptp(outcome[used]):
        # Each fold has its own seed, so that their forests together make one large one.
        trainer, _ = replace(data, seed=data.seed + int(held.argmax()) % 1000).trainer(learner)
        clusters = data.rows.sampling.clusters
        model = trainer.fit(rows_of(X, used), data.y[used], weights[used], None if clusters is None else clusters[used])
        model = _OfClasses(model.estimator, model.classes, classes) if classes is not None else model
    else:
        model = float(outcome[used[:1]].sum())
    return (model, _predictions(model, rows_of(X, held))), np.flatnonzero(held)


@dataclass
class _OfClasses(Predictor):
    values: Vector
    """What each class stands for."""

    def predict(self, X: Any) -> Array:
        return np.asarray(super().predict(X) @ self.values)


def _predictions(model: Predictor | float, X: Any) -> Matrix:
    if not isinstance(model, Predictor):
        return np.full((len(X), 1), model)
    if model.classes is None and hasattr(model.estimator, "predict_members"):
        with blaming(f"Predicting with the outcome model {type(model.estimator).__name__}", raises=LearnerError):
            predictions = np.asarray(model.estimator.predict_members(X), np.float64)
    else:
        predictions = model.predict(X)[:, None]
    if not np.isfinite(predictions).all():
        raise LearnerError(f"The outcome model {type(model.estimator).__name__} gave predictions that are not finite.")
    return predictions
