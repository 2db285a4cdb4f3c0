"""The default weight estimator."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from shiftkit.plugin import Array, Pooling, Rows, Shift, Vector, WeightEstimator
from shiftkit_builtin.weights.given import ANY_TARGET, KnownSelection, Uniform
from shiftkit_builtin.weights.moment_matching.estimator import MomentMatching
from shiftkit_builtin.weights.stack.balancing import MeanAdjustment
from shiftkit_builtin.weights.stack.cells import Cells, cell_importance, fit_cells
from shiftkit_builtin.weights.stack.odds import Pool
from shiftkit_builtin.weights.stack.stacking import CANDIDATES, Stack

# Bounds on cost.
_FITTED_ROWS = 20_000
_BALANCED_ROWS = 200_000
_BALANCED_COLUMNS = 500
_FEWEST_ROWS = 4  # One for each fold.
_CHOSEN: dict[str, type[WeightEstimator]] = {"moments": MomentMatching, "selection": KnownSelection, "none": Uniform}


@dataclass
class Auto(WeightEstimator):
    """moment-matching for published figures, known-selection for probabilities, and a stack of models for rows.

    The stack combines sparse, ridge and boosted models of the odds that a row is from the target, by their log
    loss on held-out rows. Weights are equal if it does not beat equal ones there. It is fitted on at most
    20,000 rows a side, and then nudged toward the target's means and shares on at most 200,000. A table of cells
    is met cell by cell, if the source fills them well.
    """

    targets = ANY_TARGET
    streams = True
    # Defaults, for model files that were written without these.
    cells_ = cast(Cells | None, None)
    n_cells_ = 0

    def for_target(self, kind: str) -> WeightEstimator:
        return self if kind == "sample" else _CHOSEN[kind]()

    def fit(self, shift: Shift) -> None:
        balanced = len(shift.source.features) <= _BALANCED_COLUMNS
        large = shift.sample(_BALANCED_ROWS if balanced else _FITTED_ROWS)
        self.stack_: Stack | None = None
        self.adjustment_: MeanAdjustment | None = None
        self.drivers_: list[str] = []
        self.cells_ = None
        strata = fit_cells(large.source, shift.target, shift.cells.always_known) if shift.cells else None
        if strata:
            self.cells_, self.n_cells_ = strata
            return
        small = large.sample(_FITTED_ROWS)
        pooling = Pooling.of(small)
        pool, groups = _pooled(small, pooling)
        enough = min(pool.in_target.sum(), (~pool.in_target).sum()) >= _FEWEST_ROWS
        if enough and not pooling.only_noise:
            self.stack_ = Stack.fit(pool, shift.seed, shift.source.n_jobs, groups, pooling)
        self.drivers_ = _drivers(self.stack_, pool, shift) if self.stack_ else []
        if self.stack_ and balanced:
            self.adjustment_ = MeanAdjustment.fit(large.source, large.target, large.source.map(self.importance))

    def importance(self, rows: Rows) -> Vector:
        if self.cells_:
            return cell_importance(self.cells_, rows)
        if self.stack_ is None:
            return np.ones(len(rows))
        return np.asarray(np.exp(self.stack_(rows.X)) * (self.adjustment_(rows.X) if self.adjustment_ else 1))

    def describe(self) -> dict[str, Any]:
        if self.cells_:
            return {"choice": f"post-stratification on {self.n_cells_ or len(self.cells_[1]):,} cells", "drivers": []}
        if self.stack_ is None:
            return {"choice": "equal weights, which no model beat on held-out rows", "drivers": []}
        shares = sorted(zip(self.stack_.shares.round(2).tolist(), CANDIDATES, strict=True), reverse=True)
        return {"choice": {name: share for share, name in shares if share}, "drivers": self.drivers_}


def _pooled(shift: Shift, pooling: Pooling) -> tuple[Pool, Array | None]:
    sides = shift.source, shift.target
    weights = np.concatenate([side.weights * size / len(side) for side, size in zip(sides, pooling.sizes, strict=True)])
    in_target = np.repeat([False, True], [len(side) for side in sides])
    pool = Pool(np.vstack([side.X for side in sides]), in_target, weights).take(weights > 0)
    return pool, None if pooling.groups is None else pooling.groups[weights > 0]


def _drivers(stack: Stack, pool: Pool, shift: Shift) -> list[str]:
    """The columns whose shuffling changes importance most."""
    one = replace(stack, folds=stack.folds[:1])
    X = pool.X[np.random.default_rng(shift.seed).permutation(len(pool.X))[:400]]
    features = np.array(shift.source.features)
    logs = one(X)
    changes = {}
    for name in dict.fromkeys(features[one.folds[0].columns[:16]].tolist()):
        changes[name] = float(np.var(one(np.where(features == name, np.roll(X, 1, axis=0), X)) - logs))
    order = sorted(changes, key=lambda name: -changes[name])
    return [name for name in order if changes[name] > 0.05 * changes[order[0]]]
