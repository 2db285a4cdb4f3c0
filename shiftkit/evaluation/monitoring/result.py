"""The result of `monitor`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.display import Grid, Note, Part, Plot, Section
from shiftkit.base.errors import counted, listing
from shiftkit.base.text import number, rounded, span
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.monitoring.floors import beyond
from shiftkit.evaluation.monitoring.lines import place_of, some
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

HEADER = ("Period", "Moved", "Rows", "Estimate", "Interval", "Plausible range", "Labelled", "Observed", "Uncovered")

_MOST_NAMED = 3  # Columns in a cell.
_MOST_FALLS = 10  # Lines in the table of segments that fell. The workings have all.
_KEY = (
    "“Moved” names the columns that differ from the source, “Observed” is the metric on the labelled rows alone, "
    "and “Uncovered” is the share of rows that are unlike any in the source."
)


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
        - `error`: why there is no estimate.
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
        ranked = self._ranked(self.frame)
        return ranked[ranked["fell"]]

    def _ranked(self, lines: pd.DataFrame) -> pd.DataFrame:
        return lines.loc[[at for at in self._worst_first if at in lines.index]].dropna(subset="value")

    @property
    def verdict(self) -> str:
        """The worst news first: floors, then falls, then what could not be told, and last the latest period."""
        sentences = [*self._breaches_told(), self._falls_told()]
        failed = self.frame[self.frame["value"].isna()]
        if len(failed):
            sentences.append(f"Not every estimate could be made for {_places(failed)}.")
        if notice := self.weights.uncovered_notice:
            sentences.append(f'In "{self.last}": {notice}')
        sentences.append(self._latest_told())
        return " ".join(filter(None, sentences))

    def _breaches_told(self) -> list[str]:
        sentences = []
        for name, lines in self._ranked(self.breaches).groupby("metric", sort=False):
            metric = str(name)
            subject = f"The model's {metric}" if lines["exact"].all() else f"The estimate of {metric}"
            sentences.append(f"{subject} is {beyond(self.metrics[metric], self.floors[metric])} in {_places(lines)}.")
        return sentences

    def _falls_told(self) -> str:
        falls = self.falls
        if falls.empty:
            if len(self.breaches) or self.frame["value"].isna().all():
                return ""
            if self.frame["labelled"].any():
                return "No figure is clearly worse than in the source."
            return "The features point to no clear fall; no labels have come to confirm it."
        worst = next(falls.itertuples())
        sentence = f"The worst fall is for {place_of(str(worst.period), worst.segment)}, where {_figure(worst)}."
        if len(falls) > 1:
            others = len(falls) - 1
            sentence += f" {counted(others, 'other figure')} {'is' if others == 1 else 'are'} clearly worse too."
        return sentence

    def _latest_told(self) -> str:
        """The worst two metrics of the last period or, of periods that are not in time, of the worst."""
        wholes = self._ranked(self.frame[self.frame["segment"].isna()])
        told = self.falls.index[:1]
        if wholes.empty or (len(told) and not self.in_time):
            return ""
        period = self.last if self.in_time else wholes["period"].iloc[0]
        lines = wholes[wholes["period"] == period].drop(told, errors="ignore").head(2)
        if lines.empty:
            return ""
        remembered = lines["remembers"].dropna()
        basis = f'going by the labels up to "{remembered.iloc[0]}", ' if len(remembered) else ""
        if lines["labelled"].any():
            basis = ""
        return f'In "{period}", {basis}{" and ".join(map(_figure, lines.itertuples()))}.'

    def lines(self, metric: str) -> list[tuple[str, ...]]:
        """One metric's whole periods, as the cells below HEADER."""
        frame = self.frame[(self.frame["metric"] == metric) & self.frame["segment"].isna()]
        decimals = _decimals(frame["value"])
        return [
            (
                str(line.period),
                _moved(line.shifted),
                f"{line.rows:,}",
                _shown(decimals, line.value),
                _shown(decimals, line.low, line.high),
                _shown(decimals, line.plausible_low, line.plausible_high),
                f"{line.labelled:,}" if line.labelled else "",
                _shown(decimals, line.observed),
                "" if pd.isna(line.uncovered) else f"{line.uncovered:.0%}",
            )
            for line in frame.itertuples()
        ]

    def sections(self) -> list[Section]:
        sections = [self._of_metric(name, first=at == 0) for at, name in enumerate(self.metrics)]
        of_segments = self.frame[self.frame["segment"].notna()]
        if len(of_segments):
            falls = self.falls.dropna(subset="segment")
            if len(falls):
                sections.append(Section("Segments that fell", [_grid_of_segments(falls.head(_MOST_FALLS))]))
            sections.append(Section("All segments", [_grid_of_segments(of_segments)], shown="workings"))
        weighing = f"{self.weights.verdict} The balance and the weights below are for these rows."
        return [*sections, Section(f"In {self.last}", [weighing], id="last", shown="page")]

    def _of_metric(self, name: str, *, first: bool) -> Section:
        caption = "The thin bar is the interval, and the wide one the plausible range. " + _KEY
        lines = self.lines(name)
        # A column that says nothing, as "Labelled" does before any labels have come, is left out.
        kept = [at for at in range(len(HEADER)) if any(line[at] not in ("", "0%") for line in lines)]
        grid = Grid(
            header=[HEADER[at] for at in kept],
            lines=[[line[at] for at in kept] for line in lines],
            numbers=[position for position, at in enumerate(kept) if at >= HEADER.index("Rows")],
        )
        plot = Plot("ranges.over_time", f"{name} in each period", caption if first else "", {"metric": name})
        parts: list[Part] = [plot, grid]
        own = self.frame[(self.frame["metric"] == name) & self.frame["segment"].isna()]
        if own["source"].notna().any():
            parts.append(Note(f"In the source, {name} is {_shown(_decimals(own['value']), own['source'].max())}."))
        return Section(name, parts)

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


