"""Replicate weights: the weights as they would be, fitted anew, had the samples been a little different."""

import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, counted, flag, warn
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.parallel.tasks import run
from shiftkit.variance.blocks import weights_of
from shiftkit.variance.engine import Scale
from shiftkit.variance.replication import ReplicateWeights
from shiftkit.variance.resampling import Bootstrap, Jackknife, Resampling
from shiftkit.variance.shipped import Shipped
from shiftkit.variance.statistic import Statistic
from shiftkit.weighing.population import Population

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights

METHODS = ("jackknife", "bootstrap")
_MANY = 250  # Replicates. They give a standard error to 1/√(2 × 250), or 4.5%.
_FEW = 50  # They give it to 10%, and widen a 95% interval by 2.5%.
_LARGE = 100_000  # Rows, from which 250 replicates fill more than 200 MB.
_TASKS = 16  # Each task is sent the tables, so a task holds several replicates.


@dataclass(frozen=True, kw_only=True)
class Replicates(ReplicateWeights):
    weights: "Weights"
    scale: Scale
    designs: Callable[[int], list[Vector]]
    """A replicate's design weights for the source, on the scale of the whole sample's, and perhaps for the target."""
    scales: Vector
    name: str
    centre: str = "mean"
    covers_target: bool = False
    held: Matrix | None = None
    """The weights of each replicate, once they have been fitted for good."""

    @classmethod
    def drawn(
        cls,
        weights: "Weights",
        scale: Scale,
        method: str,
        count: int | None = None,
        *,
        one_scale: bool = False,
        centre: str = "mean",
    ) -> "Replicates":
        if method not in METHODS:
            raise ShiftkitError(f'Replicates are "jackknife" or "bootstrap", not "{method}".')
        if count is not None and not (isinstance(count, numbers.Integral) and count >= 10):
            raise ShiftkitError(f"{flag('replicate-count')} must be a whole number of at least 10, not {count}.")
        shift = weights.shift
        samples = [side.sampling for side in shift.sides if side.sampling.counts is None]  # Counts are exact.
        if count is None:
            count = _MANY if len(shift.sides) == 1 and len(shift.source) <= _LARGE else _FEW
        resampling: Resampling
        if method == "jackknife":
            resampling = Jackknife(samples, shift.seed, count, one_scale=one_scale)
        else:
            resampling = Bootstrap(samples, shift.seed, count)
        return cls(
            weights=weights,
            scale=scale,
            designs=partial(_disturbed, resampling, samples),
            scales=resampling.scales,
            name=method,
            centre=centre,
            covers_target=True,
        )

    @property
    def refits(self) -> bool:
        return self.weights.target.shows_target

    @property
    def description(self) -> str:
        text = f"From {len(self.scales):,} {self.name} replicates"
        if self.name == "shipped" and not np.ptp(self.scales):
            text += f" of scale {self.scales[0]:.4g}"
        if self.centre == "full":
            text += ", centred on the full sample"
        if self.refits:
            text += ", with the weights fitted anew in each"
        return text

    def kept(self) -> "Replicates":
        """The same, fitted now and not again, if there is room for them."""
        if len(self.scales) * len(self.weights.shift.source) > _MANY * _LARGE:
            return self
        return replace(self, held=self.each(np.asarray))

    def each(self, function: Callable[[Vector], Vector]) -> Matrix:
        """A row for each replicate: the function of its weights, which are on the scale of `Weights.values`."""
        if self.held is not None:
            return np.array([function(weights) for weights in self.held])
        batches = np.array_split(np.arange(len(self.scales)), min(_TASKS, len(self.scales)))
        tasks = [partial(self._batch, function, batch.tolist()) for batch in batches]
        done = run(tasks, self.weights.shift.source.n_jobs, "Fitting replicates")
        results, halved = zip(*(each for batch in done for each in batch), strict=True)
        if any(halved):
            warn(
                f"In {sum(halved)} of {counted(len(halved), 'replicate')} the weights could not be fitted, as when a "
                "rare level loses all its rows. They were fitted to half the disturbance, and its effect was doubled."
            )
        return np.array(results)

    def _batch(self, function: Callable[[Vector], Vector], batch: list[int]) -> list[tuple[Vector, bool]]:
        return [(function(values), halved) for values, halved in map(self._replicate, batch)]

    def _replicate(self, number: int) -> tuple[Vector, bool]:
        """Its weights, and whether the disturbance had to be halved."""
        designs = self.designs(number)
        sides = self.weights.shift.sides
        # A bootstrap's weights halve the effective rows, so an estimator that first tests for a shift would miss it.
        always_halved = self.name == "bootstrap" and len(sides) > 1
        if not always_halved:
            with suppress(ShiftkitError):
                return self._weights_for(designs), False
        halfway = [(design + side.weights) / 2 for design, side in zip(designs, sides, strict=False)]
        try:
            doubled = 2 * self._weights_for(halfway) - self.weights.values
        except ShiftkitError as error:
            raise ShiftkitError(
                f"The weights cannot be fitted in replicate {number + 1}. {error} Loosen the figures or the bounds, "
                "or use the linearised variance."
            ) from error
        return np.asarray(doubled.clip(0)), not always_halved

    def _weights_for(self, designs: list[Vector]) -> Vector:
        if self.refits:
            shift = self.weights.shift
            sides = [side.weighted(each / each.mean()) for side, each in zip(shift.sides, designs, strict=False)]
            disturbed = replace(shift, source=sides[0], known=sides[1] if len(sides) > 1 else shift.known)
            importance = self.weights.procedure.refitted(self.weights.function.estimator, disturbed)
        else:
            importance = self.weights.source_importance
        values = importance * designs[0]
        return np.asarray(values / values.mean() if self.scale == "known" else values)


