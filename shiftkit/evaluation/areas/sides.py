"""The source and the target, each with its rows' areas and the predictors that both have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, collecting, counted, flag, listing, warn
from shiftkit.data.encoding import Encoder
from shiftkit.data.features import LazyEncoder
from shiftkit.data.levels import MISSING, UNKNOWN, as_published, factorize, match_levels
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.learning.inputs import numbers_and_categories
from shiftkit.moments.figures import Figure
from shiftkit.problem.problem import Problem
from shiftkit.targets.combined import calibrated
from shiftkit.targets.sample import Sample

_TELLING_MATCHES = 15
"""If so many source rows should have found no twin in the target, luck explains their absence once in e¹⁵ times."""


@dataclass
class Side:
    """Rows in memory. Their encoder reads the predictors that both sides have, without the area."""

    rows: Rows
    areas: Array
    """Each row's position in `Sides.names`. It is beyond them for an area that the target lacks, and -1 for none."""
    weights: Vector

    def take(self, positions: Array) -> "Side":
        return Side(self.rows.take(positions), self.areas[positions], self.weights[positions])

    def totals(self, values: Array, n_areas: int) -> Vector:
        """The sum of one value a row, in each of the target's areas."""
        return np.asarray(np.bincount(self.areas + 1, values, n_areas + 1)[1 : n_areas + 1], np.float64)

    def effective_rows(self, n_areas: int) -> Vector:
        """Kish's effective size of each area."""
        squares = self.totals(self.weights**2, n_areas)
        return np.asarray(self.totals(self.weights, n_areas) ** 2 / np.where(squares > 0, squares, 1.0))

    def averaging(self, n_areas: int, weights: Vector) -> Any:
        """The sparse matrix, by area and row, that takes weighted means. An area without rows gets 0."""
        inside = np.flatnonzero((self.areas >= 0) & (self.areas < n_areas))
        shares = weights[inside] / self.totals(weights, n_areas)[self.areas[inside]]
        return sparse.csr_array((shares, (self.areas[inside], inside)), shape=(n_areas, len(self.areas)))


@dataclass
class Sides:
    """All that the models of every variable share."""

    by: str
    names: list[str]
    """The target's areas."""
    source: Side
    target: Side
    of_areas: pd.DataFrame
    """A row for each of `names`, and one more for any other: the predictors that only the target has, encoded."""
    predictors: list[str]
    clusters: Array | None
    """Of the source's rows."""
    people: Vector | None
    """How many each area has, if the target is a table of counts that says."""
    is_cells: bool
    is_weighted_sample: bool
    """Whether the target's rows were drawn by a design, and so are not the population itself."""

    @classmethod
    def of(cls, problem: Problem, by: str, variables: Sequence[str], figures: Sequence[Figure]) -> "Sides":
        """`figures` are those that the target's rows are to meet."""
        target = _checked_target(problem, by)
        source, theirs, cells = _bound_rows(problem, target, by, variables)
        theirs = calibrated(theirs, source, figures) if figures else theirs
        names, target_areas = _target_areas(theirs, by)
        encoder = source.encoder.only([name for name in source.encoder.names if name != by])
        target_side = Side(Rows(theirs.table, encoder), target_areas, theirs.weights)
        target_side = target_side.take(np.flatnonzero((target_areas >= 0) & (theirs.weights > 0)))
        source_side = Side(Rows(source.table, encoder), _source_areas(source, by, names, not cells), source.weights)

        taken = {match_column(name, theirs.table.columns) for name in problem.table.columns}
        described = _area_predictors(target_side, [name for name in theirs.table.columns if name not in taken])
        people = None
        if cells and cells.population:
            people = target_side.totals(target_side.weights, len(names)) * cells.population / theirs.weights.sum()
        # Where the areas are the clusters, the areas' own effects allow for them.
        is_clustered = problem.sampling_names.get("clusters") not in (None, by)
        return cls(
            by=by,
            names=names,
            source=source_side,
            target=target_side,
            of_areas=_with_a_row_for_others(numbers_and_categories(described)),
            predictors=[*encoder.names, *described.encoder.names],
            clusters=problem.sampling.clusters if is_clustered else None,
            people=people,
            is_cells=cells is not None,
            is_weighted_sample=any(part is not None for part in (target.weights, target.strata, target.clusters)),
        )

    @cached_property
    def sizes(self) -> Vector:
        """Each area's share of the target."""
        totals = self.target.totals(self.target.weights, len(self.names))
        return np.asarray(totals / totals.sum())

    @cached_property
    def holds_source(self) -> bool:
        """Whether the source's rows are among the target's, as when that lists the population that they came from.

        Each must have a twin of its own there, in a target whose rows are too varied for that to be luck.
        """
        if self.is_cells or self.is_weighted_sample:
            return False
        both = [pd.DataFrame(dict(enumerate([side.areas, *side.rows.cells]))) for side in (self.source, self.target)]
        kinds = pd.concat(both).groupby(list(both[0].columns), dropna=False, sort=False).ngroup().to_numpy()
        in_source, in_target = (np.bincount(part, minlength=len(kinds)) for part in np.split(kinds, [len(both[0])]))
        share_alone = np.count_nonzero(in_target == 1) / in_target.sum()
        return bool((in_source <= in_target).all() and share_alone * in_source.sum() > _TELLING_MATCHES)


