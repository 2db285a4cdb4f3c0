"""A random part of a table that is too long to hold, with enough rows of every group, drawn in one pass."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import warn
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table

HELD_CELLS = 5_000_000
"""Of a streamed table that estimates work on in memory. With as many on either side, they stay within 1 GB."""
_LEAST_COLUMNS = 10  # Each row costs at least so many numbers while it is worked on.

Grouped = tuple[Array, Sequence[Hashable]]
"""The code of each row of a block, and the group that each code stands for."""


def held_rows(table: Table) -> int:
    """How many of its rows may be held."""
    most = HELD_CELLS // max(len(table.columns), _LEAST_COLUMNS)
    return len(table) if isinstance(table, MemoryTable) else min(len(table), most)


def is_large(table: Table) -> bool:
    return held_rows(table) < len(table)


def warn_of_thinning(table: Table, n_rows: int) -> None:
    warn(
        f"{table.name} is too large to hold, so {n_rows:,} of its {len(table):,} rows were drawn at random, which "
        "the intervals allow for. If memory allows, --no-stream (a frame in Python) uses all."
    )


@dataclass(frozen=True)
class Drawn:
    positions: Array
    """In rising order."""
    codes: Array
    groups: list[Any]
    sizes: Array
    """The rows of each group in the whole table."""

    @property
    def stands_for(self) -> Vector:
        """How many rows of the table each drawn one stands for."""
        return np.asarray(self.sizes[self.codes] / np.bincount(self.codes)[self.codes])


def draw(blocks: Iterable[Grouped], most: int, seed: int, most_each: int | None = None) -> Drawn:
    """At most `most` rows: all of the small groups, and equally many of each other, however the blocks are cut.

    Each row gets a random key, and each group keeps its lowest.
    """
    rng = np.random.default_rng(seed)
    reservoir = _Reservoir(most, most_each or most)
    known: dict[Hashable, int] = {}
    for codes, groups in blocks:
        lasting_codes = np.array([known.setdefault(group, len(known)) for group in groups], np.intp)
        reservoir.add(lasting_codes[codes], rng.random(len(codes)), len(known))
    kept = reservoir.pruned()
    return Drawn(positions=kept.positions, codes=kept.codes, groups=list(known), sizes=reservoir.sizes)


class _Candidates(NamedTuple):
    positions: Array
    codes: Array
    keys: Vector


class _Reservoir:
    """The rows so far whose keys may still be among the lowest of their group."""

    def __init__(self, most: int, most_each: int) -> None:
        self.most = most
        self.most_each = most_each
        self.sizes: Array = np.zeros(0, np.intp)
        self.ceilings: Vector = np.zeros(0)
        """For each group, the key from which a row cannot be drawn any more."""
        self.candidates: list[_Candidates] = []

    def add(self, codes: Array, keys: Vector, n_groups: int) -> None:
        start = self.sizes.sum()
        n_new = n_groups - len(self.sizes)
        self.ceilings = np.r_[self.ceilings, np.ones(n_new)]
        self.sizes = np.r_[self.sizes, np.zeros(n_new, np.intp)] + np.bincount(codes, minlength=n_groups)
        kept = np.flatnonzero(keys < self.ceilings[codes])
        self.candidates.append(_Candidates(start + kept, codes[kept], keys[kept]))
        if sum(len(each.positions) for each in self.candidates) > 2 * self.most:
            self.candidates = [self.pruned()]

    def pruned(self) -> _Candidates:
        """Lower each group's ceiling to its share of the rows, and give the rows under it."""
        positions, codes, keys = map(np.concatenate, zip(*self.candidates, strict=True))
        share = min(_equal_share(self.sizes, self.most), self.most_each)
        for code in np.flatnonzero(np.bincount(codes) > share):
            self.ceilings[code] = np.partition(keys[codes == code], share)[share]
        is_kept = keys < self.ceilings[codes]
        return _Candidates(positions[is_kept], codes[is_kept], keys[is_kept])


def _equal_share(sizes: Array, most: int) -> int:
    """The largest cap on a group at which all together have at most so many rows."""
    ordered = np.sort(sizes)
    left_by_smaller = most - (ordered.cumsum() - ordered)
    n_sharing = np.arange(len(sizes), 0, -1)
    return max(int((left_by_smaller // n_sharing).max()), 1)


def thinned(sampling: Sampling, positions: Array, stands_for: Vector | None = None) -> Sampling:
    """The design of the drawn rows, which are no longer the stated part of a finite population."""
    part = replace(sampling.take(positions), fractions=None)
    if stands_for is not None and np.ptp(stands_for):
        part = replace(part, weights=stands_for if part.weights is None else stands_for * part.weights)
    return part if part.weights is None else replace(part, weights=part.weights / (part.weights.mean() or 1))
