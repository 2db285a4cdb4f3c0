"""The candidates, cross-fitted, and the shares in which their logs are added."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from shiftkit.plugin import Array, Matrix, Pooling, Vector, cross_fit, deal_folds, quickest
from shiftkit_builtin.weights.stack.odds import Odds, Pool, derivatives
from shiftkit_builtin.weights.stack.screening import ranked
from shiftkit_builtin.weights.stack.shapes import Bins, Codes, Shapes
from shiftkit_builtin.weights.stack.sparse import Search, Sparse

CANDIDATES = ("sparse tilt", "sparse selection", "weak ridge", "ridge", "strong ridge", "boosted trees")
_PENALTIES = (2.0, 25.0, 300.0)  # Prior standard deviations of 0.7, 0.2 and 0.06 for a slope.
# Bounds on cost, which grows with their squares.
_RIDGE_COLUMNS = 400
_SHAPE_COLUMNS = 24
_MANY_ROWS = 10_000  # From here a fold's fit outlasts starting a worker.
_ONE_FOLD_ROWS = 2_500
"""A side. From here a third of the rows sets the shares about as well as all do: `benchmarks/stack.py folds`."""
_AMPLE_ROWS = 20_000  # In all. From here, a shift that a third of them leaves in doubt is too slight to matter.
_SMALL_SHARE = 0.25
"""Trees with less of the stack than this are not worth growing again on half as many rows more."""
_LEAST_GAIN = 4.0
_SURE_GAIN = 8.0
"""Held-out log-likelihood over that of equal weights. `benchmarks/stack.py gains` gives how often chance alone
reaches each."""


@dataclass
class Candidates:
    """Every model, fitted to the same rows."""

    columns: Array
    bins: Bins
    sparse: list[Sparse]
    ridges: list[Odds]
    trees: Any
    offset: float

    @classmethod
    def fit(cls, pool: Pool, seed: int) -> "Candidates":

        columns = ranked(pool, _RIDGE_COLUMNS)
        X = pool.X[:, columns]
        few = X[:, :_SHAPE_COLUMNS]
        bins = Bins.of(few)
        shapes = Shapes(few, bins)
        sparse = [Search(pool, shapes, selected).model() for selected in (False, True)]
        ridges = [Odds(np.zeros(len(columns))).fitted(X, pool, penalty) for penalty in _PENALTIES]
        return cls(columns, bins, sparse, ridges, _trees(few, pool, seed), pool.offset)

    def refitted(self, pool: Pool, shares: Vector, seed: int) -> "Candidates":
        """The same columns and terms, fitted to more rows."""
        X = pool.X[:, self.columns]
        few = X[:, :_SHAPE_COLUMNS]
        *of_ridges, of_trees = shares[len(self.sparse) :]
        codes = Codes(few, self.bins)
        ridges = zip(self.ridges, _PENALTIES, of_ridges, strict=True)
        result = replace(
            self,
            sparse=[model.refitted(codes, pool) for model in self.sparse],
            ridges=[model.fitted(X, pool, penalty) if share else model for model, penalty, share in ridges],
        )
        return replace(result, trees=_trees(few, pool, seed), offset=pool.offset) if of_trees > _SMALL_SHARE else result

    def logs(self, X: Matrix, wanted: Array) -> Matrix:
        """The log of importance by each candidate, with 0 for those that are not wanted."""
        X = bounded(X[:, self.columns])
        few = X[:, :_SHAPE_COLUMNS]
        codes = Codes(few, self.bins)
        models: list[Callable[[], Vector]] = [
            *(partial(model, codes) for model in self.sparse),
            *(partial(model, X) for model in self.ridges),
            lambda: quickest(self.trees, few).decision_function(few) - self.offset,
        ]
        result = [model() if needed else np.zeros(len(X)) for model, needed in zip(models, wanted, strict=True)]
        return np.column_stack(result).clip(-8, 8)


def _trees(X: Matrix, pool: Pool, seed: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    # More rows can support more and deeper trees.
    size = (len(X) / 2500) ** 0.5
    trees = HistGradientBoostingClassifier(
        learning_rate=0.25,
        max_iter=int(20 * max(size, 1)),
        max_leaf_nodes=int(6 * max(size, 1)),
        l2_regularization=10.0,
        early_stopping=False,
        random_state=seed,
    )
    return trees.fit(X, pool.in_target, None if np.ptp(pool.weights) < 1e-9 else pool.weights)


def bounded(X: Matrix) -> Matrix:
    """Far values drawn in, in their order, so that an outlier cannot take a huge weight."""
    X = X.round(6)  # Otherwise a column's units would decide on which side of a cut a tied value falls.
    far = np.abs(X) > 4
    X[far] = np.sign(X[far]) * (4 + np.tanh(np.log(np.abs(X[far]) - 3) / 4))
    return X


@dataclass
class Stack:
    """The log of importance, averaged over the folds' candidates."""

    folds: list[Candidates]
    shares: Vector

    def __call__(self, X: Matrix) -> Vector:
        return np.asarray(np.mean([fold.logs(X, self.shares > 0) @ self.shares for fold in self.folds], axis=0))

    @classmethod
    def fit(cls, pool: Pool, seed: int, n_jobs: int | None, groups: Array | None, pooling: Pooling) -> "Stack | None":
        """None if no shift can be shown. The surer the tests are of one, the less gain on held-out rows will do."""
        n_rows = len(pool.X)
        smaller_side = min(pool.in_target.sum(), (~pool.in_target).sum())
        may_use_one_fold = groups is None and (n_rows > _AMPLE_ROWS or smaller_side >= _ONE_FOLD_ROWS)
        n_folds = 3 if n_rows > _MANY_ROWS or may_use_one_fold else 4
        fold = deal_folds(n_rows, n_folds, seed, pool.in_target, clusters=groups)
        if any(np.ptp(pool.in_target[fold != number].astype(int)) == 0 for number in range(fold.max() + 1)):
            return None  # One cluster holds all of a side's weight.
        inner = Pool(bounded(pool.X), pool.in_target, pool.weights)
        fit_without = partial(_fit_without, inner, pool.X, seed)

        if may_use_one_fold:
            # One fold sets the shares, and its candidates are then refitted to all rows.
            candidates, held_out = fit_without(fold == 0)
            shares, gain = _best_shares(held_out, pool.take(fold == 0))
            is_in_doubt = gain <= _SURE_GAIN and (gain > _LEAST_GAIN / n_folds or pooling.differs)
            if n_rows > _AMPLE_ROWS or not is_in_doubt:
                shows_shift = _shows_shift(shares, gain, pooling)
                return cls([candidates.refitted(inner, shares, seed)], shares) if shows_shift else None

        # Starting worker processes takes longer than a small fit.
        ((folds, held_out),) = cross_fit([fit_without], fold, n_jobs if n_rows > _MANY_ROWS else 1)
        shares, gain = _best_shares(held_out, pool)
        return cls(folds, shares) if _shows_shift(shares, gain, pooling) else None


