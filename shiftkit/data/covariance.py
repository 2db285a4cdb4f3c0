"""The covariance of many sums at once, added up block by block.

It is the sum of the products of `Sampling.deviations`, multiplied out so that zeros stay zeros and no row is kept.
Columns come in panels. Each is related to itself and to some common columns, but not to other panels.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.grouped import AnyMatrix, Scores, adder, dense, joined, scaled
from shiftkit.data.rows import Rows, total
from shiftkit.data.sampling import Sampling
from shiftkit.data.spilled import rows_by_code

_HELD_NUMBERS = 8_000_000  # 64 MB of totals, beyond which those of one cluster are added up.
_ROUNDING = 1e-13
"""A variance below this part of the squares that it is a difference of is rounding alone."""


class Block(NamedTuple):
    """What one block of rows adds."""

    panels: Iterable[Scores]
    weights: Vector
    """They multiply the panels."""
    common: AnyMatrix
    """With its weights multiplied in."""


@dataclass(frozen=True)
class Covariance:
    """Of the sums of one panel's columns, and of the common ones."""

    sampling: Sampling
    squares: AnyMatrix
    across: AnyMatrix
    by_stratum: AnyMatrix
    carriers: AnyMatrix
    """Strata × bases: the units that have any weight in each."""
    common_squares: AnyMatrix
    common_by_stratum: AnyMatrix

    def variances(self, own: Matrix, common: Matrix) -> Vector:
        """For each column of these coefficients, the variance of that combination of the sums."""
        sizes, factors = self.sampling.sizes, self.sampling.factors
        squares = (own * (self.squares @ own + 2 * (self.across @ common))).sum(axis=0)
        squares += (common * (self.common_squares @ common)).sum(axis=0)
        sums, lone = self.by_stratum @ own + self.common_by_stratum @ common, sizes == 1
        result = squares - (factors / sizes.clip(1)) @ sums**2
        result += factors[lone] @ (sums[lone] - sums.sum(axis=0) / sizes.sum()) ** 2
        reach = np.sqrt(self.squares.diagonal()) @ np.abs(own) + np.sqrt(self.common_squares.diagonal()) @ np.abs(
            common
        )
        return np.where(result < _ROUNDING * reach**2, 0.0, result)


def covariances(rows: Rows, of_block: Callable[[Rows], Block], bases: Sequence[AnyMatrix]) -> list[Covariance]:
    """One pass over the rows. Each panel has a matrix of `bases`, whose columns add up the weight behind a figure."""
    sampling = rows.sampling
    products = partial(_products, sampling.factors, bases)
    if sampling.clusters is None:
        sums = rows.sum(partial(_of_rows, of_block, products))
    else:
        sizes = rows_by_code(sampling.clusters, len(sampling.cluster_strata))
        whole = _whole_clusters(rows.each(partial(_of_clusters, of_block)), sizes)
        sums = total(products(part.totals, sampling.cluster_strata[part.clusters], None) for part in whole)
    return [Covariance(sampling, *sums[at : at + 4], *sums[:2]) for at in range(2, len(sums), 4)]


def _products(
    factors: Vector, bases: Sequence[AnyMatrix], totals: Iterable[AnyMatrix], strata: Array, people: Vector | None
) -> tuple[Any, ...]:
    """Of the totals of whole units: first the common columns', then each panel's."""
    factors, by_stratum = factors[strata] / (1 if people is None else people), adder(strata, len(factors))
    common = next(totals := iter(totals))
    weighted = scaled(common, factors)
    result = [common.T @ weighted, by_stratum @ common]
    for panel, base in zip(totals, bases, strict=True):
        result += [panel.T @ scaled(panel, factors), panel.T @ weighted, by_stratum @ panel]
        result.append(by_stratum @ (panel @ base > 0))
    return tuple(result)


def _of_rows(of_block: Callable[[Rows], Block], products: Callable[..., tuple[Any, ...]], rows: Rows) -> Any:
    block, strata = of_block(rows), rows.sampling.strata

    def totals() -> Iterator[AnyMatrix]:
        yield block.common
        yield from (panel.totals(block.weights) for panel in block.panels)

    return products(totals(), np.zeros(len(rows), np.intp) if strata is None else strata, rows.sampling.counts)


class _Totals(NamedTuple):
    """Of the rows of some clusters that have been seen."""

    clusters: Array
    rows: Array
    totals: list[AnyMatrix]

    def take(self, which: Array) -> "_Totals":
        return self if which.all() else _Totals(self.clusters[which], self.rows[which], [t[which] for t in self.totals])


def _of_clusters(of_block: Callable[[Rows], Block], rows: Rows) -> _Totals:
    block, (units, clusters) = of_block(rows), pd.factorize(rows.sampling.clusters)
    panels = (panel.totals(block.weights, units, len(clusters)) for panel in block.panels)
    return _Totals(clusters, np.bincount(units), [adder(units, len(clusters)) @ block.common, *panels])


def _whole_clusters(blocks: Iterator[_Totals], sizes: Array) -> Iterator[_Totals]:
    """A cluster's totals are held only until its last row is seen, so that sorted rows need little memory."""
    held: list[_Totals] = []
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


def _numbers(parts: Sequence[_Totals]) -> int:
    return sum(matrix.size for part in parts for matrix in part.totals)


def _merged(parts: Sequence[_Totals]) -> _Totals:
    if len(parts) == 1:
        return parts[0]
    units, clusters = pd.factorize(np.concatenate([part.clusters for part in parts]))
    add = adder(units, len(clusters))
    totals = [add @ joined(same, 0) for same in zip(*(part.totals for part in parts), strict=True)]
    return _Totals(clusters, add @ np.concatenate([part.rows for part in parts]), totals)


def constant_in_clusters(columns: AnyMatrix, sampling: Sampling) -> int:
    """How many independent combinations of these columns vary between the clusters of a stratum, but within none."""
    if sampling.clusters is None:
        return 0
    squares = dense(columns.T @ columns)
    scale = np.sqrt(squares.diagonal()).clip(1e-300)

    def rank_within(codes: Array) -> int:
        sums = adder(codes, codes.max() + 1) @ columns
        within = squares - dense(sums.T @ scaled(sums, 1 / np.bincount(codes).clip(1)))
        return int(np.linalg.matrix_rank(within / np.outer(scale, scale), np.sqrt(_ROUNDING) / 100, hermitian=True))

    strata = np.zeros(sampling.n_rows, np.intp) if sampling.strata is None else sampling.strata
    return rank_within(strata) - rank_within(sampling.clusters)
