"""scikit-learn's learners at their own defaults, under short names.

Each imports its estimator when it is built: a model file may name a learner, and predicting needs none of them.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from shiftkit.plugin import Learner, Range

Count = Annotated[int, Range(least=1)]
Positive = Annotated[float, Range(above=0)]


@dataclass
class OLS(Learner):
    """Ordinary least squares, for regression."""

    tasks = ("regression",)

    def build(self, task: str, seed: int) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression()


@dataclass
class Linear(Learner):
    """Ridge or logistic regression, with an L2 penalty of strength `alpha`."""

    alpha: Positive = 1.0

    def build(self, task: str, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return Ridge(self.alpha) if task == "regression" else LogisticRegression(C=1 / self.alpha, max_iter=1000)


@dataclass
class SVM(Learner):
    """A support vector machine.

    In regression the label is standardised, since `C` and the margin are in its units. In classification
    probabilities come from Platt scaling on 3 folds.
    """

    C: Positive = 1.0
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    gamma: Positive | Literal["scale"] = "scale"
    most_rows = 50_000

    def build(self, task: str, seed: int) -> Any:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC, SVR

        if task == "regression":
            return TransformedTargetRegressor(SVR(**self.get_params()), transformer=StandardScaler())
        return CalibratedClassifierCV(SVC(**self.get_params()), cv=3, ensemble=False)


@dataclass
class RandomForest(Learner):
    """A random forest. Trees grown to full depth respond little to weights."""

    n_estimators: Count = 100
    max_depth: Count | None = None
    min_samples_leaf: Count = 1

    def build(self, task: str, seed: int) -> Any:
        from sklearn import ensemble

        forest = ensemble.RandomForestRegressor if task == "regression" else ensemble.RandomForestClassifier
        return forest(**self.get_params(), random_state=seed)


@dataclass
class GradientBoosting(Learner):
    """Gradient-boosted trees on binned features."""

    max_iter: Count = 100
    learning_rate: Positive = 0.1
    max_leaf_nodes: Annotated[int, Range(least=2)] = 31
    max_depth: Count | None = None
    min_samples_leaf: Count = 20
    most_values = 255  # scikit-learn's max_bins.

    def build(self, task: str, seed: int) -> Any:
        from sklearn import ensemble

        if task == "regression":
            return ensemble.HistGradientBoostingRegressor(**self.get_params(), random_state=seed)
        return ensemble.HistGradientBoostingClassifier(**self.get_params(), random_state=seed)
