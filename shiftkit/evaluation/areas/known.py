"""A published figure for everybody, which the areas are made to add up to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.evaluation.areas.draws import overall
from shiftkit.moments.figures import Figure
from shiftkit.moments.functions import MomentFunctions

_STEPS = 200  # Proportional fitting gains about a digit in each few steps.
_MET = 1e-9  # Far below the digits of any published share.


@dataclass(frozen=True)
class Known:
    """A mean, or the shares of some classes or groups of classes."""

    goals: Vector
    goal_of_class: Array | None = None
    """Which of the goals each class counts toward. None for a mean."""

    @classmethod
    def of(cls, figures: Sequence[Figure], name: str, classes: Sequence[str] | None, source: Rows) -> "Known | None":
        """From those of the figures that are about this variable. `classes` are the answers that anybody gave."""
        own = [figure for figure in figures if _is_overall(figure) and match_column(figure.variable, [name])]
        if not own:
            return None
        functions = MomentFunctions.bind(own, source)
        if classes is None:
            means = [term.goal for term in functions.numbers]
            if not means:
                warn(f'The published shares of "{name}" play no part in its mean. Give the mean.')
            return cls(np.array(means[:1])) if means else None
        if not functions.shares:
            return cls._of_mean(functions.numbers[0].figure, classes)

        term = functions.shares[0]
        goal_of_class = term.codes(pd.DataFrame({name: list(classes)}), strict=False)
        goals = np.array([figure.value for figure in term.figures])
        unmet = [figure.level for at, figure in enumerate(term.figures) if figure.value and at not in goal_of_class]
        if unmet:
            raise ShiftkitError(
                f'Nobody answered {listing(unmet)} to "{name}", so no area can be given a share of that. Merge it '
                "with another level, or leave it out of the figures."
            )
        return cls(goals, goal_of_class)

    @classmethod
    def _of_mean(cls, figure: Figure, classes: Sequence[str]) -> "Known":
        values = to_numbers(pd.Series(list(classes), name=figure.variable), "Give shares of its levels.")
        if sorted(values) != [0, 1] or not 0 <= figure.value <= 1:
            raise ShiftkitError(f'A mean of {figure.value:g} does not settle the shares of "{figure.variable}".')
        return cls(np.array([1 - figure.value, figure.value]), values.astype(np.intp))

    def implied(self, draws: Array, sizes: Vector) -> Array:
        """What the areas add up to, by goal and draw. Shares are among the classes that have a goal."""
        everybody = overall(draws, sizes)
        if self.goal_of_class is None:
            return everybody
        totals = (self.goal_of_class == np.arange(len(self.goals))[:, None]) @ everybody
        return np.asarray(totals / totals.sum(axis=0))

    def met(self, draws: Array, sizes: Vector) -> Array:
        """Each draw moved until it adds up: a mean by the same amount in every area, and odds by the same factor."""
        if self.goal_of_class is None:
            return np.asarray(draws + self.goals[0] - overall(draws, sizes))
        draws = draws.clip(_MET)
        for _ in range(_STEPS):
            draws /= draws.sum(axis=1, keepdims=True)
            implied = self.implied(draws, sizes)
            if np.abs(implied - self.goals[:, None]).max() < _MET:
                break
            factors = self.goals[:, None] / implied.clip(1e-300)
            draws *= np.where(self.goal_of_class[:, None] >= 0, factors[self.goal_of_class], 1.0)
        return np.asarray(draws / draws.sum(axis=1, keepdims=True))


def _is_overall(figure: Figure) -> bool:
    return figure.statistic in ("mean", "share") and not (figure.where or figure.function)


def figures_for_target(figures: Sequence[Figure], variables: Sequence[str], columns: Sequence[str]) -> list[Figure]:
    """Those about the target's own columns, which its rows are raked to. A warning names any that serve nothing."""
    result = []
    unused = []
    for figure in figures:
        if match_column(figure.variable, variables):
            if not _is_overall(figure) and figure.statistic != "missing":
                unused.append(figure.subject)
        elif all(match_column(name, columns) for name in figure.cell):
            result.append(figure)
        else:
            unused.append(figure.subject)
    if unused:
        warn(
            f"The figures for {listing(list(dict.fromkeys(unused)))} play no part in small areas, which take a "
            "variable's overall mean or shares, and figures about the target's own columns."
        )
    return result
