"""The engine's two passes over the rows. Whatever they find is a sum over blocks, so any table can be streamed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.blocks import weights_of
from shiftkit.variance.covariance import ColumnCovariance
from shiftkit.variance.design import stratum_factors
from shiftkit.variance.matrices import AnyMatrix, adder, dense, joined, scaled
from shiftkit.variance.skewness import power_sums
from shiftkit.variance.statistic import Statistic, Sums
from shiftkit.variance.units import ScoredBlock, Units, sum_over_units


@dataclass(frozen=True)
class FirstPass:
    """What gives one statistic's figures, and each row's influence on them."""

    sums: Sums
    instrument_products: Matrix
    """Of the adjustment's instruments with the statistic's columns."""
    instrument_sums: Vector

    def __add__(self, other: "FirstPass") -> "FirstPass":
        return FirstPass(**{name: own + getattr(other, name) for name, own in vars(self).items()})


def first_pass(rows: Rows, adjustment: Adjustment, statistics: Sequence[Statistic]) -> Sequence[FirstPass]:
    result: tuple[FirstPass, ...] = rows.sum(partial(_first_of_block, adjustment, statistics))
    return result


def _first_of_block(adjustment: Adjustment, statistics: Sequence[Statistic], block: Rows) -> tuple[FirstPass, ...]:
    instruments = adjustment.terms(block).instruments
    instrument_sums = instruments.sum(axis=0)
    result = []
    for statistic in statistics:
        scores = statistic.scores(block)
        products = np.zeros((0, scores.n_columns))
        if instruments.shape[1]:
            products = dense(instruments.T @ scores.totals())
        result.append(FirstPass(Sums.of_block(scores, statistic.bases, weights_of(block)), products, instrument_sums))
    return tuple(result)


@dataclass(frozen=True, kw_only=True)
class Influence:
    """A row's influence on each figure is a combination of its columns. These are the coefficients."""

    derivatives: AnyMatrix
    """Of the statistic's own weighted scores."""
    slopes: Matrix
    """Of the adjustment's weighted regressors, whose part is taken out."""
    of_weights: Vector
    of_design_weights: Vector

    @property
    def shared(self) -> Matrix:
        """Of the columns that all statistics share, in the order of `_scored`."""
        return np.vstack([self.of_weights, self.of_design_weights, -self.slopes])


@dataclass(frozen=True, kw_only=True)
class SecondPass:
    """Sums over the sampling units, for one statistic."""

    own: ColumnCovariance
    shared: ColumnCovariance
    across: AnyMatrix
    base_units: Array
    """Bases × strata: the units that have any weight in each."""
    power_sums: Array | None
    weight_powers: Matrix
    """For each stratum, the sum of its units' weights, and of their cubes."""


def second_pass(
    rows: Rows, adjustment: Adjustment, statistics: Sequence[Statistic], skewed: Sequence[Influence | None]
) -> list[SecondPass]:
    """`skewed` has the influence of each statistic whose skewness is to be measured."""
    sampling = rows.sampling
    of_units = partial(_second_of_units, stratum_factors(sampling), statistics, skewed)
    squares, by_stratum, weight_powers, *own = sum_over_units(rows, partial(_scored, adjustment, statistics), of_units)
    shared = ColumnCovariance(sampling, squares, by_stratum)
    return [
        SecondPass(
            own=ColumnCovariance(sampling, each.squares, each.by_stratum),
            shared=shared,
            across=each.across,
            base_units=dense(each.base_units).T,
            power_sums=None if influence is None else each.power_sums,
            weight_powers=weight_powers,
        )
        for each, influence in zip(own, skewed, strict=True)
    ]


def _scored(adjustment: Adjustment, statistics: Sequence[Statistic], block: Rows) -> ScoredBlock:
    terms = adjustment.terms(block)
    weights = weights_of(block) * adjustment.inflation(terms)
    shared = joined([np.column_stack([weights, block.weights]), scaled(terms.regressors, weights)], 1)
    return ScoredBlock(shared, (statistic.scores(block) for statistic in statistics), weights)


@dataclass(frozen=True, kw_only=True)
class _OwnSums:
    squares: AnyMatrix
    across: AnyMatrix
    by_stratum: AnyMatrix
    base_units: AnyMatrix
    power_sums: Any

    def __add__(self, other: "_OwnSums") -> "_OwnSums":
        return _OwnSums(**{name: own + getattr(other, name) for name, own in vars(self).items()})


def _second_of_units(
    factors: Vector, statistics: Sequence[Statistic], skewed: Sequence[Influence | None], units: Units
) -> tuple[Any, ...]:
    """First the sums of the shared columns, and then each statistic's."""
    n_strata = len(factors)
    factors = factors[units.strata]
    by_stratum = adder(units.strata, n_strata)
    shared = scaled(units.shared, factors)
    weights = dense(units.shared[:, [0]])[:, 0]
    weight_powers = np.array([by_stratum @ weights, by_stratum @ weights**3])
    result: list[Any] = [units.shared.T @ shared, by_stratum @ units.shared, weight_powers]
    for statistic, influence, totals in zip(statistics, skewed, units.totals, strict=True):
        in_base = totals @ statistic.bases > 0
        powers: Any = 0.0
        if influence is not None:
            in_figure = in_base[:, statistic.base_of_figure]
            powers = power_sums(units, totals, in_figure, influence.derivatives, influence.shared, n_strata)
        sums = _OwnSums(
            squares=totals.T @ scaled(totals, factors),
            across=totals.T @ shared,
            by_stratum=by_stratum @ totals,
            base_units=by_stratum @ in_base,
            power_sums=powers,
        )
        result.append(sums)
    return tuple(result)
