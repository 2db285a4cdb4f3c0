"""Scores in; values, covariance, degrees of freedom and skewness out.

1. A first pass over the rows adds up each statistic's weighted scores. Its figures are functions of those sums.
2. Each figure is linearised: a row's influence on it is its scores times the figure's derivatives, less the part that
   the fitting of the weights cancels (`adjustment.py`).
3. A second pass adds the scores up by sampling unit (`units.py`), and sums their squares and cubes by stratum
   (`covariance.py`, `skewness.py`). Replicate weights, where there are any, give the covariance instead.
4. `inference.py` turns those into intervals and p-values, and `estimates.py` into contrasts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.variance import design, skewness
from shiftkit.variance.adjustment import Adjustment, TargetMeans
from shiftkit.variance.blocks import bare_rows, carrying
from shiftkit.variance.covariance import Covariance, DesignCovariance, KnownCovariance
from shiftkit.variance.estimates import JointEstimates, SampleCovariance
from shiftkit.variance.inference import Inference
from shiftkit.variance.matrices import AnyMatrix, dense
from shiftkit.variance.passes import FirstPass, Influence, SecondPass, first_pass, second_pass
from shiftkit.variance.replication import ReplicateCovariance, ReplicateWeights
from shiftkit.variance.statistic import Means, Statistic, Sums

Scale: TypeAlias = Literal["known", "design", "own"]
"""What the weights add up to: a known number, the sum of the design weights, or whatever they happen to."""

FEW_ROWS = 30  # The textbooks' least size of a large sample.
_ROUNDING = 1e-12  # Of a sum of squares, against that of the terms that it is a difference of.


@dataclass(frozen=True)
class Engine:
    """How some weighted rows were drawn and weighed: all that a standard error needs besides the statistic."""

    rows: Rows
    """They carry their final weights, of mean 1, under the name "weights"."""
    adjustment: Adjustment = field(default_factory=Adjustment)
    scale: Scale = "known"
    replicates: ReplicateWeights | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", carrying(self.rows, self.adjustment.carried))

    def carrying(self, values: Mapping[str, Any]) -> "Engine":
        """The same, with rows that carry these values too."""
        return replace(self, rows=carrying(self.rows, values))

    def estimate(self, statistics: Sequence[Statistic]) -> list[JointEstimates]:
        """The figures of each statistic, from the same two passes over the rows."""
        firsts = first_pass(self.rows, self.adjustment, statistics)
        influences = [self._influence(statistic, first) for statistic, first in zip(statistics, firsts, strict=True)]
        skewed = [
            influence if self.replicates is None and statistic.kind(first.sums) == "amount" else None
            for statistic, first, influence in zip(statistics, firsts, influences, strict=True)
        ]
        seconds = second_pass(self.rows, self.adjustment, statistics, skewed)
        replicated = self._replicate_sums(statistics)
        parts = zip(firsts, seconds, replicated, statistics, influences, strict=True)
        return [self._joint(*each) for each in parts]

    def _residuals(self, statistic: Statistic, influence: Influence, rows: Rows) -> Matrix:
        def of_block(block: Rows) -> Matrix:
            own = dense(statistic.scores(block).totals() @ influence.derivatives)
            return np.asarray(own - self.adjustment.terms(block).regressors @ influence.slopes)

        return np.asarray(np.concatenate(list(rows.each(of_block))) * len(self.rows))

    def _influence(self, statistic: Statistic, first: FirstPass) -> Influence:
        derivatives = statistic.derivatives(first.sums.weighted)
        means = np.zeros(derivatives.shape[1])
        if statistic.unit is not None:
            means = first.sums.weighted @ derivatives / len(self.rows)
        centred_products = first.instrument_products @ derivatives - np.outer(first.instrument_sums, means)
        # A total moves with the sum of the weights only as far as that is free to vary.
        return Influence(
            derivatives=derivatives,
            slopes=self.adjustment.solver @ centred_products,
            of_weights=-means * (self.scale != "own"),
            of_design_weights=means * (self.scale == "design"),
        )

    def _replicate_sums(self, statistics: Sequence[Statistic]) -> list[Matrix | None]:
        summed = [statistic for statistic in statistics if statistic.refit is None]
        if self.replicates is None or not summed:
            return [None] * len(statistics)
        ends = np.cumsum([statistic.bases.shape[0] for statistic in summed])
        parts = iter(np.split(self.replicates.sums(self.rows, summed), ends[:-1], axis=1))
        return [None if statistic.refit else next(parts) for statistic in statistics]

    def _joint(
        self,
        first: FirstPass,
        second: SecondPass,
        replicate_sums: Matrix | None,
        statistic: Statistic,
        influence: Influence | None = None,
    ) -> JointEstimates:
        """Without the `influence` for which the second pass was made, the statistic is another of the same sums."""
        third_moments = self._third_moments(statistic, second, measured=influence is not None)
        influence = influence or self._influence(statistic, first)
        sums = first.sums
        base = statistic.base_of_figure
        values = np.where(sums.rows[base] > 0, statistic.values(sums.weighted), np.nan)
        degrees_of_freedom, too_few_units = self._degrees_of_freedom(second.base_units)
        spread = _spread(sums, influence.derivatives, base)
        independent = np.zeros(len(values))
        if statistic.unit is None:
            independent = spread / np.where(sums.rows > 1, sums.effective_rows - 1, np.nan).clip(1e-9)[base]
        source = SampleCovariance(
            covariance=self._source_covariance(statistic, second, influence, values, replicate_sums),
            degrees_of_freedom=degrees_of_freedom[base],
            third_moments=third_moments,
        )
        target, bias = self._target_errors(influence)
        return JointEstimates(
            values=values,
            kind=statistic.kind(sums),
            is_total=statistic.unit is not None,
            source=source,
            target=target,
            bias=bias,
            base_of_figure=base,
            rows=sums.rows.round().astype(int)[base],
            effective_rows=sums.effective_rows[base],
            base_total=sums.weight[base] * (statistic.unit or 1.0),
            spread=spread,
            too_few_units=too_few_units[base],
            least_variance=np.where(too_few_units[base], independent, 0),
            residuals=partial(self._residuals, statistic, influence),
            derive=partial(self._joint, first, second, replicate_sums),
        )

    def _source_covariance(
        self, statistic: Statistic, second: SecondPass, influence: Influence, values: Vector, sums: Matrix | None
    ) -> Covariance:
        if self.replicates is None:
            return DesignCovariance(second.own, second.shared, second.across, influence.derivatives, influence.shared)
        if statistic.refit:
            replicated = self.replicates.apply(statistic.refit, self.rows)
        else:
            assert sums is not None
            replicated = statistic.values(sums)
        centres = values if self.replicates.centre == "full" else None
        return ReplicateCovariance(replicated, self.replicates.scales, centres)

    def _degrees_of_freedom(self, base_units: Array) -> tuple[Vector, Array]:
        """For each base; and whether its units are too few to show a variance."""
        sampling = self.rows.sampling
        constraints = self.adjustment.constraints
        varies = base_units @ sampling.undrawn > 0
        too_few = varies & (design.independent_units(sampling, base_units) - constraints < 1)
        most = np.inf if self.replicates is None else len(self.replicates.scales) - 1
        return (design.degrees_of_freedom(sampling, base_units) - constraints).clip(1, most), too_few

    def _third_moments(self, statistic: Statistic, second: SecondPass, *, measured: bool) -> tuple[Vector, Vector]:
        if not measured or second.power_sums is None:
            none = np.zeros(len(statistic.base_of_figure))
            return none, none
        paired, pooled = skewness.third_moments(self.rows.sampling, second.power_sums, *second.weight_powers)
        # The weights are part of a total's variance, so there it means nothing to pair them anew.
        return paired, pooled * (statistic.unit is None)

    def _target_errors(self, influence: Influence) -> tuple[SampleCovariance | None, Vector]:
        """The sampling error of the target's means, and the bias from the imbalance in them."""
        means = self.adjustment.target
        none = np.zeros(influence.slopes.shape[1])
        if means is None:
            return None, none
        slopes = influence.slopes * len(self.rows)  # The weights have mean 1, and the target's shares add up to 1.
        bias = means.imbalance @ slopes
        if self.replicates and self.replicates.covers_target:
            return None, bias
        return _covariance_of_target(means, slopes, self.rows.sampling), bias


