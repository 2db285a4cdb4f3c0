"""Meeting the figures with a convex link, and measuring what was reached."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiftkit.plugin import Array, MomentMatrices, MomentMatrix, Vector
from shiftkit_builtin.weights.moment_matching.links import Link
from shiftkit_builtin.weights.moment_matching.newton import Solution, inverse_hessian, solve

TOLERANCE = 1e-8
"""The largest miss, in standard deviations, at which a figure counts as met."""
_ENOUGH = TOLERANCE / 5
"""Where every step is a pass over many rows."""
_START_ROWS = 60_000  # They give α to about 0.004 standard deviations.
_RIDGES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)  # Each fit starts near the next; the last hardly biases.
_FIRM = 1e-6
"""How much a held size gives way, against a figure. At 0, one that bounds barely allow would have no solution."""


@dataclass
class Calibration:
    """The figures and the source's rows."""

    matrices: MomentMatrices

    @cached_property
    def sample(self) -> MomentMatrices:
        """Few enough rows for a Hessian to be cheap."""
        matrices = self.matrices
        return matrices if matrices.is_small else MomentMatrices(matrices.functions, matrices.rows.sample(_START_ROWS))

    @cached_property
    def scale(self) -> Vector:
        """The root mean square of each centred moment function, which frees the problem of units."""
        squares, bases = self.sample.sum(lambda d: (d.squares(d.weights), d.bases(d.weights)))
        scale = np.sqrt(squares / np.where(bases > 0, bases, 1))
        # A constant column that meets its figure differs from it by rounding alone.
        floor = 1e-7 * np.abs(np.r_[0, self.matrices.functions.goals])
        return np.where(scale > 1e-6 * floor, scale, np.where(floor > 0, 1e7 * floor, 1.0))

    def exact(self, link: Link) -> Vector | None:
        """The α that meets the figures, if one does."""
        result = solve(self.sample.sum, link, self.scale, tolerance=1e-14 if self.sample is self.matrices else 1e-3)
        if self.sample is not self.matrices:
            start = None
            if result.error < 1e-3:
                start = replace(result, inverse=inverse_hessian(self.sample.sum, link, self.scale, result.alpha))
            result = solve(self.matrices.sum, link, self.scale, start, tolerance=_ENOUGH)
            # The last gradient is what all rows miss by, unless a figure holds for a small part of them.
            if result.error < _ENOUGH and self._least_base(link, result.alpha) > 0.2:
                return result.alpha
        return result.alpha if self.meets(self.misses_at(lambda d: link.weight(d.times(result.alpha)))) else None

    def _least_base(self, link: Link, alpha: Vector) -> float:
        return float(self.sample.sum(lambda d: d.bases(d.weights * link.weight(d.times(alpha)))).min())

    def warm_start(self, link: Link, alpha: Vector) -> Solution:
        return Solution(alpha, 0.0, np.zeros(len(alpha)), inverse_hessian(self.sample.sum, link, self.scale, alpha))

    def again(self, link: Link, offsets: Vector, start: Solution) -> Solution:
        """The solution once each term has an offset."""
        matrices = self.matrices.changed(lambda matrix: matrix.with_offsets(offsets))
        return solve(matrices.sum, link, self.scale, start, tolerance=1e-14 if matrices.is_small else _ENOUGH / 100)

    def nearest(self, link: Link) -> Vector:
        """The α of least squared miss."""
        return _least_miss(self.matrices, link, self.scale, np.r_[0.0, np.ones(len(self.scale) - 1)])

    def holding(self, link: Link, terms: Array, sizes: Vector) -> tuple[Vector, Vector]:
        """As `nearest`, while these terms hold for so much of the weight. With α comes each term's offset."""
        functions = self.matrices.functions
        matrices = self.matrices.changed(lambda d: d.with_sizes(terms, sizes))
        at = 1 + len(functions.numbers)
        scale = np.insert(self.scale, at, np.sqrt((sizes * (1 - sizes)).clip(1e-12)))
        result = solve(matrices.sum, link, scale)
        give = np.insert(np.r_[0.0, np.ones(len(self.scale) - 1)], at, np.full(len(terms), _FIRM))
        alpha = result.alpha if result.error < _ENOUGH / 100 else _least_miss(matrices, link, scale, give)
        held = slice(at, at + len(terms))
        offsets = np.zeros(len(functions.terms))
        offsets[terms] = alpha[held]
        alpha[0] -= alpha[held] @ sizes
        return np.delete(alpha, held), offsets

    def misses_at(self, importance: Callable[[MomentMatrix], Vector]) -> Vector:
        """The mean of the weights less 1, and then the reached less the asked for each figure."""

        def totals(matrix: MomentMatrix) -> tuple[Vector, Vector]:
            weights = matrix.weights * importance(matrix)
            return matrix.sums(weights), matrix.bases(weights)

        sums, bases = self.matrices.sum(totals)
        return np.append(sums[0] - 1, sums[1:] / np.where(bases[1:] > 1e-12 * sums[0], bases[1:], np.nan))

    def meets(self, misses: Vector) -> bool:
        return bool((np.abs(misses) <= TOLERANCE * self.scale).all())

    def is_feasible(self, link: Link) -> bool:
        return self.exact(link) is not None


def _least_miss(matrices: MomentMatrices, link: Link, scale: Vector, give: Vector) -> Vector:
    """Approached through ever smaller penalties. `give` says how readily each column is missed."""
    result = Solution(np.zeros(len(scale)), 0.0, np.zeros(len(scale)))
    for size in _RIDGES:
        result.inverse = None
        result = solve(matrices.sum, link, scale, result, size * give, tolerance=1e-11)
    return result.alpha
