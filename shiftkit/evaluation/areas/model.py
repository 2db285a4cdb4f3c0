"""One variable's model, fitted to the respondents and averaged over each area's people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, effective_size
from shiftkit.base.errors import ShiftkitError, blaming
from shiftkit.evaluation.areas.sides import Side, Sides
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.inputs import numbers_and_categories
from shiftkit.learning.predictor import rows_of
from shiftkit.learning.recalibration import scores_of
from shiftkit.learning.training import FOLDS
from shiftkit.strategies.contracts import Learner
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import build_learner, name_of, resolve

N_DRAWS = 500
"""In mirrored pairs. They give a standard error to within 1/√500, or 4.5%, and most of that is matched away."""
SIZE_EXPONENT = 0.2
"""An area's effect has a standard deviation in proportion to its size to the power of minus this. 0 would be equal
effects, and ½ independent neighbourhoods of one size. `python benchmarks/small_areas.py priors` tries others."""
_AREA = "(area)"
_CLUSTER = "(cluster)"


@dataclass
class Answers:
    """The source's rows that answered one question and have any weight."""

    side: Side
    values: Array
    """Numbers, or the positions of classes from 0. Every class has a row."""
    n_classes: int | None
    clusters: Array | None

    @property
    def truth(self) -> Matrix:
        """By row and output: the number, or a 0/1 column for each class."""
        if self.n_classes is None:
            return self.values[:, None]
        return np.asarray(self.values[:, None] == np.arange(self.n_classes), np.float64)

    @property
    def task(self) -> str:
        return "regression" if self.n_classes is None else "classification"


@dataclass
class AreaModel:
    """Posterior draws by area, output and draw, and the predictions of single rows by row and output."""

    of_target: Array
    """The model's mean over each area's people."""
    of_respondents: Array
    """Its weighted mean over each area's respondents."""
    source_predictions: Matrix
    target_predictions: Matrix
    borrowed: Vector


def pools_areas(learner: Any, task: str) -> bool:
    """Whether a resolved learner can estimate areas by itself. docs/methods/small-areas.md says what that takes."""
    takes_categories = isinstance(learner, Learner) and learner.takes_categories
    return takes_categories and hasattr(build_learner(learner, task, 0), "draw_means")


def fit_model(sides: Sides, answers: Answers, learner: Any, seed: int) -> AreaModel:
    """A learner that cannot pool areas makes the one predictor of a model that can."""
    source = answers.side
    weights = model_weights(source)
    if pools_areas(learner, answers.task):
        source_X = numbers_and_categories(source.rows)
        target_X = numbers_and_categories(sides.target.rows)
    else:
        source_X, target_X = _held_out_predictions(sides, answers, weights, learner, seed)
        learner = resolve("learner", default_for("small-area-model"))
    X = _with_areas(pd.concat([source_X, target_X], ignore_index=True), sides, answers)

    n_areas = len(sides.names)
    n_source = len(source_X)
    averaging = [side.averaging(n_areas, side.weights) for side in (source, sides.target)]
    scales = np.append(_effect_scales(sides.sizes), np.ones(len(X[_AREA].cat.categories) - n_areas))
    estimator = build_learner(learner, answers.task, seed)
    with blaming(f'The learner "{name_of(learner)}"'):
        estimator.fit(X.iloc[:n_source], answers.values, sample_weight=weights, level_scales={_AREA: scales})
        draws = estimator.draw_means(X, sparse.block_diag(averaging, format="csr"), _AREA, N_DRAWS, seed)
        predictions = estimator.predict(X)[:, None] if answers.n_classes is None else estimator.predict_proba(X)
        borrowed = estimator.borrowed(_AREA)
    return AreaModel(
        of_target=draws[n_areas:],
        of_respondents=draws[:n_areas],
        source_predictions=predictions[:n_source],
        target_predictions=predictions[n_source:],
        borrowed=borrowed[:n_areas],
    )


