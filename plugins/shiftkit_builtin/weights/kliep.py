"""The Kullback-Leibler importance estimation procedure."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Array, Range, Rows, Shift, Vector, WeightEstimator
from shiftkit_builtin.weights.kernels import Fold, Gaussians, Trial, gaussian

_STEPS = 60  # A bound on cost. Stopping early also smooths.


@dataclass
class KLIEP(WeightEstimator):
    """Importance as a constant plus Gaussian kernels, of greatest likelihood for the target's rows.

    `width` (in standard deviations) is cross-validated if left out, and weights are equal if no width beats
    equal ones. It is fitted on at most 20,000 rows a side.

    Reference: Sugiyama, Nakajima, Kashima, von Bünau and Kawanabe (2008), Direct importance estimation with
    model selection.
    """

    centers: Annotated[int, Range(1, 2000)] = 100
    width: Annotated[float, Range(above=0)] | None = None

    def fit(self, shift: Shift) -> None:
        trial = Trial(shift, self.centers)
        gain, width = (np.inf, self.width) if self.width else max((_gain(trial, w), w) for w in trial.widths(None))
        self.kernels_ = Gaussians(trial.centres, width)
        self.alpha_ = np.r_[1.0, np.zeros(len(trial.centres))]
        if gain > 2 * trial.gain_by_chance:
            self.alpha_ = _likeliest(*(_joined(_basis(side, width)) for side in (trial.source, trial.target)))

    def importance(self, rows: Rows) -> Vector:
        return np.asarray(self.alpha_[0] + self.kernels_.combine(rows, self.alpha_[1:]))

    def describe(self) -> dict[str, Any]:
        if not self.alpha_[1:].any():
            return {"choice": "equal weights, which no kernel model beat on held-out rows"}
        return {"width": self.kernels_.width}


def _basis(folds: list[Fold], width: float) -> list[Fold]:
    return [(np.column_stack([np.ones(len(w)), gaussian(squares, width)]), w) for squares, w in folds]


def _joined(folds: list[Fold]) -> Fold:
    weights = np.concatenate([weights for _, weights in folds])
    return np.concatenate([basis for basis, _ in folds]), weights / weights.sum()


def _likeliest(source: Fold, target: Fold) -> Array:
    """EM steps, which keep α ≥ 0 and the source's mean importance at 1."""
    basis, weights = target
    # One imagined source row on every centre keeps a kernel that no source row reaches from exploding.
    means = source[1] @ source[0] + 1 / len(source[1])
    alpha = 1 / (len(means) * means)
    for _ in range(_STEPS):
        alpha *= (weights / (basis @ alpha)) @ basis / means
    return np.asarray(alpha)


def _gain(trial: Trial, width: float) -> float:
    """Held-out log-likelihood, over that of equal weights."""
    if len(trial.source) < 2:
        return 0.0
    source = _basis(trial.source, width)
    target = _basis(trial.target, width)
    gains = []
    for held in range(len(source)):
        alpha = _likeliest(*(_joined(side[:held] + side[held + 1 :]) for side in (source, target)))
        mean = np.average(source[held][0] @ alpha, weights=source[held][1])
        gains.append(np.average(np.log(target[held][0] @ alpha / mean), weights=target[held][1]))
    return float(np.mean(gains))
