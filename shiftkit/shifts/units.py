"""Which rows of a source and a target were not drawn apart: clusters, copies, and rows that stand in both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shiftkit.base.arrays import Array, Matrix, Vector, random_positions
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling

_FEWEST = 5
"""Fewer coincidences than this do no harm, and cannot be told from chance."""


def counting_positions(rows: Rows, most: int, seed: int) -> Array:
    """At most so many random rows, of those that have design weight."""
    if rows.design_weights is None or rows.design_weights.all():
        return random_positions(len(rows), most, seed)
    counting = np.flatnonzero(rows.design_weights)
    return np.asarray(counting[random_positions(len(counting), most, seed)])


def part_of(rows: Rows, positions: Array) -> Rows:
    return rows if rows.in_memory and len(positions) == len(rows) else rows.take(positions)


def design_effects(sampling: Sampling, X: Matrix) -> Vector:
    """How many times clusters multiply the variance of each column's mean. NaN for a constant column."""
    if sampling.clusters is None:
        return np.ones(X.shape[1])
    weights = np.ones(len(X)) if sampling.weights is None else sampling.weights
    scores = (X - weights @ X / weights.sum()) * weights[:, None]
    apart = (scores**2).sum(axis=0)
    # Sums about the mean of all rows, which strata and a finite population would only make smaller.
    count = sampling.n_units
    together = (sampling.totals(scores) ** 2).sum(axis=0) * count / (count - 1) if count > 1 else apart * len(X)
    return np.asarray(np.maximum(together / np.where(apart > 1e-12, apart, np.nan), 1))


@dataclass
class Units:
    """How the two sides were drawn, with the copies of a row taken as a cluster."""

    source: Sampling
    target: Sampling
    twins: Array | None
    """For the source's rows and then the target's, a code that a row shares with itself in the other table."""

    @classmethod
    def of(cls, source: Rows, target: Rows) -> "Units":
        codes = _alike(source, target)
        ours = codes[: len(source)]
        theirs = codes[len(source) :]
        here, there = (np.bincount(side, minlength=codes.max() + 1) for side in (ours, theirs))
        # Where two rows are alike by chance, they are on the same side at least as often as not.
        pairs = here[here + there == 2]
        twinned = np.sum(pairs == 1) > _FEWEST + 2 * np.sum(pairs != 1)
        few = (here + there)[codes] <= _FEWEST
        return cls(
            _with_copies(source.sampling, ours, here, there),
            _with_copies(target.sampling, theirs, there, here),
            np.where(few, codes, len(codes) + np.arange(len(codes))) if twinned else None,
        )

    @property
    def clustered(self) -> bool:
        return self.source.clusters is not None or self.target.clusters is not None

    @property
    def groups(self) -> Array | None:
        """For the source's rows and then the target's, a code for those that must share a fold."""
        if not self.clustered:
            return self.twins
        # A side of one cluster has to be split, or some fold would learn without that side.
        first, second = (
            np.arange(side.n_rows) if side.clusters is None or side.n_units < 2 else pd.factorize(side.clusters)[0]
            for side in (self.source, self.target)
        )
        groups = np.r_[first, len(first) + second]
        if self.twins is None:
            return np.asarray(groups)
        size = 3 * len(groups)
        links = sparse.coo_array((np.ones(len(groups)), (groups, len(groups) + self.twins)), shape=(size, size))
        joined = connected_components(links, directed=False)[1][groups]
        enough = all(len(np.unique(side)) >= _FEWEST for side in np.split(joined, [len(first)]))
        return np.asarray(joined if enough else groups)


def independent_rows(sampling: Sampling, effect: float = 1.0) -> float:
    """Kish's effective size over a design effect."""
    return max(sampling.effective_size / effect, 1.0)


def lone_share(sampling: Sampling, codes: Array) -> float:
    """The weight in levels that only one unit has. By Good and Turing's rule, about as much of a second draw from
    the same population is in levels that this one lacks."""
    levels = codes - codes.min()
    pairs = pd.unique(levels.astype(np.int64) * (sampling.n_rows + 1) + sampling.units + 1)
    lone = np.bincount(pairs // (sampling.n_rows + 1)) == 1
    return float(np.average(lone[levels], weights=sampling.weights))


def _alike(source: Rows, target: Rows) -> Array:
    """A code for each distinct row, at the precision of the coarser table."""
    codes = np.zeros(len(source) + len(target), np.int64)
    for ours, theirs in zip(source.cells, target.cells, strict=True):
        cells = np.r_[ours, theirs]
        if cells.dtype.kind == "f" and (digits := min(_decimals(ours), _decimals(theirs))) < np.inf:
            cells = cells.round(int(digits))
        levels, seen = pd.factorize(cells, use_na_sentinel=False)
        codes, distinct = pd.factorize(codes * len(seen) + levels)
        if len(distinct) == len(codes):
            break
    return codes


def _decimals(values: Vector) -> float:
    some = values[:: 1 + len(values) // 200]
    some = some[np.abs(some) < 1e15]
    return next((digits for digits in range(10) if (some.round(digits) == some).all()), np.inf)


def _with_copies(sampling: Sampling, codes: Array, here: Array, there: Array) -> Sampling:
    """Rows that repeat by chance, as in a table of categories, turn up in the other table too. Copies do not."""
    if sampling.clusters is not None or sampling.counts is not None:
        return sampling
    repeated = here > 1
    expected = -np.expm1(-(here[repeated] - 1) * there.sum() / here.sum()).sum()
    # A few copies among many rows hardly change any variance.
    if expected < _FEWEST or np.count_nonzero(there[repeated]) > expected / 5 or here @ here < 1.2 * here.sum():
        return sampling
    return Sampling(sampling.n_rows, sampling.weights, clusters=codes)
