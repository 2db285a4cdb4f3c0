"""Rows with a model's predictions for them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector, effective_size
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.variance.design import variance_of_sum

MOST_ROWS = 20_000  # Of each kind. They fix a mean to within 1% of a row's spread.


@dataclass
class Predicted:
    """Rows that the model did not see: held-out ones of the source, or the target's. All have some weight."""

    frame: pd.DataFrame
    X: Matrix
    """The encoded features, whichever form the learner takes."""
    weights: Vector
    sampling: Sampling
    truth: Array
    """The label, or 0/1 columns for its class. NaN where it is not known."""
    outputs: Array

    @classmethod
    def of(cls, rows: Rows, weights: Vector, truth: Array, outputs: Array) -> "Predicted":
        # Strata and a finite population would only lower the variance, and do not carry over to a few of the rows.
        sampling = Sampling(len(rows), clusters=rows.sampling.clusters, counts=rows.sampling.counts)
        return cls(rows.frame, rows.X, weights, sampling, truth, outputs).take(weights > 0)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Array) -> "Predicted":
        arrays = {name: getattr(self, name)[which] for name in ("X", "weights", "truth", "outputs")}
        return replace(self, frame=self.frame.iloc[which], sampling=self.sampling.take(which), **arrays)

    def with_outputs(self, outputs: Array) -> "Predicted":
        return replace(self, outputs=outputs)

    @property
    def errors(self) -> Matrix:
        """One column, or one a class."""
        errors = self.truth - self.outputs
        return np.asarray(errors[:, None] if errors.ndim == 1 else errors)

    @property
    def is_labelled(self) -> Array:
        return np.asarray(~np.isnan(self.errors[:, 0]))

    @property
    def losses(self) -> Vector:
        return np.asarray((self.errors**2).sum(axis=1))

    @property
    def shares(self) -> Vector:
        return np.asarray(self.weights / self.weights.sum())

    def mean(self, values: Matrix) -> tuple[Vector, Vector]:
        """Each column's weighted mean, and its sampling variance."""
        mean = self.shares @ values
        return mean, variance_of_sum(self.sampling, self.shares[:, None] * (values - mean))

    def size(self, values: Matrix) -> float:
        """How many independent rows would tell as much about these values: fewer if they are alike within clusters."""
        size = effective_size(self.weights)
        if self.sampling.clusters is None:
            return size
        mean, variance = self.mean(values)
        spread = float((self.shares @ (values - mean) ** 2).sum())
        return min(size, max(spread / variance.sum(), 1.0)) if variance.sum() > 0 else size
