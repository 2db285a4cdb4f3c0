"""What a weight estimator, a learner and a combiner must do.

Constructors only store options, and fitted state ends in `_`, as in scikit-learn. A dataclass is the
shortest way to write one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.base import BaseEstimator

from shiftkit.base.errors import ContractError

if TYPE_CHECKING:
    from shiftkit.base.arrays import Array, Matrix, Vector
    from shiftkit.data.rows import Rows
    from shiftkit.learning.training import Training
    from shiftkit.shifts.shift import Shift


class WeightEstimator(BaseEstimator, ABC):
    """Source and target in, the importance of a row out.

    A subclass defines `fit` and `importance`. Its dataclass fields are its options, and the class attributes below
    say what it can do.

    Examples
    --------
    >>> import numpy as np
    >>> class Tilt(WeightEstimator):
    ...     def fit(self, shift):
    ...         source, target = (np.average(rows.X, 0, rows.weights) for rows in shift.sides)
    ...         self.slopes_ = target - source
    ...
    ...     def importance(self, rows):
    ...         return np.exp(rows.X @ self.slopes_)
    """

    kind: ClassVar[str] = "weights"
    targets: ClassVar[tuple[str, ...]] = ("sample",)
    """Which of "moments", "sample", "selection" and "none" it takes."""
    reads_label: ClassVar[bool] = False
    """Whether importance depends on the label. If not, the estimator is never shown the label."""
    weighs_new_rows: ClassVar[bool] = True
    """Whether `importance` works on rows that `fit` did not see."""
    streams: ClassVar[bool] = False
    """Whether `fit` reads rows through `sum`, `map` and `sample` alone, so that they need not fit in memory."""
    same_for_source: ClassVar[bool] = False
    """Whether an overridden `source_importance` is only a quicker way to `importance`. Streaming relies on it."""
    always_equal: ClassVar[bool] = False
    """Whether every row gets the same importance whatever the data, as with a baseline."""

    @abstractmethod
    def fit(self, shift: Shift) -> object:
        """Learn the importance function. What is returned is ignored."""

    def importance(self, rows: Rows) -> Vector:
        """Target density over source density at each row, on any scale, without design weights."""
        raise ContractError(f"{type(self).__name__} defines no importance(rows).")

    def source_importance(self, shift: Shift) -> Vector:
        """Importance of the rows just fitted. Override it to cross-fit, or if new rows cannot be weighed."""
        return shift.source.map(self.importance)

    def describe(self) -> dict[str, Any]:
        """What was chosen in fitting, as plain values, for summaries and reports."""
        return {}

    def for_target(self, kind: str) -> WeightEstimator:
        """The estimator that should handle this kind of target: another, if this one only chooses."""
        return self

    def depends_on_label(self, shift: Shift) -> bool:
        """`reads_label`, for an estimator in which that varies with the target."""
        return self.reads_label

    def reserved_columns(self) -> Sequence[str]:
        """Columns of the source that are the estimator's own input, and so never features."""
        return ()

    def slopes(self, importance: Vector) -> Vector:
        """For standard errors, if importance is F(α · the moment functions): F′ at each source row."""
        return importance

    def tangents(self, rows: Rows) -> Matrix | None:
        """For standard errors, if importance has another form: its derivative by each parameter fitted to figures."""
        return None


class Learner(BaseEstimator, ABC):
    """A task in, an unfitted scikit-learn estimator out.

    A subclass defines `build`. Its dataclass fields are its options, and the class attributes below say what it can do.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> class Stump(Learner):
    ...     tasks = ("regression",)
    ...
    ...     def build(self, task, seed):
    ...         return DecisionTreeRegressor(max_depth=1, random_state=seed)
    """

    kind: ClassVar[str] = "learner"
    tasks: ClassVar[tuple[str, ...]] = ("regression", "classification")
    most_rows: ClassVar[int | None] = None
    """Rows beyond which training may not finish. The user is warned."""
    most_values: ClassVar[int | None] = None
    """How many bins it sorts a column into. Weighted rows are rounded to as many values, which saves it time."""
    takes_categories: ClassVar[bool] = False
    """Whether its estimator is given a frame of standardised numbers and pandas Categoricals, in place of a matrix
    with 0/1 columns. It must take a plain matrix too."""

    @abstractmethod
    def build(self, task: str, seed: int) -> Any:
        """An estimator whose `fit` takes `sample_weight`. It is given standardised numbers, none missing."""


@dataclass(frozen=True)
class Curve:
    """What a combiner tried, for the report: `y` at each `x`, of which the highest was chosen.

    Parameters
    ----------
    title : str
    x, y : sequence of float
        The values that were tried, and how well each did.
    x_label, y_label : str, optional
    levels : dict of float, optional
        Level lines to hold it against, by name.
    caption : str, optional
        How to read it.
    finding : str, optional
        What it shows, for the top of the page.

    Examples
    --------
    >>> Curve("The cap", x=[2, 3, 5], y=[0.01, 0.04, 0.02], x_label="Largest importance", y_label="Gain").title
    'The cap'
    """

    title: str
    x: Sequence[float]
    y: Sequence[float]
    x_label: str = ""
    y_label: str = ""
    levels: Mapping[str, float] = field(default_factory=dict)
    caption: str = ""
    finding: str = ""


class Combiner(BaseEstimator, ABC):
    """A learner, weights and rows in, a predictor out.

    A subclass defines `fit` and `predict`. Its dataclass fields are its options, and the class attributes below say
    what it needs.

    Examples
    --------
    >>> class Capped(Combiner):
    ...     def fit(self, training):
    ...         self.model_ = training.fit(training.importance.clip(max=3))
    ...
    ...     def predict(self, X, importance):
    ...         return self.model_.predict(X)
    """

    kind: ClassVar[str] = "combiner"
    needs_importance: ClassVar[bool] = False
    """Whether `predict` needs the importance of each new row."""
    uses_weights: ClassVar[bool] = True
    """Whether the result depends on the weight estimator at all."""
    averages: ClassVar[bool] = False
    """Whether it averages several models, which can lower the loss whatever the weights. Verdicts say so."""

    @abstractmethod
    def fit(self, training: Training) -> object:
        """Train and keep predictors. What is returned is ignored."""

    @abstractmethod
    def predict(self, X: Any, importance: Vector | None) -> Array:
        """One value a row, or one column of probabilities a class. Hand `X` to predictors as it is."""

    def describe(self) -> dict[str, Any]:
        """What was chosen in fitting, as plain values, for summaries and reports."""
        return {}

    def held_out(self, training: Training) -> Array | None:
        """After `fit`: predictions of the rows `training.tried` by models that did not see them, if they are at hand.

        Prediction intervals and corrections need them. With None, the combiner is fitted again without each fold.
        """
        return None

    def only_predictor(self) -> Any:
        """After `fit`: the `Predictor` that makes every prediction alone, if any. `estimator_` hands it back."""
        return None

    def curve(self) -> Curve | None:
        """What was tried in fitting, if it makes a plot."""
        return None
