"""Putting a weight estimator, a learner and a combiner together, or saying why they do not fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, blaming, flag, suggestion, warn
from shiftkit.data.labels import classes_of, read_label
from shiftkit.data.rows import Rows
from shiftkit.data.scores import outcomes_of, scored
from shiftkit.data.tables import MemoryTable
from shiftkit.learning.inputs import Inputs
from shiftkit.learning.predictor import Trainer, rows_of
from shiftkit.learning.training import Training
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.strategies.contracts import Combiner, Learner
from shiftkit.strategies.options import options_of
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import build_learner, name_of, resolve, spec_of

_KERNEL_ROWS = 50_000  # A kernel matrix then has billions of cells.


@dataclass
class TrainingData:
    """The labelled rows of a problem, in memory, ready for any learner."""

    rows: Rows
    y: Array
    task: str
    classes: Array | None
    seed: int
    resample: bool

    @classmethod
    def of(cls, problem: Problem, task: str, resample: bool) -> "TrainingData":
        assert problem.label is not None
        table = MemoryTable(problem.table.load(), problem.table.name)
        y = read_label(table.column(problem.label), task)
        if len(y) > 1 and (y == y[0]).all():
            warn(f'The label "{problem.label}" is {y[0]} in every row, so the model predicts nothing else.')
        classes = classes_of(y, problem.label) if task == "classification" else None
        rows = Rows(table, problem.encoder().usable(table.name), problem.sampling, n_jobs=problem.n_jobs)
        if rows.encoder.readers:
            rows = scored(rows, outcomes_of(y, classes=classes is not None), problem.seed)
        return cls(rows, y if classes is not None else y.astype(np.float64), task, classes, problem.seed, resample)

    @cached_property
    def truth(self) -> Array:
        """The label, or 0/1 columns for its class."""
        return np.asarray(self.y if self.classes is None else self.y[:, None] == self.classes, np.float64)

    def trainer(self, learner: Any) -> tuple[Trainer, Inputs]:
        """A resolved learner's trainer, and the form of features that it takes."""
        name = name_of(learner)
        encoder = self.rows.encoder
        estimator = build_learner(learner, self.task, self.seed)
        other = is_regressor if self.task == "classification" else is_classifier
        if hasattr(estimator, "__sklearn_tags__") and other(estimator):
            raise ShiftkitError(f'The learner "{name}" does not do {self.task}. Check it and {flag("task")}.')
        if isinstance(learner, Learner) and len(self.y) > (learner.most_rows or np.inf):
            warn(
                f'The learner "{name}" may take hours on {len(self.y):,} rows; it suits at most '
                f'{learner.most_rows:,}. "{default_for("linear-model")}" scales, as does the default learner.'
            )
        elif not isinstance(learner, Learner) and len(self.y) > _KERNEL_ROWS and _has_kernel(estimator):
            warn(f'The learner "{name}" uses a kernel, and may take hours on {len(self.y):,} rows.')
        if isinstance(learner, Learner):
            inputs = Inputs(encoder, "categories" if learner.takes_categories else "scaled")
            most_values = learner.most_values
        else:
            inputs = Inputs.for_estimator(encoder, estimator)
            most_values = None
        return Trainer(estimator, name, self.classes, self.resample, self.seed, most_values=most_values), inputs

    def training(self, X: Any, trainer: Trainer, importance: Vector, dependence: bool | None) -> Training:
        rows = self.rows
        clusters = None if rows.sampling.clusters is None else rows.sampling.units.clip(0)
        return Training(X, self.y, importance, rows.weights, trainer, dependence, self.seed, rows.n_jobs, clusters)


def _has_kernel(estimator: Any) -> bool:
    return any(name.rpartition("__")[2] == "kernel" for name in estimator.get_params())


