"""Decision trees as one table of nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.learning.portable.checked import Checked, require, require_array, require_finite
from shiftkit.learning.portable.masks import MOST_LEAVES, Masks
from shiftkit.learning.portable.walk import Nodes, Walk

_GROUP_TREES = 128
"""The masks of so many trees take at most 2 MB, and so stay in the processor's cache."""
_FEATURES_PER_TREE = 2
"""Masks cost time by the feature, and walking by the tree. The choice affects speed alone."""


@dataclass(eq=False)
class Trees(Checked):
    """The nodes of all trees, end to end. A row goes left if its feature is at most the threshold."""

    n_features: int
    sizes: Array
    """The number of nodes in each tree. Its first is the root."""
    feature: Array
    """−1 in a leaf."""
    threshold: Vector
    missing_left: Array
    left: Array
    right: Array
    """Counted from the tree's root. A child comes after its parent."""
    value: Matrix

    def __post_init__(self) -> None:
        require_array(self.feature, "features", "i", None)
        n_nodes = len(self.feature)
        require_array(self.threshold, "thresholds", "f", n_nodes)
        require_array(self.missing_left, "ways for missing values", "b", n_nodes)
        require_finite(self.value, "values of leaves", n_nodes, None)
        require(not np.isnan(self.threshold).any(), "a threshold is not a number")
        check_shape(self.sizes, self.feature, self.left, self.right, self.n_features)

    @cached_property
    def _groups(self) -> list[Masks | Walk]:
        groups: list[Masks | Walk] = []
        for first in range(0, len(self.sizes), _GROUP_TREES):
            sizes, start = self.sizes[first : first + _GROUP_TREES], self.sizes[:first].sum()
            span, roots = slice(start, start + sizes.sum()), sizes.cumsum() - sizes
            left, right = (side[span] + roots.repeat(sizes) for side in (self.left, self.right))
            columns = (column[span] for column in (self.feature, self.threshold, self.missing_left, self.value))
            nodes = Nodes(roots, left, right, *columns)
            small = sizes.max() < 2 * MOST_LEAVES and 1 < len(np.unique(nodes.feature)) <= _FEATURES_PER_TREE * len(
                sizes
            )
            groups.append(Masks(nodes) if small else Walk(nodes))
        return groups

    def total(self, X: Matrix, start: float = 0.0) -> Matrix:
        """`start` plus the trees' values, added one by one as scikit-learn does, so that no bit differs."""
        total = np.full((len(X), self.value.shape[1]), start)
        for group in self._groups:
            for rows, values in group.values(X):
                values[0] += total[rows]
                # NumPy would add a lone column in pairs.
                total[rows] = values.sum(axis=0) if values[0].size > 1 else values.cumsum(axis=0)[-1]
        return total


def check_shape(sizes: Array, feature: Array, left: Array, right: Array, n_features: int) -> None:
    """Every path must end in a leaf of its own tree, and read only features that exist."""
    n_nodes = len(feature)
    require_array(sizes, "sizes of trees", "i", None)
    for side in (left, right):
        require_array(side, "children", "i", n_nodes)
    require(((sizes > 0) & (sizes <= n_nodes)).all() and 0 < sizes.sum() == n_nodes, "the trees' sizes do not add up")
    require(feature.min() >= -1 and feature.max() < n_features, "a tree reads a feature that does not exist")
    roots, splits = sizes.cumsum() - sizes, np.flatnonzero(feature >= 0)
    root, size = roots.repeat(sizes)[splits], sizes.repeat(sizes)[splits]
    parents = np.bincount(roots, minlength=n_nodes)
    for side in (left, right):
        child = side[splits]
        require(((child > splits - root) & (child < size)).all(), "a tree has a cycle, or a child outside it")
        parents += np.bincount(child + root, minlength=n_nodes)
    require((parents == 1).all(), "a node of a tree has no parent, or two")
