"""Replicate weights: the weights as they would be, fitted anew, had the samples been a little different."""

import numbers
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, counted, flag, warn
from shiftkit.data.resampling import Bootstrap, Jackknife, Resampling
from shiftkit.parallel.tasks import run
from shiftkit.targets.linearisation import Scale
from shiftkit.weighing.population import Population

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights

METHODS = ("jackknife", "bootstrap")
_MANY, _FEW = 250, 50
"""Replicates. They give a standard error to 4.5% and to 10%, and the few widen a 95% interval by 2.5%."""
_LARGE = 100_000  # Rows, from which 250 replicates fill more than 200 MB.
_TASKS = 16  # Each task is sent the tables, so a task holds several replicates.


@dataclass(frozen=True)
class Replicates:
    weights: "Weights"
    scale: Scale
    designs: Callable[[int], list[Vector]]
    """A replicate's design weights for the source, on the scale of the whole sample's, and perhaps for the target."""
    scales: Vector
    """For each replicate, what its squared deviation is multiplied by."""
    name: str
    covers_target: bool = True
    """Whether the noise of the target's rows, if it has any, is in them."""

    @classmethod
    def drawn(
        cls, weights: "Weights", scale: Scale, method: str, count: int | None = None, *, one_scale: bool = False
    ) -> "Replicates":
        if method not in METHODS:
            raise ShiftkitError(f'Replicates are "jackknife" or "bootstrap", not "{method}".')
        if count is not None and not (isinstance(count, numbers.Integral) and count >= 10):
            raise ShiftkitError(f"{flag('replicate-count')} must be a whole number of at least 10, not {count}.")
        sides, seed = weights.shift.sides, weights.shift.seed
        samples = [side.sampling for side in sides]
        count = count or (_MANY if len(sides) == 1 and len(sides[0]) <= _LARGE else _FEW)
        resampling = (
            Jackknife(samples, seed, count, one_scale=one_scale)
            if method == "jackknife"
            else Bootstrap(samples, seed, count)
        )
        return cls(weights, scale, partial(_disturbed, resampling), resampling.scales, method)

    @property
    def refits(self) -> bool:
        return self.weights.target.shows_target

    def each(self, function: Callable[[Vector], Vector]) -> Matrix:
        """A row for each replicate: the function of its weights, which are on the scale of `Weights.values`."""
        batches = np.array_split(np.arange(len(self.scales)), min(_TASKS, len(self.scales)))
        tasks = [partial(self._batch, function, batch.tolist()) for batch in batches]
        n_jobs, doing = self.weights.shift.source.n_jobs, "Fitting replicates"
        results, halved = zip(*(each for batch in run(tasks, n_jobs, doing) for each in batch), strict=True)
        if any(halved):
            warn(
                f"In {sum(halved)} of {counted(len(halved), 'replicate')} the weights could not be fitted, as when a "
                "rare level loses all its rows. They were fitted to half the disturbance, and its effect was doubled."
            )
        return np.array(results)

    def _batch(self, function: Callable[[Vector], Vector], batch: list[int]) -> list[tuple[Vector, bool]]:
        return [(function(values), halved) for values, halved in map(self._replicate, batch)]

    def _replicate(self, number: int) -> tuple[Vector, bool]:
        designs = self.designs(number)
        # A bootstrap's weights halve the effective rows, so an estimator that first tests for a shift would miss it.
        gently = self.name == "bootstrap" and len(designs) > 1
        if not gently:
            with suppress(ShiftkitError):
                return self._weights_for(designs), False
        halfway = [(design + side.weights) / 2 for design, side in zip(designs, self._sides, strict=False)]
        try:
            return np.asarray((2 * self._weights_for(halfway) - self.weights.values).clip(0)), not gently
        except ShiftkitError as error:
            raise ShiftkitError(
                f"The weights cannot be fitted in replicate {number + 1}. {error} Loosen the figures or the bounds, "
                "or use the linearised variance."
            ) from error

    @property
    def _sides(self) -> list[Any]:
        return self.weights.shift.sides

    def _weights_for(self, designs: list[Vector]) -> Vector:
        shift, design = self.weights.shift, designs[0]
        if self.refits:
            source, *target = (
                side.weighted(values / values.mean()) for side, values in zip(self._sides, designs, strict=False)
            )
            importance = self.weights.function.refitted(replace(shift, source=source, known=[*target, shift.known][0]))
        else:
            importance = self.weights.source_importance
        values = importance * design
        return np.asarray(values / values.mean() if self.scale == "known" else values)


def _disturbed(resampling: Resampling, number: int) -> list[Vector]:
    pairs = zip(resampling.samples, resampling.factors(number), strict=True)
    return [factors if sample.weights is None else factors * sample.weights for sample, factors in pairs]


def replicate_columns(
    weights: "Weights", method: str, count: int | None, population: float | None, name: str
) -> pd.DataFrame:
    """One scale suits them all. It is in the frame's `attrs`."""
    n_rows, scale = len(weights.shift.source), Population.of(weights, population).scale
    replicates = Replicates.drawn(weights, scale, method, count, one_scale=True)
    if n_rows * len(replicates.scales) > limits.ENCODED_CELLS:
        raise ShiftkitError(
            f"{counted(len(replicates.scales), 'replicate')} of {n_rows:,} rows exceed the limit of "
            f"{limits.ENCODED_CELLS:,} cells. Ask for fewer with {flag('replicate-count')}."
        )
    columns = replicates.each(partial(np.multiply, 1.0 if population is None else population / n_rows))
    frame = pd.DataFrame(columns.T, columns=[f"{name}_{number + 1}" for number in range(len(columns))], copy=False)
    frame.attrs["scale"] = float(replicates.scales[0])
    return frame
