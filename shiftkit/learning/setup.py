"""A model's parts, resolved and checked against each other before any long work."""

from dataclasses import dataclass
from typing import Any

from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.inputs import Inputs
from shiftkit.learning.known import Known
from shiftkit.learning.predictor import Trainer
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.strategies.contracts import Combiner
from shiftkit.strategies.specs import resolve


@dataclass
class Setup:
    """All that training needs but the weights."""

    problem: Problem
    data: TrainingData
    variants: list[Any]
    """The learner at each point of the grid to tune. `trainer` and `inputs` are those of the first."""
    trainer: Trainer
    inputs: Inputs
    combiner: Combiner
    known: Known | None

    @classmethod
    def checked(cls, model: Any, problem: Problem, weighing: Weighing) -> "Setup":
        """From the options of an unfitted ShiftRegressor or ShiftClassifier."""
        variants = composing.variants_of(resolve("learner", model.learner), model.tune)
        combiner = resolve("combiner", model.combiner)
        data = TrainingData.of(problem, model.task, model.resample)
        trainer, inputs = data.trainer(variants[0])
        composing.check_composition(weighing, trainer, combiner)
        return cls(
            problem=problem,
            data=data,
            variants=variants,
            trainer=trainer,
            inputs=inputs,
            combiner=combiner,
            known=Known.of(problem, data),
        )
