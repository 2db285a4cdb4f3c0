"""One number that stands for the many terms of a column: what they predict of an outcome, by ridge regression.

The rows that a score was learnt from get values from fits that did not see them. Otherwise whatever is then
trained on those rows would trust the score too much.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds
from shiftkit.data.encoding import Column, Score
from shiftkit.data.readers import Reader
from shiftkit.data.rows import Rows

_FOLDS = 5  # The usual number.
_PENALTIES = (1000.0, 100.0, 20.0, 5.0, 1.0, 0.1)
"""For a category, the rows at which a level's own mean gets half the weight."""
_LEAST_EVIDENCE = 3.0
"""Standard errors. With no skill their spread is √2: each pair of rows counts twice among cross-fitted products."""
# Bounds on cost.
_CONTROLS = 40
_OUTCOMES = 12
_STEPS = 40


def outcomes_of(y: Array, *, classes: bool) -> Matrix:
    """A label as numbers: itself, 0/1 for each class, or for many classes a random point for each."""
    if not classes:
        return np.asarray(y, np.float64)[:, None]
    codes, distinct = pd.factorize(y, sort=True)
    if len(distinct) > _OUTCOMES:
        return np.asarray(np.random.default_rng(0).normal(size=(len(distinct), _OUTCOMES))[codes])
    return np.asarray(np.eye(len(distinct))[codes, int(len(distinct) == 2) :])


def scored(rows: Rows, outcomes: Matrix, seed: int) -> Rows:
    """Rows in memory, with a score for what each wide column adds to the other columns in predicting the outcomes."""
    for reader in rows.encoder.readers:
        controls = _controls(rows, reader, outcomes)
        fold = deal_folds(len(rows), _FOLDS, seed, clusters=rows.sampling.units.clip(0))
        columns = score_columns(reader, reader(rows.frame), Regression(outcomes, rows.weights, controls), fold)
        rows = rows.with_scores(columns)
    return rows


def _controls(rows: Rows, reader: Reader, outcomes: Matrix) -> Matrix:
    """A constant, and the other encoded columns that go most with the outcomes."""
    X = rows.matrix()
    others = np.flatnonzero([c.source != reader.name for c in rows.encoder.columns for _ in range(c.width)])
    variances = (np.einsum("ij,ij->j", X, X) / len(X) - X.mean(axis=0) ** 2).clip(1e-9)
    strength = ((X.T @ (outcomes - outcomes.mean(axis=0))) ** 2).sum(axis=1) / variances
    return np.asarray(np.c_[np.ones(len(X)), X[:, others[np.argsort(-strength[others], kind="stable")[:_CONTROLS]]]])


@dataclass
class Regression:
    """Outcomes, and controls that are fitted along with the terms but bear no penalty."""

    outcomes: Matrix
    weights: Vector
    controls: Matrix

    def residuals(self, values: Matrix, weights: Vector) -> Matrix:
        weighted = self.controls.T * weights
        return np.asarray(values - self.controls @ (_inverse(weighted @ self.controls) @ (weighted @ values)))

    def solver(self, terms: Any, weights: Vector) -> Callable[[float], Matrix]:
        """The slopes for a penalty, by conjugate gradients: each step costs as much as the terms have entries."""
        from scipy.sparse.linalg import LinearOperator, cg

        weighted = self.controls * weights[:, None]
        shared = terms.T @ weighted
        inverse = _inverse(weighted.T @ self.controls)
        goals = terms.T @ (weights[:, None] * self.residuals(self.outcomes, weights))
        diagonal = terms.power(2).T @ weights

        def slopes(penalty: float) -> Matrix:
            def times(v: Vector) -> Vector:
                return np.asarray(terms.T @ (weights * (terms @ v)) - shared @ (inverse @ (v @ shared)) + penalty * v)

            system = LinearOperator((len(goals),) * 2, times, dtype=np.float64)
            scaling = sparse.diags_array(1 / (diagonal + penalty))
            return np.column_stack([cg(system, goal, rtol=1e-3, maxiter=_STEPS, M=scaling)[0] for goal in goals.T])

        return slopes

    def best_penalty(self, terms: Any, held: Array) -> float:
        weights = self.weights * ~held
        slopes = self.solver(terms, weights)
        losses = []
        for penalty in _PENALTIES:
            errors = self.residuals(self.outcomes - terms @ slopes(penalty), weights)[held]
            losses.append(self.weights[held] @ (errors**2).sum(axis=1))
            if len(losses) > 1 and losses[-1] > losses[-2]:
                break
        return _PENALTIES[int(np.argmin(losses))]


def _inverse(gram: Matrix) -> Matrix:
    return np.asarray(np.linalg.pinv(gram, 1e-10, hermitian=True))


def score_columns(
    reader: Reader, terms: Any, regression: Regression, fold: Array, *, odds: bool = False
) -> list[tuple[Column, Vector]]:
    """A feature for each outcome, and its cross-fitted values. None if those show no skill.

    With `odds` the outcome is 0 or 1, each with half the weight, and the score is its log odds.
    """
    weights = regression.weights
    if len(np.unique(fold[weights > 0])) < _FOLDS:
        return []
    # A term's unit must not set its penalty.
    units = np.sqrt(terms.power(2).sum(axis=0) / np.diff(terms.indptr).clip(1))
    units[units == 0] = 1.0
    terms = (terms @ sparse.diags_array(1 / units)).tocsr()
    means = weights @ terms / weights.sum()
    penalty = regression.best_penalty(terms, fold == 0)
    held_out = np.empty(regression.outcomes.shape)
    for held in (fold == number for number in range(_FOLDS)):
        slopes = regression.solver(terms, weights * ~held)(penalty)
        held_out[held] = terms[held] @ slopes - means @ slopes
    products = weights * (held_out * regression.residuals(regression.outcomes, weights)).sum(axis=1)
    if not products.sum() > _LEAST_EVIDENCE * np.linalg.norm(products):
        return []
    result = []
    for slopes, values in zip(regression.solver(terms, weights)(penalty).T, held_out.T, strict=True):
        score = Score(slopes / units, float(means @ slopes), odds)
        values = score.linked(values)
        mean = float(np.average(values, weights=weights))
        scale = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
        if scale:
            low = float(values.min())
            high = float(values.max())
            column = Column(reader.name, mean=mean, scale=scale, low=low, high=high, reader=reader, score=score)
            result.append((column, values))
    return result
