"""Weights to a power between 0 and 1."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Range, Training
from shiftkit_builtin.combiners.single import Weighted

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # An even grid. Each point costs a cross-validation.


@dataclass
class Flatten(Weighted):
    """Trades bias for variance. Left out, `power` is chosen by importance-weighted cross-validation.

    Reference: Sugiyama, Krauledat and Müller (2007), Covariate shift adaptation by importance weighted
    cross validation.
    """

    power: Annotated[float, Range(0, 1)] | None = None

    def fit(self, training: Training) -> None:
        self.power_ = self._best_power(training) if self.power is None else self.power
        self.model_ = training.fit(training.importance**self.power_)

    @staticmethod
    def _best_power(training: Training) -> float:
        held_out = training.out_of_fold([training.importance**power for power in _POWERS])
        return _POWERS[int(np.argmin([training.weights @ training.loss(each) for each in held_out]))]

    def describe(self) -> dict[str, Any]:
        return {"power": self.power_}