def _checked_target(problem: Problem, by: str) -> Sample:
    target = problem.target
    if not isinstance(target, Sample):
        raise ShiftkitError(
            "Small areas need the people of each area: target rows (Sample, --target), or census cells with their "
            "counts (Sample(cells, counts=), --target-count)."
        )
    if target.holds_design:
        raise ShiftkitError(
            f"Small areas take no probabilities of selection. Give their inverses in {flag('sample-weight')} instead."
        )
    if not match_column(by, target.rows.columns):
        raise ShiftkitError(f'{target.rows.name} has no column "{by}", and so does not say who lives in each area.')
    if target.labels is not None:
        warn("The target's labels play no part in small areas. To use those rows, add them to the source.")
    return target


def _bound_rows(problem: Problem, target: Sample, by: str, variables: Sequence[str]) -> tuple[Rows, Rows, Any]:
    """Both sides under one encoder, and the table of cells if the target is one."""
    theirs = target.rows.columns
    shared = [name for name in problem.features if name not in (by, *variables) and match_column(name, theirs)]
    # Clusters and strata may be the areas, and would be taken out of the target's columns.
    area_column = match_column(by, theirs)
    if isinstance(target.clusters, str) and target.rows.find(target.clusters) == area_column:
        target = replace(target, clusters=None)
    table = MemoryTable(problem.table.load(), problem.table.name)
    encoder = replace(
        problem.encoder, table=table.only([*shared, by]), categorical=[*problem.encoder.categorical, by], fitted=None
    )
    rows_alone = replace(target, moments=None).held(problem.seed)
    shift = rows_alone.bind(Rows(table, encoder, problem.sampling), problem.seed, None).shift
    if shift.cells is not None:
        counts = shift.cells.counts
        return shift.source, Rows(shift.cells.table, shift.source.encoder, counts / counts.mean()), shift.cells
    in_memory = MemoryTable(shift.target.table.load(), shift.target.table.name)
    return shift.source, Rows(in_memory, shift.source.encoder, shift.target.sampling), None


def _target_areas(target: Rows, by: str) -> tuple[list[str], Array]:
    """The areas that have anybody, in order, and each row's position among them."""
    column = target.column(by)
    codes, seen = factorize(column)
    has_weight = target.weights > 0
    names = list(in_natural_order([seen[code] for code in np.unique(codes[has_weight]) if code >= 0], column))
    if len(names) < 2:
        raise ShiftkitError(f'"{by}" has {counted(len(names), "area")} in {target.table.name}; at least 2 are needed.')
    if (codes[has_weight] == MISSING).any():
        share = target.weights[codes == MISSING].sum() / target.weights.sum()
        warn(f'"{by}" is missing for {share:.1%} of the target, who count in no area and not for everybody.')
    positions = np.append(pd.Index(names).get_indexer(seen), MISSING)
    return names, positions[codes]


def _source_areas(source: Rows, by: str, names: Sequence[str], tell_of_others: bool) -> Array:
    codes, seen = factorize(as_published(source.column(by), names))
    positions = match_levels(seen, names, merge=True)
    others = np.flatnonzero(positions == UNKNOWN)
    if len(others) == len(seen):
        raise ShiftkitError(
            f'No area of "{by}" is in both tables. The source has {listing(seen, 3)}, and the target '
            f"{listing(names, 3)}."
        )
    if len(others) and tell_of_others:  # A table of cells has told of them already.
        warn(
            f'The target has nobody in {listing([seen[at] for at in others])} of "{by}". Those rows inform the model, '
            "and get no estimate. Check the spelling."
        )
    if (codes == MISSING).any():
        warn(f'"{by}" is missing in {counted(int((codes == MISSING).sum()), "row")}, which inform no one area.')
    positions[others] = len(names) + np.arange(len(others))
    return np.asarray(positions[codes])


def _area_predictors(target: Side, candidates: Sequence[str]) -> Rows:
    """A row for each area, with those of the columns that have one value in each area and tell some apart."""
    table = target.rows.table
    n_areas = int(target.areas.max()) + 1
    names = []
    for name in candidates:
        codes, seen = factorize(table.column(name))
        if len(seen) > 1 and len(np.unique(target.areas * (len(seen) + 1) + codes + 1)) == n_areas:
            names.append(name)
    first_rows = np.unique(target.areas, return_index=True)[1]
    by_area = MemoryTable(table.load()[names].iloc[first_rows], table.name)
    if not names:
        return Rows(by_area, Encoder([]))
    with collecting(quiet=True):  # The areas' names in full, for one, are left out as ids.
        encoder = LazyEncoder(by_area, [], None)()
    # A category with a level for each area is another name for the area.
    useful = [column for column in encoder.columns if column.levels is None or len(column.levels) < n_areas]
    return Rows(by_area, replace(encoder, columns=useful))


def _with_a_row_for_others(of_areas: pd.DataFrame) -> pd.DataFrame:
    """An area that the target lacks gets the mean of each number, and no level."""
    result = of_areas.reindex(range(len(of_areas) + 1)).add_prefix("of the area: ")
    return result.fillna(dict.fromkeys(result.select_dtypes("number").columns, 0.0))
