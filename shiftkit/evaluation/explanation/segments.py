"""In which segments behaviour changed: a search over one or two conditions, with Bonferroni's correction for it.

In a segment, the change is the new rows' mean residual less the weighted old rows'. The second takes out what the
outcome model gets wrong there, which would otherwise pass for a change of behaviour.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shiftkit.base.arrays import Array, Vector
from shiftkit.evaluation.explanation.conditions import Conditions, Marks, conditions_of, has_known_levels
from shiftkit.evaluation.explanation.scores import Labels, Scores
from shiftkit.evaluation.explanation.sides import Side, at_least, excludes_zero, on_few_units
from shiftkit.shifts.shift import Shift
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.variance.inference import Inference

COLUMNS = {"segment": str, "rows": int, "value": float, "low": float, "high": float, "within": float}

_MOST_SEGMENTS = 5  # As many as a reader takes in.
_TESTED = 4  # The most promising columns of each scan. A bound on cost, which can only lose a finding.
_FOR_PAIRS = 0.2  # Of the rate of false alarms. Any share is valid; one condition is the commoner cause.
_FEWEST_EFFECTIVE = FEW_ROWS / 2  # On each side, in a segment and outside it.
_HOPELESS = 0.7  # Of the z that a test asks for. A rough z below that seldom passes, and is not tested.


class Candidate(NamedTuple):
    conditions: list[tuple[Conditions, int]]
    """One or two, each as a column's and a position among them."""
    marks: Marks
    """The rows that meet them, and are in no earlier segment."""
    promise: float
    """A rough z, which only decides what is tested."""

    @property
    def text(self) -> str:
        (column, first), *others = self.conditions
        if others and others[0][0] is column:
            return column.text_of_both(first, others[0][1])
        return " and ".join(column.texts[at] for column, at in self.conditions)

    def overlaps(self, earlier: "Candidate") -> bool:
        """Whether any new row of an earlier segment meets these conditions too."""
        meets = [column.marks(at).new for column, at in self.conditions]
        return bool(np.all([earlier.marks.new, *meets], axis=0).any())


@dataclass(frozen=True, kw_only=True)
class Segments:
    frame: pd.DataFrame
    searched: int = 0
    """The conditions that were looked at, each alone and with each other."""
    changed_elsewhere: bool = False

    @classmethod
    def none(cls) -> "Segments":
        return cls(frame=_frame([]))


@dataclass(frozen=True)
class _Search:
    old: Side
    new: Side
    columns: Sequence[Conditions]
    level: float
    least_change: float

    @property
    def count(self) -> int:
        return sum(len(conditions.texts) for conditions in self.columns)

    @property
    def level_of_one(self) -> float:
        return 1 - (1 - self.level) * (1 - _FOR_PAIRS) / self.count

    @property
    def level_of_two(self) -> float:
        return 1 - (1 - self.level) * _FOR_PAIRS / max(self.count * (self.count - 1) / 2, self.count)

    def next_segment(self, left: Marks) -> tuple[Candidate, float] | None:
        """Among the rows that are `left`, with the level at which its interval allows for the search."""
        singles = self._scan(left, left)
        for single in singles:
            if not self._stands_out(single, left, self.level_of_one):
                continue
            # A second condition is added only if it sets apart rows that show no change.
            for pair in self._pairs(single, single.marks):
                is_all = not excludes_zero(self.change(single.marks.without(pair.marks)), self.level)
                if is_all and self._stands_out(pair, single.marks, self.level_of_one):
                    return pair, self.level_of_two
            return single, self.level_of_one

        pairs = [pair for single in singles for pair in self._pairs(single, left)]
        for pair in sorted(pairs, key=lambda pair: -pair.promise)[:_TESTED]:
            if self._stands_out(pair, left, self.level_of_two):
                return pair, self.level_of_two
        return None

    def change(self, marks: Marks) -> Inference:
        old = self.old.only(marks.old)
        new = self.new.only(marks.new)
        of_old = at_least(old.error(), old.least_variance(new))
        of_new = at_least(new.error(), new.least_variance(old))
        return Inference(value=new.mean - old.mean, errors=[of_old.scaled(-1), of_new])

    def _stands_out(self, candidate: Candidate, among: Marks, level: float) -> bool:
        """Whether behaviour changed there, and by another amount than in the other rows."""
        if candidate.promise < _HOPELESS * ndtri((1 + level) / 2):
            return False
        inside = candidate.marks
        change = self.change(inside)
        if abs(change.value) <= self.least_change or not excludes_zero(change, level):
            return False

        outside = among.without(inside)
        elsewhere = self.change(outside)
        errors = []
        for at, (side, sign) in enumerate([(self.old, -1), (self.new, 1)]):
            # A cluster may have rows both inside and outside, so the two means are not independent.
            influence = side.only(inside[at]).influence - side.only(outside[at]).influence
            error = side.only(among[at]).error_of(sign * influence)
            for part in (change.errors[at], elsewhere.errors[at]):
                error = on_few_units(at_least(error, part.variance), part)
            errors.append(error)
        difference = Inference(value=change.value - elsewhere.value, errors=errors)
        return abs(difference.value) > self.least_change and excludes_zero(difference, level)

    def _pairs(self, first: Candidate, among: Marks) -> list[Candidate]:
        seconds = self._scan(first.marks, among)
        return [second._replace(conditions=first.conditions + second.conditions) for second in seconds]

    def _scan(self, within: Marks, among: Marks) -> list[Candidate]:
        """The best condition of the best columns. Each holds rows `within` these against the others `among`."""
        old = _Powers.of(self.old, within.old, among.old)
        new = _Powers.of(self.new, within.new, among.new)
        best = []
        for conditions in self.columns:
            old_inside, old_outside = old.split(conditions.old_bins, conditions.members)
            new_inside, new_outside = new.split(conditions.new_bins, conditions.members)
            inside = new_inside.mean - old_inside.mean
            outside = new_outside.mean - old_outside.mean
            groups = (old_inside, old_outside, new_inside, new_outside)
            error = np.sqrt(sum(group.rough_variance for group in groups)) + self.least_change
            is_eligible = np.all([group.is_large for group in groups], axis=0) & (np.abs(inside) > np.abs(outside))
            promise = np.where(is_eligible, np.abs(inside - outside) / error, 0.0)
            best.append((float(promise.max()), int(promise.argmax()), conditions))
        best.sort(key=lambda each: -each[0])
        return [
            Candidate([(conditions, at)], within & conditions.marks(at), promise)
            for promise, at, conditions in best[:_TESTED]
            if promise > 0
        ]


