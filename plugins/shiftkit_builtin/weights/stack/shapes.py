"""Simple shapes in one column (lines, bends, ramps and steps), and their average under the evidence."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from shiftkit.plugin import Array, Matrix, Vector
from shiftkit_builtin.weights.stack.screening import rough_forms

BINS = 256  # As in histogram boosting.
_KNOTS = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)  # Evenly spaced quantiles, short of the tails.
_EFFECT = 0.7
"""The size of a likely effect: what one standard deviation of a shape adds to the index."""


@dataclass
class Bins:
    """Where each column is cut."""

    edges: list[Vector]

    @classmethod
    def of(cls, X: Matrix) -> "Bins":
        edges = []
        for column in X.T:
            values = np.sort(column)
            marks = np.unique(values)
            if len(marks) > BINS:
                marks = np.unique(values[np.linspace(0, len(values) - 1, BINS).astype(int)])
            edges.append((marks[:-1] + marks[1:]) / 2)
        return cls(edges)


class Codes(dict[int, Array]):
    """The bin of each row, for each column that is asked for."""

    def __init__(self, X: Matrix, bins: Bins) -> None:
        self.X = X
        self.bins = bins

    def __missing__(self, column: int) -> Array:
        return self.setdefault(column, np.searchsorted(self.bins.edges[column], self.X[:, column]))


@dataclass
class Factor:
    """A sum of functions of single columns, as a table of values by bin for each."""

    positions: list[int]
    tables: list[Vector]
    constant: float = 0.0

    def __call__(self, codes: Codes) -> Vector:
        return np.asarray(self.constant + sum(t[codes[at]] for at, t in zip(self.positions, self.tables, strict=True)))


def _curves(values: Vector, shares: Vector) -> tuple[Matrix, Vector]:
    """Curves over one column's bins, and their prior probabilities. The rest of the probability goes to steps."""
    below = shares.cumsum() - shares / 2
    knots = np.interp(_KNOTS, below, values)
    mean = shares @ values
    spread = np.sqrt(shares @ (values - mean) ** 2)
    line = values.clip(mean - 3.5 * spread, mean + 3.5 * spread)
    families = (
        (0.35, [line]),
        (0.05, [below]),
        (0.1, [side(line, knot) for knot in knots[1:-1] for side in (np.minimum, np.maximum)]),
        (0.15, [values.clip(low, high) for low, high in combinations(knots, 2)]),
        (0.1, [shape(line - knot) for knot in (mean, *knots[2:-2]) for shape in (np.abs, np.square)]),
    )
    curves = np.array([curve for _, family in families for curve in family])
    return curves - (curves @ shares)[:, None], np.array([p / len(family) for p, family in families for _ in family])


class Shapes:
    """Every shape in every binned column, for one set of rows."""

    def __init__(self, X: Matrix, bins: Bins) -> None:
        n_rows, width = X.shape
        self.codes = Codes(X, bins)
        codes = np.array([self.codes[at] for at in range(width)])
        places = (codes + BINS * np.arange(width)[:, None]).T.ravel()
        starts = width * np.arange(n_rows + 1)
        self._by_bin = sparse.csr_array((np.ones(len(places)), places, starts), shape=(n_rows, width * BINS)).T
        counts = self._totals(np.ones((n_rows, 1)))[:, :, 0]
        made = []
        for at, count in enumerate(counts):
            seen = np.flatnonzero(count)
            sums = np.bincount(self.codes[at], X[:, at], BINS)
            made.append(_curves(np.interp(np.arange(BINS), seen, sums[seen] / count[seen]), count / n_rows))
        self._curves = np.array([curves for curves, _ in made])
        self._squares = self._curves**2
        self.rough = list(rough_forms(X))
        below = counts.cumsum(axis=1) / n_rows
        variance = np.c_[(self._squares @ counts[:, :, None])[:, :, 0] / n_rows, below * (1 - below)]
        cuts = (counts > 0) & (below < 1 - 1e-9)
        probabilities = np.c_[
            [probabilities for _, probabilities in made], 0.25 * cuts / cuts.sum(axis=1, keepdims=True).clip(1)
        ]
        self._usable = (variance > 1e-9) & (probabilities > 0)
        self._log_prior = np.log(probabilities[self._usable] / width)
        # A rare level or a far tail is unlikely to have an effect of many times the usual.
        floor = np.c_[0.05 * np.ptp(self._curves, axis=2) ** 2 / 4, np.full(cuts.shape, 0.05)]
        self._precision = np.maximum(variance, floor)[self._usable] / _EFFECT**2

    def _totals(self, values: Matrix) -> Array:
        return np.asarray(self._by_bin @ values).reshape(len(self.codes), BINS, -1)

    def _products(self, totals: Array, curves: Array) -> Array:
        return np.asarray(np.concatenate([curves @ totals, totals.cumsum(axis=1)], axis=1)[self._usable])

    def best(self, pull: Vector, curvature: Vector, gate: Vector, others: Matrix) -> tuple[Factor, Vector, float]:
        """The posterior mean of one shape times `gate`, given a free fit on `others`; that fit; and the log evidence.

        The log-likelihood is taken to be pull·f − ½ curvature·f² in the fitted values f.
        """
        weighted = others * curvature[:, None]
        gram = weighted.T @ others
        whitening = np.linalg.inv(np.linalg.cholesky(gram + np.diag(1e-8 * gram.diagonal() + 1e-9))).T
        basis = weighted @ whitening
        residuals = pull - basis @ ((pull @ others) @ whitening)
        totals = self._totals(np.column_stack([curvature * gate, residuals, basis]) * gate[:, None])
        products = self._products(totals[:, :, 1:], self._curves)
        information = self._products(totals[:, :, :1], self._squares)[:, 0] - (products[:, 1:] ** 2).sum(axis=1)
        precision = information.clip(0) + self._precision
        sizes = products[:, 0] / precision
        logs = self._log_prior + (np.log(self._precision / precision) + sizes * products[:, 0]) / 2
        evidence = float(logsumexp(logs)) if len(logs) else -np.inf
        probabilities, mixture = np.zeros((2, *self._usable.shape))
        probabilities[self._usable] = np.exp(logs - evidence)
        mixture[self._usable] = probabilities[self._usable] * sizes
        positions = np.flatnonzero(probabilities.sum(axis=1) >= 0.02 * probabilities.sum(axis=1).max()).tolist()
        steps = mixture[:, : -BINS - 1 : -1].cumsum(axis=1)[:, ::-1]
        factor = Factor(positions, [mixture[at, :-BINS] @ self._curves[at] + steps[at] for at in positions])
        rest = (pull - curvature * gate * factor(self.codes)) @ others
        return factor, whitening @ (rest @ whitening), evidence
