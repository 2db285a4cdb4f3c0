"""The multilevel model as scikit-learn estimators, and as a learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from shiftkit.plugin import Array, Learner, Matrix, ShiftkitError, Vector, listing
from shiftkit_builtin.multilevel.fitting import Posterior, fit_linear, fit_logistic
from shiftkit_builtin.multilevel.terms import Design, Terms

Scales = Mapping[Any, Vector] | None
"""For some categories, how the standard deviations of their levels' effects compare."""

_MOST_DENSE_TERMS = 5000  # Their matrix takes 200 MB, and a fit holds about six such.
_BLOCK_CELLS = 2**19  # Rows times draws times classes that are worked on at once, and then stay in the cache.
_ATTENUATION = (16 * np.sqrt(3) / (15 * np.pi)) ** 2
"""The mean of expit(η + u) over u ~ N(0, v) is near expit(η / √(1 + this × v)) (Zeger, Liang and Albert 1988)."""


@dataclass
class Multilevel(Learner):
    """A linear, logistic or multinomial model in which each category's levels are pooled by an estimated variance.

    A level of few rows stays near the others, and one of many rows speaks for itself. With `curves`, each number
    gets a smooth curve besides its slope, as far as the rows support one.

    Reference: Gelman and Little (1997), Poststratification into many categories using hierarchical logistic
    regression.
    """

    curves: bool = True
    takes_categories = True

    def build(self, task: str, seed: int) -> Any:
        return MultilevelRegressor(self.curves) if task == "regression" else MultilevelClassifier(self.curves)


class _Estimator(BaseEstimator):
    """`X` is a matrix of numbers, or a frame of numbers and pandas Categoricals."""

    posteriors_: list[Posterior]
    """Not kept by `save` or pickle: predicting does not need them, and they tell of the rows."""

    def __init__(self, curves: bool = True) -> None:
        self.curves = curves

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "posteriors_"}

    def _start(self, X: Any, sample_weight: Vector | None, level_scales: Scales) -> tuple[Design, Vector]:
        frame = pd.DataFrame(X)
        self.terms_ = Terms.of(frame, level_scales or {}, curves=self.curves)
        dense_terms = self.terms_.sizes[:-1].sum() if self.terms_.categories else self.terms_.sizes.sum()
        if dense_terms > _MOST_DENSE_TERMS:
            raise ShiftkitError(
                f"A multilevel model takes one category of any size, and {_MOST_DENSE_TERMS:,} further terms; this "
                f"one has {dense_terms:,}. The widest columns are {listing(self.terms_.categories[::-1][:3])}."
            )
        weights = np.ones(len(frame)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        return self.terms_.design(frame), weights

    def borrowed(self, column: Any) -> Vector:
        """For each level of a category, how far its effect rests on the other levels: from 0 to 1, without rows."""
        return self.posteriors_[0].borrowed(self.terms_.batch_of(column))

    def _draws(self, column: Any, count: int, seed: int) -> list[Matrix]:
        rng = np.random.default_rng(seed)
        return [posterior.draws(self.terms_.batch_of(column), count // 2, rng) for posterior in self.posteriors_]


class MultilevelRegressor(RegressorMixin, _Estimator):
    """A linear multilevel model."""

    def fit(self, X: Any, y: Array, sample_weight: Vector | None = None, level_scales: Scales = None) -> Self:
        design, weights = self._start(X, sample_weight, level_scales)
        self.centre_ = float(np.average(y, weights=weights))
        centred = np.asarray(y, np.float64) - self.centre_
        self.scale_ = float(np.sqrt(np.average(centred**2, weights=weights)))
        self.coefficients_, posterior = fit_linear(self.terms_, design, centred / (self.scale_ or 1.0), weights)
        self.posteriors_ = [posterior]
        return self

    def predict(self, X: Any) -> Vector:
        return self.centre_ + self.scale_ * (self.terms_.design(pd.DataFrame(X)) @ self.coefficients_)

    def draw_means(self, X: pd.DataFrame, averaging: Any, column: Any, count: int, seed: int) -> Array:
        """Posterior draws of `averaging @ predictions`, by group, output and draw. `column` names the areas."""
        design = self.terms_.design(X)
        means = Design(averaging @ design.dense, averaging @ design.levels, design.unknown[:0])
        (coefficients,) = self._draws(column, count, seed)
        return np.asarray(self.centre_ * means.dense[:, :1] + self.scale_ * (means @ coefficients))[:, None, :]


class MultilevelClassifier(ClassifierMixin, _Estimator):
    """A chain of logistic multilevel models: the commonest class against the rest, then the next among those.

    Their likelihoods multiply to the multinomial one, so each is fitted alone, with variances of its own.
    """

    def fit(self, X: Any, y: Array, sample_weight: Vector | None = None, level_scales: Scales = None) -> Self:
        design, weights = self._start(X, sample_weight, level_scales)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.order_ = np.argsort(-np.bincount(codes, weights), kind="stable")
        ranks = np.argsort(self.order_)[codes]
        self.coefficients_ = []
        self.posteriors_ = []
        for rank in range(len(self.classes_) - 1):
            rest = np.flatnonzero(ranks >= rank)
            is_class = (ranks[rest] == rank).astype(np.float64)
            coefficients, posterior = fit_logistic(self.terms_, design.take(rest), is_class, weights[rest])
            self.coefficients_.append(coefficients)
            self.posteriors_.append(posterior)
        first_category = len(self.terms_.sizes) - len(self.terms_.categories)
        self.level_variances_ = [posterior.sds[first_category:] ** 2 for posterior in self.posteriors_]
        return self

    def predict_proba(self, X: Any) -> Matrix:
        design = self.terms_.design(pd.DataFrame(X))
        return self._probabilities(design, [each[:, None] for each in self.coefficients_], 1)[:, :, 0]

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def draw_means(self, X: pd.DataFrame, averaging: Any, column: Any, count: int, seed: int) -> Array:
        """Posterior draws of `averaging @ probabilities`, by group, class and draw. `column` names the areas."""
        design = self.terms_.design(X)
        draws = self._draws(column, count, seed)
        by_row = averaging.tocsc()
        result = np.zeros((averaging.shape[0], len(self.classes_) * count))
        step = max(_BLOCK_CELLS // result.shape[1], 1)
        for start in range(0, len(X), step):
            block = slice(start, start + step)
            probabilities = self._probabilities(design.take(block), draws, count)
            part = by_row[:, block].tocsr()
            groups = np.flatnonzero(np.diff(part.indptr))
            result[groups] += part[groups] @ probabilities.reshape(len(probabilities), -1)
        return result.reshape(len(result), len(self.classes_), count)

    def _probabilities(self, design: Design, draws: list[Matrix], count: int) -> Array:
        """By row, class and draw. Where a row's level is unknown, they are averaged over the effects of such levels."""
        result = np.empty((len(design.dense), len(self.classes_), count))
        rest = np.ones((len(design.dense), count))
        for position, coefficients, variances in zip(self.order_, draws, self.level_variances_, strict=False):
            log_odds = design @ coefficients
            log_odds /= np.sqrt(1 + _ATTENUATION * design.unknown @ variances)[:, None]
            np.multiply(rest, expit(log_odds, out=log_odds), out=result[:, position])
            rest -= result[:, position]
        result[:, self.order_[-1]] = rest
        return result
