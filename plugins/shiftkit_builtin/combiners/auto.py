"""The default combiner: a smooth form of Tran and Aussem's hybrid."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from shiftkit.plugin import (
    Array,
    Combiner,
    LearnerError,
    Predictor,
    Recalibration,
    Training,
    Vector,
    effective_size,
    warn,
)
from shiftkit_builtin.combiners.relative import RelativeImportance, relative_importance
from shiftkit_builtin.combiners.shares import follows_label, share_line

_FEWEST_ROWS = 40  # A dozen in each of 3 folds.
_FEWEST_OF_A_KIND = 4  # Every class and cluster is then in two of the folds.
# The rest were chosen by trial on real tables. benchmarks/learning_constants.py tries others.
_FOLDS_SHARE = 0.25
_FOLDS_SHARE_BY_LABEL = 0.5
"""The folds' models steady a noisy learner, but have seen fewer rows, which costs where there is little noise."""
_HALF_TRUSTED = 25
"""The effective size at which the weights have half their say. Held-out rows cannot judge a model of so few."""
_RECALIBRATED = 0.6
"""The part of a recalibration that the mix gets. All of it gains a little more, and hurts twice as many models."""
_SHARES = (-0.5, 1.25)
"""A little beyond the two models is often better still, where importance is very low or very high."""


