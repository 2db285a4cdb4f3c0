"""Made-up sources and targets whose shift is known."""

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector

ROWS = 500  # A mean is then known to a twentieth of its standard deviation.
SOURCE_SHARE = 0.3  # Of the class y = 1.
TARGET_SHARE = 0.7
_APART = 1.5  # x then tells the class in 93% of rows.


def two_classes(share: float, seed: int) -> pd.DataFrame:
    """Rows in which x all but tells the class y.

    A change of `share` is then a shift of the label and of the features at once, and so fair to estimators
    of either.
    """
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(ROWS) < share * ROWS).astype(int)
    x = rng.normal(_APART * (2 * y - 1), 1)
    return pd.DataFrame({"x": x, "noise": rng.normal(size=ROWS), "group": rng.choice(["a", "b"], ROWS), "y": y})


def mean_x(share: float) -> float:
    return _APART * (2 * share - 1)


def true_importance(rows: pd.DataFrame) -> Vector:
    """The target's density of x over the source's."""
    odds = np.exp(2 * _APART * rows["x"].to_numpy())
    return np.asarray((TARGET_SHARE * odds + 1 - TARGET_SHARE) / (SOURCE_SHARE * odds + 1 - SOURCE_SHARE))


def class_weights(rows: pd.DataFrame, share: float) -> Vector:
    """Weights under which this share of the rows has y = 1."""
    y = rows["y"].to_numpy()
    return np.asarray(np.where(y == 1, share / y.mean(), (1 - share) / (1 - y.mean())))


def curve(task: str, seed: int) -> pd.DataFrame:
    """Rows whose label bends with x, so that the best straight line depends on the importance, `given`."""
    rng = np.random.default_rng(seed)
    x, noise = rng.uniform(-1, 1, (2, ROWS // 2))
    y = 2 * x + 2 * x**2 + rng.normal(0, 0.2, len(x))
    given = np.exp(2 * x)
    label = y if task == "regression" else np.array(["low", "middle", "high"])[np.digitize(y, [0, 1.5])]
    return pd.DataFrame({"x": x, "noise": noise, "given": given / given.mean(), "y": label})
