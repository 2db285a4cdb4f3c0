"""The result of `compare`: a table of candidates, with a verdict."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.display import Grid, Part, Plot, Section
from shiftkit.base.text import number
from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
from shiftkit.weighing.result import Weights
from shiftkit.weighing.sections import balance_section
from shiftkit.weighing.summary import Result

COLUMNS = (
    *("weights", "learner", "combiner", "loss", "difference", "low", "high", "recommended", "error"),
    *("averaging", "weighting", "weighting_low", "weighting_high", "single"),
)
HEADER = ("Weights", "Learner", "Combiner", "Loss", "From averaging", "From weights", "95% interval")


class Comparison(Result, pd.DataFrame):
    """A pandas frame with one row a candidate, best first.

    `loss` is the estimated target loss, `difference` that less the loss of the same learner unweighted, and
    `low` to `high` its 95% interval. Shuffled weights would give the part `averaging` of the difference too;
    `weighting` is the rest, from `weighting_low` to `weighting_high`. `error` says why a candidate could not work.
    `single` marks those that are one plain estimator. `frame` is the same table as a plain DataFrame.
    """

    _metadata: ClassVar = [
        "conclusion",
        "metric",
        "labelled_rows",
        "evaluation",
        "recipe",
        "warnings",
        "refit",
        "single_model",
    ]
    key_fact_names = ("Loss", "A single model")

    conclusion: str = ""
    metric: str
    labelled_rows: int = 0
    """How many labelled target rows the losses are from, or 0 if they are from the weighted source."""
    single_model: str = ""
    """What the best single estimator costs, if the recommended candidate is none."""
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

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def fit_recommended(self, *, intervals: bool = False) -> ShiftRegressor | ShiftClassifier:
        """Train the recommended candidate on all rows. `intervals` is as in `fit`."""
        return self.refit(intervals=intervals)

    def facts(self) -> dict[str, str]:
        where = f"the target's {self.labelled_rows:,} labelled rows" if self.labelled_rows else "the target"
        loss = f"{self.metric} in {where}, cross-validated on the same folds for all"
        theirs = self.evaluation.facts()
        return {
            "Loss": loss,
            **({"A single model": self.single_model} if self.single_model else {}),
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
        return self._json(
            metric=self.metric,
            labelled_rows=self.labelled_rows,
            single_model=self.single_model,
            candidates=self.to_dict("records"),
            evaluation=self.evaluation.to_dict(),
        )

    def sections(self) -> list[Section]:
        frame = self.frame.sort_index()
        trained = frame[frame["error"] == ""].reset_index(drop=True)
        parts: list[Part] = []
        if trained["difference"].notna().any():
            caption = (
                f"The best candidates' {self.metric} in the target, less that of the same learner and averaging "
                "without the weights. Sampling error could explain a difference whose interval crosses 0."
            )
            parts.append(Plot("gains.candidates", "Each candidate's gain from the weights", caption))
        marked = int(trained["recommended"].argmax()) if trained["recommended"].any() else None
        parts.append(Grid(HEADER, [line_of(row) for row in trained.itertuples()], range(3, 7), marked=marked))
        for row in frame[frame["error"] != ""].itertuples():
            parts.append(f"Not run: {row.weights}, {row.learner}, {row.combiner}. {row.error}")
        return [Section("Candidates", parts, id="gain"), balance_section(self.evaluation)]

    @property
    def _is_whole(self) -> bool:
        """pandas also makes this class for what it derives, such as some columns or `describe()`."""
        return bool(self.conclusion) and set(COLUMNS) == set(self.columns)

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self._is_whole else str(self.frame.to_html(index=False, na_rep=""))

    def __repr__(self) -> str:
        return self.summary(verbose=False) if self._is_whole else repr(self.frame)


def line_of(row: Any) -> tuple[str, ...]:
    """A trained candidate, from `itertuples`, as the cells below HEADER."""
    low = row.weighting_low
    high = row.weighting_high
    interval = f"{number(low, 3)} to {number(high, 3)}" if low < high else ""
    parts = (number(part, 3) for part in (row.averaging, row.weighting))
    return row.weights, row.learner, row.combiner, number(row.loss), *parts, interval
