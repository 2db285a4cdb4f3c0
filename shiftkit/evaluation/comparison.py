"""The result of `compare`: a table of candidates, with a verdict."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
from shiftkit.results import Result, number, plain
from shiftkit.weights import Weights

COLUMNS = ("weights", "learner", "combiner", "loss", "difference", "low", "high", "recommended", "error")
HEADER = ("Weights", "Learner", "Combiner", "Loss", "Less unweighted", "95% interval")


class Comparison(Result, pd.DataFrame):
    """A pandas frame with one row a candidate, best first.

    `loss` is the estimated target loss, `difference` that less the loss of the same learner unweighted, and
    `low` to `high` its 95% interval. `error` says why a candidate could not work.
    """

    _metadata: ClassVar = ["conclusion", "metric", "evaluation", "recipe", "warnings", "refit"]

    conclusion: str
    metric: str
    evaluation: Weights
    """The weights with which every candidate was scored."""
    recipe: dict[str, Any]
    warnings: list[str]
    refit: Callable[[], ShiftRegressor | ShiftClassifier]

    @property
    def verdict(self) -> str:
        return self.conclusion

    def fit_recommended(self) -> ShiftRegressor | ShiftClassifier:
        """Train the recommended candidate on all rows."""
        return self.refit()

    def facts(self) -> dict[str, str]:
        loss = f"{self.metric} in the target, cross-validated on the same folds for all"
        theirs = self.evaluation.facts()
        return {
            "Loss": loss,
            "Shift": self.evaluation.verdict,
            "Scored with": theirs.pop("Weights"),
            **theirs,
        }

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.evaluation

    def as_dict(self) -> dict[str, Any]:
        """The whole result as plain values. `to_dict` is pandas' own, and gives the table alone."""
        found: dict[str, Any] = plain({
            "verdict": self.verdict,
            "metric": self.metric,
            "candidates": self.to_dict("records"),
            "evaluation": self.evaluation.to_dict(),
            "warnings": self.warnings,
        })  # fmt: skip
        return found

    def _repr_html_(self) -> str:
        return super()._repr_html_() + str(pd.DataFrame(self).to_html(index=False, na_rep=""))

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self)!r}\n{self.verdict}"


def line_of(row: Any) -> tuple[str, ...]:
    """A trained candidate, from `itertuples`, as the cells below HEADER."""
    interval = f"{number(row.low, 3)} to {number(row.high, 3)}" if row.low < row.high else ""
    return row.weights, row.learner, row.combiner, number(row.loss), number(row.difference, 3), interval
