"""The new rows as targets: one for each period, and one for each segment within it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.levels import MISSING, factorize, match_levels
from shiftkit.data.numbers import to_weights
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import match_column
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.data.thinning import is_large
from shiftkit.evaluation.monitoring.periods import Period
from shiftkit.shifts.balance import MISSING_LEVEL
from shiftkit.targets.sample import Sample
from shiftkit.targets.target import Target

_MOST_PARTS = 5000  # Each costs a weighing, of a tenth of a second or more.
_DESIGN = ("weights", "strata", "clusters", "labels")


@dataclass(frozen=True)
class NewRows:
    """The rows, and the names of the columns that are no features of theirs."""

    table: Table
    design: Mapping[str, str]
    """Those among `Sample`'s weights, strata, clusters and labels that were given."""
    segments: Sequence[str]

    @classmethod
    def of(cls, given: Any, segments: Any) -> "NewRows":
        """What was given as one value a row joins the table, so that it is cut into periods with it."""
        sample = given if isinstance(given, Target) else Sample(given)
        if not isinstance(sample, Sample):
            raise ShiftkitError("The new rows must be a table, or a Sample of one.")
        if unusable := [name for name in ("fpc", "counts", "moments") if getattr(sample, name) is not None]:
            raise ShiftkitError(f"monitor cuts the new rows into periods, so it cannot use their {unusable[0]}.")

        table = as_table(sample.rows, "the new rows")
        design = {}
        for role in _DESIGN:
            if getattr(sample, role) is not None:
                table, design[role] = _as_column(table, getattr(sample, role), role)
        names = []
        for each in _listed(segments, table):
            table, name = _as_column(table, each, "segments")
            names.append(name)
        return cls(table, design, list(dict.fromkeys(names)))

    @property
    def design_columns(self) -> list[str]:
        """Those that say how the rows were drawn."""
        return [name for role, name in self.design.items() if role != "labels"]

    @property
    def written(self) -> str:
        """As an argument in Python."""
        options = "".join(f", {role}={name!r}" for role, name in self.design.items())
        return f"shiftkit.Sample(new_rows{options})" if options else "new_rows"

    def as_sample(self) -> Sample:
        """All of them."""
        design: dict[str, Any] = dict(self.design)
        return Sample(self.table, partial=True, **design)

    def label_column(self, label: str) -> str | None:
        return self.design.get("labels") or match_column(label, self.table.columns)


def _listed(segments: Any, table: Table) -> list[Any]:
    if segments is None:
        return []
    if isinstance(segments, list | tuple) and len(segments) != len(table):
        return list(segments)
    return [segments]


def _as_column(table: Table, given: Any, role: str) -> tuple[Table, str]:
    if isinstance(given, str):
        return table, table.find(given)
    if is_large(table):
        raise ShiftkitError(f"With new rows that are streamed, give {role} as the name of a column.")
    values = per_row(given, table, role)
    frame = table.load().copy(deep=False)
    name = str(values.name)
    if name in frame and not values.equals(frame[name]):
        name = f"{name} ({role})"
    frame[name] = values.set_axis(frame.index)
    return MemoryTable(frame, table.name), name


@dataclass(frozen=True)
class Segment:
    name: str
    level: str
    in_source: str | None
    """The source's name for its column, if it has it."""


@dataclass(frozen=True)
class Part:
    """A period, or a segment of one."""

    period: str
    segment: Segment | None
    rows: MemoryTable
    size: int
    """Its rows, of which a large table's `rows` are a sample."""
    design: Mapping[str, str]
    stands_for: Vector | None
    """For such a sample, if its rows were drawn with different probabilities."""

    @property
    def segment_name(self) -> str | None:
        return self.segment.name if self.segment else None

    def weights(self) -> Vector:
        weights = np.ones(len(self.rows)) if self.stands_for is None else self.stands_for
        if "weights" in self.design:
            weights = weights * to_weights(self.rows.column(self.design["weights"]), "weights")
        return weights

    def as_sample(self, labels: str | None) -> Sample:
        design: dict[str, Any] = {**self.design, "labels": labels}
        if self.stands_for is not None:
            design["weights"] = self.weights()
        return Sample(self.rows, partial=True, **design)

    def within(self, segment: Segment, inside: Array) -> "Part":
        stands_for = np.ones(len(inside)) if self.stands_for is None else self.stands_for
        return replace(
            self,
            segment=segment,
            rows=MemoryTable(self.rows.frame[inside], self.rows.name),
            size=round(self.size * float(np.average(inside, weights=stands_for))),
            stands_for=None if self.stands_for is None else self.stands_for[inside],
        )


def parts_of(periods: Mapping[str, Period], new: NewRows, source: Table) -> list[Part]:
    """Each period, followed by its segments."""
    parts = []
    for name, period in periods.items():
        whole = Part(name, None, period.rows, period.size, new.design, period.weights)
        parts.append(whole)
        for column in new.segments:
            for level, inside in _levels(period.rows.column(column)):
                shown = level if len(new.segments) == 1 else f"{column}={level}"
                parts.append(whole.within(Segment(shown, level, match_column(column, source.columns)), inside))
                if len(parts) > _MOST_PARTS:
                    raise ShiftkitError(
                        f'"{column}" cuts the periods into more than {_MOST_PARTS:,} parts, which is the limit. '
                        f"Merge its values with {flag('recode')}, or take longer periods."
                    )
    return parts


def _levels(column: pd.Series) -> Iterator[tuple[str, Array]]:
    codes, levels = factorize(column)
    for level in in_natural_order(levels, column):
        yield level, codes == levels.index(level)
    if (codes == MISSING).any():
        yield MISSING_LEVEL, codes == MISSING


def rows_of_segment(source: Table, segment: Segment) -> Array | None:
    """Marks the source's rows of the same segment, if it has any."""
    if segment.in_source is None:
        return None
    codes, levels = factorize(source.column(segment.in_source))
    code = MISSING if segment.level == MISSING_LEVEL else match_levels([segment.level], levels, merge=True)[0]
    inside = np.asarray(codes == code)
    return inside if inside.any() else None


def feature_among_periods(source: Table, by: str, periods: Sequence[str]) -> str | None:
    """The source's column, if it has rows of every one of these values. It can have none of a later period."""
    name = match_column(by, source.columns)
    if name is None:
        return None
    names = [period for period in periods if period != MISSING_LEVEL]
    known = match_levels(names, factorize(source.column(name))[1], merge=True)[:-1] >= 0
    if known.sum() > 1 and not known.all():
        warn(
            f'The source has no rows of {listing(np.array(names)[~known], 4)} in "{name}", so that column is no '
            "feature: the estimates take the label to behave alike in all its values."
        )
    return name if known.all() and len(names) > 1 else None
