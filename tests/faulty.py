"""For each conformance check, a plugin with the fault that it should catch."""

import os
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from shiftkit.plugin import Combiner, Learner, Metric, Range, WeightEstimator


class Sound(WeightEstimator):
    def fit(self, shift):
        means = [rows.weights @ rows.X / len(rows) for rows in (shift.source, shift.target)]
        self.slopes_ = means[1] - means[0]

    def importance(self, rows):
        return np.exp(rows.X @ self.slopes_)


def after_fit(action):
    class Faulty(Sound):
        def fit(self, shift):
            super().fit(shift)
            action(self, shift)

    return Faulty()


def returning(change):
    class Faulty(Sound):
        def importance(self, rows):
            return change(super().importance(rows))

    return Faulty()


def declaring(**attributes):
    return type("Faulty", (Sound,), attributes)()


class Converts(Sound):
    def __init__(self, widths=(1, 2)):
        self.widths = list(widths)


@dataclass
class OutOfRange(Sound):
    width: Annotated[float, Range(above=0)] = 0.0


@dataclass
class Overwrites(Sound):
    width: float | None = None

    def fit(self, shift):
        super().fit(shift)
        self.width = 1.0


class IgnoresWeights(Sound):
    def fit(self, shift):
        self.slopes_ = shift.target.X.mean(axis=0) - shift.source.X.mean(axis=0)


class Helper:
    pass


def weight_estimators():
    home = os.getpid()
    return {
        "constructor": Converts(),
        "declarations": declaring(targets=("rows",)),
        "options": OutOfRange(),
        "valid-weights": returning(lambda w: w - 1),
        "same-seed": returning(lambda w: w + np.random.default_rng().random()),
        "direction": returning(lambda w: 1 / w),
        "design-weights": IgnoresWeights(),
        "always-equal": declaring(always_equal=True),
        "reads-label": declaring(reads_label=True),
        "weighs-new-rows": returning(lambda w: w / w.mean()),
        "streams": declaring(streams=True),
        "options-kept": Overwrites(),
        "describe": declaring(describe=lambda self: "fine"),
        "inputs-untouched": after_fit(lambda self, shift: shift.target.weights.sort()),
        "read-only": after_fit(lambda self, shift: np.multiply(shift.source.weights, 1, out=shift.source.weights)),
        "no-side-effects": after_fit(lambda self, shift: print("fitted")),
        "worker": returning(lambda w: w + (os.getpid() != home)),
        "save-and-load": after_fit(lambda self, shift: setattr(self, "helper_", Helper())),
    }


class Deaf(Ridge):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)


def building(estimator):
    class Faulty(Learner):
        tasks = ("regression",)

        def build(self, task, seed):
            return estimator

    return Faulty()


def learners():
    return {
        "tasks": building(KNeighborsRegressor()),
        "learns": building(DummyRegressor()),
        "follows-weights": building(Deaf()),
    }


def combining(power=1, predict=lambda model, X, importance: model.predict(X)):
    class Faulty(Combiner):
        def fit(self, training):
            self.model_ = training.fit(training.importance**power)

        def predict(self, X, importance):
            return predict(self.model_, X, importance)

    return Faulty()


def combiners():
    return {
        "valid-predictions": combining(predict=lambda model, X, _: 2 * model.predict(X)),
        "uses-weights": combining(power=0),
        "needs-importance": combining(predict=lambda model, X, importance: model.predict(X)[: importance.size]),
        "any-features": combining(predict=lambda model, X, _: model.predict(X[:, :])),
    }


def error_rate(truth, predicted, sample_weight):
    return np.average(truth != predicted, weights=sample_weight)


def measuring(function, **declared):
    return Metric(function, **{"needs": "classes", "greater_is_better": False} | declared)


def metrics():
    home = os.getpid()

    def doubles_the_weights(truth, predicted, sample_weight):
        sample_weight *= 2
        return error_rate(truth, predicted, sample_weight)

    return {
        "metric-declared": Metric(error_rate),
        "metric-value": measuring(error_rate, limits=(0, 0.5)),
        "metric-weights": measuring(lambda truth, predicted, sample_weight: np.mean(truth != predicted)),
        "metric-direction": measuring(error_rate, greater_is_better=True),
        "metric-conduct": measuring(doubles_the_weights),
        "metric-worker": measuring(lambda truth, predicted, sample_weight: os.getpid() != home),
    }
