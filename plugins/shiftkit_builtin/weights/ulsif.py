"""Unconstrained least-squares importance fitting."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy.linalg import lapack

from shiftkit.plugin import Array, Matrix, Range, Rows, Shift, Vector, WeightEstimator
from shiftkit_builtin.weights.kernels import Gaussians, Trial, gaussian, held_in_and_out, weighted_square

_PENALTIES = 10.0 ** np.arange(-4, 1.1, 0.5)
"""As multiples of the trace of H, which falls by orders of magnitude as kernels narrow."""
_EQUAL_WEIGHTS_LOSS = -0.5  # ½ − 1.
_TINY = 1e-100  # Keeps kernels that are 0 everywhere from dividing by 0.


@dataclass
class ULSIF(WeightEstimator):
    """Importance as a sum of Gaussian kernels on target rows: α = (H + λI)⁻¹h, with negatives set to 0.

    `width` (in standard deviations) and `penalty` are cross-validated if left out, and weights are equal if
    no choice beats equal ones. With `relative` = a above 0, the ratio is to the mixture of a parts target
    and 1 − a parts source, which bounds it (RuLSIF).

    Reference: Kanamori, Hido and Sugiyama (2009), A least-squares approach to direct importance estimation.
    """

    centers: Annotated[int, Range(1, 2000)] = 100
    width: Annotated[float, Range(above=0)] | None = None
    penalty: Annotated[float, Range(above=0)] | None = None
    relative: Annotated[float, Range(least=0, below=1)] = 0.0
    streams = True

    def fit(self, shift: Shift) -> None:
        trial = Trial(shift, self.centers)
        chosen = (self.width, self.penalty) if self.width and self.penalty else self._select(trial)
        self.kernels_: Gaussians | None = None
        if chosen:
            width, self.penalty_ = chosen
            kernels = self.kernels_ = Gaussians(trial.centres, width)
            H = (1 - self.relative) * kernels.mean_square(shift.source)
            if self.relative:
                H += self.relative * kernels.mean_square(shift.target)
            self.alpha_ = np.linalg.solve(H + self.penalty_ * np.eye(len(H)), kernels.mean(shift.target)).clip(0)

    def importance(self, rows: Rows) -> Vector:
        return self.kernels_.combine(rows, self.alpha_) if self.kernels_ else np.ones(len(rows))

    def describe(self) -> dict[str, Any]:
        if not self.kernels_:
            return {"choice": "equal weights, which no kernel model beat on held-out rows"}
        return {"width": self.kernels_.width, "penalty": self.penalty_}

    def _select(self, trial: Trial) -> tuple[float, float] | None:
        if len(trial.source) < 2:
            return None
        loss, width, penalty = min(self._try(trial, width) for width in trial.widths(self.width))
        return (
            (width, penalty)
            if loss < _EQUAL_WEIGHTS_LOSS - 2 * trial.gain_by_chance * (1 - self.relative) ** 2
            else None
        )

    def _try(self, trial: Trial, width: float) -> tuple[float, float, float]:
        """The least held-out ½αᵀHα − hᵀα at this width, the width, and the penalty that gave it."""
        source, target = ([(gaussian(d, width), w) for d, w in side] for side in (trial.source, trial.target))
        H, H_held = held_in_and_out([weighted_square(*fold) for fold in source], source)
        h, h_held = held_in_and_out([w.astype(k.dtype) @ k for k, w in target], target)
        base, _ = held_in_and_out([w.astype(k.dtype) @ k for k, w in source], source)
        a = self.relative
        if a:
            G, G_held = held_in_and_out([weighted_square(*fold) for fold in target], target)
            H = (1 - a) * H + a * G
            H_held = (1 - a) * H_held + a * G_held
            base = (1 - a) * base + a * h
        penalties = np.array([self.penalty]) if self.penalty else _PENALTIES * np.trace(H.mean(axis=0))
        alpha = _solve_for_each(H, h, penalties).clip(0)
        # The weights will be used at mean 1, so that is how they are judged.
        alpha /= np.maximum(base[:, None] @ alpha, 1e-100)
        losses = (alpha * (H_held @ alpha / 2 - h_held[:, :, None])).sum(axis=1)
        # A fold's worth of doubt keeps a lucky fit with a few huge weights from winning.
        cautious = losses.mean(axis=0) + 0.5 * losses.std(axis=0) / np.sqrt(len(losses))
        return float(cautious.min()), width, float(penalties[cautious.argmin()])


def _solve_for_each(H: Array, h: Array, penalties: Vector) -> Array:
    """α by fold, centre and penalty."""
    return np.array([_solve_with_penalties(square, mean, penalties) for square, mean in zip(H, h, strict=True)])


def _solve_with_penalties(H: Matrix, h: Vector, penalties: Vector) -> Matrix:
    """(H + λI)⁻¹h for each λ. One reduction H = QTQᵀ, with T tridiagonal, serves them all.

    That is the first and cheaper part of an eigendecomposition.
    """
    size = len(h)
    if size == 1:
        return np.asarray(h[:, None] / (H + penalties + _TINY))
    packed, diagonal, beside, factors, _ = lapack.dsytrd(H, lower=True)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotated(columns: Matrix, transpose: str) -> Matrix:
        """Q is the product of these reflectors, and leaves the first row as it is."""
        rest = lapack.dormqr("L", transpose, reflectors, factors, columns[1:], lwork=columns.shape[1])[0]
        return np.vstack([columns[:1], rest])

    # The systems for all penalties, end to end, are one tridiagonal system.
    diagonals = (diagonal + penalties[:, None] + _TINY).ravel()
    besides = np.tile(np.append(beside, 0), len(penalties))[:-1]
    sides = np.tile(rotated(h[:, None], "T").ravel(), len(penalties))
    solutions = lapack.dgtsv(besides, diagonals, besides, sides)[3]
    return rotated(solutions.reshape(len(penalties), size).T, "N")
