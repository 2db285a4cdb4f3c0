"""How an estimator is fitted: to the whole source or within groups, and under any cap on the final weight."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, collecting, flag, warn
from shiftkit.problem.problem import Problem
from shiftkit.shifts.shift import Shift
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.targets.all_rows import WholeTable
from shiftkit.weighing.importance import Importance, fit_importance, scale_under_cap
from shiftkit.weighing.within import Groups, ImportanceWithin, fit_within

_MOST_ROUNDS = 500  # Each leaves of the error about the capped rows' part of the weight, so that 20 are usual.
_SETTLED = 1e-8  # Of a weight: the figures are then met to more digits than any is published with.
_HOPELESS = 1e-6  # A row that the figures want a million times heavier than the cap shows that they cannot be met.


@dataclass(frozen=True)
class Procedure:
    """Replicates follow the same one."""

    groups: Groups | None = None
    max_weight: float | None = None
    limits: Vector | None = None
    """The most importance that each row may have."""

    @classmethod
    def of(cls, problem: Problem) -> "Procedure":
        groups = None
        if problem.within and problem.bound.is_exact:
            warn(f"{flag('within')} plays no part: known probabilities give each row its weight, whatever its group.")
        elif problem.within:
            groups = Groups.of(problem.table.column(problem.within), sized=isinstance(problem.target, WholeTable))
        if problem.max_weight is None:
            return cls(groups)
        design_weights = problem.bound.shift.source.weights
        return cls(groups, problem.max_weight, problem.max_weight / design_weights.clip(1e-100))

    @property
    def is_plain(self) -> bool:
        return self.groups is None and self.limits is None

    def fit(self, estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Vector]:
        """The source's importance comes back with mean 1 under the design weights."""
        function, importance = self._uncapped(estimator, shift)
        if self.limits is None or (importance <= self.limits * (1 + _SETTLED)).all():
            return function, importance
        design_weights = shift.source.weights
        totals = self._by_group(importance * design_weights)
        if (shift.kind == "moments" or shift.margins) and not estimator.always_equal:
            function, importance = self._meeting_figures(estimator, shift, importance)
        scales = np.array([self._scale(importance, design_weights, *each) for each in enumerate(totals)])
        function, importance = self._scaled(function, importance, scales)
        cap = min(function.cap, float(self.limits[design_weights > 0].max()))
        return replace(function, cap=cap), np.minimum(importance, self.limits)

    def refitted(self, estimator: WeightEstimator, shift: Shift) -> Vector:
        """The source's importance under a fresh copy of the estimator, fitted to other weights without a word."""
        with collecting(quiet=True):
            return self.fit(clone(estimator), shift)[1]

    def _uncapped(self, estimator: WeightEstimator, shift: Shift) -> tuple[Importance, Vector]:
        return fit_importance(estimator, shift) if self.groups is None else fit_within(estimator, shift, self.groups)

    def _meeting_figures(self, estimator: WeightEstimator, shift: Shift, wanted: Vector) -> tuple[Importance, Vector]:
        """The importance that meets the figures once it is capped.

        A capped row's design weight is cut to the part that the cap leaves it, and the figures are met anew, until
        that part stays the same. It is bounded raking, with a bound of its own for each row.
        """
        assert self.limits is not None
        design_weights = shift.source.weights
        kept = np.minimum(self.limits / wanted.clip(1e-100), 1)
        for _ in range(_MOST_ROUNDS):
            cut = design_weights * kept
            source = shift.source.weighted(cut / cut.mean())
            with collecting(quiet=True):
                function, fitted = self._uncapped(clone(estimator), replace(shift, source=source))
            # Each group has again the weight that was cut from it.
            scales = self._by_group(design_weights) / self._by_group(cut).clip(1e-300)
            function, wanted = self._scaled(function, fitted, scales)
            before = kept
            kept = np.minimum(self.limits / wanted.clip(1e-100), 1)
            if np.abs(kept / before - 1).max() < _SETTLED:
                return function, wanted
            if kept.min() < _HOPELESS:
                break
        raise ShiftkitError(
            f"The figures cannot be met with no weight above {self.max_weight:g} times the mean. Raise "
            f"{flag('max-weight')}, or merge the levels that have few rows with {flag('recode')}."
        )

    def _by_group(self, values: Vector) -> Vector:
        """Their sum in each group. Without groups, all rows are one."""
        return np.array([values.sum()]) if self.groups is None else np.asarray(np.bincount(self.groups.codes, values))

    def _scale(self, importance: Vector, design_weights: Vector, group: int, total: float) -> float:
        """What keeps a group's total weight, once its rows are capped."""
        assert self.limits is not None
        if not total:
            return 1.0
        rows = slice(None) if self.groups is None else self.groups.codes == group
        own = design_weights[rows]
        scale = scale_under_cap(importance[rows], own * len(own) / total, self.limits[rows])
        if scale is None:
            raise ShiftkitError(f"Too few rows have any weight to keep all below the cap. Raise {flag('max-weight')}.")
        return scale

    def _scaled(self, function: Importance, importance: Vector, scales: Vector) -> tuple[Importance, Vector]:
        """With one scale for each group."""
        if self.groups is None:
            return replace(function, scale=function.scale * scales[0]), importance * scales[0]
        assert isinstance(function, ImportanceWithin)
        return function.scaled(dict(zip(self.groups.levels, scales, strict=True))), importance * scales[
            self.groups.codes
        ]
