"""A plugin put to work on one small problem, by the route that the core takes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.learning import composing
from shiftkit.learning.fitting import fit
from shiftkit.learning.training import Training
from shiftkit.problem.problem import Problem, estimator_for
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import resolve
from shiftkit.targets.moments import Moments
from shiftkit.targets.sample import Sample
from shiftkit.targets.selection import Selection
from shiftkit.targets.target import Target
from shiftkit.testing import populations
from shiftkit.testing.populations import SOURCE_SHARE, TARGET_SHARE
from shiftkit.weighing.importance import fit_importance

SEED = 7  # Any but the default.


@dataclass(eq=False)
class Trial(ABC):
    component: Any
    setting: str
    """The kind of target, or the task."""
    noun: ClassVar[str] = "the task"

    def __str__(self) -> str:
        return f'With {self.noun} "{self.setting}"'

    @abstractmethod
    def given(self) -> Any:
        """A fresh copy of what the plugin is fitted on."""

    @abstractmethod
    def inputs(self, given: Any) -> dict[str, Any]:
        """The arrays and frames in it that the core goes on using."""

    @abstractmethod
    def fit(self, given: Any) -> tuple[Any, Array]:
        """A fitted copy of the plugin, and the numbers that it gives."""

    @abstractmethod
    def model(self) -> Any:
        """A whole model that holds the plugin."""

    @abstractmethod
    def outputs(self, model: Any) -> Array:
        """The numbers of such a model that depend on the plugin."""

    def run(self) -> tuple[Any, Array]:
        return self.fit(self.given())

    @cached_property
    def first(self) -> tuple[Any, Array]:
        """The run that others are compared with."""
        return self.run()


class WeightsTrial(Trial):
    noun = "the target"

    def target(self, rows: Any = None, weights: Vector | None = None) -> Target | None:
        if self.setting == "sample":
            return Sample(self.rows(TARGET_SHARE, 2).drop(columns="y") if rows is None else rows, weights)
        if self.setting == "moments":
            return Moments({"x": populations.mean_x(TARGET_SHARE)}, {"group": {"a": 0.5, "b": 0.5}})
        return Selection("chance") if self.setting == "selection" else None

    def estimator(self) -> WeightEstimator:
        """A fresh copy, or the estimator that this one chooses."""
        return estimator_for(self.component, self.setting)

    def rows(self, share: float = SOURCE_SHARE, seed: int = 1) -> pd.DataFrame:
        """With the true importance in every column that the estimator reserves."""
        rows = populations.two_classes(share, seed)
        importance = populations.true_importance(rows)
        chance = {"chance": 0.1 / importance} if self.setting == "selection" else {}
        return rows.assign(**chance, **dict.fromkeys(self.estimator().reserved_columns(), importance))

    def shift(self, rows: pd.DataFrame | Table, target: Target | None, design: Vector | None = None) -> Shift:
        return (
            Problem(rows, "y", target, self.component, sample_weight=design, random_state=SEED).weighing().target.shift
        )

    def given(self) -> Shift:
        # Without design weights, `Rows.weights` is a new array each time, and writing to it would go unseen.
        mild = np.resize([0.9, 1.1], populations.ROWS)
        return self.shift(self.rows(), self.target(weights=mild), mild)

    def inputs(self, given: Shift) -> dict[str, Any]:
        sides = dict(zip(("source", "target"), given.sides, strict=False))
        result = {
            f"{side}.{name}": getattr(rows, name) for side, rows in sides.items() for name in ("frame", "weights")
        }
        return result | ({"source.y": given.source.y} if given.source.label else {})

    def fit(self, given: Shift) -> tuple[Any, Array]:
        estimator = self.estimator()
        return estimator, fit_importance(estimator, given)[1]

    def model(self) -> Any:
        # A model keeps its weight estimator only for a combiner that needs the importance of new rows.
        kept = self.estimator().weighs_new_rows and self.given().source.label is None
        combiner = default_for("switch-by-importance") + ":threshold=1" if kept else default_for("full-correction")
        learner = default_for("linear-model")
        return fit(self.rows(), "y", self.target(), self.component, learner, combiner, "classification")

    def outputs(self, model: Any) -> Array:
        new = self.rows(seed=3)
        return np.asarray(model.importance_(MemoryTable(new)) if model.importance_ else model.predict_proba(new))


class _TrainingTrial(Trial):
    @abstractmethod
    def parts(self) -> tuple[Any, Any]:
        """The learner and the combiner."""

    def rows(self, seed: int = 1) -> pd.DataFrame:
        return populations.curve(self.setting, seed)

    def training(self, rows: pd.DataFrame) -> Training:
        problem = Problem(rows, "y", None, default_for("equal-weights"), ["given"], random_state=SEED)
        data = composing.TrainingData.of(problem, self.setting, resample=False)
        trainer, inputs = data.trainer(resolve("learner", self.parts()[0]))
        return data.training(inputs.of(data.rows), trainer, rows["given"].to_numpy(copy=True), False)

    def given(self) -> Training:
        return self.training(self.rows())

    def inputs(self, given: Training) -> dict[str, Any]:
        return {name: getattr(given, name) for name in ("X", "y", "importance", "design")}

    def model(self) -> Any:
        return fit(self.rows(), "y", None, default_for("given-weights") + ":name=given", *self.parts(), self.setting)

    def outputs(self, model: Any) -> Array:
        return np.asarray(getattr(model, "predict_proba", model.predict)(self.rows(seed=3)))


class LearnerTrial(_TrainingTrial):
    def parts(self) -> tuple[Any, Any]:
        return self.component, default_for("full-correction")

    def fit(self, given: Training) -> tuple[Any, Array]:
        predictor = given.fit(given.importance)
        return predictor, predictor.predict(given.X)


class CombinerTrial(_TrainingTrial):
    def parts(self) -> tuple[Any, Any]:
        return default_for("linear-model"), self.component

    def fit(self, given: Training) -> tuple[Any, Array]:
        combiner = resolve("combiner", self.component)
        composing.fit_combiner(combiner, given)
        return combiner, composing.combined(combiner, given.X, given.importance, given.classes)
