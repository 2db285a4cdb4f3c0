"""`within`: each wave, country or other group of the source weighed on its own."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, collecting, flag, listing, warn
from shiftkit.data.labels import refuse_missing
from shiftkit.data.levels import MISSING, factorize, match_levels
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.moments.conditions import split_conditions
from shiftkit.moments.figures import Figure
from shiftkit.moments.terms import Subgroup
from shiftkit.problem.preparation import Preparation
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.weighing.importance import Importance, fit_importance


@dataclass(frozen=True)
class Groups:
    column: str
    levels: list[str]
    codes: Array
    """Of each source row."""
    sized: bool
    """Whether each has its size among the target's rows, and does not keep its part of the design weights."""

    @classmethod
    def of(cls, column: pd.Series, *, sized: bool) -> "Groups":
        codes, levels = factorize(column)
        refuse_missing(column, codes == MISSING, "group")
        used, codes = np.unique(codes, return_inverse=True)
        return cls(str(column.name), [levels[code] for code in used], codes, sized)


@dataclass
class ImportanceWithin(Importance):
    """One function for each group. The inherited fields are the first group's."""

    column: str = ""
    by_group: dict[str, Importance] = field(default_factory=dict)

    def __call__(self, table: Table, n_jobs: int | None = None) -> Vector:
        prepared = Preparation.kept_in(self.encoder).table(table)
        codes, seen = factorize(prepared.column(self.column))
        groups = match_levels(seen, list(self.by_group), merge=True)[codes]
        if (groups < 0).any():
            raise ShiftkitError(
                f'The weights were fitted within {listing(self.by_group)} of "{self.column}", but some rows of '
                f"{table.name} are in none of those."
            )
        values = np.empty(len(table))
        for number, function in enumerate(self.by_group.values()):
            positions = np.flatnonzero(groups == number)
            if len(positions):
                values[positions] = function(MemoryTable(table.take(positions), table.name), n_jobs)
        return np.minimum(values, self.cap)

    def scaled(self, scales: Mapping[str, float]) -> "ImportanceWithin":
        by_group = {
            level: replace(own, scale=own.scale * scales[level], cap=own.cap * scales[level])
            for level, own in self.by_group.items()
        }
        return replace(self, by_group=by_group)


def fit_within(estimator: WeightEstimator, shift: Shift, groups: Groups) -> tuple[Importance, Vector]:
    """As `fit_importance`."""
    by_group: dict[str, Importance] = {}
    importance = np.ones(len(shift.source))
    for number, level in enumerate(groups.levels):
        positions = np.flatnonzero(groups.codes == number)
        source = shift.source.take(positions)
        if not source.weights.any():
            continue
        place = f'Within "{groups.column}" = {level}: '
        try:
            with collecting(quiet=True) as messages:
                part = _part_of(shift, source, groups.column, level)
                by_group[level], importance[positions] = fit_importance(clone(estimator), part)
        except ShiftkitError as error:
            raise ShiftkitError(f"{place}{error}") from error
        for message in messages:
            warn(f"{place}{message}")
    first = next(iter(by_group.values()))
    function = ImportanceWithin(
        first.estimator, first.encoder, first.label, 1.0, np.inf, column=groups.column, by_group=by_group
    )
    if not groups.sized:
        return function, importance
    scales = _shares_in_target(shift.target, groups) * len(importance)
    scales /= np.bincount(groups.codes, shift.source.weights).clip(1e-300)
    return function.scaled(dict(zip(groups.levels, scales, strict=True))), importance * scales[groups.codes]


def _shares_in_target(target: Rows, groups: Groups) -> Vector:
    codes, seen = factorize(target.table.column(groups.column))
    matched = match_levels(seen, groups.levels, merge=True)[codes]
    if (matched < 0).any():
        raise ShiftkitError(
            f'Some rows have a value of "{groups.column}" that no labelled row has. Merge it with another.'
        )
    return np.asarray(np.bincount(matched, target.weights, len(groups.levels)) / target.weights.sum())


def _part_of(shift: Shift, source: Rows, column: str, level: str) -> Shift:
    """One group, against what is known of it. What does not tell the groups apart holds for each."""
    known = shift.known
    if shift.kind == "sample":
        known = _rows_of(shift.target, column, level)
    elif shift.kind == "moments":
        known = copy(known)
        known.figures = _figures_of(known.figures, source, column)
        if not known.figures:
            raise ShiftkitError("No figure holds for this group.")
    return replace(shift, source=source, known=known, margins=_figures_of(shift.margins, source, column))


def _rows_of(target: Rows, column: str, level: str) -> Rows:
    name = match_column(column, target.table.columns)
    if name is None:
        return target
    codes, seen = factorize(target.table.column(name))
    positions = np.flatnonzero(match_levels(seen, [level], merge=True)[codes] == 0)
    if not len(positions):
        raise ShiftkitError(f"{target.table.name} has that column, but no row of this group.")
    return target.take(positions)


def _figures_of(figures: Sequence[Figure], source: Rows, column: str) -> list[Figure]:
    """Those whose `where` does not rule this group out."""
    first_row = source.table.take(np.arange(1))
    kept = []
    for figure in figures:
        if any(match_column(name, [column]) for name in figure.variable.split("*")):
            raise ShiftkitError(
                f'With {flag("within")}, each group keeps its size, so there can be no figure for "{figure.variable}". '
                f'Give a figure for one group with where = "{column}=...".'
            )
        conditions = split_conditions(figure.where)
        own = tuple((column, *rest) for name, *rest in conditions if match_column(name, [column]))
        if Subgroup(own).holds(first_row)[0]:  # type: ignore[arg-type]
            kept.append(figure)
    return kept
