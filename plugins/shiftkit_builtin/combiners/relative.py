"""How far a row leans toward the target, told from the learner's own features.

A model then needs neither its weight estimator nor, say, a column of probabilities to predict.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.plugin import Matrix, Vector, quickest, random_positions

_FITTED_ROWS = 20_000  # As many as the default weights are fitted on.


def relative_importance(importance: Vector) -> Vector:
    """From −1 for a row of no importance, through 0 at the mean, toward 1."""
    return (importance - 1) / (importance + 1)


@dataclass
class RelativeImportance:
    """A small boosted model. Of a frame, it reads the numeric columns."""

    names: list[str] | None
    model: Any = None

    @classmethod
    def fit(cls, X: Any, importance: Vector, seed: int) -> "RelativeImportance":
        from sklearn.ensemble import HistGradientBoostingRegressor

        relative = cls(list(X.select_dtypes(["number", "bool"])) if hasattr(X, "iloc") else None)
        if relative.names != []:
            rows = random_positions(len(X), _FITTED_ROWS, seed)
            model = HistGradientBoostingRegressor(
                learning_rate=0.4, max_iter=20, max_leaf_nodes=8, early_stopping=False, random_state=seed
            )
            relative.model = model.fit(relative._numbers(X)[rows], relative_importance(importance[rows]))
        return relative

    def _numbers(self, X: Any) -> Matrix:
        return np.asarray(X if self.names is None else X[self.names].to_numpy(np.float64, na_value=np.nan))

    def __call__(self, X: Any) -> Vector:
        if self.model is None:
            return np.zeros(len(X))
        numbers = self._numbers(X)
        return np.asarray(quickest(self.model, numbers).predict(numbers))