def _places(lines: pd.DataFrame) -> str:
    return some(map(place_of, lines["period"], lines["segment"]))


def _figure(line: Any) -> str:
    """As many digits as the plausible range supports."""
    error = (line.plausible_high - line.plausible_low) / 4
    if not error > 0:
        return f"{line.metric} is {number(line.value, 3)} ({number(line.source, 3)} in the source)"
    basis = "all labels in" if line.exact else f"plausible range {span(line.plausible_low, line.plausible_high)}"
    return f"{line.metric} is {rounded(line.value, error)} ({basis}; {rounded(line.source, error)} in the source)"


def _decimals(values: pd.Series) -> int:
    """Enough for three significant digits of a usual value, and no more than three below 1."""
    usual = values.abs().median()
    if not 1e-9 < usual < math.inf:
        return 3
    return max(3 - math.ceil(math.log10(usual)), 0)


def _shown(decimals: int, *values: Any) -> str:
    return "" if pd.isna(values[0]) else " to ".join(f"{value:z,.{decimals}f}" for value in values)


def _moved(names: Any) -> str:
    return ", ".join([*names[:_MOST_NAMED], *(["…"] if len(names) > _MOST_NAMED else [])])


def _grid_of_segments(frame: pd.DataFrame) -> Grid:
    decimals = {name: _decimals(lines["value"]) for name, lines in frame.groupby("metric")}
    lines = [
        (
            str(line.period),
            str(line.segment),
            str(line.metric),
            f"{line.rows:,}",
            f"{line.labelled:,}",
            _shown(decimals[line.metric], line.value),
            _shown(decimals[line.metric], line.plausible_low, line.plausible_high),
            _shown(decimals[line.metric], line.source),
        )
        for line in frame.itertuples()
    ]
    header = ("Period", "Segment", "Metric", "Rows", "Labelled", "Estimate", "Plausible range", "Source")
    return Grid(header, lines, numbers=range(3, len(header)))
