"""The result of `monitor`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.display import Part, Section
from shiftkit.base.errors import ShiftkitError, counted, listing, suggestion
from shiftkit.evaluation.explanation.result import Explanation
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring import tables, wording
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_MOST_FALLS = 10  # Lines in the table of segments that fell. The workings have all.


@dataclass(repr=False, eq=False)
class Monitoring(Result):
    """A model's metrics in each period of new rows, and in the segments of each.

    Attributes
    ----------
    frame : DataFrame
        One row for each `period`, `segment` and `metric`. The segment is missing for the whole period.

        - `value`, `low`, `high`, `plausible_low`, `plausible_high`: the estimate, its interval and plausible range.
        - `rows`, `labelled`, `observed`: all rows, those with a label, and the metric on those alone.
        - `exact`: whether every row has its label, so that `value` is `observed`.
        - `remembers`: the latest earlier period whose labels were carried into this estimate.
        - `source`, `fell`: the metric in the source, or in its rows of the segment; whether it is now clearly worse.
        - `shifted`, `uncovered`: the columns that moved, and the share of rows that are unlike any in the source.
        - `error`: why there is no estimate, or no exact value.
    metrics : dict of Metric
        By the names that `frame` gives them.
    floors : dict of float
        The worst that each may be.
    level : float
        Of the intervals.
    last : str
        The last period that could be weighed.
    weights : Weights
        Those of that period.
    positive : str or None
        The class that scores, precision and recall are for.
    threshold : float or None
        The score above which that class was predicted, if one was given.
    in_time : bool
        Whether the periods were taken to follow one another.
    """

    key_fact_names: ClassVar[tuple[str, ...]] = ("Assumes", "Positive class", "Not compared")

    frame: pd.DataFrame
    metrics: Mapping[str, Metric]
    floors: Mapping[str, float]
    level: float
    weights: Weights
    last: str
    recipe: dict[str, Any]
    warnings: list[str]
    positive: str | None = None
    threshold: float | None = None
    in_time: bool = False
    _worst_first: Sequence[int] = field(default_factory=list)
    """The positions of the lines of `frame`."""
    _explainers: Mapping[str, Callable[[Metric], Explanation]] = field(default_factory=dict)
    _on_page: Sequence[Section] = ()
    """What only `report` takes the time to work out."""

    @property
    def breaches(self) -> pd.DataFrame:
        """The lines that are worse than their floor, and those of whole periods that have no value."""

        def is_breach(line: Any) -> bool:
            if line.metric not in self.floors:
                return False
            if math.isnan(line.value):
                return not isinstance(line.segment, str)
            metric = self.metrics[line.metric]
            return bool(metric.badness(line.value) > metric.badness(self.floors[line.metric]))

        return self.frame[[is_breach(line) for line in self.frame.itertuples()]]

    @property
    def falls(self) -> pd.DataFrame:
        """The lines that are clearly worse than in the source, the worst first."""
        ranked = self.worst_first(self.frame)
        return ranked[ranked["fell"]]

    @property
    def bad_news(self) -> pd.DataFrame:
        """The falls, and after them any other lines that are worse than their floor."""
        falls = self.falls
        breaches = self.worst_first(self.breaches).drop(falls.index, errors="ignore")
        return self.frame.loc[[*falls.index, *breaches.index]]

    def explain(self, period: str | None = None, metric: str | None = None) -> Explanation:
        """Why a metric differs between the source and one period: the mix of rows, or their behaviour.

        Parameters
        ----------
        period : str, optional
            As `frame` names it. Left out, that of the worst fall, or the earlier one whose labels showed it.
            Without a fall, the last.
        metric : str, optional
            Left out, that of the worst fall, or else the first.

        Returns
        -------
        Explanation

        Examples
        --------
        >>> import shiftkit
        >>> tested = {"score": [0.2, 0.4, 0.6, 0.8] * 10, "late": [0, 0, 1, 1] * 9 + [1, 1, 0, 0]}
        >>> log = {"score": tested["score"], "late": [0, 0, 1, 1] * 5 + [1, 0, 1, 0] * 5, "week": [1] * 20 + [2] * 20}
        >>> watched = shiftkit.monitor(tested, "late", log, "week", predictions="score", metrics="accuracy")
        >>> round(watched.explain("2").total.value, 2)
        -0.4
        """
        worst = self._worst_fall(metric)
        usual_period, usual_metric = worst or (self.last, next(iter(self.metrics)))
        period = usual_period if period is None else str(period)
        metric = metric or usual_metric
        for name, known in ((period, self._explainers), (metric, self.metrics)):
            if name not in known:
                raise ShiftkitError(f'"{name}" was not monitored. {suggestion(name, known)}')
        return self._explainers[period](self.metrics[metric])

    def _worst_fall(self, metric: str | None = None) -> tuple[str, str] | None:
        """Its metric, after the period whose own rows show it."""
        for line in self.bad_news.to_dict("records"):
            if metric in (None, line["metric"]):
                is_carried = isinstance(line["remembers"], str) and not line["labelled"]
                return line["remembers" if is_carried else "period"], line["metric"]
        return None

    def report(self, path: str | PathLike[str], command: str | None = None, warnings: Sequence[str] = ()) -> Path:
        """Write one self-contained HTML page, which also explains the worst fall.

        Parameters
        ----------
        path : str or path
            The file to write.
        command : str, optional
            What the page shows as the way to reproduce it, in place of the Python call.
        warnings : sequence of str
            Added to the result's own.

        Returns
        -------
        pathlib.Path
            The file that was written.
        """
        return Result.report(replace(self, _on_page=self._why_it_fell()), path, command, warnings)

    def _why_it_fell(self) -> list[Section]:
        worst = self._worst_fall()
        if worst is None:
            return []
        period, metric = worst
        parts: list[Part]
        try:
            why = self.explain(period, metric)
            parts = [why.verdict, *(section for section in why.sections() if section.shown in ("always", "page"))]
        except ShiftkitError as error:
            parts = [f"The fall cannot be explained. {error}"]
        return [Section(f"What changed {metric} in {period}", parts, id="why", shown="page")]

    def worst_first(self, lines: pd.DataFrame) -> pd.DataFrame:
        """Some lines of `frame`, from that which is most surely worse than in the source. Those without a value go."""
        return lines.loc[[at for at in self._worst_first if at in lines.index]].dropna(subset="value")

    @property
    def verdict(self) -> str:
        return wording.verdict(self)

    def lines(self, metric: str) -> list[tuple[str, ...]]:
        """One metric's whole periods, as the cells of their table."""
        return tables.lines_of_periods(self.frame, metric)

    def sections(self) -> list[Section]:
        sections = [tables.section_of(self.frame, name, first=at == 0) for at, name in enumerate(self.metrics)]
        of_segments = self.frame[self.frame["segment"].notna()]
        if len(of_segments):
            worst = self.bad_news.dropna(subset="segment").head(_MOST_FALLS)
            if len(worst):
                title = "Segments that fell or are past the floor" if self.floors else "Segments that fell"
                sections.append(Section(title, [tables.grid_of_segments(worst)]))
            sections.append(Section("All segments", [tables.grid_of_segments(of_segments)], shown="workings"))
        weighing = f"{self.weights.verdict} The balance and the weights below are for these rows."
        return [*sections, *self._on_page, Section(f"In {self.last}", [weighing], id="last", shown="page")]

    def scope(self) -> str:
        rows = counted(self.recipe["rows"], "labelled row")
        return f"{rows} against new rows, cut by their column “{self.recipe['options']['by']}”"

    def facts(self) -> dict[str, str]:
        sizes = self.frame.drop_duplicates("period")["rows"]
        facts = {
            "Periods": f"{len(sizes):,}, with {counted(int(sizes.sum()), 'row')} in all",
            "Assumes": self._assumption(),
            "Interval": f"{self.level * 100:g}%, for sampling error, and for drift since the last labels if any.",
            "Plausible range": "Also allows for a shift that the features do not show. With labels, it rests on those.",
        }
        if self.positive is not None:
            above = "" if self.threshold is None else f", predicted by a score above {self.threshold:g}"
            facts["Positive class"] = f'"{self.positive}"{above}'
        if self.weights.left_out:
            facts["Not compared"] = listing(self.weights.left_out)
        return facts

    def _assumption(self) -> str:
        if not self.frame["labelled"].any():
            return "Given the features, the label behaves as in the source. Only labels can show otherwise."
        if self.frame["exact"].all():
            return "Nothing, since every row has its label. Intervals are for rows like these."
        arrived = "Which labels have arrived does not depend on the labels themselves."
        if self.frame["remembers"].notna().any():
            return f"The periods follow one another, and behaviour drifts no faster than it has so far. {arrived}"
        return f"Where there are no labels, the label behaves as in the source, given the features. {arrived}"

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        named = ["period", "segment", "metric", "value"]
        return self._json(
            level=self.level,
            positive=self.positive,
            threshold=self.threshold,
            not_compared=self.weights.left_out,
            rows=self.frame.to_dict("records"),
            floors=self.floors,
            breaches=self.breaches[named].to_dict("records"),
            falls=self.falls[[*named, "source"]].to_dict("records"),
        )
