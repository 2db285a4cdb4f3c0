"""The poster's general problem: the α for which the mean of g(z, α)·m(z) comes nearest to M (its equation 1).

Each moment is measured in its own standard deviations, so that units do not matter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import least_squares, nnls

from shiftkit.plugin import Array, Matrix, Rows, ShiftkitError, Vector
from shiftkit_builtin.weights.moment_matching.basis import Basis
from shiftkit_builtin.weights.moment_matching.links import Link
from shiftkit_builtin.weights.moment_matching.misses import Misses

_FIRM = 1e4
"""How much more the constant moment counts than the others: weights must have mean 1."""
_STEP = 6e-6
"""Of a central difference, as a part of the box: the cube root of the machine's precision."""


@dataclass
class FreeLink:
    """g(z, α): the quadratic form Σ (αⱼφⱼ)², a convex link on a basis φ, or the user's own function."""

    form: Link | Callable[[Any, Vector], Any] | None
    basis: Basis | None
    alpha: Vector = field(default_factory=lambda: np.empty(0))

    def weight(self, rows: Rows) -> Vector:
        if self.basis is None:
            return self._own(rows, self.alpha)
        if isinstance(self.form, Link):
            return self.form.weight(self.alpha[0] + self.basis(rows.frame) @ self.alpha[1:])
        return np.asarray(self.basis(rows.frame) ** 2 @ self.alpha**2)

    def tangents(self, rows: Rows, box: Sequence[Any] | None) -> Matrix:
        """The directions in which g can move, its overall scale among them. A parameter at a bound stays there."""
        if isinstance(self.form, Link) and self.basis:
            slope = self.form.slope(self.weight(rows))
            return np.column_stack([slope, slope[:, None] * self.basis(rows.frame)])
        if self.basis:
            return np.asarray(self.basis(rows.frame)[:, self.alpha > 0] ** 2)
        low, high = checked_box(box).T
        steps = _STEP * (high - low)
        inside = (self.alpha - steps > low) & (self.alpha + steps < high)
        moves = [self._own(rows, self.alpha + h) - self._own(rows, self.alpha - h) for h in np.diag(steps)[inside]]
        return np.column_stack([self.weight(rows), *(move / (2 * _STEP) for move in moves)])

    def _own(self, rows: Rows, alpha: Vector) -> Vector:
        assert callable(self.form)
        return np.asarray(self.form(rows.frame, alpha), dtype=np.float64).reshape(len(rows))

    def fit(
        self,
        rows: Rows,
        misses: Misses,
        box: Sequence[Any] | None,
        starts: int,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        if self.basis is None:
            self.alpha = self._fit_own(rows, misses, checked_box(box), starts, rng)
        elif isinstance(self.form, Link):
            self.alpha = _fit_index(self.form, self.basis(rows.frame), misses, starts, rng)
        else:
            self.alpha = _fit_quadratic(self.basis(rows.frame), misses)

    def _fit_own(
        self,
        rows: Rows,
        misses: Misses,
        box: Matrix,
        starts: int,
        rng: np.random.Generator,
    ) -> Vector:
        def residuals(alpha: Vector) -> Vector:
            # Weights are rescaled afterwards, so their mean only settles what the figures leave open.
            return misses.residuals(self._own(rows, alpha), 1e-5)

        points = [box.mean(axis=1), *rng.uniform(box[:, 0], box[:, 1], (starts - 1, len(box)))]
        return _best(residuals, points, bounds=(box[:, 0], box[:, 1]), x_scale=box[:, 1] - box[:, 0])


def checked_box(box: Sequence[Any] | None) -> Matrix:
    edges = np.asarray([] if box is None else box, dtype=np.float64)
    if edges.ndim != 2 or edges.shape[1] != 2 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ShiftkitError("Your own link needs a box for α: box=[(low, high), ...], one finite pair a parameter.")
    return edges


def _fit_quadratic(basis: Matrix, misses: Misses) -> Vector:
    """The form is linear in α², so non-negative least squares finds the global optimum."""
    system = np.column_stack([misses.sums(column) for column in (basis**2).T])
    means = np.where(system[0] > 0, system[0], 1.0)
    system = system / means
    system[0] *= _FIRM
    goal = _FIRM * np.eye(len(system))[0]
    mixture = nnls(system, goal)[0]
    # SciPy 1.14 solves the normal equations, which lose half the digits to the firm constant.
    mixture[mixture > 0] = np.linalg.lstsq(system[:, mixture > 0], goal)[0].clip(0)
    squares = basis**2 / means
    if misses.matrix.skips_rows and (misses.floor is not None or not misses.are_met(squares @ mixture)):
        # Those squares shrink with a figure's group, and the misses within it do not. They are not linear.
        points = [mixture.clip(1e-3), np.full(len(mixture), 1 / len(mixture))]
        mixture = _best(lambda mixture: misses.residuals(squares @ mixture, 1.0), points, bounds=(0, np.inf))
        mixture[mixture < 1e-9 * mixture.max()] = 0
    return np.asarray(np.sqrt(mixture / mixture.sum() / means))


def _fit_index(link: Link, basis: Matrix, misses: Misses, starts: int, rng: np.random.Generator) -> Vector:
    centre = basis.mean(axis=0)
    spread = np.where(np.ptp(basis, axis=0) > 0, basis.std(axis=0), 1.0)
    standard = np.column_stack([np.ones(len(basis)), (basis - centre) / spread])

    def residuals(beta: Vector, firmness: float = 1.0) -> Vector:
        return misses.residuals(link.weight(standard @ beta), firmness)

    size = standard.shape[1]
    rough = _best(residuals, [np.zeros(size), *rng.normal(0, 0.5 / np.sqrt(size), (starts - 1, size))])
    beta = _best(lambda beta: residuals(beta, _FIRM), [rough])
    return np.append(beta[0] - (centre / spread) @ beta[1:], beta[1:] / spread)


def _best(residuals: Callable[[Vector], Vector], points: Sequence[Array], **options: Any) -> Vector:
    """The problem is not convex, so take the best of several descents."""
    with np.errstate(all="ignore"):
        usable = [point for point in points if np.isfinite(residuals(point)).all()]
        ends = [least_squares(residuals, p, xtol=1e-14, ftol=1e-14, gtol=1e-15, **options) for p in usable]
    if not ends:
        raise ShiftkitError("The link gave no finite, positive weights at any starting point. Check it and its box.")
    return np.asarray(min(ends, key=lambda end: end.cost).x)
