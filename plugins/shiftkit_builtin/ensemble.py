"""The default outcome model: a few cheap models whose errors differ. benchmarks/constants.py tries other settings."""

from dataclasses import dataclass
from typing import Any

from shiftkit.plugin import Learner


@dataclass
class Ensemble(Learner):
    """For amounts, a small forest, a ridge regression and a kernel ridge regression. For classes, the first two."""

    def build(self, task: str, seed: int) -> Any:
        from shiftkit_builtin.ensemble_models import EnsembleClassifier, EnsembleRegressor

        return EnsembleRegressor(seed) if task == "regression" else EnsembleClassifier(seed)
