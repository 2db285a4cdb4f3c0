"""What the engine returns: figures with one covariance, so that any contrast of them has an error and a p-value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.variance.covariance import Covariance
from shiftkit.variance.inference import AT_BOUND, Inference, SamplingError
from shiftkit.variance.matrices import AnyMatrix, from_entries
from shiftkit.variance.statistic import Kind, Statistic

_USUAL_LEVEL = 0.95
_RANK_TOLERANCE = 1e-9  # Of the largest eigenvalue of a matrix of correlations.


class WaldTest(NamedTuple):
    statistic: float
    """F."""
    numerator_degrees: float
    denominator_degrees: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class SampleCovariance:
    """What one sample adds to the errors of the figures. Each array has one entry a figure."""

    covariance: Covariance
    degrees_of_freedom: Vector
    third_moments: tuple[Vector, Vector]


@dataclass(frozen=True, kw_only=True)
class JointEstimates:
    """The figures of one statistic. Each array has one entry a figure."""

    values: Vector
    kind: Kind
    is_total: bool
    source: SampleCovariance
    target: SampleCovariance | None
    """If the target is known through a sample of its rows."""
    bias: Vector
    """From the imbalance that the weights left."""
    base_of_figure: Array
    rows: Array
    """Those in its base that have any weight."""
    effective_rows: Vector
    base_total: Vector
    """The weight of its base: in the population's units for a total, and otherwise in weights of mean 1."""
    spread: Vector
    """The variance of the figure in a sample of one row. Over n − 1, it is that in a simple random sample of n."""
    too_few_units: Array
    """Whether its clusters, or rows, are too few to show its variance."""
    least_variance: Vector
    """There, the variance if the rows were independent; elsewhere 0."""
    residuals: Callable[[Rows], Matrix]
    """From some of the engine's rows to each one's influence on each figure, which errs as their weighted mean does."""
    derive: Callable[[Statistic], "JointEstimates"]
    """Other figures of the same sums, without a pass over the rows, and so without skewness or an outcome model."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, figure: int) -> Inference:
        return self.inference[figure]

    @cached_property
    def inference(self) -> Inference:
        """Each figure on its own: standard errors, degrees of freedom, skewness and intervals, as arrays."""
        errors = [self._error(self.source, self.least_variance)]
        if self.target:
            errors.append(self._error(self.target, np.zeros(len(self))))
        return Inference(
            value=self.values,
            errors=errors,
            bias=self.bias,
            kind=self.kind,
            effective_rows=self.effective_rows,
            base_total=self.base_total,
        )

    def covariance(self, combinations: AnyMatrix | None = None) -> Matrix:
        """Of the figures, or of combinations of them (figures × combinations). Bias counts as in a standard error."""
        if combinations is None:
            combinations = np.eye(len(self))
        bias = self.bias @ combinations
        result = np.outer(bias, bias) + self.source.covariance.combined(combinations).matrix()
        if self.target:
            result += self.target.covariance.combined(combinations).matrix()
        return np.asarray(result)

    def contrast(self, combinations: AnyMatrix) -> Inference:
        """Linear combinations of the figures (figures × combinations). One that involves a missing figure is NaN."""
        squares = combinations * combinations
        own = np.nan_to_num(self.inference.errors[0].variance)
        variances = self.source.covariance.combined(combinations).variances()
        unseen = self.too_few_units.astype(np.float64) @ squares > 0
        variances = np.where(unseen, np.maximum(variances, own @ squares), variances)
        variances[np.isnan(self.least_variance) @ squares > 0] = np.nan
        errors = [SamplingError(variances, self._welch(own + sum(self._hidden), squares))]
        if self.target:
            theirs = self.target.covariance.combined(combinations).variances()
            errors.append(SamplingError(theirs, self.target.degrees_of_freedom.min()))
        values = np.nan_to_num(self.values) @ combinations
        downward, upward = self._hidden
        rising = (combinations > 0) * squares
        falling = (combinations < 0) * squares
        return Inference(
            value=np.where(np.isnan(self.values) @ squares > 0, np.nan, values),
            errors=errors,
            bias=self.bias @ combinations,
            kind="coefficient",
            hidden_variances=(downward @ rising + upward @ falling, upward @ rising + downward @ falling),
        )

    def differences(self, first: Array, second: Array) -> Inference:
        """Each of the figures at the positions `first`, less that at `second`."""
        count = len(first)
        signs = np.repeat([1.0, -1.0], count)
        return self.contrast(
            from_entries(signs, np.r_[first, second], np.tile(np.arange(count), 2), (len(self), count))
        )

    def wald_test(self, combinations: AnyMatrix) -> WaldTest:
        """Whether all these combinations are 0, by Wald's F with Korn and Graubard's (1990) adjustment."""
        contrasts = self.contrast(combinations)
        covariance = self.covariance(combinations)
        errors = np.sqrt(covariance.diagonal().clip(0))
        if not (np.isfinite(contrasts.value + contrasts.standard_error).all() and errors.all()):
            return WaldTest(np.nan, np.nan, np.nan, np.nan)
        spreads, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
        kept = spreads > _RANK_TOLERANCE * spreads.max()
        rank = int(kept.sum())
        degrees = float(np.min(contrasts.degrees_of_freedom))
        if degrees - rank + 1 <= 0:
            return WaldTest(np.nan, rank, np.nan, np.nan)
        wald = float((((contrasts.value / errors) @ axes[:, kept]) ** 2 / spreads[kept]).sum())
        statistic = wald / rank * (degrees - rank + 1) / degrees
        return WaldTest(statistic, rank, degrees - rank + 1, float(fdtrc(rank, degrees - rank + 1, statistic)))

    def transformed(self, values: Vector, derivatives: Vector) -> "JointEstimates":
        """Other figures, each of which moves with one of these by its derivative."""
        derivatives = np.nan_to_num(derivatives)
        positions = np.arange(len(self))
        diagonal = from_entries(derivatives, positions, positions, (len(self), len(self)))

        def moved(sample: SampleCovariance) -> SampleCovariance:
            paired, pooled = sample.third_moments
            moments = paired * derivatives**3, pooled * derivatives**3
            return replace(sample, covariance=sample.covariance.combined(diagonal), third_moments=moments)

        return replace(
            self,
            values=values,
            kind="amount",
            source=moved(self.source),
            target=self.target and moved(self.target),
            bias=self.bias * derivatives,
            spread=self.spread * derivatives**2,
            least_variance=self.least_variance * derivatives**2,
        )

    @staticmethod
    def _error(sample: SampleCovariance, least: Vector) -> SamplingError:
        variances = np.maximum(sample.covariance.variances(), least)
        return SamplingError(variances, sample.degrees_of_freedom, *sample.third_moments)

    def _welch(self, variances: Vector, squares: AnyMatrix) -> Vector:
        """Welch's degrees of freedom over the bases that a contrast involves, and at most the whole sample's."""
        degrees = self.source.degrees_of_freedom
        n_bases = int(self.base_of_figure.max()) + 1
        of_base = np.ones(n_bases)
        of_base[self.base_of_figure] = degrees
        by_base = from_entries(variances, self.base_of_figure, np.arange(len(self)), (n_bases, len(self))) @ squares
        whole = np.ones(n_bases) @ by_base
        inverse = (1 / of_base) @ (by_base * by_base)
        welch = np.divide(whole**2, inverse, out=np.full(len(whole), np.inf), where=inverse > 0)
        return np.asarray(np.minimum(welch, degrees.max()))

    @cached_property
    def _hidden(self) -> tuple[Vector, Vector]:
        """The variances below and above each figure that it does not show.

        A proportion of 0 or 1 has none of its own, and adds its interval to a contrast's (Newcombe 1998).
        """
        at_zero = (self.values < AT_BOUND) & (self.kind in ("proportion", "count"))
        at_one = (self.values > 1 - AT_BOUND) & (self.kind == "proportion")
        variances = np.zeros(len(self))
        if (at_zero | at_one).any():
            low, high = self.inference.interval(_USUAL_LEVEL)
            variances = np.nan_to_num(((high - low) / self.inference.factor(_USUAL_LEVEL)) ** 2)
        return variances * at_one, variances * at_zero
