"""Published figures beside a source."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import counted
from shiftkit.data.grouped import AnyMatrix, Scores, dense, joined, scaled
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.moments.functions import MomentFunctions
from shiftkit.moments.matching import blanked
from shiftkit.moments.terms import NumberTerm
from shiftkit.shifts.balance import balance_of_figures
from shiftkit.shifts.differences import Differences, differences_of_figures
from shiftkit.shifts.overlap import Overlap, overlap_of_figures
from shiftkit.targets.adjustment import Adjustment, Terms, beside, carrying, constraints_of
from shiftkit.targets.target import BoundTarget, Variable, Weighed

_NEARLY_EVEN = 0.9
"""Effective size over rows, from which calibration counts as a small correction: weights within a third of 1."""
_REPEATS = 1e-11  # Of the largest singular value: the rounding in sums of products over millions of rows.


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
        term, figures = terms[-1], [figure for term in terms for figure in term.figures]
        if not isinstance(term, NumberTerm):
            return Variable(term.columns, None, figures=figures)
        needed = [*term.columns, *(column for column, _, _ in term.subgroup.conditions)]
        needed = self.shift.source.table.columns if term.figure.function else needed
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

    def find_adjustment(self, weighed: Weighed) -> Adjustment:
        """A regression on the moment functions: their part of a score is cancelled when the weights meet them."""
        source, estimator, functions = self.shift.source, weighed.function.estimator, self.shift.moments
        tangents = estimator.tangents(source)
        if tangents is None and self.takes_as_fixed(weighed):
            return Adjustment()
        regressors, more = partial(_regressors, functions), {}
        if tangents is None:
            # R's survey regresses with the design weights (Deville and Särndal 1992), as suits weights near 1.
            # For others the link's slope belongs in the regression too (D'Arrigo and Skinner 2010).
            uneven = weighed.importance_size < _NEARLY_EVEN * len(source) and weighed.shifted
            terms = partial(_weighted_terms, regressors, estimator.slopes if uneven else np.ones_like)
        else:
            # The link's tangents are the instruments of the regression (Kott 2006), less what rescaling undoes.
            weights = source.weights / len(source)
            moves = (tangents - np.outer(weighed.source_importance, weights @ tangents)) * weights[:, None]
            more["instruments"] = moves / np.sqrt(weights @ tangents**2).clip(1e-300)
            terms = partial(_given_terms, regressors)
        products, squares = carrying(source, {"weights": weighed.column(), **more}).sum(partial(_products, terms))
        centring = sparse.block_diag(
            [np.eye(1 + len(functions.numbers))]
            + [np.eye(len(term.figures)) - [figure.value for figure in term.figures] for term in functions.shares]
        )
        # Columns of like size, so that one threshold finds those that repeat others.
        sizes = np.sqrt(squares / len(source))
        right = dense(centring) / np.where(sizes > 0, sizes, 1.0)
        left = right if tangents is None else np.eye(len(products))
        solver = right @ np.linalg.pinv(left.T @ products @ right, _REPEATS, hermitian=tangents is None) @ left.T
        return Adjustment(terms, solver, more, constraints_of(source, regressors))


def _regressors(functions: MomentFunctions, block: Rows) -> AnyMatrix:
    """The constant, the numeric moment functions, and a 0/1 column for each level."""
    matrix = functions.matrix(block.frame)
    levels = [
        Scores(np.where(codes < 0, len(shares), codes).astype(np.intp), len(shares), [None]).totals()
        for codes, shares in zip(matrix.codes, matrix.shares, strict=True)
    ]
    return joined([np.ones((len(block), 1)), matrix.numbers - matrix.offsets, *levels], 1)


def _weighted_terms(regressors: Callable[[Rows], AnyMatrix], slopes: Callable[[Vector], Vector], block: Rows) -> Terms:
    importance = beside(block) / np.where(block.weights > 0, block.weights, 1.0)
    return Terms(columns := regressors(block), scaled(columns, block.weights * slopes(importance)))


def _given_terms(regressors: Callable[[Rows], AnyMatrix], block: Rows) -> Terms:
    return Terms(regressors(block), beside(block, "instruments"))


def _products(terms: Callable[[Rows], Terms], block: Rows) -> tuple[Matrix, Vector]:
    regressors, instruments = terms(block)
    return dense(instruments.T @ regressors), block.weights @ (regressors * regressors)


def _missing_cells(column: pd.Series, numeric: bool) -> int:
    return int(np.sum(np.isnan(to_numbers(column)) if numeric else factorize(column)[0] == MISSING))