def check_composition(weighing: Weighing, trainer: Trainer, combiner: Combiner) -> None:
    """Refuse, before any work, what cannot work."""
    estimator, depends_on_label = weighing.estimator, weighing.depends_on_label
    if combiner.uses_weights and not estimator.always_equal:
        trainer.require_weights()
    if combiner.needs_importance and trainer.promise and not trainer.promise.is_loss:
        warn(
            f'The combiner "{name_of(combiner)}" chooses between models row by row, which may break the learner\'s '
            f'{trainer.promise.text}. "auto" does not.'
        )
    if combiner.needs_importance and (depends_on_label or not estimator.weighs_new_rows):
        why = "depend on the label, which new rows lack" if depends_on_label else "exist only for the source's rows"
        raise ShiftkitError(
            f'The combiner "{name_of(combiner)}" needs the importance of each new row, but the weights of '
            f'"{name_of(estimator)}" {why}. Choose another combiner, such as "auto".'
        )


def fit_combiner(combiner: Combiner, training: Training) -> None:
    with blaming(f'The combiner "{name_of(combiner)}"'):
        combiner.fit(training)


def combined(combiner: Combiner, X: Any, importance: Vector | None, classes: Array | None) -> Array:
    """A combiner's checked predictions."""
    with blaming(f'Predicting with the combiner "{name_of(combiner)}"'):
        result = np.asarray(combiner.predict(X, importance), dtype=np.float64)
    return _checked(result, combiner, len(X), classes)


def _checked(result: Array, combiner: Combiner, n_rows: int, classes: Array | None) -> Array:
    shape = (n_rows,) if classes is None else (n_rows, len(classes))
    if result.shape != shape or not np.isfinite(result).all():
        raise ShiftkitError(
            f'The combiner "{name_of(combiner)}" or its learner gave predictions that are not finite, or of '
            f"shape {result.shape} in place of {shape}."
        )
    return result


def held_out(combiner: Combiner, training: Training) -> Array:
    """A fitted combiner's predictions of the rows `training.tried`, by models that did not see them."""
    with blaming(f'The combiner "{name_of(combiner)}"'):
        given = combiner.held_out(training)
        result = None if given is None else np.asarray(given, dtype=np.float64)
    if result is None:
        return training.hold_out([partial(_fit_without, clone(combiner), training)])[0][1]
    return _checked(result, combiner, int(training.tried.sum()), training.classes)


def _fit_without(combiner: Combiner, training: Training, held: Array) -> tuple[None, Array]:
    fit_combiner(fitted := clone(combiner), training.take(~held))
    importance = training.importance[held] if combiner.needs_importance else None
    return None, combined(fitted, rows_of(training.X, held), importance, training.classes)


def variants_of(learner: Any, grid: Mapping[str, Sequence[Any]] | None) -> list[Any]:
    """A resolved learner at each point of a grid of its options. Text is converted as in a spec."""
    from sklearn.model_selection import ParameterGrid

    known, options = learner.get_params(), options_of(type(learner))
    for key, values in (grid or {}).items():
        if key not in known:
            raise ShiftkitError(f'"{name_of(learner)}" has no option {key} to tune. {suggestion(key, known)}')
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise ShiftkitError(f"Give a list of values to try for the option {key}.")
    result = []
    for point in ParameterGrid({key: list(values) for key, values in (grid or {}).items()}):
        for key, value in point.items():
            if isinstance(learner, Learner) and isinstance(value, str):
                point[key] = options[key].parse(value, name_of(learner))
        result.append(resolve("learner", resolve("learner", learner).set_params(**point)))
    return result


def tuned(data: TrainingData, training: Training, variants: list[Any]) -> tuple[Any, dict[str, float]]:
    """The variant of least importance-weighted cross-validated loss, and the loss of each."""
    losses = []
    for variant in variants:
        trial = replace(training, trainer=data.trainer(variant)[0])
        (predictions,) = trial.out_of_fold([trial.importance])
        losses.append(float(np.average(trial.loss(predictions), weights=trial.weights)))
    return variants[int(np.argmin(losses))], dict(zip(map(spec_of, variants), losses, strict=True))
