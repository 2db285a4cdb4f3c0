"""The result of `compare`: a table of candidates, with a verdict."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.text import number, to_json
from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

COLUMNS = (
    *("weights", "learner", "combiner", "loss", "difference", "low", "high", "recommended", "error"),
    *("averaging", "weighting", "weighting_low", "weighting_high"),
)
HEADER = ("Weights", "Learner", "Combiner", "Loss", "From averaging", "From weights", "95% interval")


class Comparison(Result, pd.DataFrame):
    """A pandas frame with one row a candidate, best first.

    `loss` is the estimated target loss, `difference` that less the loss of the same learner unweighted, and
    `low` to `high` its 95% interval. Shuffled weights would give the part `averaging` of the difference too;
    `weighting` is the rest, from `weighting_low` to `weighting_high`. `error` says why a candidate could not work.
    """

    _metadata: ClassVar = ["conclusion", "metric", "labelled_rows", "evaluation", "recipe", "warnings", "refit"]

    conclusion: str = ""
    metric: str
    labelled_rows: int = 0
    """How many labelled target rows the losses are from, or 0 if they are from the weighted source."""
    evaluation: Weights
    """The weights with which every candidate was scored, unless labelled rows took their place."""
    recipe: dict[str, Any]
    warnings: list[str]
    refit: Callable[..., ShiftRegressor | ShiftClassifier]

    @property
    def _constructor(self) -> type["Comparison"]:
        return Comparison

    @property
    def verdict(self) -> str:
        return self.conclusion

    def fit_recommended(self, *, intervals: bool = False) -> ShiftRegressor | ShiftClassifier:
        """Train the recommended candidate on all rows. `intervals` is as in `fit`."""
        return self.refit(intervals=intervals)

    def facts(self) -> dict[str, str]:
        where = f"the target's {self.labelled_rows:,} labelled rows" if self.labelled_rows else "the target"
        loss = f"{self.metric} in {where}, cross-validated on the same folds for all"
        theirs = self.evaluation.facts()
        return {
            "Loss": loss,
            "Shift": self.evaluation.finding,
            "Weights" if self.labelled_rows else "Scored with": theirs.pop("Weights"),
            **theirs,
        }

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.evaluation

    def as_dict(self) -> dict[str, Any]:
        """The whole result as plain values. `to_dict` is pandas' own, and gives the table alone."""
        result: dict[str, Any] = to_json({
            "verdict": self.verdict,
            "metric": self.metric,
            "labelled_rows": self.labelled_rows,
            "candidates": self.to_dict("records"),
            "evaluation": self.evaluation.to_dict(),
            "warnings": self.warnings,
        })  # fmt: skip
        return result

    def _repr_html_(self) -> str:
        return (super()._repr_html_() if self.conclusion else "") + str(
            pd.DataFrame(self).to_html(index=False, na_rep="")
        )

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self)!r}\n{self.verdict}".rstrip()


def line_of(row: Any) -> tuple[str, ...]:
    """A trained candidate, from `itertuples`, as the cells below HEADER."""
    low, high = row.weighting_low, row.weighting_high
    interval = f"{number(low, 3)} to {number(high, 3)}" if low < high else ""
    parts = (number(part, 3) for part in (row.averaging, row.weighting))
    return row.weights, row.learner, row.combiner, number(row.loss), *parts, interval
