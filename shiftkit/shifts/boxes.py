"""Boxes that hold many target rows and hardly a source row: the leaves of a small classification tree.

The tree is grown best first by entropy, as scikit-learn's is. Sorting each column once makes it several times faster.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector

_LEAVES = 14  # A bound on cost.
_FEWEST_ROWS = 5  # In a leaf.
_TIED = 1e-7  # Values that are closer than this are not cut between, as in scikit-learn.
_FEWEST_EXPECTED = 8
"""Source rows that a box would hold without a shift. By Poisson's law it is then empty once in 3,000 times."""
_EXPECTED_PER_STRAY = 30
"""How many more it must lack for each source row that it does hold."""
_STEEP = 1e3  # The slope of a face in a column of two values: there is no being nearly in a category.


class _Split(NamedTuple):
    gain: float
    column: int
    n_below: int
    cut: float


class _Face(NamedTuple):
    """A row is inside where slope × (value − cut) is positive."""

    column: int
    cut: float
    slope: float


@dataclass
class _Node:
    order: Array
    """For each column, the node's rows from the least value to the greatest."""
    faces: list[_Face]
    split: _Split | None
    children: list["_Node"] = field(default_factory=list)


class _Tree:
    def __init__(self, X: Matrix, in_target: Array, weights: Vector) -> None:
        self.values = np.ascontiguousarray(X.T)
        self.of_target = weights * in_target
        self.of_source = weights * ~in_target
        self.of_both = self.of_target + 1j * self.of_source
        """As one complex number, so that one running sum gives the two."""
        order = self.values.argsort(axis=1)
        steps = np.diff(np.take_along_axis(self.values, order, axis=1)) > _TIED
        self.has_two_values = steps.sum(axis=1) == 1
        self.starts = np.arange(len(order))[:, None] * len(X)
        """Of each column in the flattened values."""
        self.root = self._node(order[weights[order] > 0].reshape(len(order), -1), [])
        leaves = [self.root]
        while len(leaves) < _LEAVES and any(leaf.split for leaf in leaves):
            gains = [leaf.split.gain if leaf.split else -np.inf for leaf in leaves]
            leaves += self._divide(leaves.pop(int(np.argmax(gains))))

    def _node(self, order: Array, faces: list[_Face]) -> _Node:
        return _Node(order=order, faces=faces, split=self._best_split(order))

    def _divide(self, node: _Node) -> list[_Node]:
        assert node.split is not None
        _, column, n_below, cut = node.split
        is_below = np.zeros(self.values.shape[1], dtype=bool)
        is_below[node.order[column, :n_below]] = True
        below = is_below.take(node.order)
        slope = _STEEP if self.has_two_values[column] else 1.0
        for side, sign in ((below, -1), (~below, 1)):
            order = node.order.compress(side.ravel()).reshape(len(node.order), -1)
            node.children.append(self._node(order, [*node.faces, _Face(column, cut, sign * slope)]))
        return node.children

    def _best_split(self, order: Array) -> _Split | None:
        n_rows = order.shape[1]
        if n_rows < 2 * _FEWEST_ROWS:
            return None
        sums = self.of_both.take(order).cumsum(axis=1)
        target = sums.real
        source = sums.imag
        all_target = target[0, -1]
        all_source = source[0, -1]
        if not (all_target and all_source):
            return None

        allowed = slice(_FEWEST_ROWS - 1, n_rows - _FEWEST_ROWS)
        losses = _entropy(target[:, allowed], source[:, allowed])
        losses += _entropy(all_target - target[:, allowed], all_source - source[:, allowed])
        values = self.values.take(order + self.starts)
        losses[(values[:, 1:] - values[:, :-1])[:, allowed] <= _TIED] = np.inf
        column, position = map(int, np.unravel_index(losses.argmin(), losses.shape))
        if np.isinf(losses[column, position]):
            return None
        n_below = position + _FEWEST_ROWS
        return _Split(
            gain=float(_entropy(target[0, -1:], source[0, -1:])[0] - losses[column, position]),
            column=column,
            n_below=n_below,
            cut=float(values[column, n_below - 1 : n_below + 1].mean()),
        )

    def boxes(self, node: _Node) -> list[list[_Face]]:
        """The faces of the largest nodes that the source is all but absent from."""
        rows = node.order[0]
        expected = self.of_target[rows].sum() * self.of_source.sum() / self.of_target.sum()
        if expected > _FEWEST_EXPECTED + _EXPECTED_PER_STRAY * self.of_source[rows].sum():
            return [node.faces]
        return [faces for child in node.children for faces in self.boxes(child)]


def _entropy(target: Array, source: Array) -> Array:
    """The log loss of rows with these weights, if each is given their common probability."""
    target = np.maximum(target, 1e-20, dtype=np.float32)
    source = np.maximum(source, 1e-20, dtype=np.float32)
    both = target + source
    return np.asarray(target * np.log(both / target) + source * np.log(both / source))


def empty_boxes(X: Matrix, in_target: Array, weights: Vector, columns: Array) -> Callable[[Matrix], Vector]:
    """A score: how deep a row lies in any of the boxes in these columns."""
    tree = _Tree(X[:, columns], in_target, weights)
    boxes = tree.boxes(tree.root)

    def depth(rows: Matrix) -> Vector:
        if not boxes:
            return np.zeros(len(rows))
        depths = [[slope * (rows[:, columns[at]] - cut) for at, cut, slope in faces] for faces in boxes]
        return np.asarray(np.max([np.min(inside, axis=0) for inside in depths], axis=0))

    return depth
