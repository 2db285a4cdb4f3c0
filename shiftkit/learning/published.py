"""What a model's predictions imply for published figures about the label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.base.text import number
from shiftkit.learning.predicted import Predicted
from shiftkit.moments.functions import MomentFunctions
from shiftkit.moments.terms import NumberTerm, ShareTerm

_ERRORS = 16
"""Quantiles of the errors that stand for their distribution."""
_DISCRETE = 50
"""A label of at most so many values is taken to have no others, so that figures may give their shares."""


@dataclass
class Published:
    """Figures that involve the label, and the values that it may take at a row."""

    functions: MomentFunctions
    label: str
    classes: Array | None
    errors: Vector
    """In regression, what is added to a prediction to make equally likely labels."""
    values: Vector | None
    step: float
    """A change of score that is large enough to measure a slope by."""

    @classmethod
    def of(cls, functions: MomentFunctions, label: str, classes: Array | None, source: Predicted) -> "Published":
        """In regression, means and totals are preferred: other figures also turn on how the errors are spread."""
        if classes is not None:
            return cls(functions, label, classes, np.zeros(1), None, 1.0)
        errors = source.errors[:, 0] - np.average(source.errors[:, 0], weights=source.weights)
        step = float(np.sqrt(np.average(errors**2, weights=source.weights))) / 2 or 1.0
        if linear := [term for term in functions.terms if _is_linear(term, label)]:
            return cls(functions.only(linear), label, None, np.zeros(1), None, step)
        levels, values = (np.arange(_ERRORS) + 0.5) / _ERRORS, np.unique(source.truth)
        errors = np.quantile(errors, levels, weights=source.weights, method="inverted_cdf")
        return cls(functions, label, None, errors, values if len(values) <= _DISCRETE else None, step)

    @property
    def is_exact(self) -> bool:
        """Whether the predictions alone settle what is expected."""
        return len(self.errors) == 1

    def misses(self, frame: pd.DataFrame, labels: Array | None = None) -> Matrix:
        """Each row's part in each figure's miss: 0 on average if it is met, and 0 where it does not apply."""
        if labels is not None:
            frame = frame.assign(**{self.label: labels})
        result = [np.nan_to_num(term.values(frame) - term.goal)[:, None] for term in self.functions.numbers]
        for term in self.functions.shares:
            codes, goals = term.codes(frame, strict=False)[:, None], np.array([each.value for each in term.figures])
            result.append((codes == np.arange(len(goals))) - goals * (codes >= 0))
        return np.hstack(result)

    def expected(self, rows: Predicted) -> tuple[Matrix, Array]:
        """The misses that the predictions imply (rows × figures), and their slopes (rows × figures × scores)."""
        if self.classes is None:
            low, middle, high = (self._around(rows.frame, rows.outputs + k * self.step) for k in (-1, 0, 1))
            return middle, ((high - low) / (2 * self.step))[:, :, None]
        each = self._by_class(rows, self.classes)
        probabilities = rows.outputs[:, None, :]
        mean = (each * probabilities).sum(axis=2)
        return mean, probabilities * (each - mean[:, :, None])

    def _by_class(self, rows: Predicted, classes: Array) -> Array:
        return np.stack([self.misses(rows.frame, np.full(len(rows), one)) for one in classes], axis=2)

    def refuse_impossible(self, rows: Predicted) -> None:
        """A figure that would be missed by 4 standard errors whichever class each row had."""
        if self.classes is None:
            return
        each = self._by_class(rows, self.classes)
        for best in (each.min(axis=2), -each.max(axis=2)):
            miss, variance = rows.mean(best)
            for at in np.flatnonzero(miss > 4 * np.sqrt(variance) + 1e-9):
                figure = self.functions.figures[at]
                raise ShiftkitError(
                    f'Cannot reach {number(figure.value)} for "{figure.subject}" ({figure.detail}) in the target\'s '
                    f"rows with the source's classes, which are {listing(self.classes)}. {figure.check}"
                )

    def said(self, at: int, rows: Predicted) -> str:
        """One figure beside what the predictions imply for it, in words."""
        figure = self.functions.figures[at]
        miss = float(rows.shares @ self.expected(rows)[0][:, at])
        implied = "more" if (miss > 0) != (figure.statistic == "quantile") else "less"
        if figure.statistic in ("mean", "share") and not figure.where:
            implied = number(figure.value + miss)
        given = f'"{figure.subject}" ({figure.detail}) is given as {number(figure.value)}'
        return f"{given}, and the predictions imply {implied}"

    def _around(self, frame: pd.DataFrame, predictions: Vector) -> Matrix:
        labels = predictions + self.errors[:, None]
        if self.values is not None:
            labels = self.values[np.searchsorted((self.values[:-1] + self.values[1:]) / 2, labels)]
        return np.asarray(sum(self.misses(frame, each) for each in labels) / len(labels))


def _is_linear(term: NumberTerm | ShareTerm, label: str) -> bool:
    conditions = [name for name, _, _ in term.subgroup.conditions]
    is_mean = isinstance(term, NumberTerm) and term.figure.statistic in ("mean", "total")
    return is_mean and term.columns == (label,) and label not in conditions