def _effect_scales(sizes: Vector) -> Vector:
    """A large area averages over more neighbourhoods than a small one, and so strays less from the model."""
    logs = np.log(sizes)
    return np.asarray(np.exp(-SIZE_EXPONENT * (logs - logs.mean())))


def model_weights(source: Side) -> Vector:
    """Design weights as a likelihood may take them: relative to the area's own level, and adding up to Kish's size.

    An area that was sampled densely has small weights, and its rows tell no less for that. The area's level is
    shrunk by one-way analysis of variance, since the mean of a few weights is mostly those weights themselves.
    """
    logs = np.log(source.weights)
    groups = np.unique(source.areas, return_inverse=True)[1]
    counts = np.bincount(groups)
    means = np.bincount(groups, logs) / counts
    within = ((logs - means[groups]) ** 2).sum() / max(len(logs) - len(counts), 1)
    between = max(np.average((means - logs.mean()) ** 2 - within / counts, weights=counts), 0.0)
    trust = between / (between + within / counts + 1e-300)
    weights = np.exp(logs - logs.mean() - (trust * (means - logs.mean()))[groups])
    return np.asarray(weights * effective_size(weights) / weights.sum())


def _with_areas(X: pd.DataFrame, sides: Sides, answers: Answers) -> pd.DataFrame:
    """The source's predictors above the target's, with the area, what describes it, and any clusters."""
    areas = np.concatenate([answers.side.areas, sides.target.areas])
    described = sides.of_areas.iloc[areas.clip(max=len(sides.names))].reset_index(drop=True)
    X = pd.concat([X, described], axis=1)
    X[_AREA] = pd.Categorical.from_codes(areas, pd.RangeIndex(areas.max() + 1))
    if answers.clusters is not None:
        codes = np.full(len(X), -1)  # The target's people are in clusters at large.
        codes[: len(answers.clusters)] = pd.factorize(answers.clusters)[0]
        X[_CLUSTER] = pd.Categorical.from_codes(codes, pd.RangeIndex(codes.max() + 1))
    return X


def _held_out_predictions(
    sides: Sides, answers: Answers, weights: Vector, learner: Any, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each row's prediction by a model that saw none of its area.

    What that model gets wrong in an area is then alike in the area's respondents and in its other people, so the
    area's effect corrects it, and the spread of those effects measures it.
    """
    source = answers.side
    if not source.rows.encoder.columns:
        raise ShiftkitError(f'"{name_of(learner)}" has nothing to learn from: the two tables share only the areas.')
    classes = None if answers.n_classes is None else np.arange(answers.n_classes)
    data = TrainingData(source.rows, answers.values, answers.task, classes, seed, resample=False)
    trainer, inputs = data.trainer(learner)
    trainer = replace(trainer, most_values=None)
    source_X = inputs.of(source.rows)
    target_X = inputs.of(sides.target.rows)

    areas = np.concatenate([source.areas, sides.target.areas]) + 1
    has_rows = np.bincount(source.areas + 1, minlength=areas.max() + 1) > 0
    folds = deal_folds(len(has_rows), FOLDS, seed, has_rows)[areas]
    source_folds, target_folds = np.split(folds, [len(source.areas)])
    outputs = np.empty(len(areas) if classes is None else (len(areas), len(classes)))
    source_outputs, target_outputs = np.split(outputs, [len(source.areas)])
    for fold in np.unique(folds):
        kept = source_folds != fold
        predictor = trainer.fit(rows_of(source_X, kept), answers.values[kept], weights[kept])
        for X, held, filled in ((source_X, ~kept, source_outputs), (target_X, target_folds == fold, target_outputs)):
            if held.any():
                filled[held] = predictor.predict(rows_of(X, held))
    scores = scores_of(outputs)
    frame = pd.DataFrame(scores[:, 1:] if answers.n_classes == 2 else scores).add_prefix("prediction ")
    return frame.iloc[: len(source.areas)], frame.iloc[len(source.areas) :]
