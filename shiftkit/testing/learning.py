"""Checks of a learner and of a combiner."""

from dataclasses import replace

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.learning.forwarding import takes_weights
from shiftkit.learning.training import Training
from shiftkit.testing.checks import check, in_each_trial, require, same
from shiftkit.testing.trials import CombinerTrial, LearnerTrial, Trial


def _require_predictions(trial: Trial) -> None:
    training, result = trial.given(), trial.first[1]
    require(np.isfinite(result).all(), "Some predictions are NaN or infinite")
    if training.classes is not None:
        proper = result.min() >= -1e-6 and np.allclose(result.sum(axis=1), 1, atol=1e-4)
        require(proper, "The probabilities of the classes are negative, or do not add up to 1")


def _loss(training: Training, predictions: Array) -> float:
    return float(training.weights @ training.loss(predictions))


@check(
    "tasks",
    "Return from build(task, seed) an unfitted scikit-learn regressor or classifier, as the task says, whose fit "
    "takes sample_weight. List in `tasks` only those that it does.",
    basic=True,
)
@in_each_trial
def tasks(trial: LearnerTrial) -> None:
    require(takes_weights(trial.given().trainer.estimator), "The estimator's fit takes no sample_weight")
    _require_predictions(trial)


@check("learns", "See that fit reads the features and the label, and that the default options let it learn.")
@in_each_trial
def learns(trial: LearnerTrial) -> None:
    training = trial.given()
    constant = np.broadcast_to(np.average(training.truth, 0, training.weights), training.truth.shape)
    better = _loss(training, trial.first[1]) < 0.95 * _loss(training, constant)
    require(better, "On an easy problem it predicts no better than a constant")


@check("follows-weights", "Pass sample_weight on to the loss that fit minimises.")
@in_each_trial
def follows_weights(trial: LearnerTrial) -> None:
    """Each row comes twice, with either label, so that even a learner that interpolates must choose."""
    rows = trial.rows()
    twice = pd.concat([rows.assign(y=0), rows.assign(y=1)]).sort_index(kind="stable").reset_index(drop=True)
    means = []
    for favoured in (0, 1):
        result = trial.fit(trial.training(twice.assign(given=np.where(twice["y"] == favoured, 1.8, 0.2))))[1]
        means.append(result.reshape(len(result), -1)[:, -1].mean())
    require(
        means[1] - means[0] > 0.2,
        f"Moving the label's weighted mean from 0.1 to 0.9 moved predictions from {means[0]:.2f} to {means[1]:.2f}",
    )


@check(
    "valid-predictions",
    "Return from predict what the predictors of training.fit return: one finite value a row, or one column of "
    "probabilities a class.",
    basic=True,
)
@in_each_trial
def valid_predictions(trial: CombinerTrial) -> None:
    _require_predictions(trial)


@check(
    "uses-weights",
    "Train with training.importance, which is high where the target is dense. Set uses_weights = False if, and "
    "only if, the result never depends on it.",
)
@in_each_trial
def uses_weights(trial: CombinerTrial) -> None:
    training = trial.given()
    result, unweighted = trial.first[1], trial.fit(replace(training, importance=training.importance**0))[1]
    if not trial.component.uses_weights:
        require(same(result, unweighted), "It declares uses_weights = False, but the weights change its predictions")
    elif trial.setting == "regression":
        helps = _loss(training, result) < 0.99 * _loss(training, unweighted)
        require(helps, "Where weighting is sure to help, it does no better in the target with weights than without")


@check(
    "needs-importance",
    "Set needs_importance = True if, and only if, predict reads its second argument, which is otherwise None.",
)
@in_each_trial
def needs_importance(trial: CombinerTrial) -> None:
    combiner, result = trial.first
    try:
        manages = same(result, np.asarray(combiner.predict(trial.given().X, None)))
    except Exception:
        manages = False
    if combiner.needs_importance:
        require(not manages, "It declares needs_importance, but predicts the same without")
    else:
        require(manages, "It cannot predict the same without the importance of the new rows")


@check(
    "any-features",
    "Hand X to predictors as it is, and choose rows with training.take: for a user's own estimator X is a frame.",
)
@in_each_trial
def any_features(trial: CombinerTrial) -> None:
    training = trial.given()
    result = trial.fit(replace(training, X=pd.DataFrame(training.X).add_prefix("x")))[1]
    require(same(trial.first[1], result, 1e-4), "The same features as a frame give other predictions")


LEARNER_CHECKS = (learns, follows_weights)
COMBINER_CHECKS = (uses_weights, needs_importance, any_features)
