"""Weighted linear and logistic regression, by Newton's method on sums over blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.base.newton import newton
from shiftkit.data.rows import Rows
from shiftkit.evaluation.survey.questions import Question
from shiftkit.variance.blocks import weights_of
from shiftkit.variance.scores import Scores
from shiftkit.variance.statistic import Kind, Statistic, Sums

INTERCEPT = "(intercept)"
_COLLINEAR = 1e-11  # Of a term's spread, what the terms before it must leave: more than the rounding of the sums.
_STEPS = 40  # Newton's method takes under 15, unless a coefficient is infinite.
_SETTLED = 1e-6  # Of a row's log odds, in the last step. Under separation it stays near 1.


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
        complete = complete_rows([self.outcome, *self.variables], block)
        columns = [np.ones((len(block), 1))]
        for variable, kept in zip(self.variables, self.kept, strict=True):
            cells = variable.read(block)[:, None]
            columns.append(cells - variable.pivot if kept is None else cells == kept)
        y = self.outcome.read(block)
        if self.event is not None:
            y = y == self.event
        X = np.hstack(columns)
        X[~complete] = 0
        return X, np.where(complete, y, 0.0), complete

    def _fitted(self, X: Matrix, coefficients: Vector) -> Vector:
        return np.asarray(X @ coefficients if self.event is None else expit(X @ coefficients))

    def scores(self, coefficients: Vector, block: Rows) -> Scores:
        """Ones, and each term times the residual."""
        X, y, complete = self.read(block)
        residuals = y - self._fitted(X, coefficients)
        return Scores((~complete).astype(np.intp), 1, [None, *(X.T * residuals)])

    def _sums(self, coefficients: Vector, block: Rows) -> tuple[Matrix, Vector]:
        X, y, _ = self.read(block)
        weights = weights_of(block)
        fitted = self._fitted(X, coefficients)
        curvature = weights if self.event is None else weights * fitted * (1 - fitted)
        return (X.T * curvature) @ X, (weights * (y - fitted)) @ X

    def derivatives(self, rows: Rows, coefficients: Vector) -> tuple[Matrix, Vector]:
        """The information and the gradient."""
        information, gradient = rows.sum(partial(self._sums, coefficients))
        return information, gradient

    def fit(self, rows: Rows, start: Vector | None = None) -> Vector:
        """The coefficients about the pivots."""
        if start is None:
            start = np.zeros(len(self.terms))
        information, gradient = self.derivatives(rows, start)
        self._refuse_collinear(information)
        first = start + inverse(information) @ gradient
        if self.event is None:
            return first
        sizes = np.sqrt(information.diagonal() / information[0, 0])
        fit = newton(
            partial(self.derivatives, rows),
            first,
            steps=_STEPS,
            tolerance=1e-18 * information[0, 0],
            solve=lambda information, _, gradient: inverse(information) @ gradient,
        )
        settled = bool(np.abs(fit.last_step * sizes).max() < _SETTLED)
        self._refuse_separated(self.derivatives(rows, fit.coefficients)[0], sizes, settled)
        return fit.coefficients

    def refit(self, start: Vector, rows: Rows) -> Vector:
        """For a replicate, which may lack the rows that a term needs."""
        try:
            return self.fit(rows, start)
        except ShiftkitError:
            return np.full(len(start), np.nan)

    def _refuse_collinear(self, information: Matrix) -> None:
        terms = self.terms
        sizes = np.sqrt(information.diagonal().clip(1e-300))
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


class Coefficients(Statistic):
    """A fitted model's coefficients, which move with the sums of its estimating equations."""

    def __init__(self, model: Model, rows: Rows) -> None:
        self._model = model
        self._fitted = model.fit(rows)
        self._information = model.derivatives(rows, self._fitted)[0]
        self.bases = np.eye(len(self._fitted) + 1, 1)
        self.base_of_figure = np.zeros(len(self._fitted), np.intp)
        self.refit = self._refitted

    def scores(self, block: Rows) -> Scores:
        return self._model.scores(self._fitted, block)

    def values(self, sums: Array) -> Vector:
        return self._model.unpivot @ self._fitted

    def derivatives(self, sums: Vector) -> Matrix:
        return np.vstack([np.zeros(len(self._fitted)), inverse(self._information) @ self._model.unpivot.T])

    def kind(self, sums: Sums) -> Kind:
        return "coefficient"

    def _refitted(self, rows: Rows) -> Vector:
        return self._model.unpivot @ self._model.refit(self._fitted, rows)


def inverse(information: Matrix) -> Matrix:
    """Whatever the terms' units."""
    sizes = np.outer(*[np.sqrt(information.diagonal().clip(1e-300))] * 2)
    return np.asarray(np.linalg.pinv(information / sizes, 1e-15, hermitian=True) / sizes)


def complete_rows(questions: Sequence[Question], block: Rows) -> Array:
    answers = ((each.read(block), each.levels) for each in questions)
    return np.asarray(np.all([~np.isnan(cells) if of is None else cells < len(of) for cells, of in answers], axis=0))
