"""Three cheap models of a value from the features, whose errors differ: a forest, a plane and a smooth surface."""

from collections.abc import Callable

import numpy as np

from shiftkit.base.arrays import Matrix, Vector, random_positions

Predict = Callable[[Matrix], Vector]
Model = Callable[[Matrix, Vector, int], Predict]

_FAR = 5  # Standard deviations, beyond which a feature is drawn in so that a line does not run away.
_CENTRES = 120  # About as many as uLSIF takes.
_LINEAR_PART = 0.15  # Of the features beside the kernels: their spread is then about that of a kernel.


def forest(X: Matrix, y: Vector, seed: int) -> Predict:
    from sklearn.ensemble import ExtraTreesRegressor

    model = ExtraTreesRegressor(30, min_samples_split=20, max_features=0.5, random_state=seed).fit(X, y)
    return lambda new: np.asarray(model.predict(new))


def ridge(X: Matrix, y: Vector, seed: int) -> Predict:
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(np.logspace(-2, 5, 8)).fit(X.clip(-_FAR, _FAR), _winsorised(y))
    return lambda new: np.asarray(model.predict(new.clip(-_FAR, _FAR)))


def kernel_ridge(X: Matrix, y: Vector, seed: int) -> Predict:
    """On Gaussian kernels around some of the rows, as wide as the median distance."""
    centres = X[random_positions(len(X), _CENTRES, seed)].clip(-_FAR, _FAR)

    def squares(rows: Matrix) -> Matrix:
        return np.asarray((rows**2).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1))

    def basis(rows: Matrix) -> Matrix:
        rows = rows.clip(-_FAR, _FAR)
        return np.column_stack([_LINEAR_PART * rows, np.exp(-squares(rows) / width)])

    width = max(float(np.median(squares(centres))), 1.0)
    predict = ridge(basis(X), y, seed)
    return lambda new: predict(basis(new))


def _winsorised(y: Vector) -> Vector:
    """A few huge losses would set a line's slopes. The part that is drawn in vanishes as the rows grow."""
    tail = 0.6 / np.sqrt(len(y))  # 2.5% of 600 rows.
    drawn_in = y.clip(*np.quantile(y, [tail, 1 - tail])) if tail < 0.5 else y
    return drawn_in if np.ptp(drawn_in) else y
