"""Newton's method on the convex dual of calibration, as sums over blocks of rows.

A Hessian costs as much as many gradients, so one is kept, with BFGS updates, for as long as it serves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.plugin import Matrix, MomentMatrix, Vector
from shiftkit_builtin.weights.moment_matching.links import Link

Summer = Callable[[Callable[[MomentMatrix], Any]], Any]
"""Adds up a function of a design over all blocks."""

# Safeguards: a fit that can succeed takes far fewer.
_MOST_STEPS = 300
_PATIENCE = 30
_HALVINGS = 40
_NEAR = 1e-10  # A hundredth of the tolerance at which a figure is met.


@dataclass
class Solution:
    alpha: Vector
    objective: float
    gradient: Vector
    """What is left of each moment, in units of its scale."""
    inverse: Matrix | None = None
    """Of the Hessian, in the same units."""

    @property
    def error(self) -> float:
        return float(np.abs(self.gradient).max())


def solve(
    over_rows: Summer,
    link: Link,
    scale: Vector,
    start: Solution | None = None,
    ridge: Vector | float = 0.0,
    tolerance: float = 1e-14,
) -> Solution:
    """The α that meets the moments, or the last one tried. With a `ridge`, a miss of ridge × α is accepted."""

    def at(alpha: Vector) -> Solution:
        def terms(matrix: MomentMatrix) -> tuple[Any, Vector]:
            with np.errstate(all="ignore"):
                index, weight, sums = matrix.linked(alpha, link.weight)
                return matrix.weights @ link.integral(index, weight), sums

        integral, sums = over_rows(terms)
        sums[0] -= 1
        pull = ridge * alpha * scale
        return Solution(alpha, integral - alpha[0] + pull @ (alpha * scale) / 2, sums / scale + pull)

    now, inverse = (at(start.alpha), start.inverse) if start else (at(np.zeros(len(scale))), None)
    record = now.error
    waited = 0
    for _ in range(_MOST_STEPS):
        if now.error < tolerance or waited > _PATIENCE or now.objective < -1e12:
            break
        fresh = inverse is None
        inverse = inverse_hessian(over_rows, link, scale, now.alpha, ridge) if inverse is None else inverse
        following = _search(at, now, -inverse @ now.gradient / scale, scale, _HALVINGS if fresh else 1)
        if following is None:
            if fresh or now.error < _NEAR:
                break
            inverse = None
            continue
        served = following.error < 0.4 * now.error
        change = (following.alpha - now.alpha) * scale, following.gradient - now.gradient
        now = following
        if not served and now.error < 1e-13:
            break
        inverse = _updated(inverse, *change) if served else None
        record, waited = (now.error, 0) if now.error < 0.7 * record else (record, waited + 1)
    now.inverse = inverse
    return now


def inverse_hessian(over_rows: Summer, link: Link, scale: Vector, alpha: Vector, ridge: Vector | float = 0.0) -> Matrix:
    gram = over_rows(lambda d: d.gram(d.weights * link.slope(link.weight(d.times(alpha)))))
    return _pseudo_inverse(gram / np.outer(scale, scale) + np.diag(ridge * np.ones(len(scale))))


def _search(
    at: Callable[[Vector], Solution], now: Solution, step: Vector, scale: Vector, tries: int
) -> Solution | None:
    promised = now.gradient @ (step * scale)
    # Near the optimum the objective changes by less than its rounding, and only the gradient can judge.
    blurred = -promised < 1e-11 * (1 + abs(now.objective))
    for length in 0.5 ** np.arange(min(tries, 3) if blurred else tries):
        trial = at(now.alpha + length * step)
        better = trial.error < now.error if blurred else trial.objective <= now.objective + 1e-4 * length * promised
        if better and np.isfinite(trial.error):
            return trial
    return None


def _pseudo_inverse(hessian: Matrix) -> Matrix:
    """Shares add up to 1 and columns may repeat, so some directions are always flat."""
    size = np.sqrt(hessian.diagonal().clip(1e-14 * hessian.diagonal().max() + 1e-300))
    outer = np.outer(size, size)
    return np.asarray(np.linalg.pinv(hessian / outer, rcond=1e-13, hermitian=True) / outer)


def _updated(inverse: Matrix, moved: Vector, turned: Vector) -> Matrix:
    curvature = moved @ turned
    if not curvature > 0:
        return inverse
    product = inverse @ turned
    crossed = np.outer(product, moved)
    gain = (1 + turned @ product / curvature) * np.outer(moved, moved)
    return np.asarray(inverse + (gain - crossed - crossed.T) / curvature)
