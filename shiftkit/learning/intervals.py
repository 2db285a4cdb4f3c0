"""Prediction intervals and sets, from the weighted quantiles of held-out errors.

Reference: Tibshirani, Barber, Candès and Ramdas (2019), Conformal prediction under covariate shift.
"""

import numbers
from dataclasses import dataclass

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.rows import Rows
from shiftkit.learning.basis import CONSTANT, LINES, Basis
from shiftkit.learning.predicted import Predicted

_TAILS = np.r_[0, np.geomspace(1e-4, 1, 200)]
"""The probabilities of a larger error for which its size is kept."""
_MARGIN = 0.75
"""Standard errors by which the share held is aimed above the level, so that few models fall far short of it."""
_MOST_LINES = 200  # This and the next two are bounds on cost.
_N_WAVES = 128
_FOLDS = 5
_PENALTIES = (1, 4, 16, 64, 1000)  # From a spread that follows a few dozen rows to a constant one.
_POOLED = 0.4
_FLOOR = 0.08
"""How far the two sides share one spread, and the part of the mean error that is added to each. Both steady the
spread. They were chosen by the interval score on real tables: benchmarks/learning_constants.py tries others."""
_SOURCE_ROWS = 100
_DOUBTED_ROWS = 10
"""How many labelled target rows the source counts for at most: if they agree with it, and if they do not.
A hundred rows may fail to show errors that are a third larger, so the source must not outvote them."""


@dataclass
class Spread:
    """How far the label is expected to lie below and above a prediction: a ridge regression of the errors."""

    basis: Basis
    coefficients: Matrix
    floor: float

    def __call__(self, X: Matrix, outputs: Vector) -> Matrix:
        return self._steadied(self.basis(X, outputs[:, None]) @ self.coefficients)

    def _steadied(self, sides: Matrix) -> Matrix:
        sides = sides.clip(0)
        return np.asarray(sides + _POOLED * (sides.mean(axis=1, keepdims=True) - sides) + self.floor)

    @classmethod
    def fit(cls, rows: Predicted, errors: Vector, seed: int) -> tuple["Spread", Matrix]:
        """Also gives each row's spread from a regression that did not see its cluster."""
        basis = Basis.of(rows.X, rows.outputs[:, None], _MOST_LINES, _N_WAVES, seed)
        functions = basis(rows.X, rows.outputs[:, None])
        sides = np.column_stack([-errors, errors]).clip(0)
        ridge = np.diag(np.select([basis.parts == CONSTANT, basis.parts == LINES], [1e-9, 4.0], 1.0))
        fold = deal_folds(len(rows), _FOLDS, seed, clusters=rows.sampling.clusters)
        gram = functions.T @ functions
        products = functions.T @ sides
        held_out = np.empty((len(_PENALTIES), *sides.shape))
        for held in (fold == number for number in np.unique(fold)):
            part = functions[held]
            others = gram - part.T @ part, products - part.T @ sides[held]
            held_out[:, held] = [part @ np.linalg.solve(others[0] + each * ridge, others[1]) for each in _PENALTIES]
        best = ((held_out - sides) ** 2).sum(axis=(1, 2)).argmin()
        floor = _FLOOR * float(np.abs(errors).mean()) or 1.0
        spread = cls(basis, np.linalg.solve(gram + _PENALTIES[best] * ridge, products), floor)
        return spread, spread._steadied(held_out[best])


@dataclass
class Intervals:
    """The quantiles of an error's size in the target. It holds nothing of any one row."""

    quantiles: Matrix
    """At each of _TAILS: a column for each side, in spreads; or one, of 1 − the probability given to the true class."""
    size: float
    """How many independent rows they rest on, in effect."""
    spread: Spread | None = None
    floor: float | None = None
    ceiling: float | None = None

    def limits(self, level: float) -> Vector:
        """The sizes of error that are exceeded with a probability of 1 − level in all."""
        if not (isinstance(level, numbers.Real) and 0 < level < 1):
            raise ShiftkitError(f"The level must lie between 0 and 1, such as 0.9 for 90%, not {level}.")
        tail = 1 - level
        n_sides = self.quantiles.shape[1]
        if tail * (self.size + 1) < n_sides:
            warn(
                f"The held-out rows count for {self.size:.0f}, too few to vouch for a level of {100 * level:g}%, "
                f"which needs {np.ceil(n_sides / tail):,.0f}. The share held may be lower."
            )
        tail -= max(_MARGIN * np.sqrt(level * tail / self.size), level / self.size)
        return np.array([np.interp(tail / n_sides, _TAILS, side) for side in self.quantiles.T])

    def around(self, centres: Array, rows: Rows, outputs: Array, limits: Vector) -> Array:
        """Intervals or sets. `outputs` are the combiner's predictions, and `centres` those after any correction."""
        if self.spread is None:
            # The likeliest class is always in, so that no set is empty.
            return np.asarray((1 - centres <= limits[0] + 1e-12) | (centres == centres.max(axis=1, keepdims=True)))
        ends = np.sort(centres[:, None] + self.spread(rows.X, outputs) * limits * [-1, 1], axis=1)
        return np.asarray(ends.clip(-np.inf if self.floor is None else self.floor, self.ceiling))


