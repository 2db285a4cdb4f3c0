"""What weights add up to, when they are used for totals."""

import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.cells import EXACT
from shiftkit.targets.linearisation import Scale

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights


@dataclass(frozen=True)
class Population:
    size: float
    scale: Scale
    origin: str
    """In words. Empty if nothing shows the size, which is then that of the source."""

    @classmethod
    def of(cls, weights: "Weights", given: float | None = None) -> "Population":
        if given is not None:
            if not (isinstance(given, numbers.Real) and 0 < given < np.inf):
                raise ShiftkitError("Give the size of the population as a number above 0.")
            return cls(float(given), "known", "as given")
        if (published := weights.target.population) is not None:
            return cls(published, "known", "from the figures")
        source, *others = (side.sampling for side in weights.shift.sides)
        size, scale, origin = source.n_rows * source.scale, "design", "the sum of the design weights"
        if not weights.target.shows_target:
            size, scale, origin = size / weights.function.scale, "own", "the sum of the weights"
        # Weights of mean 1 say nothing of the population.
        if not np.isclose(size, source.n_rows, rtol=0.01):
            return cls(size, scale, origin)  # type: ignore[arg-type]
        for target in others:
            if not (np.isclose(target.scale, 1, rtol=0.01) or np.isclose(target.n_rows * target.scale, EXACT)):
                return cls(target.n_rows * target.scale, "known", "the sum of the target's weights or counts")
        return cls(size, scale, "")  # type: ignore[arg-type]