@dataclass
class Auto(Combiner):
    """A mix of the weighted and the unweighted model, recalibrated to the target on held-out rows.

    The weighted model's share rises with a row's importance. Its level and rise are fitted to held-out
    predictions, and shrunk as far as the evidence is weak. Where selection depends on the label, each model is
    first moved to the target's level, and the share is the same for all rows. Each of the two is a model of all
    rows, averaged with those of 3 folds, or of one above 20,000 rows.

    A learner that has a loss or a constraint of its own is trained once, and is neither mixed nor recalibrated.
    """

    averages = True
    recalibrations_ = cast(list[Recalibration] | None, None)  # Also for model files that were written without it.

    def fit(self, training: Training) -> None:
        self.relative_: RelativeImportance | None = None
        self.line_ = np.array([1.0, 0.0])
        self.unweighted_: list[Predictor] = []
        self.folds_share_ = _FOLDS_SHARE
        self.recalibrations_ = None
        self.range_ = np.array([training.truth.min(), training.truth.max()])
        if np.ptp(training.importance) < 1e-9:
            self.choice_ = "one model, since the weights are equal"
            self.weighted_ = [training.fit(training.importance)]
        elif not np.ptp(training.truth, axis=0).any():
            self.choice_ = "one model, since the label has one value"
            self.weighted_ = [training.fit(training.importance)]
        elif training.promise:
            self._fit_one(training, training.promise.text, is_loss=training.promise.is_loss)
        elif not _can_spare_a_fold(training):
            self._fit_without_folds(training)
        else:
            try:
                self._fit_mix(training)
            except LearnerError as error:  # An encoder of the user's may meet a rare level only in held-out rows.
                self._fit_without_folds(training)
                warn(f"The learner failed on a fold, so it was trained on all rows alone: {error}")

    def _fit_one(self, training: Training, promise: str, *, is_loss: bool) -> None:
        """The share that the weighted model would have in a mix becomes a power of the weights.

        That share is judged by squared error, which cannot judge a model of another loss.
        """
        power = 1.0
        if not is_loss and training.depends_on_label is False and _can_spare_a_fold(training):
            with suppress(LearnerError):
                held = training.take(training.tried)
                outputs = [predictions for _, predictions in training.trials(_importances(training))]
                power = _trust(training) * _constant_share(outputs, held)
        self.weighted_ = [training.fit(training.importance**power)]
        weights = "the full weights" if power == 1 else f"the weights to the power {power:.2f}"
        self.choice_ = f"one model with {weights}, to keep the learner's {promise}"

    def _fit_without_folds(self, training: Training) -> None:
        self.choice_ = "the full correction"
        self.weighted_ = [training.fit(training.importance)]
        if not training.depends_on_label:
            self.choice_ = "an even mix, since no rows could be held out"
            self.line_ = np.array([0.5, 0.0])
            self.unweighted_ = [training.fit(training.importance**0)]

    def _fit_mix(self, training: Training) -> None:
        both = _importances(training)
        wholes = training.fit_each(both)
        trials = training.trials(both)
        self.unweighted_, self.weighted_ = ([whole, *folds] for whole, (folds, _) in zip(wholes, trials, strict=True))
        held = training.take(training.tried)
        outputs = [predictions for _, predictions in trials]
        trust = _trust(training)
        by_label = training.depends_on_label
        if not by_label:
            relative = RelativeImportance.fit(training.X, training.importance, training.seed)
            relatives = relative(held.X)
            rest = relative_importance(held.importance), relatives, outputs[0], held
            by_label = by_label is None and follows_label(*rest)
        if by_label:
            self.folds_share_ = _FOLDS_SHARE_BY_LABEL
            self.recalibrations_ = [Recalibration.fit(each, held.truth, held.weights) for each in outputs]
            moved = [move(each) for move, each in zip(self.recalibrations_, outputs, strict=True)]
            self.line_ = np.array([trust * _constant_share(moved, held), 0])
            self.choice_ = (
                f"the full correction, since the weights {'depend on' if training.depends_on_label else 'follow'} the "
                f"label: {self.line_[0]:.0%} weighted model, and the rest unweighted but moved to the target's level"
            )
            return
        self.relative_ = relative
        self.line_ = trust * share_line(relatives, outputs, held)
        recalibration = Recalibration.fit(self._mixed(outputs, relatives), held.truth, held.weights)
        self.recalibrations_ = [recalibration.partly(trust * _RECALIBRATED)] * 2
        low, high = self._shares(np.quantile(relatives, [0.05, 0.95]))
        self.choice_ = f"a mix, in which the weighted model has {low:z.0%} at low importance and {high:z.0%} at high"

    def _shares(self, relatives: Vector) -> Vector:
        return np.asarray((self.line_[0] + self.line_[1] * relatives).clip(*_SHARES))

    def _relatives(self, X: Any) -> Vector:
        return self.relative_(X) if self.relative_ else np.zeros(len(X))

    def _mean(self, models: list[Predictor], X: Any) -> Array:
        whole, *folds = (model.predict(X) for model in models)
        return np.asarray(whole + self.folds_share_ * (sum(folds) / len(folds) - whole)) if folds else whole

    def _mixed(self, outputs: list[Array], relatives: Vector) -> Array:
        """From the outputs of the unweighted and the weighted model."""
        moves = self.recalibrations_
        baseline, weighted = [move(each) for move, each in zip(moves, outputs, strict=True)] if moves else outputs
        mixed = baseline + (self._shares(relatives) * (weighted - baseline).T).T
        # Going beyond the two models must not leave the label's range, or rule out a class that both allow.
        if mixed.ndim == 1:
            both = np.array(outputs)
            low, high = self.range_
            return np.asarray(mixed.clip(both.min(axis=0, initial=low), both.max(axis=0, initial=high)))
        mixed = np.maximum(mixed, np.minimum(baseline, weighted) / 2)
        return np.asarray(mixed / mixed.sum(axis=1, keepdims=True))

    def predict(self, X: Any, importance: Vector | None) -> Array:
        weighted = self._mean(self.weighted_, X)
        if not self.unweighted_:
            return weighted
        return self._mixed([self._mean(self.unweighted_, X), weighted], self._relatives(X))

    def held_out(self, training: Training) -> Array | None:
        if len(self.weighted_) == 1:
            return None
        outputs = [predictions for _, predictions in training.trials(_importances(training))]
        return self._mixed(outputs, self._relatives(training.take(training.tried).X))

    def only_predictor(self) -> Predictor | None:
        return None if self.unweighted_ else self.weighted_[0]

    def describe(self) -> dict[str, Any]:
        return {"correction": self.choice_}


def _trust(training: Training) -> float:
    size = effective_size(training.importance)
    return size / (size + _HALF_TRUSTED)


def _constant_share(outputs: list[Array], held: Training) -> float:
    """The weighted model's share, if it is the same for all rows."""
    return float(share_line(np.zeros(len(held.y)), outputs, held)[0].clip(0, 1))


def _importances(training: Training) -> list[Vector]:
    return [training.importance**0, training.importance]


def _can_spare_a_fold(training: Training) -> bool:
    rarest = np.inf if training.classes is None else training.truth.sum(axis=0).min()
    units = np.count_nonzero(training.by_cluster(training.weights))
    return bool(np.count_nonzero(training.weights) >= _FEWEST_ROWS and min(rarest, units) >= _FEWEST_OF_A_KIND)
