"""Functions of a column whose means show its level, its shape, and its bearing on other columns."""

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.encoding import Column
from shiftkit.data.levels import MISSING, UNKNOWN

# Bounds on the number of tests: single values, deciles, common levels.
_CODES = 60
_BINS = 10
_LEVELS = 6


def is_missing(column: Column, cells: Array) -> Array:
    return np.asarray(np.isnan(cells) if column.levels is None else cells == MISSING)


def lines(column: Column, cells: Array) -> Matrix:
    """As in the table of balance: the number or each level, then a missing cell, then a level new to the source."""
    if column.levels is None:
        return np.array([(cells - column.mean) / column.scale, np.isnan(cells)]).T
    return np.asarray(np.r_[: len(column.levels), MISSING, UNKNOWN][:, None] == cells, np.float64).T


def shapes(values: Vector) -> tuple[Matrix, Matrix]:
    """Polynomials of the ranks up to the fourth (Neyman's smooth test), and which value or tenth a row is in.

    A column of two values has no shape beyond its mean.
    """
    known = ~np.isnan(values)
    _, position, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    below = (counts.cumsum() - counts / 2) / max(len(position), 1)
    smooth = np.polynomial.legendre.legvander(2 * below - 1, 4)[:, 1 : min(len(counts), 5)]
    # The outermost fiftieths stand apart, since a change in the tails hardly moves the ranks.
    cuts = np.r_[0.02, np.arange(1, _BINS) / _BINS, 0.98]
    bins = np.arange(len(counts)) if len(counts) <= _CODES else np.searchsorted(cuts, below)
    steps = bins[:, None] == np.unique(bins) if len(counts) > 2 else np.empty((len(counts), 0))
    result = np.full((len(values), smooth.shape[1] + steps.shape[1]), np.nan, order="F")
    result[known] = np.hstack([smooth, steps])[position]
    return result[:, : smooth.shape[1]], result[:, smooth.shape[1] :]


def common_levels(cells: Array) -> Matrix:
    """Whether a row has each of the commonest levels. Of two levels, one says it all."""
    levels, counts = np.unique(cells, return_counts=True)
    chosen = levels[np.argsort(-counts, kind="stable")][: _LEVELS if len(levels) > 2 else len(levels) - 1]
    return np.asarray(cells[:, None] == chosen, np.float64)


def centred(forms: Matrix, weights: Vector) -> Matrix:
    """With a weighted mean of 0, which missing cells take."""
    known = ~np.isnan(forms)
    means = (weights @ np.where(known, forms, 0)) / (weights @ known).clip(1e-300)
    return np.where(known, forms - means, 0)