def fit_intervals(source: Predicted, centres: Array, labelled: tuple[Predicted, Array] | None, seed: int) -> Intervals:
    """From held-out source rows and any labelled target rows, each with the predictions that the errors are taken from.

    Weights that depend on the label need no other treatment: every held-out row has its label, and so its weight.
    """
    spread = None
    if centres.ndim == 1:
        spread, spreads = Spread.fit(source, source.truth - centres, seed)
        sizes = _sizes(source, centres, spreads)
    else:
        sizes = _sizes(source, centres, None)
    size = _independent_rows(source, sizes)
    shares = source.shares
    truth = source.truth
    if labelled:
        rows, centres = labelled
        own = _sizes(rows, centres, spread(rows.X, rows.outputs) if spread else None)
        own_size = _independent_rows(rows, own)
        counts = min(size, _SOURCE_ROWS)
        if _differ(sizes.max(axis=1), shares, size, own.max(axis=1), rows.weights, own_size):
            counts = min(size, _DOUBTED_ROWS)
            warn(
                "The model's errors on the labelled target rows are unlike those on the source, so the prediction "
                f"{'intervals' if spread else 'sets'} rest mostly on those {len(rows):,} rows."
            )
        shares = np.r_[counts * shares, own_size * rows.shares]
        size = (counts + own_size) ** 2 / (counts**2 / size + own_size)
        sizes = np.vstack([sizes, own])
        truth = np.concatenate([truth, rows.truth])
    quantiles = np.column_stack([_exceeded(side, shares, _TAILS) for side in sizes.T])
    return Intervals(quantiles, size, spread, *(_natural_ends(truth) if spread else ()))


def _sizes(rows: Predicted, centres: Array, spreads: Matrix | None) -> Matrix:
    if spreads is None:
        return np.asarray(1 - (centres * rows.truth).sum(axis=1, keepdims=True))
    return np.asarray((rows.truth - centres)[:, None] * [-1, 1] / spreads)


def _exceeded(values: Vector, weights: Vector, tails: Vector) -> Vector:
    return np.asarray(np.quantile(values, 1 - tails, weights=weights, method="inverted_cdf"))


def _independent_rows(rows: Predicted, sizes: Matrix) -> float:
    """The weights' effective size, or less if large errors come in clusters."""
    largest = sizes.max(axis=1, keepdims=True)
    return rows.size((largest > _exceeded(largest[:, 0], rows.weights, np.array([0.2]))).astype(np.float64))


def _differ(first: Vector, weights: Vector, size: float, second: Vector, own_weights: Vector, own_size: float) -> bool:
    """Kolmogorov and Smirnov's test at 1%, on a grid of quantiles."""
    marks = _exceeded(first, weights, np.linspace(0.02, 0.98, 49))
    below = (np.average(v[:, None] <= marks, axis=0, weights=w) for v, w in ((first, weights), (second, own_weights)))
    return bool(np.abs(np.subtract(*below)).max() > 1.63 * np.sqrt(1 / size + 1 / own_size))


def _natural_ends(labels: Vector) -> tuple[float | None, float | None]:
    """Ends at which labels pile up, as on a rating scale; or 0, if labels come near it and never pass it."""
    low, high = (
        float(end) if (labels == end).sum() >= max(5, len(labels) / 100) else None
        for end in (labels.min(), labels.max())
    )
    near_zero = len(labels) >= 100 and 0 <= labels.min() < labels.std() / 4
    return (0.0 if low is None and near_zero else low), high
