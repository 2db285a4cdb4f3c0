"""Odds that depend on a few shapes and products of two, added for as long as the evidence favours one more."""

from dataclasses import dataclass, replace

import numpy as np

from shiftkit.plugin import Matrix, Vector
from shiftkit_builtin.weights.stack.odds import Odds, Pool, derivatives
from shiftkit_builtin.weights.stack.screening import pair_scores
from shiftkit_builtin.weights.stack.shapes import BINS, Codes, Factor, Shapes

# Bounds on cost: revising takes time in the square of the terms.
_MOST_TERMS = 12
_REVISED_OFTEN = 4
_CLEAR_ROWS = 10_000  # From here a term's shape is clear at first sight, and revising it often gains nothing.
_PENALTY = 0.05  # A prior standard deviation of 4.5, which only keeps slopes finite.
Term = list[Factor]


def _columns(terms: list[Term], codes: Codes) -> Matrix:
    result = np.ones((len(codes.X), len(terms)), order="F")
    for at, term in enumerate(terms):
        for factor in term:
            result[:, at] *= factor(codes)
    return result


@dataclass
class Sparse:
    """A fitted model."""

    terms: list[Term]
    odds: Odds

    def __call__(self, codes: Codes) -> Vector:
        return self.odds(_columns(self.terms, codes))

    def refitted(self, codes: Codes, pool: Pool) -> "Sparse":
        """The same terms, with the slopes that suit these rows."""
        return Sparse(self.terms, self.odds.fitted(_columns(self.terms, codes), pool, _PENALTY))


class Search:
    """Forward selection, in which each shape is an average over its rivals."""

    def __init__(self, pool: Pool, shapes: Shapes, selected: bool) -> None:
        self.pool = pool
        self.shapes = shapes
        self.terms: list[Term] = []
        self.odds = Odds(np.empty(0), selected=selected)
        self._refit()

    def model(self) -> Sparse:
        for _ in range(_MOST_TERMS):
            if not self._add():
                break
            if len(self.terms) <= (_REVISED_OFTEN if len(self.pool.X) <= _CLEAR_ROWS else 2):
                self._revise()
        self._revise()
        return Sparse(self.terms, self.odds)

    def _refit(self) -> None:
        self.columns = _columns(self.terms, self.shapes.codes)
        self.odds = self.odds.fitted(self.columns, self.pool, _PENALTY, steps=4)
        log_ratio, self.steepness, self.own = self.odds.of_index(self.columns @ self.odds.slopes)
        self.residuals, self.curvature = derivatives(self.pool, log_ratio)

    def _factor(self, at: int, partner: Vector | None) -> tuple[Factor, float]:
        """The best shape for the term at this position, alone or times its partner."""
        moving = self.columns * self.steepness[:, None]
        others = [self.own[:, :2], np.delete(moving, slice(at, at + 1), axis=1)]
        pull = self.residuals
        if at < len(self.terms):
            pull = pull + self.curvature * moving[:, at] * self.odds.slopes[at]
        gate = self.steepness
        if partner is not None:
            gate = gate * partner / (partner.std() or 1.0)
            others.append(gate[:, None])
        factor, free, evidence = self.shapes.best(pull, self.curvature, gate, np.column_stack(others))
        if partner is None:
            return replace(factor, constant=-float(factor(self.shapes.codes).mean())), evidence
        return replace(factor, constant=float(free[-1])), evidence

    def _product(self, at: int, start: Vector) -> tuple[Term, float]:
        first, _ = self._factor(at, start)
        values = first(self.shapes.codes)
        second, evidence = self._factor(at, values)
        scale = values.std() or 1.0
        return [Factor(first.positions, [t / scale for t in first.tables], first.constant / scale), second], evidence

    def _likeliest_partner(self) -> Vector | None:
        """One of the two columns whose product has most to add, by a rough score, if any stands out."""
        best = 4 * np.log(len(self.shapes.codes))
        result = None
        for form in self.shapes.rough:
            scores = pair_scores(form, self.residuals * self.steepness, self.curvature * self.steepness**2).max(axis=1)
            if scores.max() > best:
                best = scores.max()
                result = form[:, scores.argmax()].astype(np.float64)
        return result

    def _add(self) -> bool:
        at = len(self.terms)
        factor, evidence = self._factor(at, None)
        term = [factor]
        partner = self._likeliest_partner()
        if partner is not None:
            product, support = self._product(at, partner)
            # The partner was picked from many, which its evidence does not allow for.
            support -= np.log(len(self.shapes.codes) * BINS) / 2 + 2
            if support > evidence:
                term = product
                evidence = support
        if evidence < 0:
            return False
        self.terms.append(term)
        self.odds = replace(self.odds, slopes=np.append(self.odds.slopes, 0.5))
        self._refit()
        return True

    def _revise(self) -> None:
        """Find each term again, given the others."""
        for at, term in enumerate(self.terms):
            codes = self.shapes.codes
            self.terms[at] = [self._factor(at, None)[0]] if len(term) == 1 else self._product(at, term[1](codes))[0]
            before = self.columns[:, at]
            after = _columns([self.terms[at]], codes)[:, 0]
            self.odds.slopes[at] *= (before @ after) / (after @ after + 1e-12)
            self._refit()
