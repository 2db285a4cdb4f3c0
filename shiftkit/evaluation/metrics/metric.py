"""`Metric`: a function, what it needs of a model, and which way is better."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.evaluation.metrics import influence, scikit_learn
from shiftkit.evaluation.metrics.rows import Outputs

NEEDS = {
    "amounts": "predicted amounts",
    "classes": "predicted classes",
    "scores": "scores",
    "probabilities": "probabilities",
}
"""What a metric can need of a model, and how a message words it."""


@dataclass(frozen=True, repr=False)
class Metric:
    """A function that judges a model, with what it needs and which way is better.

    `estimate`, `monitor` and `thresholds` take one wherever they take the name of a metric. Its standard error is
    found by changing the weights a little, so the function must use them.

    Parameters
    ----------
    function : callable
        Called as ``function(truth, outputs, sample_weight=weights)``, it returns one number. With two classes, or a
        `positive` one, the truth is 1 for that class and 0 otherwise. With more, it is the position of each row's
        class in sorted order, and scores and probabilities have a column for each class.
    needs : {"amounts", "classes", "scores", "probabilities"}, optional
        What `outputs` must be: a regression's predictions, predicted classes, anything that rises with the
        probability of the class, or that probability.
    greater_is_better : bool, optional
        False for a loss. This and `needs` are known for scikit-learn's metrics. For another function, what is left
        out is guessed, and a warning says what the guess was.
    name : str, optional
        What results call it. Left out, it is the function's name.
    limits : (float, float), optional
        The least and the most that it can be. Intervals are cut there.
    ideal : float, optional
        In place of `greater_is_better`: the best value of a metric that can be too low or too high.

    Examples
    --------
    >>> import numpy as np
    >>> def missed(truth, predicted, sample_weight):
    ...     return np.average(truth > predicted, weights=sample_weight)
    >>> Metric(missed, needs="classes", greater_is_better=False, limits=(0, 1))
    Metric(missed, needs='classes', greater_is_better=False)
    """

    kind: ClassVar[str] = "metric"

    function: Callable[..., Any]
    needs: str | None = None
    greater_is_better: bool | None = None
    _: KW_ONLY
    name: str = ""
    limits: tuple[float, float] = (-math.inf, math.inf)
    ideal: float | None = None

    def __post_init__(self) -> None:
        self._check()
        settled: dict[str, Any] = {"name": self.name or scikit_learn.name_of(self.function)}
        if known := scikit_learn.facts_of(self.function):
            if self.needs is None:
                settled["needs"] = known.needs
            if not self.has_direction:
                settled["greater_is_better"] = known.greater_is_better
        for field, value in settled.items():
            object.__setattr__(self, field, value)  # The class is frozen.

    def _check(self) -> None:
        if not callable(self.function):
            raise ShiftkitError(
                f"A Metric takes a function of (truth, outputs, sample_weight=), not {type(self.function).__name__}."
            )
        if self.needs not in (None, *NEEDS):
            raise ShiftkitError(f'A Metric needs one of {listing(NEEDS)}, not "{self.needs}".')
        if self.greater_is_better not in (None, True, False):
            raise ShiftkitError(f'greater_is_better must be True or False, not "{self.greater_is_better}".')
        if self.greater_is_better is not None and self.ideal is not None:
            raise ShiftkitError("Give a Metric either greater_is_better or ideal, not both.")
        if len(self.limits) != 2 or not self.limits[0] < self.limits[1]:
            raise ShiftkitError(f"The limits of a Metric are its least and its greatest value, not {self.limits}.")

    @property
    def has_direction(self) -> bool:
        """Whether it is known which of two values is the better."""
        return self.greater_is_better is not None or self.ideal is not None

    @property
    def is_loss(self) -> bool:
        """Whether lower is better."""
        return self.greater_is_better is not None and not self.greater_is_better

    @property
    def by_class(self) -> bool:
        """Whether a result should say which class it is for."""
        return False

    def badness(self, value: Any) -> Any:
        """A value, or an array of them, on a scale on which higher is always worse."""
        if self.ideal is not None:
            return abs(value - self.ideal)
        return value if self.is_loss else -value

    def value(self, rows: Outputs, shares: Vector) -> float:
        """The metric of these rows, under weights that add up to 1."""
        return influence.bound(self.function, self.name, self.needs, rows)(shares)

    def scores(self, rows: Outputs, shares: Vector) -> Vector:
        """The metric plus each row's influence on it. A row of no weight gets the score that it would have."""
        return influence.scores(influence.bound(self.function, self.name, self.needs, rows), rows, shares)

    def __repr__(self) -> str:
        direction = f"greater_is_better={self.greater_is_better}" if self.ideal is None else f"ideal={self.ideal}"
        return f"Metric({self.name}, needs={self.needs!r}, {direction})"


@dataclass(frozen=True, repr=False)
class ExactMetric(Metric):
    """A metric whose influence has a formula: its `function` goes from (rows, shares) straight to the scores."""

    _: KW_ONLY
    of_one_class: bool = False

    @property
    def by_class(self) -> bool:
        return self.of_one_class

    def value(self, rows: Outputs, shares: Vector) -> float:
        return float(shares @ self.scores(rows, shares))

    def scores(self, rows: Outputs, shares: Vector) -> Vector:
        scores: Vector = self.function(rows, shares)
        return scores
