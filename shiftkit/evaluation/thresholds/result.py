"""The result of `thresholds`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.display import Grid, Plot, Section
from shiftkit.base.errors import ShiftkitError
from shiftkit.base.text import number, rounded, span
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.thresholds.costs import COST, cost_metric, read_costs
from shiftkit.evaluation.thresholds.curves import Curves
from shiftkit.weighing.result import Weights
from shiftkit.weighing.sections import balance_section
from shiftkit.weighing.summary import Result

_ONE_SIDED = ("precision", "recall", "specificity")
"""Each is best near one end of the scores, so it is no guide alone."""
_MOST_LINES = 12  # Of the table that is always shown. The workings have every threshold.


@dataclass(repr=False, eq=False)
class Thresholds(Result):
    """A classifier's metrics in the target at each threshold.

    Attributes
    ----------
    frame : DataFrame
        One row for each `metric` and `threshold`: the estimate `value`, its interval (`low`, `high`), its plausible
        range (`plausible_low`, `plausible_high`), the same metric in the `source`, and the share of the target that
        is `flagged` as positive. A value is missing where the metric is undefined.
    metrics : dict of Metric
        By the names that `frame` gives them.
    costs : dict of float or None
        The cost of each outcome, if costs were given.
    positive : str
        The class that a score above the threshold predicts.
    level : float
        Of the intervals, each of which is for its own threshold alone.
    weights : Weights
        Those that carry the source to the target.
    """

    key_fact_names: ClassVar[tuple[str, ...]] = ("Assumes", "Positive class")

    frame: pd.DataFrame
    metrics: Mapping[str, Metric]
    costs: Mapping[str, float] | None
    positive: str
    level: float
    assumes: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    _curves: Curves
    """Gives any other metric at the same thresholds, from the same fit."""

    def best(
        self,
        metric: Any = None,
        *,
        costs: Mapping[str, float] | None = None,
        at_least: Mapping[str, float] | None = None,
    ) -> float:
        """The threshold, among those of `frame`, at which a metric's estimate is best.

        Parameters
        ----------
        metric : str, function or Metric, optional
            It need not be among `metrics`: nothing is fitted again. Left out, the one that the verdict goes by.
        costs : dict, optional
            In place of a metric, the cost of a "false_positive" and a "false_negative", and perhaps of a
            "true_positive" and a "true_negative". The mean cost is then made least.
        at_least : dict, optional
            For other metrics, by name, the worst that their estimates may be.

        Returns
        -------
        float

        Examples
        --------
        >>> import shiftkit
        >>> rows = {"score": [0.1, 0.3, 0.35, 0.6, 0.7, 0.9], "late": [0, 0, 1, 0, 1, 1]}
        >>> curve = shiftkit.thresholds(rows, "late", None, predictions="score", at=[0.2, 0.32, 0.65])
        >>> curve.best("f1")
        0.32
        >>> curve.best(costs={"false_positive": 3, "false_negative": 1})
        0.65
        >>> curve.best("recall", at_least={"precision": 0.9})
        0.65
        """
        if costs is not None:
            if metric is not None:
                raise ShiftkitError("Give best either a metric or costs, not both.")
            metric = cost_metric(read_costs(costs))
        goal, lines = self._lines_of(metric or self.guide or next(iter(self.metrics)))
        allowed = lines["value"].notna().to_numpy()
        for name, floor in (at_least or {}).items():
            other, its_lines = self._lines_of(name)
            allowed = allowed & (other.badness(its_lines["value"].to_numpy()) <= other.badness(floor))
            if not allowed.any():
                raise ShiftkitError(f"No threshold that was tried gives {other.name} of {floor:g} or better as well.")
        if not allowed.any():
            raise ShiftkitError(f"There is no {goal.name} at any of these thresholds.")
        return float(_best_line(goal, lines[allowed])["threshold"])

    def _lines_of(self, metric: Any) -> tuple[Metric, pd.DataFrame]:
        if isinstance(metric, str) and metric in self.metrics:
            return self.metrics[metric], self.frame[self.frame["metric"] == metric]
        further = self._curves.metric(metric)
        return further, self._curves.of(further)

    @property
    def guide(self) -> str | None:
        """The metric by which a threshold is recommended: the cost, or else the first that weighs both errors."""
        defined = set(self.frame.dropna(subset="value")["metric"])
        candidates = [name for name in self.metrics if name not in _ONE_SIDED and name in defined]
        if self.costs is not None and COST in candidates:
            return COST
        return candidates[0] if candidates else None

    @property
    def metrics_on_one_scale(self) -> list[str]:
        """Those that are shares or the like, and so can stand in one plot."""
        largest = self.frame["value"].abs().groupby(self.frame["metric"]).max()
        return [name for name in self.metrics if largest[name] <= 1 and name != COST]

    @property
    def verdict(self) -> str:
        sentences = [self.weights.uncovered_notice]
        if self.guide is None:
            sentences += [self._course_of(name) for name in self.metrics]
        else:
            sentences += self._recommendation(self.guide)
        return " ".join(filter(None, sentences))

    def _course_of(self, name: str) -> str:
        lines = self._lines_of(name)[1].dropna(subset="value")
        if lines.empty:
            return f"There is no {name} at any of these thresholds."
        ends = [lines.iloc[at] for at in sorted({0, len(lines) - 1})]
        figures = [f"{_value(line)} at a threshold of {line['threshold']:g}" for line in ends]
        return f"In the target, {name} is {' and '.join(figures)}."

    def _recommendation(self, name: str) -> list[str]:
        metric, lines = self._lines_of(name)
        lines = lines.dropna(subset="value")
        best = _best_line(metric, lines)
        subject = "the mean cost" if name == COST else name
        sentences = [
            f"In the target, {subject} is best at a threshold of {best['threshold']:g}, where it is {_value(best)} "
            f"(plausible range {span(best['plausible_low'], best['plausible_high'])}) and "
            f"{_percent(best['flagged'])} of rows are flagged."
        ]
        close = lines["threshold"][lines["value"].between(best["low"], best["high"])]
        if len(close) > 1:
            sentences.append(f"Thresholds as low as {close.min():g} and as high as {close.max():g} do about as well.")
        if len(lines) > 1 and best["threshold"] in (self.frame["threshold"].min(), self.frame["threshold"].max()):
            sentences.append("The best is at the edge of those tried, so one further out may be better.")
        return sentences

    def sections(self) -> list[Section]:
        every = np.unique(self.frame["threshold"])
        marked = None if self.guide is None else self.best()
        caption = "The band is the interval at each threshold. A curve that stands alone has its plausible range too."
        together = self.metrics_on_one_scale
        plots = [Plot("curves.over_thresholds", "Each metric at each threshold", caption)] if together else []
        for name in self.metrics:
            if name not in together:
                plots.append(Plot("curves.over_thresholds", f"{name} at each threshold", options={"metric": name}))
        if len(every) <= _MOST_LINES:
            sections = [Section("By threshold", [*plots, self._grid(every, marked)], id="thresholds")]
        else:
            sections = [
                Section("By threshold", [*plots, self._grid(_some_of(every, marked), marked)], id="thresholds"),
                Section("Every threshold", [self._grid(every, marked)], shown="workings"),
            ]
        return [*sections, balance_section(self.weights)]

    def _grid(self, thresholds: Any, marked: float | None) -> Grid:
        lines = []
        for threshold in thresholds:
            own = self.frame[self.frame["threshold"] == threshold]
            cells = [_value(line) for _, line in own.iterrows()]
            lines.append([f"{threshold:g}", _percent(own["flagged"].iloc[0]), *cells])
        header = ["Threshold", "Flagged", *self.metrics]
        position = None if marked is None else list(thresholds).index(marked)
        return Grid(header, lines, numbers=range(len(header)), marked=position)

    def facts(self) -> dict[str, str]:
        facts = {
            "Assumes": self.assumes,
            "Positive class": f'"{self.positive}", predicted by a score above the threshold',
            "Interval": f"{self.level * 100:g}%, for each threshold alone. The best of many is a little flattering.",
        }
        if self.costs is not None:
            facts["Costs"] = ", ".join(f"{name.replace('_', ' ')} {number(cost)}" for name, cost in self.costs.items())
        return facts | {"Shift": self.weights.finding} | self.weights.facts()

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        defined = self.frame.dropna(subset="value")["metric"].unique()
        return self._json(
            level=self.level,
            positive=self.positive,
            costs=self.costs,
            best={name: self.best(name) for name in defined},
            rows=self.frame.to_dict("records"),
            weights=self.weights.to_dict(),
        )


def _best_line(metric: Metric, lines: pd.DataFrame) -> pd.Series:
    """Of thresholds that tie, the middle one."""
    badness = metric.badness(lines["value"].to_numpy())
    tied = np.flatnonzero(badness == badness.min())
    return lines.iloc[int(tied[(len(tied) - 1) // 2])]


def _some_of(every: Any, marked: float | None) -> list[float]:
    """Those nearest to even steps, and the best."""
    steps = np.linspace(every[0], every[-1], _MOST_LINES - 1)
    nearest = every[np.abs(every[:, None] - steps).argmin(axis=0)]
    return sorted({*nearest.tolist(), *([] if marked is None else [marked])})


def _value(line: pd.Series) -> str:
    """Three decimals of a share, so that a column lines up; otherwise as many as the interval supports."""
    if pd.isna(line["value"]):
        return ""
    if abs(line["value"]) <= 1 and line["metric"] != COST:
        return f"{line['value']:z.3f}"
    return rounded(line["value"], (line["high"] - line["low"]) / 4)


def _percent(share: float) -> str:
    return f"{share:.1%}"
