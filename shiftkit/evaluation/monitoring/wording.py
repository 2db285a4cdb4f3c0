"""The verdict of `monitor`."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from shiftkit.base.errors import counted
from shiftkit.base.text import number, rounded, span
from shiftkit.evaluation.monitoring.floors import beyond
from shiftkit.evaluation.monitoring.lines import place_of, some
from shiftkit.evaluation.monitoring.news import seems_worse

if TYPE_CHECKING:
    from shiftkit.evaluation.monitoring.result import Monitoring


def verdict(result: "Monitoring") -> str:
    """The worst news first: floors, then falls, then what could not be told, and last the latest period."""
    sentences = [*_breaches_told(result), _falls_told(result)]
    failed = result.frame[result.frame["value"].isna()]
    if len(failed):
        sentences.append(f"Not every estimate could be made for {_places(failed)}.")
    if notice := result.weights.uncovered_notice:
        sentences.append(f'In "{result.last}": {notice}')
    sentences.append(_latest_told(result))
    return " ".join(filter(None, sentences))


def _breaches_told(result: "Monitoring") -> list[str]:
    sentences = []
    for name, lines in result.worst_first(result.breaches).groupby("metric", sort=False):
        metric = str(name)
        subject = f"The model's {metric}" if lines["exact"].all() else f"The estimate of {metric}"
        sentences.append(f"{subject} is {beyond(result.metrics[metric], result.floors[metric])} in {_places(lines)}.")
    return sentences


def _falls_told(result: "Monitoring") -> str:
    falls = result.falls
    if falls.empty:
        return _without_falls(result)
    sentence = f"The worst fall is in {_where(next(falls.itertuples()))}."
    if len(falls) > 1:
        others = len(falls) - 1
        sentence += f" {counted(others, 'other figure')} {'is' if others == 1 else 'are'} clearly worse too."
    return sentence


def _without_falls(result: "Monitoring") -> str:
    breaches = result.bad_news
    if len(breaches):
        return f"The worst is in {_where(next(breaches.itertuples()))}."
    if result.frame["value"].isna().any():
        return ""
    if not result.frame["labelled"].any():
        return "The features point to no clear fall; no labels have come to confirm it."
    sentence = "No figure is clearly worse than in the source."
    for line in _worst(result).itertuples():
        sentence += f" The nearest to it is in {_where(line)}."
    return sentence


def _worst(result: "Monitoring") -> pd.DataFrame:
    """The one line that the verdict singles out, if any: a fall, a breach, or else the nearest to a fall."""
    if len(result.bad_news) or result.frame["value"].isna().any() or not result.frame["labelled"].any():
        return result.bad_news.head(1)
    ranked = result.worst_first(result.frame)
    return ranked[[seems_worse(line, result.metrics[str(line.metric)]) for line in ranked.itertuples()]].head(1)


def _where(line: Any) -> str:
    return f"{place_of(line.period, line.segment)}, where {_figure(line)}"


def _latest_told(result: "Monitoring") -> str:
    """The worst metrics of the last period or, of periods that are not in time, of the worst."""
    wholes = result.worst_first(result.frame[result.frame["segment"].isna()])
    told = _worst(result).index
    if wholes.empty or (len(told) and not result.in_time):
        return ""
    period = result.last if result.in_time else wholes["period"].iloc[0]
    lines = wholes[wholes["period"] == period].drop(told, errors="ignore").head(1 if len(told) else 2)
    if lines.empty:
        return ""
    remembered = lines["remembers"].dropna()
    basis = f'going by the labels up to "{remembered.iloc[0]}", ' if len(remembered) else ""
    if lines["labelled"].any():
        basis = ""
    scope = " as a whole" if result.frame["segment"].notna().any() else ""
    return f'In "{period}"{scope}, {basis}{" and ".join(map(_figure, lines.itertuples()))}.'


def _places(lines: pd.DataFrame) -> str:
    return some(map(place_of, lines["period"], lines["segment"]))


def _figure(line: Any) -> str:
    """As many digits as the plausible range supports."""
    error = (line.plausible_high - line.plausible_low) / 4
    if not error > 0:
        return f"{line.metric} is {number(line.value, 3)} ({number(line.source, 3)} in the source)"
    basis = "all labels in" if line.exact else f"plausible range {span(line.plausible_low, line.plausible_high)}"
    return f"{line.metric} is {rounded(line.value, error)} ({basis}; {rounded(line.source, error)} in the source)"
