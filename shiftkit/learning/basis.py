"""Smooth functions of a row and its prediction, from which small models of a model's errors are built."""

from dataclasses import dataclass

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector, random_positions

_FITTED_ROWS = 5000  # They fix a column's spread to about 1%.
_FARTHEST = 4.0
"""Standard deviations at which a column is cut off, so that no line is followed far beyond the rows."""
_FREQUENCY = 1.3
_SCORE_FREQUENCY = 0.8
"""Of the waves, per standard deviation of the row as a whole and of the prediction. They were chosen by trial:
benchmarks/learning_constants.py tries others."""
CONSTANT, SCORES, LINES, WAVES = range(4)


@dataclass
class Basis:
    """A constant, the prediction's scores, the features, and random waves of both. Each part has a variance near 1.

    A ridge regression on the waves approximates one with a Gaussian kernel, and keeps no row.

    Reference: Rahimi and Recht (2007), Random features for large-scale kernel machines.
    """

    centre: Vector
    scale: Vector
    axes: Matrix | None
    """The principal axes that stand in for the features, if those are too many."""
    score_centre: Vector
    score_scale: float
    frequencies: Matrix
    phases: Vector

    @classmethod
    def of(cls, X: Matrix, scores: Matrix, most_lines: int, n_waves: int, seed: int) -> "Basis":
        rows = random_positions(len(X), _FITTED_ROWS, seed)
        rng = np.random.default_rng(seed)
        X = X[rows]
        scores = scores[rows]
        spread = X.std(axis=0)
        scale = np.where(spread > 1e-9, spread, np.inf)
        axes = None
        most_lines = max(most_lines, 1)
        if X.shape[1] > most_lines:
            from sklearn.utils.extmath import randomized_svd

            # Unscaled, so that a rare level does not count for as much as a common one.
            axes = randomized_svd(X - X.mean(axis=0), most_lines, random_state=seed)[2].T
            scale = np.where(spread > 1e-9, np.sqrt(np.mean(spread**2)) or 1.0, np.inf)
        counts = [scores.shape[1], X.shape[1] if axes is None else axes.shape[1]]
        frequencies = (
            rng.normal(size=(sum(counts), n_waves)) * np.repeat([_SCORE_FREQUENCY, _FREQUENCY], counts)[:, None]
        )
        score_scale = float(np.sqrt(scores.var(axis=0).sum() / max(counts[0], 1))) or 1.0
        phases = rng.uniform(0, 2 * np.pi, n_waves)
        return cls(
            centre=X.mean(axis=0),
            scale=scale,
            axes=axes,
            score_centre=scores.mean(axis=0),
            score_scale=score_scale,
            frequencies=frequencies,
            phases=phases,
        )

    @property
    def parts(self) -> Array:
        """For each function, whether it is the CONSTANT or one of the SCORES, LINES or WAVES."""
        n_scores = len(self.score_centre)
        return np.repeat(range(4), [1, n_scores, len(self.frequencies) - n_scores, len(self.phases)])

    def __call__(self, X: Matrix, scores: Matrix) -> Matrix:
        lines = (X - self.centre) / self.scale
        if self.axes is None:
            lines = lines.clip(-_FARTHEST, _FARTHEST)
        else:
            farthest = _FARTHEST * np.sqrt(len(self.axes) / self.axes.shape[1])
            lines = (lines @ self.axes).clip(-farthest, farthest)
        steps = ((scores[:, : len(self.score_centre)] - self.score_centre) / self.score_scale).clip(
            -_FARTHEST, _FARTHEST
        )
        both = np.hstack([steps / np.sqrt(steps.shape[1]), lines / np.sqrt(X.shape[1])])
        waves = np.cos(both @ self.frequencies + self.phases) * np.sqrt(2 / max(len(self.phases), 1))
        return np.hstack([np.ones((len(X), 1)), both, waves])
