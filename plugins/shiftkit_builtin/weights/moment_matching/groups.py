"""The rows that a figure holds for, when a `where` or missing values leave some out.

Such a figure says what its group is like, and nothing of how large it is. Left to itself, calibration would
come nearer to the figure by taking weight from the group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftkit.plugin import Array, Matrix, MomentMatrices, MomentMatrix, Vector, warn

Importance = Callable[[MomentMatrix], Vector]
_SLACK = 1 / 3
"""The part of its weight that a group may lose, or that the rows outside it may gain, before that is an escape."""
_VISIBLE = 0.005
"""A change that shows in a share rounded to whole percents."""


def _floor(size: Vector) -> Vector:
    return np.asarray(size - _SLACK * np.minimum(size, 1 - size))


@dataclass
class Groups:
    """The group of each term of the figures."""

    matrices: MomentMatrices

    @cached_property
    def shared(self) -> Matrix:
        """For each two terms, the part of the source that both hold for."""
        return np.asarray(self.matrices.sum(lambda d: (d.reach * d.weights[:, None]).T @ d.reach))

    @property
    def before(self) -> Vector:
        return np.asarray(self.shared.diagonal())

    @cached_property
    def is_part(self) -> Array:
        """Which groups are neither empty nor everybody, but for rounding."""
        return np.asarray((self.before > 0) & (self.before < 1 - 1e-10))

    @property
    def floor(self) -> Vector:
        """The least size of each group that is no escape."""
        return _floor(self.before)

    @cached_property
    def is_given(self) -> Array:
        """Which groups are subgroups on columns whose shares the figures give."""
        functions = self.matrices.functions

        def given(conditions: tuple[tuple[str, str, str], ...]) -> bool:
            wider = [term for term in functions.shares if set(term.subgroup.conditions) < set(conditions)]
            with_shares = {name for term in wider for name in term.columns}
            return bool(conditions) and {name for name, *_ in conditions} <= with_shares

        return np.array([given(term.subgroup.conditions) for term in functions.terms])

    def sizes(self, importance: Importance) -> Vector:
        """The part of the weight that each group has."""
        return self._parts(importance, lambda matrix: matrix.reach)

    def _parts(self, importance: Importance, inside: Callable[[MomentMatrix], Array]) -> Vector:
        def totals(matrix: MomentMatrix) -> tuple[Vector, float]:
            weights = matrix.weights * importance(matrix)
            return weights @ inside(matrix), weights.sum()

        parts, whole = self.matrices.sum(totals)
        return np.asarray(parts / whole)

    def escapes(self, importance: Importance) -> bool:
        """Whether weight has fled a group, or all subgroups at once. One subgroup may grow at another's cost."""
        is_subgroup = np.array([bool(term.subgroup.conditions) for term in self.matrices.functions.terms])
        free = self.is_part & ~self.is_given
        floor = np.where(is_subgroup, (1 - _SLACK) * self.before, self.floor)

        def in_any(matrix: MomentMatrix) -> Array:
            return np.asarray(matrix.reach[:, free & is_subgroup].any(axis=1))

        before, after = (self._parts(each, in_any) for each in (lambda _: np.ones(1), importance))
        return bool((self.sizes(importance) < floor)[free].any() or after < _floor(before) - 1e-10)

    def warn_of_moves(self, sizes: Vector) -> None:
        """Warn of subgroups whose size has moved though no figure gives it, and of weight piled on missing values."""
        seen = set()
        for at in np.flatnonzero(self.is_part & ~self.is_given).tolist():
            term = self.matrices.functions.terms[at]
            before = self.before[at]
            after = sizes[at]
            figure = term.figures[0]
            name = figure.where or term.columns
            if name in seen:
                continue
            if figure.where and abs(after - before) > min(_VISIBLE, _SLACK * before):
                seen.add(name)
                warn(
                    f'The rows that "{figure.subject}" holds for went from {before:.1%} of the weight to '
                    f"{after:.1%}, though no figure gives the size of that group. Add its share if you know it."
                )
            elif not figure.where and after < min(self.floor[at], before - _VISIBLE):
                seen.add(name)
                warn(
                    f'Rows with a missing value of "{figure.variable}" went from {1 - before:.1%} of the weight '
                    f"to {1 - after:.1%}, and its figures say nothing of them. Check the figures against each "
                    "other, or fill in those values."
                )
