"""Columns rounded to few values, for learners that would sort them into bins anyway."""

import numpy as np

from shiftkit.base.arrays import Matrix, Vector


def rounded(X: Matrix, weights: Vector, most: int) -> Matrix:
    """Each column of more than `most` values, rounded to the nearest of `most` weighted quantiles.

    A tree cuts halfway between two values, which is where the rounding turns. So a model of the rounded rows takes
    new rows as they are. scikit-learn's own weighted binning costs about three times as much as its boosting.
    """
    X = np.array(X, order="F")
    for column in X.T:
        order = np.argsort(column)
        values = column[order]
        if np.count_nonzero(np.diff(values)) >= most:
            below = np.cumsum(weights[order])
            kept = np.unique(values[np.searchsorted(below, (np.arange(most) + 0.5) / most * below[-1])])
            # One value that holds nearly all the weight must not swallow the rest of the column.
            kept = kept if len(kept) > most - 2 else np.unique(np.r_[values[0], kept, values[-1]])
            ends = np.searchsorted(values, (kept[:-1] + kept[1:]) / 2, side="right")
            column[order] = np.repeat(kept, np.diff(ends, prepend=0, append=len(values)))
    return X
