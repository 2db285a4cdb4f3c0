"""The default combiner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.plugin import Array, Combiner, Training, Vector


@dataclass
class Auto(Combiner):
    """The full correction where selection depends on the label, and otherwise a blend."""

    def fit(self, training: Training) -> None:
        single = training.depends_on_label or np.ptp(training.importance) < 1e-9
        self.powers_ = [1.0] if single else [0.0, 0.5, 1.0]
        self.models_ = training.fit_each([training.importance**power for power in self.powers_])

    def predict(self, X: Any, importance: Vector | None) -> Array:
        return np.asarray(np.mean([model.predict(X) for model in self.models_], axis=0))

    def describe(self) -> dict[str, Any]:
        return {"powers": self.powers_}
