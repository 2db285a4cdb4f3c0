"""The result of `monitor`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from shiftkit.base.errors import counted, listing
from shiftkit.base.text import number, to_json
from shiftkit.evaluation.metrics import Metric
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

COLUMNS = (
    "period", "metric", "value", "low", "high", "plausible_low", "plausible_high", "uncovered", "shifted", "rows",
    "labelled", "observed", "source", "error",
)  # fmt: skip
HEADER = ("Period", "Moved", "Rows", "Estimate", "Interval", "Plausible range", "Labelled", "Observed", "Uncovered")


@dataclass(repr=False, eq=False)
class Monitoring(Result):
    """A model's metrics in each period or segment of new rows."""

    frame: pd.DataFrame
    """One row a period and metric. `observed` is the metric on the `labelled` rows, and `source` in the source."""
    metrics: Mapping[str, Metric]
    floors: Mapping[str, float]
    level: float
    weights: Weights
    """Those of the last period that could be weighed."""
    last: str
    recipe: dict[str, Any]
    warnings: list[str]
    positive: str | None = None
    """The class that scores, precision and recall are for."""
    threshold: float | None = None

    @property
    def breaches(self) -> pd.DataFrame:
        """The lines whose estimate is worse than its floor (above it, for a loss), or could not be made."""

        def holds(name: str, value: float) -> bool:
            return value <= self.floors[name] if self.metrics[name].is_loss else value >= self.floors[name]

        lines = zip(self.frame["metric"], self.frame["value"], strict=True)
        return self.frame[[name in self.floors and not holds(name, value) for name, value in lines]]

    @property
    def verdict(self) -> str:
        sentences = [notice for name in self.floors if (notice := self._breach(name))]
        if failed := list(self.frame["period"][self.frame["error"] != ""].unique()):
            sentences.append(f"Not every estimate could be made for {listing(failed, 3)}.")
        if notice := self.weights.uncovered_notice:
            sentences.append(f'In "{self.last}": {notice}')
        lines = self.frame[(self.frame["period"] == self.last) & (self.frame["error"] == "")]
        figures = [
            f"{x.metric} is {number(x.value, 3)} (plausible range {_span(x.plausible_low, x.plausible_high)}; "
            f"{number(x.source, 3)} in the source)"
            for x in lines.head(2).itertuples()
        ]
        return " ".join([*sentences, f'In "{self.last}", {" and ".join(figures)}.' if figures else ""]).strip()

    def _breach(self, name: str) -> str:
        lines = self.breaches.query("metric == @name and error == ''")
        side = "above its limit" if self.metrics[name].is_loss else "below its floor"
        if lines.empty:
            return ""
        return f"The estimate of {name} is {side} of {self.floors[name]:g} in {listing(lines['period'], 3)}."

    def lines(self, metric: str) -> list[tuple[str, ...]]:
        """One metric's periods, as the cells below HEADER."""
        frame = self.frame[self.frame["metric"] == metric]
        usual = frame["value"].abs().median()
        decimals = max(3 - math.ceil(math.log10(usual)), 0) if 1e-9 < usual < math.inf else 3

        def shown(*values: float) -> str:
            return "" if pd.isna(values[0]) else " to ".join(f"{value:z,.{decimals}f}" for value in values)

        return [
            (
                x.period, ", ".join(x.shifted[:3]) + ", …" * (len(x.shifted) > 3), f"{x.rows:,}", shown(x.value),
                shown(x.low, x.high), shown(x.plausible_low, x.plausible_high), f"{x.labelled:,}" * bool(x.labelled),
                shown(x.observed), "" if pd.isna(x.uncovered) else f"{x.uncovered:.0%}",
            )
            for x in frame.itertuples()
        ]  # fmt: skip

    def facts(self) -> dict[str, str]:
        assumes = "Given the features, the label behaves as in the source. Only labels can show otherwise."
        if self.frame["labelled"].any():
            assumes += " Those that have arrived are a random few of their period."
        sizes = self.frame.drop_duplicates("period")["rows"]
        facts = {
            "Periods": f"{len(sizes):,}, with {counted(int(sizes.sum()), 'row')} in all",
            "Assumes": assumes,
            "Interval": f"{self.level * 100:g}%, for sampling noise alone.",
            "Plausible range": "Also allows for a shift that the features do not show. With labels, it rests on those.",
        }
        if self.positive is not None:
            above = "" if self.threshold is None else f", predicted by a score above {self.threshold:g}"
            facts["Positive class"] = f'"{self.positive}"{above}'
        return facts | ({"Not compared": listing(self.weights.left_out)} if self.weights.left_out else {})

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        result: dict[str, Any] = to_json({
            "verdict": self.verdict,
            "level": self.level,
            "positive": self.positive,
            "threshold": self.threshold,
            "not_compared": self.weights.left_out,
            "rows": self.frame.to_dict("records"),
            "floors": self.floors,
            "breaches": self.breaches[["period", "metric", "value"]].to_dict("records"),
            "warnings": self.warnings,
        })  # fmt: skip
        return result

    def _repr_html_(self) -> str:
        return super()._repr_html_() + str(self.frame.to_html(index=False, na_rep=""))

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.frame!r}"


def _span(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{number(low, 3)} to {number(high, 3)}"