class _Groups(NamedTuple):
    """One entry for each condition."""

    mean: Vector
    rough_variance: Vector
    """Of the mean, as if the rows were independent."""
    is_large: Array

    @classmethod
    def of(cls, sums: Array) -> "_Groups":
        rows, weight, squared_weights, values, squares = sums
        weight = weight.clip(1e-100)
        mean = values / weight
        effective_rows = (weight**2 / squared_weights.clip(1e-100)).clip(1)
        spread = (squares / weight - mean**2).clip(0)
        is_large = (rows >= FEW_ROWS) & (effective_rows >= _FEWEST_EFFECTIVE)
        return cls(np.where(is_large, mean, 0), np.where(is_large, spread / effective_rows, 0), is_large)


class _Powers(NamedTuple):
    """What `_Groups` sums: for the rows that a condition may pick, and summed over all that are compared."""

    positions: Array
    of_rows: Array
    totals: Vector

    @classmethod
    def of(cls, side: Side, within: Array, among: Array) -> "_Powers":
        weights = side.weights
        powers = np.array([weights > 0, weights, weights**2, weights * side.values, weights * side.values**2])
        return cls(np.flatnonzero(within), powers[:, within], powers[:, among].sum(axis=1))

    def split(self, bins: Array, members: Array) -> tuple[_Groups, _Groups]:
        """The rows that meet each condition, and the others."""
        bins = bins[self.positions]
        by_bin = np.array([np.bincount(bins, power, members.shape[1]) for power in self.of_rows])
        inside = by_bin @ members.T
        return _Groups.of(inside), _Groups.of(self.totals[:, None] - inside)


def segments_of(shift: Shift, scores: Scores, level: float) -> Segments:
    """Each segment is found among the rows that the earlier ones left, so that no two overlap."""
    labels = scores.labels
    if labels is None:
        return Segments.none()
    is_labelled = labels.residuals.weights > 0
    columns = conditions_of(shift, is_labelled)
    if not columns:
        return Segments.none()
    search = _Search(labels.old_residuals, labels.residuals, columns, level, scores.rounding)

    left = Marks(np.ones(len(shift.source), bool), has_known_levels(shift))
    earlier: list[Candidate] = []
    lines: list[dict[str, object]] = []
    while len(lines) < _MOST_SEGMENTS and (found := search.next_segment(left)):
        segment, corrected_level = found
        change = search.change(segment.marks)
        part = _part_of_behaviour(change, segment.marks, labels)
        low, high = part.interval(corrected_level)
        lines.append(
            {
                "segment": _described(segment, earlier),
                "rows": int(segment.marks.new.sum()),
                "value": part.value,
                "low": low,
                "high": high,
                "within": change.value if scores.is_mean_of_rows else np.nan,
            }
        )
        earlier.append(segment)
        left = left.without(segment.marks)
    changed_elsewhere = bool(lines) and excludes_zero(search.change(left), level)
    return Segments(frame=_frame(lines), searched=search.count, changed_elsewhere=changed_elsewhere)


def _described(segment: Candidate, earlier: Sequence[Candidate]) -> str:
    overlapping = [other.text for other in earlier if segment.overlaps(other)]
    if not overlapping:
        return segment.text
    return f"{segment.text} (except where {', or '.join(overlapping)})"


def _part_of_behaviour(change: Inference, marks: Marks, labels: Labels) -> Inference:
    """The change within a segment, times its share of the new rows."""
    inside = replace(labels.residuals, values=marks.new * (1 - labels.lacking))
    errors = [error.scaled(inside.mean) for error in change.errors]
    return Inference(value=inside.mean * change.value, errors=[*errors, inside.error().scaled(change.value)])


def _frame(lines: Sequence[dict[str, object]]) -> pd.DataFrame:
    frame = pd.DataFrame(lines, columns=list(COLUMNS)).astype(COLUMNS)
    return frame.sort_values("value", key=abs, ascending=False, ignore_index=True)