def _covariance_of_target(means: TargetMeans, slopes: Matrix, source: Sampling) -> SampleCovariance:
    centred = slopes.copy()
    centred[0] -= means.means @ slopes
    sampling = means.covariance.sampling
    none = np.zeros(slopes.shape[1])
    own = SampleCovariance(
        covariance=means.covariance.of(centred),
        degrees_of_freedom=none + sampling.degrees_of_freedom,
        third_moments=(none, none),
    )
    return allowing_for_few_rows(own, sampling, KnownCovariance(means.source_spread, slopes), source)


def allowing_for_few_rows(
    own: SampleCovariance, target: Sampling, spread: KnownCovariance, source: Sampling
) -> SampleCovariance:
    """A handful of target rows may happen to be alike. If they vary less than the source's, they take its spread."""
    if target.counts is not None or target.n_rows >= FEW_ROWS:
        return own
    borrowed = KnownCovariance(spread.covariance / target.effective_size, spread.coefficients)
    if borrowed.variances().sum() <= own.covariance.variances().sum():
        return own
    none = np.zeros(len(own.degrees_of_freedom))
    degrees_of_freedom = none + source.degrees_of_freedom
    return SampleCovariance(covariance=borrowed, degrees_of_freedom=degrees_of_freedom, third_moments=(none, none))


def _spread(sums: Sums, derivatives: AnyMatrix, base: Array) -> Vector:
    """The variance among the rows of its base of each figure's linearised score."""
    weight = sums.weight[base]
    squares = weight * (derivatives * (sums.products @ derivatives)).sum(axis=0)
    largest = weight * (abs(derivatives) * (abs(sums.products) @ abs(derivatives))).sum(axis=0)
    spread = squares - (sums.weighted @ derivatives) ** 2
    return np.asarray(spread * (spread > _ROUNDING * largest))


def mean_of(values: Vector, sampling: Sampling, weights: Any) -> Inference:
    """The mean of values that are at hand, under weights of any scale that are taken as fixed."""
    rows = carrying(bare_rows(sampling, weights / weights.mean()), {"values": values})
    (estimates,) = Engine(rows).estimate([Means("values", values[:1])])
    return estimates[0]
