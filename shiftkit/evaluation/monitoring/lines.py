"""One metric in one period, or in one segment of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

COLUMNS = (
    "period", "metric", "value", "low", "high", "plausible_low", "plausible_high", "uncovered", "shifted", "rows",
    "labelled", "observed", "source", "error", "segment", "exact", "remembers", "fell",
)  # fmt: skip
_MOST_PLACES = 3  # In a sentence.


@dataclass(frozen=True)
class BeforeLabels:
    """A period's estimate from the source and its own features alone."""

    value: float
    source_error: float
    """The part of the standard error that comes from the source's rows, and so is much the same in every period."""
    target_error: float
    """The part that comes from the period's own rows."""
    unseen: float
    """The standard deviation that the plausible range allows for a shift which the features do not show."""


@dataclass(frozen=True)
class Surprise:
    """How far a period's labels put the metric from its estimate without them."""

    value: float
    standard_error: float
    beyond_labels: float = 0.0
    """If some kinds of row have no labels, a further error that more labels of the others would not shrink."""


@dataclass
class Line:
    """`Monitoring` describes the fields that are among `COLUMNS`."""

    period: str
    segment: str | None
    metric: str
    rows: int
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    plausible_low: float = math.nan
    plausible_high: float = math.nan
    uncovered: float = math.nan
    shifted: list[str] = field(default_factory=list)
    labelled: int = 0
    observed: float = math.nan
    source: float = math.nan
    error: str = ""
    exact: bool = False
    remembers: str | None = None
    fell: bool = False

    source_error: float = math.nan
    """The standard error of `source`."""
    spread: float = math.nan
    """The standard deviation of a source row's score: a unit in which different metrics can be compared."""
    severity: float = -math.inf
    """How much worse than `source` it is at the least, in units of `spread`."""
    contradicts: bool = False
    """Whether its labels are further from the estimate without them than chance allows among so many lines."""
    before_labels: BeforeLabels | None = None
    surprise: Surprise | None = None


def frame_of(lines: Sequence[Line]) -> pd.DataFrame:
    return pd.DataFrame([[getattr(line, name) for name in COLUMNS] for line in lines], columns=list(COLUMNS))


def place_of(period: str, segment: object) -> str:
    """For a sentence."""
    return f'"{period}" ({segment})' if isinstance(segment, str) else f'"{period}"'


def some(places: Iterable[str]) -> str:
    """The first few, each once."""
    distinct = list(dict.fromkeys(places))
    more = f" and {len(distinct) - _MOST_PLACES} more" if len(distinct) > _MOST_PLACES else ""
    return ", ".join(distinct[:_MOST_PLACES]) + more
