"""Published figures beside a source."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import counted
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.moments.matching import blanked
from shiftkit.moments.terms import NumberTerm
from shiftkit.shifts.balance import balance_of_figures
from shiftkit.shifts.differences import Differences, differences_of_figures
from shiftkit.shifts.overlap import Overlap, overlap_of_figures
from shiftkit.targets.regression_on_figures import adjustment_along, adjustment_to_figures
from shiftkit.targets.target import BoundTarget, Variable, Weighed
from shiftkit.variance.adjustment import Adjustment

_NEARLY_EVEN = 0.9
"""Effective size over rows, from which calibration counts as a small correction: weights within a third of 1."""


class BoundMoments(BoundTarget):
    shows_target = True

    @property
    def description(self) -> str:
        return f"against {counted(len(self.shift.known.records()), 'published figure')}"

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        return f"The figures are exact, and explain all of the shift that bears on {outcome}."

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.shift.moments.terms for name in term.columns))

    def needs(self, label: str) -> bool:
        return self.shift.moments.involves(label, self.shift.source)

    def variable(self, name: str) -> Variable:
        terms = [term for term in self.shift.moments.terms if term.figures[0].subject == name]
        figures = [figure for term in terms for figure in term.figures]
        term = terms[-1]
        if not isinstance(term, NumberTerm):
            return Variable(term.columns, None, figures=figures)
        needed = [*term.columns, *(column for column, _, _ in term.subgroup.conditions)]
        if term.figure.function:
            needed = self.shift.source.table.columns
        return Variable(term.columns, term.numbers, needed, figures)

    def missing(self) -> dict[str, int]:
        if not self.shift.matrices.skips_rows:  # Fitting has shown as much, which spares a streamed table a pass.
            return {}
        terms = {name: term for term in self.shift.moments.terms for name in term.columns}

        def count(block: Rows) -> Array:
            cells = [(blanked(block.frame, name, term.blanks), term) for name, term in terms.items()]
            return np.array([_missing_cells(column, isinstance(term, NumberTerm)) for column, term in cells])

        return {name: int(cells) for name, cells in zip(terms, self.shift.source.sum(count), strict=True) if cells}

    def balance(self, weights: Vector) -> pd.DataFrame:
        return balance_of_figures(self.shift, weights)

    def differences(self, weighed: Weighed) -> Differences:
        return differences_of_figures(self.shift, weighed.balance)

    def overlap(self, balance: pd.DataFrame) -> Overlap:
        return overlap_of_figures(self.shift, balance)

    def coverage(self, share: float, columns: Sequence[str]) -> str:
        lacking = f"At least {share:.1%} of the target is in levels that the source lacks. Weights cannot mend that."
        first = lacking if share else "Every published level has rows in the source."
        return f"{first} Figures cannot show whether their combinations are covered too."

    def takes_as_fixed(self, weighed: Weighed) -> bool:
        return not weighed.balance["gap_after"].abs().max() < 1e-6

    @property
    def population(self) -> float | None:
        return getattr(self.shift.known, "population", None)

    def adjustment(self, weighed: Weighed) -> Adjustment | None:
        estimator = weighed.function.estimator
        tangents = estimator.tangents(self.shift.source)
        if tangents is None and self.takes_as_fixed(weighed):
            return Adjustment()
        if tangents is not None:
            return None if weighed.groups is not None else adjustment_along(tangents, self.shift, weighed)
        # R's survey regresses with the design weights (Deville and Särndal 1992), as suits weights near 1.
        # For others the link's slope belongs in the regression too (D'Arrigo and Skinner 2010).
        is_uneven = weighed.importance_size < _NEARLY_EVEN * len(self.shift.source)
        if is_uneven and (weighed.groups is not None or weighed.shifted):
            return adjustment_to_figures(estimator.slopes, self.shift, weighed)
        return adjustment_to_figures(np.ones_like, self.shift, weighed)


def _missing_cells(column: pd.Series, numeric: bool) -> int:
    return int(np.sum(np.isnan(to_numbers(column)) if numeric else factorize(column)[0] == MISSING))
