"""Rough scores that tell which columns, and which pairs of them, deserve a closer look."""

from collections.abc import Iterator

import numpy as np

from shiftkit.plugin import Array, Matrix, Vector
from shiftkit_builtin.weights.stack.odds import Pool, derivatives


def rough_forms(lines: Matrix) -> Iterator[Array]:
    """Centred columns: as they are, and as the side of the mean and of the median that a value is on."""
    for form in (lines, np.sign(lines - lines.mean(axis=0)), np.sign(lines - np.median(lines[::7], axis=0))):
        yield (form - form.mean(axis=0)).astype(np.float32)


def pair_scores(form: Array, residuals: Vector, curvature: Vector) -> Matrix:
    """The squared score statistic of each product of two columns."""
    squares = form**2
    variance = (squares.T * curvature.astype(form.dtype)) @ squares
    scores = ((form.T * residuals.astype(form.dtype)) @ form) ** 2 / (variance + 1)
    np.fill_diagonal(scores, 0)
    return np.asarray(scores)


def ranked(pool: Pool, most: int) -> Array:
    """At most so many columns, those likeliest to bear on the odds first."""
    residuals, curvature = derivatives(pool, np.zeros(len(pool.X)))

    def alone(form: Array) -> Vector:
        return np.asarray((residuals @ form) ** 2 / (curvature @ form**2 + 1))

    centred = pool.X - pool.X.mean(axis=0)
    columns = np.argsort(-alone(centred), kind="stable")[:most]
    centred = centred[:, columns]
    scores = [alone(np.abs(centred) - np.abs(centred).mean(axis=0))]
    for form in rough_forms(centred):
        scores += [alone(form), pair_scores(form, residuals, curvature).max(axis=1) - 2 * np.log(len(columns))]
    return np.asarray(columns[np.argsort(-np.max(scores, axis=0), kind="stable")])
