"""A random part of a table that is too long to hold, with enough rows of every group, drawn in one pass."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
    rng, known, start = np.random.default_rng(seed), dict[Hashable, int](), 0
    sizes, ceilings, held = np.zeros(0, np.intp), np.zeros(0), list[tuple[Array, ...]]()

    def pruned() -> tuple[Array, ...]:
        positions, codes, keys = map(np.concatenate, zip(*held, strict=True))
        each = min(_equal_share(sizes, most), most_each or most)
        for code in np.flatnonzero(np.bincount(codes) > each):
            ceilings[code] = np.partition(keys[codes == code], each)[each]
        kept = keys < ceilings[codes]
        return positions[kept], codes[kept], keys[kept]

    for codes, groups in blocks:
        codes = np.array([known.setdefault(group, len(known)) for group in groups], np.intp)[codes]
        ceilings = np.r_[ceilings, np.ones(new := len(known) - len(sizes))]
        sizes = np.r_[sizes, np.zeros(new, np.intp)] + np.bincount(codes, minlength=len(known))
        kept = np.flatnonzero((keys := rng.random(len(codes))) < ceilings[codes])
        held.append((start + kept, codes[kept], keys[kept]))
        start += len(codes)
        if sum(len(part[0]) for part in held) > 2 * most:
            held = [pruned()]
    positions, codes, _ = pruned()
    return Drawn(positions, codes, list(known), sizes)


def _equal_share(sizes: Array, most: int) -> int:
    """The largest cap on a group at which all together have at most so many rows."""
    ordered = np.sort(sizes)
    return max(int(((most - (ordered.cumsum() - ordered)) // np.arange(len(sizes), 0, -1)).max()), 1)


def thinned(sampling: Sampling, positions: Array, stands_for: Vector | None = None) -> Sampling:
    """The design of the drawn rows, which are no longer the stated part of a finite population."""
    part = replace(sampling.take(positions), fractions=None)
    if stands_for is not None and np.ptp(stands_for):
        part = replace(part, weights=stands_for if part.weights is None else stands_for * part.weights)
    return part if part.weights is None else replace(part, weights=part.weights / (part.weights.mean() or 1))
