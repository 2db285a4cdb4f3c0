"""Outputs from columns in which they were logged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix
from shiftkit.base.errors import ShiftkitError, collecting, flag, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.labels import infer_task, refuse_missing
from shiftkit.data.levels import UNKNOWN, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column, place
from shiftkit.data.tables import Table, per_row_columns
from shiftkit.evaluation.metrics import Outputs, metric_of
from shiftkit.evaluation.outputs.classes import Classes
from shiftkit.evaluation.outputs.scorer import AMOUNTS, CLASSES, PROBABILITIES, SCORES, SCORES_AND_CLASSES, Scorer
from shiftkit.problem.problem import copied_column

_BEYOND_CHANCE = 3  # Standard errors: scores that say nothing go so far the wrong way once in 740 times.
_ROUNDING = 1e-6  # Of a probability in single precision.


class Logged(Scorer):
    """One column of predictions, or of scores for the positive class; or one of probabilities for each class."""

    def __init__(
        self, given: Any, table: Table, labels: pd.Series, metrics: Sequence[Any], threshold: Any, positive: Any
    ) -> None:
        self.columns = [table.find(name) for name in logged_names(given, table)]
        if self.columns:
            logged = [table.column(name) for name in self.columns]
        else:
            logged = per_row_columns(given, table, "predictions")
            copied = _copied(logged, table)
            self.columns = copied if len(copied) == len(logged) else []

        needs = {metric_of(metric).needs for metric in metrics if metric is not None} - {None}
        classes = None
        if needs - {"amounts"} or (not needs and _are_classes(labels, logged)):
            classes = Classes.of(labels)
            # Columns that pandas merely numbered say nothing of the classes.
            has_names = len(logged) > 1 and not isinstance(getattr(given, "columns", None), pd.RangeIndex)
            if has_names and (named := classes.named_by([str(column.name) for column in logged])):
                classes, order = named
                logged = [logged[at] for at in order]
                self.columns = self.columns and [self.columns[at] for at in order]
        super().__init__(str(labels.name), classes, threshold, positive)

        self.gives = self._what_they_are(logged)
        self._must_be_probabilities = "probabilities" in needs or None in metrics
        self.source = self.judged(self._read(logged), labels)
        if "scores" in self.gives:
            self._warn_of_reversal(len(logged))

    def outputs(self, table: Table) -> Outputs | None:
        if self.columns and all(match_column(name, table.columns) for name in self.columns):
            return self._outputs(table)
        return None

    def _outputs(self, table: Table) -> Outputs:
        return self._read([table.column(name) for name in self.columns])

    def recipe(self) -> dict[str, Any]:
        if len(self.columns) == 1:
            return {"predictions": self.columns[0]}
        return {"predictions": self.columns or "(array)"}

    def _what_they_are(self, logged: list[pd.Series]) -> tuple[str, ...]:
        if self._classes is None:
            if len(logged) > 1:
                raise ShiftkitError(f'"{self.label}" holds amounts. Give one column of predictions.')
            return AMOUNTS
        n_classes = len(self._classes)
        if len(logged) not in (1, n_classes) or n_classes < 2:
            raise ShiftkitError(
                f'"{self.label}" has {n_classes} classes. Give one column of predictions, or one for each of two or '
                "more. If the model knows classes that these rows lack, name each column after its class."
            )

        may_be_classes = len(logged) == 1 and self.threshold is None
        if may_be_classes and (n_classes > 2 or self._names_classes(logged[0])):
            return CLASSES
        if kind_of(logged[0]) == "category":
            return CLASSES
        if len(logged) == 1 and n_classes > 2:
            raise ShiftkitError(
                f'"{self.label}" has {n_classes} classes. Give a column of probabilities for each, in sorted order.'
            )
        if all(np.nanmin(values) >= 0 and np.nanmax(values) <= 1 for values in map(to_numbers, logged)):
            return PROBABILITIES
        return SCORES if may_be_classes else SCORES_AND_CLASSES

    def _names_classes(self, column: pd.Series) -> bool:
        assert self._classes is not None
        rows, levels = factorize(column)
        return len(levels) <= len(self._classes) and UNKNOWN not in self._classes.positions(column)[rows >= 0]

    def _read(self, logged: list[pd.Series]) -> Outputs:
        if self.gives == CLASSES:
            assert self._classes is not None
            marks = self._classes.marks(logged[0])
            return Outputs(values=1.0 * marks, decisions=marks, positive=self.positive)

        values = np.column_stack([to_numbers(column, advice="") for column in logged])
        refuse_missing(logged[0], np.asarray(np.isnan(values).any(axis=1)), "prediction")
        if self.gives == AMOUNTS:
            return Outputs(values[:, 0])
        if self.gives == PROBABILITIES:
            self._check_probabilities(values, logged)
        if len(logged) == 1:
            values = np.c_[1 - values, values] if self.positive else np.c_[values, 1 - values]
        return self.decided(values)

    def _check_probabilities(self, values: Matrix, logged: list[pd.Series]) -> None:
        outside = (values < -_ROUNDING) | (values > 1 + _ROUNDING)
        if not outside.any():
            return
        at = int(outside.any(axis=0).argmax())
        fault = f'The scores "{logged[at].name}" were taken as probabilities, but some lie outside 0 to 1'
        if self._must_be_probabilities:
            raise ShiftkitError(f"{fault}, first at {place(logged[at], outside[:, at])}.")
        warn(f"{fault}. Check that all are on one scale.")

    def _warn_of_reversal(self, n_columns: int) -> None:
        """Scores that fall as their class gets likelier are most often those of another class."""
        assert self.classes is not None
        if n_columns == 1 and self.positive is not None:
            checked = [self.positive]
            advice = f"If they are for the other class, name it with {flag('positive')}."
        else:
            checked = list(range(len(self.classes)))
            advice = f"Give the columns in the order {listing(self.classes)}."
        for at in checked:
            scores = self.source.values[:, at]
            actual = self.source.truth[:, at]
            if not np.ptp(scores) or actual.all() or not actual.any():
                continue
            if np.corrcoef(scores, actual)[0, 1] * np.sqrt(len(actual)) < -_BEYOND_CHANCE:
                taken = f'The scores were taken to be for "{self.classes[at]}"'
                warn(f"{taken}, but are lower in the rows of that class. {advice}")
                return


def logged_names(predictions: Any, table: Table) -> list[str]:
    """The columns that hold them, if they were given by name."""
    if isinstance(predictions, str):
        return [predictions]
    are_names = isinstance(predictions, list | tuple) and all(isinstance(name, str) for name in predictions)
    return list(predictions) if are_names and len(predictions) != len(table) else []


def prediction_columns(predictions: Any, table: Table) -> list[str]:
    """The table's columns that hold them, whether they were given by name or as the columns themselves."""
    if predictions is None:
        return []
    if names := logged_names(predictions, table):
        return [table.find(name) for name in names]
    return _copied(per_row_columns(predictions, table, "predictions"), table)


def _copied(columns: Sequence[pd.Series], table: Table) -> list[str]:
    return [name for column in columns if (name := copied_column(column, table))]


def _are_classes(labels: pd.Series, logged: Sequence[pd.Series]) -> bool:
    """A few whole numbers, such as ratings, are amounts if their one prediction is no whole number."""
    with collecting(quiet=True) as doubts:
        are_classes = infer_task(labels, None) == "classification"
    if not doubts or len(logged) > 1:
        return are_classes
    if kind_of(logged[0]) == "number" and (np.nan_to_num(to_numbers(logged[0], advice="")) % 1).any():
        return False
    warn(f'The whole numbers of "{labels.name}" were taken as classes. For amounts, name a metric such as rmse.')
    return True
