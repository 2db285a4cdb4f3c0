"""What a metric is computed from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array

_PER_ROW = ("values", "decisions", "truth")


@dataclass(frozen=True)
class Outputs:
    """What a model said of some rows, and the truth. For classes, each has a column for every class."""

    values: Array
    """Predictions; or probabilities, or else scores that rise with them."""
    decisions: Array | None = None
    """Marks the predicted class."""
    positive: int | None = None
    """The class whose metric is wanted. Without one, it is the mean over the classes."""
    truth: Any = None

    def take(self, rows: Array) -> "Outputs":
        parts: dict[str, Any] = {name: part[rows] for name, part in self._parts().items()}
        return replace(self, **parts)

    def joined(self, other: "Outputs") -> "Outputs":
        parts: dict[str, Any] = {
            name: np.concatenate([part, getattr(other, name)]) for name, part in self._parts().items()
        }
        return replace(self, **parts)

    def decided(self, threshold: float | None) -> "Outputs":
        """With the positive class predicted above a threshold, and otherwise the likeliest class."""
        favoured = self.values.astype(np.float64)
        if threshold is not None:
            above = self.values[:, self.positive] > threshold
            favoured[:, self.positive] = np.where(above, np.inf, -np.inf)
        classes = np.arange(self.values.shape[1])
        return replace(self, decisions=favoured.argmax(axis=1)[:, None] == classes)

    def _parts(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _PER_ROW if getattr(self, name) is not None}
