"""Small trees without a walk: each feature's value rules out some leaves, and the leftmost that remains is the row's.

A tree's leaves are the bits of one number, and a table holds the bits that remain for each feature and each interval
between its thresholds. So a row costs one look-up a feature, whatever the trees' depth.

Reference: Lucchese et al. (2015), QuickScorer: a fast algorithm to rank documents with additive ensembles of
regression trees.
"""

from collections.abc import Iterator

import numpy as np

from shiftkit.base.arrays import Array, Matrix
from shiftkit.learning.portable.walk import Nodes

MOST_LEAVES = 32
_ALL = np.uint32(2**MOST_LEAVES - 1)
_BINNED_ROWS, _ROWS = 16_384, 512
"""Rows binned at once, and rows whose masks are made at once: both stay in the cache."""
_FEW_ROWS = 8
"""Up to so many, comparing with every threshold takes less time than a call of NumPy for each feature."""
_EXPONENT_BIAS, _MANTISSA_BITS = 1023, 52
"""Of IEEE 754 doubles, whose exponent is the place of a whole number's highest bit."""


class Masks:
    def __init__(self, nodes: Nodes) -> None:
        n_trees, splits, leaves = (
            len(nodes.roots),
            np.flatnonzero(nodes.feature >= 0),
            np.flatnonzero(nodes.feature < 0),
        )
        tree = np.arange(n_trees).repeat(np.diff(nodes.roots, append=len(nodes.feature)))
        lowest, count = _bits(nodes)
        self.value = np.zeros((n_trees * MOST_LEAVES, nodes.value.shape[1]))
        self.value[tree[leaves] * MOST_LEAVES + lowest[leaves]] = nodes.value[leaves]
        self.first_value = (np.arange(n_trees) * MOST_LEAVES - _EXPONENT_BIAS)[:, None]
        left = nodes.left[splits]
        without_left = (~(((1 << count[left]) - 1) << lowest[left])).astype(np.uint32)

        self.features, self.edges, self.tables = np.unique(nodes.feature[splits]).tolist(), [], []
        for feature in self.features:
            which = nodes.feature[splits] == feature
            at, masks = splits[which], without_left[which]
            # NaN sorts above infinity, and so gets the last row to itself.
            edges = np.unique(np.append(nodes.threshold[at], np.inf))
            table = np.full((len(edges) + 1, n_trees), _ALL)
            np.bitwise_and.at(table, (edges.searchsorted(nodes.threshold[at]) + 1, tree[at]), masks)
            table = np.bitwise_and.accumulate(table)
            table[-1] = _ALL
            np.bitwise_and.at(table[-1], tree[at], np.where(nodes.missing_left[at], _ALL, masks))
            self.edges.append(edges)
            self.tables.append(table)

        sizes = np.array([len(edges) for edges in self.edges])
        self.all_edges, self.edge_feature = np.concatenate(self.edges), np.repeat(self.features, sizes)
        self.first_edge, self.last_row = sizes.cumsum() - sizes, (sizes + 1).cumsum() - 1
        self.table = np.concatenate(self.tables)
        self.tables = np.split(self.table, self.last_row[:-1] + 1)

    def values(self, X: Matrix) -> Iterator[tuple[slice, Array]]:
        """For a run of rows, their leaves' values by tree, row and output."""
        if len(X) <= _FEW_ROWS:
            below = X.take(self.edge_feature, axis=1) <= self.all_edges
            rows = self.last_row - np.add.reduceat(below, self.first_edge, axis=1, dtype=np.intp)
            yield slice(None), self._of(np.bitwise_and.reduce(self.table[rows], axis=1))
            return
        for start in range(0, len(X), _BINNED_ROWS):
            part = X[start : start + _BINNED_ROWS]
            bins = [edges.searchsorted(part[:, at]) for at, edges in zip(self.features, self.edges, strict=True)]
            for first in range(0, len(part), _ROWS):
                remain = self.tables[0].take(bins[0][first : first + _ROWS], axis=0)
                for table, codes in zip(self.tables[1:], bins[1:], strict=True):
                    remain &= table.take(codes[first : first + _ROWS], axis=0)
                yield slice(start + first, start + first + len(remain)), self._of(remain)

    def _of(self, remain: Array) -> Array:
        leaf = remain.T.astype(np.float64, order="C").view(np.int64)
        leaf >>= _MANTISSA_BITS
        leaf += self.first_value
        return np.asarray(self.value.take(leaf, axis=0))


def _bits(nodes: Nodes) -> tuple[Array, Array]:
    """For each node, the lowest bit and the number of the leaves below it. Leaves further left have higher bits."""
    levels, level = [], nodes.roots
    while len(level := level[nodes.feature[level] >= 0]):
        levels.append(level)
        level = np.concatenate([nodes.left[level], nodes.right[level]])
    lowest, count = np.zeros(len(nodes.feature), np.int64), np.ones(len(nodes.feature), np.int64)
    for level in reversed(levels):
        count[level] = count[nodes.left[level]] + count[nodes.right[level]]
    lowest[nodes.roots] = MOST_LEAVES - count[nodes.roots]
    for level in levels:
        lowest[nodes.right[level]] = lowest[level]
        lowest[nodes.left[level]] = lowest[level] + count[nodes.right[level]]
    return lowest, count
