"""The target as each row's probability of selection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, blaming, counted
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import column_of, place
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table
from shiftkit.shifts.shift import Shift
from shiftkit.targets.target import BoundTarget, Target


@dataclass(frozen=True)
class Selection(Target):
    """The target as the population from which each row was selected with a known probability.

    Parameters
    ----------
    chance : str or callable
        Each row's probability of selection: a column's name, or a function of a frame. A named column is never used
        as a feature.

    Examples
    --------
    >>> import shiftkit
    >>> shiftkit.weigh({"age": [30, 40, 50], "p": [1, 1, 0.25]}, Selection("p")).values.tolist()
    [0.5, 0.5, 2.0]
    """

    chance: str | Callable[[pd.DataFrame], Any]
    kind: ClassVar[str] = "selection"
    holds_design = True

    def __post_init__(self) -> None:
        if not (isinstance(self.chance, str) or callable(self.chance)):
            raise ShiftkitError("Selection takes the name of a column of X, or a function of X.")

    def chances(self, frame: pd.DataFrame) -> Vector:
        """The checked probability of each of these rows."""
        if isinstance(self.chance, str):
            column = column_of(frame, self.chance)
        else:
            with blaming("The selection function"):
                column = pd.Series(np.asarray(self.chance(frame), float).ravel(), frame.index, name="chance")
        values = to_numbers(column, advice="")
        wrong = ~((values > 0) & (values <= 1))
        if wrong.any():
            raise ShiftkitError(
                f'A probability of selection must be above 0 and at most 1, but "{column.name}" is '
                f"{values[wrong][0]:g} at {place(column, wrong)} ({counted(int(wrong.sum()), 'such row')})."
            )
        return values

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        return [self.chance] if isinstance(self.chance, str) else []

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        return BoundSelection(Shift(source, self, seed, trim))

    def recipe(self) -> tuple[dict[str, Any], str]:
        chance = getattr(self.chance, "__name__", self.chance)
        shown = repr(chance) if isinstance(self.chance, str) else "probability"
        return {"chance": chance}, f"shiftkit.Selection({shown})"


class BoundSelection(BoundTarget):
    is_exact = True
    may_follow_label = True

    @property
    def description(self) -> str:
        return "with known probabilities of selection"

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        return "The probabilities of selection are right, and none in the target is 0."
