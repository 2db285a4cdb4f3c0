"""Scores added up by sampling unit, a cluster or else a row, from rows that come block by block."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.rows import Rows, total
from shiftkit.data.spilled import rows_by_code
from shiftkit.variance.matrices import AnyMatrix, adder, joined
from shiftkit.variance.scores import Scores

_HELD_NUMBERS = 8_000_000  # 64 MB of totals, beyond which those of one cluster are added up.


class ScoredBlock(NamedTuple):
    """What one block of rows adds."""

    shared: AnyMatrix
    """Rows × the columns that all statistics share, with their weights multiplied in."""
    scores: Iterable[Scores]
    """Of each statistic."""
    weights: Vector
    """They multiply the scores."""


class Units(NamedTuple):
    """The totals of some whole units. Each matrix has one row a unit."""

    strata: Array
    shared: AnyMatrix
    totals: Iterable[AnyMatrix]
    """Of each statistic."""


def sum_over_units(rows: Rows, score: Callable[[Rows], ScoredBlock], function: Callable[[Units], Any]) -> Any:
    """The sum of `function` over batches of whole units, in one pass over the rows."""
    sampling = rows.sampling
    if sampling.clusters is None:
        return rows.sum(partial(_of_rows, score, function))
    sizes = rows_by_code(sampling.clusters, len(sampling.cluster_strata))
    batches = _whole_clusters(rows.each(partial(_of_clusters, score)), sizes)
    return total(
        function(Units(sampling.cluster_strata[batch.clusters], batch.totals[0], batch.totals[1:])) for batch in batches
    )


def _of_rows(score: Callable[[Rows], ScoredBlock], function: Callable[[Units], Any], rows: Rows) -> Any:
    block = score(rows)
    strata = rows.sampling.strata
    if strata is None:
        strata = np.zeros(len(rows), np.intp)
    return function(Units(strata, block.shared, (scores.totals(block.weights) for scores in block.scores)))


class _Clusters(NamedTuple):
    """The totals of the rows that have been seen of some clusters: the shared columns', then each statistic's."""

    clusters: Array
    rows: Array
    totals: list[AnyMatrix]

    def take(self, which: Array) -> "_Clusters":
        if which.all():
            return self
        return _Clusters(self.clusters[which], self.rows[which], [each[which] for each in self.totals])


def _of_clusters(score: Callable[[Rows], ScoredBlock], rows: Rows) -> _Clusters:
    block = score(rows)
    units, clusters = pd.factorize(rows.sampling.clusters)
    shared = adder(units, len(clusters)) @ block.shared
    totals = [scores.totals(block.weights, units, len(clusters)) for scores in block.scores]
    return _Clusters(clusters, np.bincount(units), [shared, *totals])


def _whole_clusters(blocks: Iterator[_Clusters], sizes: Array) -> Iterator[_Clusters]:
    """A cluster's totals are held only until its last row is seen, so that sorted rows need little memory."""
    held: list[_Clusters] = []
    most = _HELD_NUMBERS
    for block in blocks:
        held.append(block)
        if _numbers(held) > most:
            seen = _merged(held)
            whole = seen.rows == sizes[seen.clusters]
            yield seen.take(whole)
            held = [seen.take(~whole)]
            most = max(most, 2 * _numbers(held))
    yield _merged(held)


def _numbers(parts: Sequence[_Clusters]) -> int:
    return sum(matrix.size for part in parts for matrix in part.totals)


def _merged(parts: Sequence[_Clusters]) -> _Clusters:
    if len(parts) == 1:
        return parts[0]
    units, clusters = pd.factorize(np.concatenate([part.clusters for part in parts]))
    add = adder(units, len(clusters))
    totals = [add @ joined(same, 0) for same in zip(*(part.totals for part in parts), strict=True)]
    return _Clusters(clusters, add @ np.concatenate([part.rows for part in parts]), totals)
