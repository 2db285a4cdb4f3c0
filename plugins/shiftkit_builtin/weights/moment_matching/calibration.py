"""Meeting the figures with a convex link, and measuring what was reached."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiftkit.plugin import Design, Designs, Vector
from shiftkit_builtin.weights.moment_matching.links import Link
from shiftkit_builtin.weights.moment_matching.newton import Solution, inverse_hessian, solve

TOLERANCE = 1e-8
"""The largest miss, in standard deviations, at which a figure counts as met."""
_ENOUGH = TOLERANCE / 5
"""Where every step is a pass over many rows."""
_START_ROWS = 60_000
_RIDGES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)


@dataclass
class Calibration:
    """The figures and the source's rows."""

    designs: Designs

    @cached_property
    def sample(self) -> Designs:
        """Few enough rows for a Hessian to be cheap."""
        designs = self.designs
        return designs if designs.is_small else Designs(designs.functions, designs.rows.sample(_START_ROWS))

    @cached_property
    def scale(self) -> Vector:
        """The root mean square of each centred moment function, which frees the problem of units."""
        squares, bases = self.sample.sum(lambda d: (d.squares(d.weights), d.bases(d.weights)))
        scale = np.sqrt(squares / np.where(bases > 0, bases, 1))
        # A constant column that meets its figure differs from it by rounding alone.
        floor = 1e-7 * np.abs(np.r_[0, self.designs.functions.goals])
        return np.where(scale > 1e-6 * floor, scale, np.where(floor > 0, 1e7 * floor, 1.0))

    def exact(self, link: Link) -> Vector | None:
        """The α that meets the figures, if one does."""
        found = solve(self.sample.sum, link, self.scale, tolerance=1e-14 if self.sample is self.designs else 1e-3)
        if self.sample is not self.designs:
            start = None
            if found.error < 1e-3:
                start = replace(found, inverse=inverse_hessian(self.sample.sum, link, self.scale, found.alpha))
            found = solve(self.designs.sum, link, self.scale, start, tolerance=_ENOUGH)
            # The last gradient is what all rows miss by, unless a figure holds for a small part of them.
            if found.error < _ENOUGH and self._least_base(link, found.alpha) > 0.2:
                return found.alpha
        return found.alpha if self._meets(self.misses_at(link, found.alpha)) else None

    def _least_base(self, link: Link, alpha: Vector) -> float:
        return float(self.sample.sum(lambda d: d.bases(d.weights * link.weight(d.times(alpha)))).min())

    def nearest(self, link: Link) -> Vector:
        """The α of least squared miss, approached through ever smaller penalties."""
        found = Solution(np.zeros(len(self.scale)), 0.0, np.zeros(len(self.scale)))
        for size in _RIDGES:
            found.inverse = None
            ridge = np.r_[0.0, np.full(len(self.scale) - 1, size)]
            found = solve(self.designs.sum, link, self.scale, found, ridge, tolerance=1e-11)
        return found.alpha

    def misses_at(self, link: Link, alpha: Vector) -> Vector:
        """The mean of the weights less 1, and then the reached less the asked for each figure."""

        def totals(design: Design) -> tuple[Vector, Vector]:
            _, importance, sums = design.linked(alpha, link.weight)
            return sums, design.bases(design.weights * importance)

        sums, bases = self.designs.sum(totals)
        return np.append(sums[0] - 1, sums[1:] / np.where(bases[1:] > 1e-12 * sums[0], bases[1:], np.nan))

    def _meets(self, misses: Vector) -> bool:
        return bool((np.abs(misses) <= TOLERANCE * self.scale).all())

    def is_feasible(self, link: Link) -> bool:
        return self.exact(link) is not None
