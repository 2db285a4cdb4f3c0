"""LightGBM and XGBoost, where they are installed, with their own names and defaults for the options.

Each fit has one thread, since shiftkit spreads whole fits over the cores, and prints nothing.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from shiftkit.plugin import Array, Learner, Matrix, Range, Vector, optional_module
from shiftkit_builtin.learners import Count, Positive

Share = Annotated[float, Range(above=0, most=1)]
Penalty = Annotated[float, Range(least=0)]


@dataclass
class LightGBM(Learner):
    """LightGBM's gradient-boosted trees. A `max_depth` of -1 sets no limit.

    Reference: Ke et al. (2017), LightGBM: a highly efficient gradient boosting decision tree.
    """

    n_estimators: Count = 100
    learning_rate: Positive = 0.1
    num_leaves: Annotated[int, Range(least=2)] = 31
    min_child_samples: Count = 20
    max_depth: Annotated[int, Range(least=-1)] = -1
    colsample_bytree: Share = 1.0
    reg_lambda: Penalty = 0.0

    def build(self, task: str, seed: int) -> Any:
        lightgbm = optional_module("lightgbm", 'The learner "lightgbm"')
        model = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
        # Left to itself, it picks the way to sum histograms by timing both, and the last bits vary.
        return model(**self.get_params(), random_state=seed, n_jobs=1, verbose=-1, force_col_wise=True)


@dataclass
class XGBoost(Learner):
    """XGBoost's gradient-boosted trees.

    Reference: Chen and Guestrin (2016), XGBoost: a scalable tree boosting system.
    """

    n_estimators: Count = 100
    learning_rate: Positive = 0.3
    max_depth: Count = 6
    min_child_weight: Penalty = 1.0
    subsample: Share = 1.0
    colsample_bytree: Share = 1.0
    reg_lambda: Penalty = 1.0

    def build(self, task: str, seed: int) -> Any:
        xgboost = optional_module("xgboost", 'The learner "xgboost"')
        options = {**self.get_params(), "random_state": seed, "n_jobs": 1, "verbosity": 0}
        return xgboost.XGBRegressor(**options) if task == "regression" else NumberedClasses(options)


@dataclass(eq=False)
class NumberedClasses(ClassifierMixin, BaseEstimator):
    """XGBoost's classifier takes only classes numbered from 0, with none left out."""

    options: dict[str, Any]

    def fit(self, X: Matrix, y: Array, sample_weight: Vector | None = None) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        model = optional_module("xgboost", 'The learner "xgboost"').XGBClassifier(**self.options)
        self.model_ = model.fit(X, numbers, sample_weight=sample_weight)
        return self

    def predict_proba(self, X: Matrix) -> Matrix:
        probabilities = np.asarray(self.model_.predict_proba(X), np.float64)
        # They came in single precision.
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Matrix) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
