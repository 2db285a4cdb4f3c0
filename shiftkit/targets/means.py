"""An estimate of the target's mean, with what is needed to question it."""

from dataclasses import dataclass

from shiftkit.base.arrays import Vector
from shiftkit.targets.intervals import Linearised


@dataclass(frozen=True)
class TargetMean:
    method: str
    mean: Linearised
    residuals: Vector
    """Of the source's rows: the part of each value that nothing known of the target explains."""
    expected: Vector | None = None
    """For the target's rows, if a model predicts their values."""
    spread: float | None = None
    """The standard deviation of the target's residuals, if the model gives it."""
    is_published: bool = False
    """Whether the figures give it outright."""
    sampled: tuple[Vector, Vector] | None = None
    """If the residuals are those of some rows alone, their weights and their design weights."""