@dataclass(frozen=True, kw_only=True)
class ShippedReplicates(Replicates):
    """Columns of the rows themselves that need no fitting, and so are all read in one pass."""

    shipped: Shipped

    def sums(self, rows: Rows, statistics: Sequence[Statistic]) -> Matrix:
        sums, sizes = rows.sum(partial(_shipped_sums, self.shipped, statistics))
        return np.asarray((sums * len(rows) / sizes if self.scale == "known" else sums).T)


def _shipped_sums(shipped: Shipped, statistics: Sequence[Statistic], block: Rows) -> tuple[Matrix, Vector]:
    importance = np.divide(weights_of(block), block.weights, out=np.ones(len(block)), where=block.weights > 0)
    weights = shipped.of_frame(block.frame) * importance[:, None]
    return np.vstack([statistic.scores(block).totals().T @ weights for statistic in statistics]), weights.sum(axis=0)


def _disturbed(resampling: Resampling, samples: Sequence[Sampling], number: int) -> list[Vector]:
    pairs = zip(samples, resampling.factors(number), strict=True)
    return [factors if sample.weights is None else factors * sample.weights for sample, factors in pairs]


def replicate_columns(
    weights: "Weights", method: str, count: int | None, population: float | None, name: str
) -> pd.DataFrame:
    """One scale suits them all. It is in the frame's `attrs`."""
    n_rows = len(weights.shift.source)
    replicates = Replicates.drawn(weights, Population.of(weights, population).scale, method, count, one_scale=True)
    if n_rows * len(replicates.scales) > limits.ENCODED_CELLS:
        raise ShiftkitError(
            f"{counted(len(replicates.scales), 'replicate')} of {n_rows:,} rows exceed the limit of "
            f"{limits.ENCODED_CELLS:,} cells. Ask for fewer with {flag('replicate-count')}."
        )
    columns = replicates.each(partial(np.multiply, 1.0 if population is None else population / n_rows))
    names = [f"{name}_{number + 1}" for number in range(len(columns))]
    frame = pd.DataFrame(weights.target.for_whole_table(columns.T), columns=names, copy=False)
    frame.attrs["scale"] = float(replicates.scales[0])
    return frame
