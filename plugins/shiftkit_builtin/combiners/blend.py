"""An average of models trained at several powers of the weights."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Array, Combiner, Range, Training, Vector


@dataclass
class Blend(Combiner):
    """The mean prediction of `models` models, at evenly spaced powers of the weights from 0 to 1."""

    models: Annotated[int, Range(2, 100)] = 3
    averages = True

    def fit(self, training: Training) -> None:
        self.powers_ = np.linspace(0, 1, self.models).tolist()
        self.models_ = training.fit_each([training.importance**power for power in self.powers_])

    def predict(self, X: Any, importance: Vector | None) -> Array:
        return np.asarray(np.mean([model.predict(X) for model in self.models_], axis=0))

    def describe(self) -> dict[str, Any]:
        return {"powers": self.powers_}
