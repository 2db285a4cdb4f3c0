"""The conditions on one column that a segment may be made of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.encoding import Column
from shiftkit.data.levels import MISSING, UNKNOWN
from shiftkit.shifts.shift import Shift

_CUTS = np.arange(1, 10) / 10  # Deciles.
_FEW_VALUES = 12  # Numbers with no more values may be codes, as of months, and each value is then a condition too.
_MOST_LEVELS = 100  # The commonest of a category. A bound on cost.
_LISTED = 3  # A condition lists so many levels, and otherwise names those that it leaves out.
_DIGITS = 2  # Of the step between two cuts, so that a cut reads as a round number.


class Marks(NamedTuple):
    """Some of the old rows, and some of the new."""

    old: Array
    new: Array

    def __and__(self, other: "Marks") -> "Marks":
        return Marks(self.old & other.old, self.new & other.new)

    def without(self, other: "Marks") -> "Marks":
        return Marks(self.old & ~other.old, self.new & ~other.new)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """Those of one column. Its values are put in bins, so that one pass over the rows serves them all."""

    name: str
    old_bins: Array
    new_bins: Array
    members: Array
    """Conditions × bins."""
    texts: list[str]
    levels: list[str] | None = None
    """For a category: that of each bin but the last."""

    def text_of_both(self, first: int, second: int) -> str:
        """Two conditions on one column, as one if they can be."""
        inside = self.members[first] & self.members[second]
        if self.levels is not None:
            return _text_of_levels(self.name, self.levels, inside)
        same = np.flatnonzero((self.members == inside).all(axis=1))
        return self.texts[same[0]] if len(same) else f"{self.texts[first]} and {self.texts[second]}"

    def marks(self, condition: int) -> Marks:
        inside = self.members[condition]
        return Marks(inside[self.old_bins], inside[self.new_bins])


def conditions_of(shift: Shift, is_labelled: Array) -> list[Conditions]:
    """For each column of numbers or of categories. They do not depend on the labels' values."""
    found = []
    for column, old, new in zip(shift.source.encoder.columns, shift.source.cells, shift.target.cells, strict=True):
        if column.levels is not None:
            found.append(_of_category(column, old, new))
        elif column.is_number and not np.isnan(new[is_labelled]).all():
            found.append(_of_number(column.name, old, new, new[is_labelled]))
    return [conditions for conditions in found if conditions.texts]


def has_known_levels(shift: Shift) -> Array:
    """Marks the new rows without a level that no old row has. Nothing is known of the others' old behaviour."""
    known = np.ones(len(shift.target), bool)
    for column, cells in zip(shift.target.encoder.columns, shift.target.cells, strict=True):
        if column.levels is not None:
            known &= cells != UNKNOWN
    return known


def _of_category(column: Column, old: Array, new: Array) -> Conditions:
    assert column.levels is not None
    codes, counts = np.unique(new[new != UNKNOWN], return_counts=True)
    common = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
    names = ["missing" if code == MISSING else column.levels[code] for code in common]
    bin_of_code = np.full(len(column.levels) + 2, len(common))  # The last bin has all other levels.
    bin_of_code[common] = np.arange(len(common))

    members = np.eye(len(common), len(common) + 1, dtype=bool)
    if len(common) > 2:
        members = np.vstack([members, ~members])
    has_others = len(common) < len(codes)
    members[:, -1] &= has_others
    return Conditions(
        name=column.name,
        old_bins=bin_of_code[old],
        new_bins=bin_of_code[new],
        members=members,
        texts=[_text_of_levels(column.name, names, inside) for inside in members],
        levels=names,
    )


def _text_of_levels(name: str, levels: list[str], inside: Array) -> str:
    """By the levels that it takes in, unless those are many."""
    taken = [level for level, is_inside in zip(levels, inside[:-1], strict=True) if is_inside]
    if len(taken) <= _LISTED and not inside[-1]:
        return f"{name} is {' or '.join(taken)}"
    return f"{name} is not {' or '.join(level for level in levels if level not in taken)}"


def _of_number(name: str, old: Vector, new: Vector, labelled: Vector) -> Conditions:
    present = labelled[~np.isnan(labelled)]
    values = np.unique(present)
    are_few = len(values) <= _FEW_VALUES
    cuts = values if are_few else _round_cuts(present)

    def bins(numbers: Vector) -> Array:
        """Even bins lie between the cuts, odd ones on them, and the last has the missing values."""
        places = np.searchsorted(cuts, numbers) + np.searchsorted(cuts, numbers, "right")
        return np.where(np.isnan(numbers), 2 * len(cuts) + 1, places)

    places = np.arange(2 * len(cuts) + 2)
    is_missing = places == places[-1]
    members = {}
    for at, cut in enumerate(cuts):
        own = 2 * at + 1
        if are_few:
            members[f"{name} is {_text(cut)}"] = places == own
        if values[0] < cut < values[-1] or (not are_few and cut == values[0]):
            members[f"{name} <= {_text(cut)}"] = places <= own
        if values[0] <= cut < values[-1] and not (are_few and cut == values[-2]):
            members[f"{name} > {_text(cut)}"] = (places > own) & ~is_missing
    if len(present) < len(labelled):
        members[f"{name} is missing"] = is_missing
    return Conditions(
        name=name, old_bins=bins(old), new_bins=bins(new), members=np.array([*members.values()]), texts=[*members]
    )


def _round_cuts(values: Vector) -> Vector:
    cuts = np.unique(np.quantile(values, _CUTS, method="lower"))
    if len(cuts) == 1:
        return cuts
    decimals = _DIGITS - 1 - int(np.floor(np.log10(np.diff(cuts).min())))
    return np.asarray(np.unique(cuts.round(max(decimals, 0))))


def _text(value: float) -> str:
    return f"{value:z.12g}"
