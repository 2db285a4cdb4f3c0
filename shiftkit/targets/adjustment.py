"""How the fitting of weights bears on a standard error: as a regression, whose fit is taken out of every score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.computed import evaluated
from shiftkit.data.covariance import Block, Covariance, constant_in_clusters, covariances
from shiftkit.data.encoding import Encoder
from shiftkit.data.grouped import AnyMatrix, Scores, scaled
from shiftkit.data.rows import Rows
from shiftkit.shifts.shift import Shift

_MANY_CLUSTERS, _SAMPLED_ROWS = 2_000, 20_000
"""With more clusters, constraints leave degrees of freedom enough. With fewer, so many rows show nearly all."""
_ROWS_A_SLOPE = 10  # The textbooks' least number of rows for each coefficient of a regression.
_FURTHEST = 5  # Standard deviations, as in the outcome models.
_MOST_LEVERAGE = 0.75  # A row's residual is then doubled.


def carrying(rows: Rows, beside: Mapping[str, Any]) -> Rows:
    """The same rows, whose blocks have their part of these values in `sampling.beside`."""
    sampling = replace(rows.sampling, beside={**(rows.sampling.beside or {}), **beside})
    return Rows(rows.table, Encoder([]), sampling, rows.label, rows.n_jobs)


def beside(block: Rows, name: str = "weights") -> Vector:
    """What a block was given by `carrying`. Values that are computed are so only once."""
    carried: Any = block.sampling.beside
    carried[name] = evaluated(carried[name], block.table.load)
    return np.asarray(carried[name])


class Terms(NamedTuple):
    """Of a block of rows that carries its weights."""

    regressors: AnyMatrix
    instruments: AnyMatrix
    """With the regression's weights multiplied in."""


def _no_terms(block: Rows) -> Terms:
    return Terms(*np.zeros((2, len(block), 0)))


@dataclass(frozen=True)
class Goal:
    """The regressors' means in the target, where they come from a sample."""

    means: Vector
    gaps: Vector
    """The weighted source's means, less these."""
    covariance: Covariance


@dataclass(frozen=True)
class Adjustment:
    """Left as it is, it takes the weights as fixed."""

    terms: Callable[[Rows], Terms] = _no_terms
    solver: Matrix = field(default_factory=lambda: np.zeros((0, 0)))
    """From the instruments' products with a centred score to the regressors' slopes."""
    beside: Mapping[str, Any] = field(default_factory=dict)
    """What `terms` needs its block to carry, besides the weights."""
    constraints: int = 0
    """Degrees of freedom that the regression costs the clusters."""
    goal: Goal | None = None

    def residuals(self, source: Rows, weights: Vector, centred: Vector) -> Vector:
        """One centred score, less its fit."""
        if not self.solver.size:
            return centred
        rows = carrying(source, {**self.beside, "weights": weights, "score": centred})
        slopes = self.solver @ rows.sum(lambda block: self.terms(block).instruments.T @ beside(block, "score"))
        return centred - rows.map(lambda block: self.terms(block).regressors @ slopes)

    def inflation(self, terms: Terms) -> Any:
        """A row draws the fit toward itself, and its residual is too small by this factor (MacKinnon and White 1985).

        With figures it is left at 1, as in R's survey.
        """
        if self.goal is None:
            return 1.0
        leverage = ((terms.regressors @ self.solver) * terms.instruments).sum(axis=1)
        return (1 - leverage.clip(0, _MOST_LEVERAGE)) ** -0.5


def constraints_of(source: Rows, regressors: Callable[[Rows], AnyMatrix]) -> int:
    """Regressors that are constant within clusters can each cancel the noise of one cluster."""
    if source.sampling.clusters is None or source.sampling.n_units > _MANY_CLUSTERS:
        return 0
    rows = source.sample(_SAMPLED_ROWS)
    return constant_in_clusters(regressors(rows), rows.sampling)


def adjustment_to_rows(shift: Shift, weights: Any) -> Adjustment:
    """A weighted ridge regression on the features. The target's rows give their means, with noise of their own."""
    source, target = shift.source, shift.target
    regressors = partial(_features, source.encoder)
    terms = partial(_weighted_terms, regressors, len(source))

    def products(block: Rows) -> tuple[Matrix, float]:
        own = terms(block)
        return own.instruments.T @ own.regressors, float(beside(block) @ beside(block))

    squares, weight_squares = carrying(source, {"weights": weights}).sum(products)
    centring = np.vstack([-squares[0, 1:], np.eye(len(squares) - 1)])
    spreads, axes = np.linalg.eigh(centring.T @ squares @ centring)
    shrunk = spreads.clip(0) + _penalty(spreads.clip(0), len(source) ** 2 / weight_squares)
    solver = (centring @ axes / shrunk) @ (centring @ axes).T

    def of_target(block: Rows) -> Block:
        shares = block.weights / len(target)
        return Block([Scores(np.zeros(len(block), np.intp), 1, [None])], shares, scaled(regressors(block), shares))

    (covariance,) = covariances(target, of_target, [np.ones((1, 1))])
    means = covariance.common_by_stratum.sum(axis=0)
    goal = Goal(means, squares[0] - means, covariance)
    return Adjustment(terms, solver, constraints=constraints_of(source, regressors), goal=goal)


def _features(encoder: Encoder, block: Rows) -> Matrix:
    return np.column_stack([np.ones(len(block)), Rows(block.table, encoder).X.clip(-_FURTHEST, _FURTHEST)])


def _weighted_terms(regressors: Callable[[Rows], Matrix], n_rows: int, block: Rows) -> Terms:
    return Terms(columns := regressors(block), scaled(columns, beside(block) / n_rows))


def _penalty(spreads: Vector, size: float) -> float:
    """The least, from the weight of one row up by doubling, that leaves rows enough for each effective coefficient."""
    penalty = 1 / size
    while (spreads / (spreads + penalty)).sum() > size / _ROWS_A_SLOPE:
        penalty *= 2
    return penalty
