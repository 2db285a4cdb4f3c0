"""The rows behind a classifier's metric that is 0 or 1, and so shows neither a variance nor which rows bear on it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shiftkit.base.arrays import Vector
from shiftkit.evaluation.estimation.means import ROUNDING, TargetMean
from shiftkit.evaluation.metrics import Outputs


def as_perfect(
    mean: TargetMean,
    score: Callable[[Outputs, Vector], Vector],
    rows: Outputs,
    shares: Vector,
    stands_for: Vector | float = 1.0,
) -> TargetMean:
    """With the effective size of the rows that could have spoilt it, as those predicted positive could a precision.

    Those are the rows that would with another label, or else with another prediction, whichever are fewer.
    """
    assert rows.decisions is not None
    other_labels = replace(rows, truth=np.roll(rows.truth, 1, axis=1))
    other_outputs = replace(rows, decisions=np.roll(rows.decisions, 1, axis=1), values=np.roll(rows.values, 1, axis=1))
    sizes = [mean.mean.effective_rows]
    for other in (other_labels, other_outputs):
        scores = score(rows.joined(other), np.pad(shares, (0, len(shares))))[len(shares) :]
        counting = shares * (np.abs(scores - mean.mean.value) > ROUNDING)
        if counting.any():
            sizes.append(counting.sum() ** 2 / (counting**2 / stands_for).sum())
    return replace(mean, mean=replace(mean.mean, effective_rows=min(sizes)))
