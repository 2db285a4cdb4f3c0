"""One model, with the weights or without."""

from dataclasses import dataclass
from typing import Any

from shiftkit.plugin import Array, Combiner, Predictor, Training, Vector


@dataclass
class Weighted(Combiner):
    """Importance-weighted empirical risk minimisation.

    Reference: Shimodaira (2000), Improving predictive inference under covariate shift.
    """

    def fit(self, training: Training) -> None:
        self.model_ = training.fit(training.importance)

    def predict(self, X: Any, importance: Vector | None) -> Array:
        return self.model_.predict(X)

    def only_predictor(self) -> Predictor:
        return self.model_


@dataclass
class Unweighted(Weighted):
    """No correction for the shift. Design weights still apply."""

    uses_weights = False

    def fit(self, training: Training) -> None:
        self.model_ = training.fit(training.importance**0)
