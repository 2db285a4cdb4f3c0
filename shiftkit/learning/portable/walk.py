"""Trees of any size: many rows step down together, one level at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector

_PAIRS = 16_384
"""Of a row and a tree, walked at once: enough to hide NumPy's cost for a call, few enough to stay in the cache."""
_CELLS = 2**18
"""Of the rows being walked, for the same reason."""
_STRIDE = 4
"""Levels between two looks for rows that have arrived. A look costs about as much as a step. It affects speed alone."""
_KEPT = 0.6
"""The share of rows still on their way below which it pays to drop the others."""
_SINGLE_BITS = 32

Step = Callable[[Array, Array], Array]
"""From where each row's cells start, and its node, to its next node."""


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
    """Nodes are numbered anew, so that a right child follows its left. A leaf sends every row to itself."""

    def __init__(self, nodes: Nodes) -> None:
        splits = np.flatnonzero(nodes.feature >= 0)
        order = np.concatenate([nodes.roots, np.column_stack([nodes.left[splits], nodes.right[splits]]).ravel()])
        number = np.empty_like(order)
        number[order] = np.arange(len(order))
        self.roots, self.value, self.is_split = number[nodes.roots], nodes.value[order], nodes.feature[order] >= 0
        self.left = number[np.where(self.is_split, nodes.left[order], order)]
        self.feature = nodes.feature[order].clip(0).astype(np.intp)
        self.threshold = np.where(self.is_split, nodes.threshold[order], np.inf)
        self.missing_right = self.is_split & ~nodes.missing_left[order]
        self.feature_bits = int(self.feature.max()).bit_length()

    @cached_property
    def _packed(self) -> Array | None:
        """Left child, threshold and feature as one number. Adding a cell above the threshold carries into the child."""
        if len(self.left).bit_length() + _SINGLE_BITS + self.feature_bits > 63:
            return None
        with np.errstate(over="ignore"):
            single = self.threshold.astype(np.float32)
        single = np.where(single > self.threshold, np.nextafter(single, np.float32(-np.inf)), single)
        room = 2**_SINGLE_BITS - 1 - _ranks(single)
        return np.asarray(((self.left << _SINGLE_BITS | room) << self.feature_bits) | self.feature)

    def values(self, X: Matrix) -> Iterator[tuple[slice, Array]]:
        """For a run of rows, their leaves' values by tree, row and output. Each row meets the trees in order."""
        n_rows = max(1, min(len(X), _PAIRS, _CELLS // X.shape[1]))
        n_trees = max(1, _PAIRS // max(n_rows, n_rows * self.value.shape[1] // 16))
        for start in range(0, len(X), n_rows):
            part = X[start : start + n_rows]
            step, starts = self._stepper(part.ravel()), np.arange(len(part)) * X.shape[1]
            for first in range(0, len(self.roots), n_trees):
                roots = self.roots[first : first + n_trees]
                leaves = self._leaves(step, np.tile(starts, len(roots)), roots.repeat(len(part)))
                yield slice(start, start + n_rows), self.value.take(leaves.reshape(len(roots), -1), axis=0)

    def _stepper(self, cells: Array) -> Step:
        has_missing = bool(np.isnan(cells).any())
        if cells.dtype == np.float32 and not has_missing and self._packed is not None:
            return partial(self._packed_step, self._packed, _ranks(cells) << self.feature_bits)
        return partial(self._step, cells, has_missing)

    # The indices were checked once, and "clip" spares NumPy doing so again.
    def _step(self, cells: Vector, has_missing: bool, starts: Array, node: Array) -> Array:
        x = cells.take(self.feature.take(node, mode="clip") + starts, mode="clip")
        right = x > self.threshold.take(node, mode="clip")
        if has_missing:
            right |= np.isnan(x) & self.missing_right[node]
        return np.asarray(self.left.take(node, mode="clip") + right)

    def _packed_step(self, packed: Array, cells: Array, starts: Array, node: Array) -> Array:
        """Two look-ups in place of four."""
        node = packed.take(node, mode="clip")
        at = node & (2**self.feature_bits - 1)
        at += starts
        node += cells.take(at, mode="clip")
        node >>= _SINGLE_BITS + self.feature_bits
        return node

    def _leaves(self, step: Step, starts: Array, node: Array) -> Array:
        leaves, place = np.empty_like(node), np.arange(len(node))
        while len(node):
            for _ in range(_STRIDE):
                node = step(starts, node)
            going = self.is_split.take(node, mode="clip")
            if np.count_nonzero(going) < _KEPT * len(node):
                leaves[place] = node
                kept = np.flatnonzero(going)
                node, starts, place = (each.take(kept, mode="clip") for each in (node, starts, place))
        return leaves


def _ranks(singles: Array) -> Array:
    """Whole numbers from 0 to 2³², in the order of the floats. IEEE 754 orders their sizes as it does their bits."""
    bits = singles.view(np.int32)
    sign = bits >> 31
    return np.asarray((((bits & 0x7FFFFFFF) ^ sign) - sign).astype(np.int64) + 2**31)
