"""Trees of any size: many rows step down together, one level at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector

_PAIRS = 16_384
"""Of a row and a tree, walked at once: enough to hide NumPy's cost for a call, few enough to stay in the cache."""
_CELLS = 2**18
"""Of the rows being walked, for the same reason."""
_STRIDE = 3
"""Levels between two looks for rows that have arrived. A look costs about as much as a level."""


class Nodes(NamedTuple):
    """Some of `Trees`, with children counted from the first of these nodes."""

    roots: Array
    left: Array
    right: Array
    feature: Array
    threshold: Vector
    missing_left: Array
    value: Matrix


class Walk:
    """A node is known by twice its number, so that adding 0 or 1 finds its child. A leaf is its own child."""

    def __init__(self, nodes: Nodes) -> None:
        leaf = nodes.feature < 0
        self.roots, self.value, self.missing_left = nodes.roots, nodes.value, nodes.missing_left
        self.is_split, self.feature, self.threshold = ~leaf, nodes.feature.clip(0).astype(np.intp), nodes.threshold
        own = np.arange(len(leaf))
        self.children = np.column_stack([np.where(leaf, own, nodes.left), np.where(leaf, own, nodes.right)]).ravel()

    def values(self, X: Matrix) -> Iterator[tuple[slice, Array]]:
        """For a run of rows, their leaves' values by tree, row and output. Each row meets the trees in order."""
        n_rows = max(1, min(len(X), _PAIRS, _CELLS // X.shape[1]))
        n_trees = max(1, _PAIRS // max(n_rows, n_rows * self.value.shape[1] // 16))
        for start in range(0, len(X), n_rows):
            part = np.ascontiguousarray(X[start : start + n_rows], np.float64)
            gaps, starts = bool(np.isnan(part).any()), np.arange(len(part)) * X.shape[1]
            for first in range(0, len(self.roots), n_trees):
                roots = self.roots[first : first + n_trees]
                leaves = self._leaves(part.ravel(), np.tile(starts, len(roots)), roots.repeat(len(part)), gaps)
                yield slice(start, start + n_rows), self.value.take(leaves.reshape(len(roots), -1), axis=0)

    def _leaves(self, cells: Vector, starts: Array, node: Array, gaps: bool) -> Array:
        result, place = np.empty_like(node), np.arange(len(node))
        while len(node):
            for _ in range(_STRIDE):
                # The indices were checked once, and "clip" spares NumPy doing so again.
                at = self.feature.take(node, mode="clip")
                at += starts
                x = cells.take(at, mode="clip")
                right = x > self.threshold.take(node, mode="clip")
                if gaps:
                    right |= np.isnan(x) & ~self.missing_left[node]
                node += node
                node += right
                node = self.children.take(node, mode="clip")
            going = self.is_split.take(node, mode="clip")
            if np.count_nonzero(going) < 0.75 * len(node):
                result[place] = node
                kept = np.flatnonzero(going)
                node, starts, place = (each.take(kept, mode="clip") for each in (node, starts, place))
        return result
