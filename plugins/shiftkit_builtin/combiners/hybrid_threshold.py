"""Tran and Aussem's hybrid of the weighted and the unweighted model."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from shiftkit.plugin import Array, Combiner, Curve, Range, Training, Vector

_CURVE_POINTS = 200  # A smooth line at the width of a page.


def gain_curve(importance: Vector, weighted_extra_loss: Vector) -> tuple[Vector, Vector]:
    """Each possible threshold, and the loss that the unweighted model saves below it (their equation 3).

    Cuts lie between distinct values. The first sends every row to the weighted model, the last none.
    """
    levels, level_of_row = np.unique(importance, return_inverse=True)
    saved = np.bincount(level_of_row, weights=weighted_extra_loss).cumsum()
    return np.r_[-np.inf, (levels[:-1] + levels[1:]) / 2, np.inf], np.r_[0.0, saved]


@dataclass
class HybridThreshold(Combiner):
    """Rows of importance up to a threshold go to the unweighted model, and the rest to the weighted one.

    Left out, `threshold` is found by importance-weighted cross-validation. Importance has mean 1.

    Reference: Tran and Aussem (2015), A practical approach to reduce the learning bias under covariate
    shift, ECML PKDD.
    """

    threshold: float | None = None
    folds: Annotated[int, Range(least=2)] = 5
    needs_importance = True

    def fit(self, training: Training) -> None:
        importance = training.importance
        both = [importance, importance**0]
        self.curve_: dict[str, list[float]] = {}
        if self.threshold is None:
            weighted, unweighted = map(training.loss, training.out_of_fold(both, self.folds))
            cuts, gains = gain_curve(importance, training.weights * (weighted - unweighted) / len(importance))
            self.threshold_ = float(cuts[gains.argmax()])
            shown = np.unique(np.r_[np.linspace(0, len(cuts) - 1, _CURVE_POINTS).astype(int), gains.argmax()])
            finite = cuts.clip(importance.min(), importance.max())
            self.curve_ = {"thresholds": finite[shown].tolist(), "gains": gains[shown].tolist()}
        else:
            self.threshold_ = float(self.threshold)
        self.weighted_, self.unweighted_ = training.fit_each(both)
        low = importance <= self.threshold_
        self.source_share_ = float(low.mean())
        self.target_share_ = float(np.average(low, weights=training.weights))

    def predict(self, X: Any, importance: Vector | None) -> Array:
        assert importance is not None
        low = importance <= self.threshold_
        return np.where(low, self.unweighted_.predict(X).T, self.weighted_.predict(X).T).T

    def describe(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold_,
            "share_of_source": {"unweighted": self.source_share_, "weighted": 1 - self.source_share_},
            "share_of_target": {"unweighted": self.target_share_, "weighted": 1 - self.target_share_},
            "_gain_curve": self.curve_,  # Part of the released JSON.
        }

    def curve(self) -> Curve | None:
        if not (gains := self.curve_.get("gains")):
            return None
        finding = (
            f"In cross-validation the hybrid’s target loss is {max(gains) - gains[-1]:,.3g} below the unweighted "
            f"model’s and {max(gains):,.3g} below the weighted model’s. That is optimistic, since the same folds chose "
            "the threshold: compare gives a fair figure, with an interval."
        )
        if max(gains) <= gains[-1]:
            finding = (
                "The model gained nothing from weighting: no threshold beat the unweighted model in cross-validation."
            )
        axes = "Threshold: rows of importance up to it go to the unweighted model", "Loss saved"
        caption = "Loss in the target saved over the weighted model, by importance-weighted cross-validation."
        levels = {"Weighted model": 0.0, "Unweighted model": gains[-1]}
        return Curve("The hybrid’s threshold", self.curve_["thresholds"], gains, *axes, levels, caption, finding)
