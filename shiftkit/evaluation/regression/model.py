"""Weighted linear and logistic regression, by Newton's method on sums over blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.data.grouped import Scores
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question
from shiftkit.targets.adjustment import beside

INTERCEPT = "(intercept)"
_COLLINEAR = 1e-11  # Of a term's spread, what the terms before it must leave: more than the rounding of the sums.
_STEPS, _SETTLED = 40, 1e-9
"""Newton's method takes under 15 steps to move no row's log odds by more than that, unless they are infinite."""


@dataclass(frozen=True)
class Model:
    """Rows that lack any answer count for nothing. Numbers are taken about their pivots, to keep their digits."""

    outcome: Question
    variables: Sequence[Question]
    kept: Sequence[Array | None]
    """For each category, the levels that get a term."""
    event: float | None = None
    """For a logistic model, the outcome's value, or its level's position, whose odds are modelled."""

    @property
    def terms(self) -> list[str]:
        names = [INTERCEPT]
        for variable, kept in zip(self.variables, self.kept, strict=True):
            levels = variable.levels or ()
            names += [variable.name] if kept is None else [f"{variable.name}={levels[at]}" for at in kept]
        return names

    @property
    def unpivot(self) -> Matrix:
        """Turns coefficients about the pivots into those about 0."""
        pairs = zip(self.variables, self.kept, strict=True)
        pivots = [np.zeros(len(kept)) if kept is not None else [variable.pivot] for variable, kept in pairs]
        matrix = np.eye(len(self.terms))
        matrix[0] -= np.concatenate([[0.0], *pivots])
        return matrix

    def read(self, block: Rows) -> tuple[Matrix, Vector, Array]:
        """The terms, the outcome, and which rows are complete."""
        complete, columns = complete_rows([self.outcome, *self.variables], block), [np.ones((len(block), 1))]
        for variable, kept in zip(self.variables, self.kept, strict=True):
            cells = variable.read(block)[:, None]
            columns.append(cells - variable.pivot if kept is None else cells == kept)
        y = self.outcome.read(block)
        X, y = np.hstack(columns), y if self.event is None else y == self.event
        X[~complete] = 0
        return X, np.where(complete, y, 0.0), complete

    def _fitted(self, X: Matrix, coefficients: Vector) -> Vector:
        return np.asarray(X @ coefficients if self.event is None else expit(X @ coefficients))

    def scores(self, coefficients: Vector, block: Rows) -> list[Scores]:
        """Ones, and each term times the residual."""
        X, y, complete = self.read(block)
        return [Scores((~complete).astype(np.intp), 1, [None, *(X.T * (y - self._fitted(X, coefficients)))])]

    def _sums(self, coefficients: Vector, block: Rows) -> tuple[Matrix, Vector]:
        (X, y, _), weights = self.read(block), beside(block)
        fitted = self._fitted(X, coefficients)
        curvature = weights if self.event is None else weights * fitted * (1 - fitted)
        return (X.T * curvature) @ X, (weights * (y - fitted)) @ X

    def information(self, rows: Rows, coefficients: Vector) -> Matrix:
        return np.asarray(rows.sum(partial(self._sums, coefficients))[0])

    def fit(self, rows: Rows, start: Vector | None = None) -> Vector:
        """The coefficients about the pivots."""
        coefficients = np.zeros(len(self.terms)) if start is None else start
        information, gradient = rows.sum(partial(self._sums, coefficients))
        self._refuse_collinear(information)
        sizes = np.sqrt(information.diagonal() / information[0, 0])
        for _ in range(_STEPS):
            step = inverse(information) @ gradient
            coefficients = coefficients + step
            if self.event is None or np.abs(step * sizes).max() < _SETTLED:
                break
            information, gradient = rows.sum(partial(self._sums, coefficients))
        if self.event is not None:
            self._refuse_separated(information, sizes, bool(np.abs(step * sizes).max() < _SETTLED))
        return coefficients

    def refit(self, start: Vector, rows: Rows) -> Vector:
        """For a replicate, which may lack the rows that a term needs."""
        try:
            return self.fit(rows, start)
        except ShiftkitError:
            return np.full(len(start), np.nan)

    def _refuse_collinear(self, information: Matrix) -> None:
        sizes, terms = np.sqrt(information.diagonal().clip(1e-300)), self.terms
        left = information / np.outer(sizes, sizes)
        whole = left.copy()
        for at, term in enumerate(terms):
            if left[at, at] < _COLLINEAR:
                slopes = np.linalg.solve(whole[:at, :at], whole[:at, at])
                others = [terms[other] for other in np.flatnonzero(np.abs(slopes) > np.sqrt(_COLLINEAR)) if other]
                fault = f"follows exactly from {listing(others)}" if others else "has one value"
                raise ShiftkitError(
                    f'The term "{term}" {fault} in the rows that are complete, so its effect cannot be told apart. '
                    f"Leave {'one of them' if others else 'it'} out."
                )
            left -= np.outer(left[at], left[at] / left[at, at])

    def _refuse_separated(self, information: Matrix, sizes: Vector, settled: bool) -> None:
        """Along a separating direction, every row that it moves is fitted exactly and carries no information."""
        spreads, axes = np.linalg.eigh(information / np.outer(sizes, sizes))
        if settled and spreads[0] > _COLLINEAR**1.25 * max(spreads[-1], 1.0):
            return
        loadings = np.abs(axes[1:, spreads <= max(spreads[0], 0) + _COLLINEAR * max(spreads[-1], 1.0)]).max(axis=1)
        names = [term for term, size in zip(self.terms[1:], loadings, strict=True) if size > loadings.max() / 4]
        raise ShiftkitError(
            f'The terms {listing(names)} separate the two values of "{self.outcome.name}": some rows are predicted '
            "without fail, so a coefficient is infinite. Merge the levels that have one outcome only, or leave the "
            "variable out."
        )


def inverse(information: Matrix) -> Matrix:
    """Whatever the terms' units."""
    sizes = np.outer(*[np.sqrt(information.diagonal().clip(1e-300))] * 2)
    return np.asarray(np.linalg.pinv(information / sizes, 1e-15, hermitian=True) / sizes)


def complete_rows(questions: Sequence[Question], block: Rows) -> Array:
    answers = ((each.read(block), each.levels) for each in questions)
    return np.asarray(np.all([~np.isnan(cells) if of is None else cells < len(of) for cells, of in answers], axis=0))
