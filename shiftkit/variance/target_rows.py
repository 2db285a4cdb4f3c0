"""The adjustment for weights that were fitted to target rows: a weighted ridge regression on the features.

Any estimator makes the weighted source resemble the target, and so cancels most of what the features explain. The
target's rows give the features' means, with a sampling error of their own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.variance.adjustment import Adjustment, TargetMeans, Terms, constraints_of
from shiftkit.variance.blocks import carrying, weights_of
from shiftkit.variance.covariance import ColumnCovariance
from shiftkit.variance.design import stratum_factors
from shiftkit.variance.matrices import adder, scaled
from shiftkit.variance.units import ScoredBlock, Units, sum_over_units

_ROWS_A_SLOPE = 10  # The textbooks' least number of rows for each coefficient of a regression.
_FURTHEST = 5  # Standard deviations, beyond which a feature is drawn in, so that a line does not run away.


def adjustment_to_rows(source: Rows, target: Rows, weights: Any) -> Adjustment:
    regressors = partial(_features, source.encoder)
    terms = partial(_weighted_terms, regressors, len(source))
    products, squared_weights = carrying(source, {"weights": weights}).sum(partial(_products, terms))
    means = products[0]
    spread = products - np.outer(means, means)
    centring = np.vstack([-means[1:], np.eye(len(means) - 1)])
    spreads, axes = np.linalg.eigh(spread[1:, 1:])
    spreads = spreads.clip(0)
    directions = centring @ axes
    solver = directions / (spreads + _penalty(spreads, len(source) ** 2 / squared_weights)) @ directions.T

    covariance = _covariance_of_means(target, regressors)
    in_target = covariance.by_stratum.sum(axis=0)
    target_means = TargetMeans(covariance, means=in_target, imbalance=means - in_target, source_spread=spread)
    return Adjustment(terms, solver, constraints=constraints_of_features(source), target=target_means)


def constraints_of_features(source: Rows) -> int:
    return constraints_of(source, partial(_features, source.encoder))


def _features(encoder: Encoder, block: Rows) -> Matrix:
    return np.column_stack([np.ones(len(block)), Rows(block.table, encoder).X.clip(-_FURTHEST, _FURTHEST)])


def _weighted_terms(regressors: Callable[[Rows], Matrix], n_rows: int, block: Rows) -> Terms:
    columns = regressors(block)
    return Terms(columns, scaled(columns, weights_of(block) / n_rows))


def _products(terms: Callable[[Rows], Terms], block: Rows) -> tuple[Matrix, float]:
    regressors, instruments = terms(block)
    return instruments.T @ regressors, float(weights_of(block) @ weights_of(block))


def _penalty(spreads: Vector, size: float) -> float:
    """The least, from the weight of one row up by doubling, that leaves rows enough for each effective coefficient."""
    penalty = 1 / size
    while (spreads / (spreads + penalty)).sum() > size / _ROWS_A_SLOPE:
        penalty *= 2
    return penalty


def _covariance_of_means(target: Rows, regressors: Callable[[Rows], Matrix]) -> ColumnCovariance:
    factors = stratum_factors(target.sampling)
    squares, by_stratum = sum_over_units(target, partial(_scored, regressors, len(target)), partial(_sums, factors))
    return ColumnCovariance(target.sampling, squares, by_stratum)


def _scored(regressors: Callable[[Rows], Matrix], n_rows: int, block: Rows) -> ScoredBlock:
    shares = block.weights / n_rows
    return ScoredBlock(scaled(regressors(block), shares), [], shares)


def _sums(factors: Vector, units: Units) -> tuple[Matrix, Matrix]:
    squares = units.shared.T @ scaled(units.shared, factors[units.strata])
    return squares, adder(units.strata, len(factors)) @ units.shared