def _fit_without(pool: Pool, X: Matrix, seed: int, held: Array) -> tuple[Candidates, Matrix]:
    """The candidates of the other rows, and their logs of importance at the held rows of `X`."""
    candidates = Candidates.fit(pool.take(~held), seed)
    return candidates, candidates.logs(X[held], np.ones(len(CANDIDATES), bool))


def _shows_shift(shares: Vector, gain: float, pooling: Pooling) -> bool:
    least = 0 if pooling.shifted else _LEAST_GAIN
    return bool(shares.any() and (gain > _SURE_GAIN or (gain > least and pooling.differs)))


def _best_shares(logs: Matrix, pool: Pool) -> tuple[Vector, float]:
    """Shares of least log loss that add up to at most 1, and their gain. The rest goes to equal weights."""
    columns = np.c_[logs, np.ones(len(logs))]
    total = pool.weights.sum()
    count = logs.shape[1]

    def loss(shares: Vector) -> tuple[float, Vector]:
        fitted = columns @ shares
        return pool.losses(fitted).sum() / total, -derivatives(pool, fitted)[0] @ columns / total

    result = minimize(
        loss,
        np.r_[np.full(count, 1 / count), 0],
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count + [(None, None)],
        constraints={"type": "ineq", "fun": lambda shares: 1 - shares[:count].sum()},
        tol=1e-10,
    )
    shares = np.where(result.x[:count] > 0.02, result.x[:count], 0.0)
    return shares, float(total * (loss(np.zeros(count + 1))[0] - result.fun))
