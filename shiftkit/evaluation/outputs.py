"""A model's outputs for any rows: from the model itself, or from a column in which they were logged."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, blaming, collecting, flag, listing, suggestion, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.labels import classes_of, infer_task, read_label, refuse_missing
from shiftkit.data.levels import UNKNOWN, factorize, level_text, match_levels
from shiftkit.data.missing import blanked_table
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column, place
from shiftkit.data.rows import Rows
from shiftkit.data.sparse import is_packed, matrix_of
from shiftkit.data.tables import Table, is_dask_frame, per_row
from shiftkit.evaluation.metrics import METRICS, Metric, Outputs, metric_of
from shiftkit.learning.models import ShiftModel, fingerprint
from shiftkit.problem.problem import copied_column

_BEYOND_CHANCE = 3  # Standard errors.
_ROUNDING = 1e-6  # Of a probability in single precision.


class Scorer(ABC):
    """The model that is being judged."""

    classes: Array | None = None
    gives: tuple[str, ...] = ("values",)
    """What a metric may need of it."""
    columns: Sequence[str] = ()
    """Those that it reads, if they are known."""
    source: Outputs

    def __init__(self, label: str, threshold: float | None, positive: Any) -> None:
        self.label, self.threshold, self.positive = label, threshold, None
        if threshold is not None and np.isnan(threshold):
            raise ShiftkitError("The threshold must be a number, not nan.")
        if self.classes is None:
            if threshold is not None or positive is not None:
                raise ShiftkitError("A threshold and a positive class go with a classifier, and this predicts amounts.")
        elif positive is not None:
            self.positive = int(
                match_levels([level_text(positive)], list(map(level_text, self.classes)), merge=True)[0]
            )
            if self.positive == UNKNOWN:
                raise ShiftkitError(f'The positive class "{positive}" is none of {listing(self.classes)}.')
        elif len(self.classes) == 2:
            self.positive = 1
        elif threshold is not None:
            raise ShiftkitError(
                f"With over two classes, a threshold needs the class that it is for: {flag('positive')}."
            )

    @abstractmethod
    def outputs(self, table: Table) -> Outputs | None:
        """For other rows than the source's. None if they lack what it takes."""

    @abstractmethod
    def _outputs(self, table: Table) -> Outputs:
        """For rows that have what it takes."""

    def judge(self, table: Table) -> Outputs:
        """For further rows of the source, with their truth."""
        return self.judged(self._outputs(table), table.column(self.label))

    def recipe(self) -> dict[str, Any]:
        return {}

    def metric(self, given: Any) -> Metric:
        """The metric asked for, or else the usual one."""
        known = [name for name, metric in METRICS.items() if metric.needs in self.gives]
        metric = metric_of(known[0] if given is None else given)
        if metric.name not in known and metric.needs != "anything":
            hint = ""
            if "ranks" in self.gives and metric.needs == "probabilities":
                hint = "It takes probabilities, and these scores are not all between 0 and 1."
            elif self.gives == ("ranks",):
                hint = f"Scores that are no probabilities need a {flag('threshold')}."
            raise ShiftkitError(f'This model has no metric "{given}". {hint or suggestion(metric.name, known)}')
        return metric

    def judged(self, outputs: Outputs, labels: pd.Series) -> Outputs:
        """The outputs with their truth."""
        return replace(outputs, truth=read_label(labels, "regression") if self.classes is None else self.marks(labels))

    def marks(self, labels: pd.Series) -> Array:
        """0/1 columns that mark each row's class, however this file spells it."""
        assert self.classes is not None
        codes, seen = factorize(pd.Series(read_label(labels)))
        known = match_levels(seen, [level_text(each) for each in self.classes], merge=True)
        if strangers := [level for level, position in zip(seen, known, strict=False) if position == UNKNOWN]:
            message = f'The classes are {listing(self.classes)}, but "{labels.name}" has {listing(strangers)}.'
            if len(strangers) == len(seen):
                raise ShiftkitError(message)
            warn(f"{message} Those rows count as errors.")
        return np.asarray(known[codes][:, None] == np.arange(len(self.classes)))

    def decided(self, values: Array, decisions: Array | None = None) -> Outputs:
        """The positive class above a threshold; else the model's own decisions; else the likeliest class."""
        if self.threshold is not None or decisions is None:
            favoured = values.astype(np.float64)
            if self.threshold is not None:
                favoured[:, self.positive] = np.where(values[:, self.positive] > self.threshold, np.inf, -np.inf)
            decisions = favoured.argmax(axis=1)[:, None] == np.arange(values.shape[1])
        return Outputs(values, decisions, self.positive)


class FittedModel(Scorer):
    def __init__(
        self, model: Any, X: Any, table: Table, labels: pd.Series, threshold: float | None, positive: Any
    ) -> None:
        if not hasattr(model, "predict"):
            raise ShiftkitError("The model must be a fitted estimator, such as `fit` or `load` returns.")
        self.model, self.classes, self._order = model, getattr(model, "classes_", None), table.columns
        if self.classes is not None:
            self.gives = ("decisions",)
            if hasattr(model, "predict_proba"):
                self.gives = ("probabilities", "ranks", "decisions")
            elif hasattr(model, "decision_function") and len(self.classes) == 2:
                self.gives = ("ranks", "decisions")
        if threshold is not None and self.gives == ("decisions",):
            raise ShiftkitError("This model gives no probabilities to hold against a threshold.")
        super().__init__(str(labels.name), threshold, positive)
        self.columns = [str(name) for name in getattr(model, "feature_names_in_", ())]
        if isinstance(model, ShiftModel):
            encoder = model.inputs_.encoder
            self.columns = encoder.order if model.inputs_.form == "whole" else encoder.names
            if fingerprint(Rows(blanked_table(table, encoder.missing), encoder)) == model.fingerprint_:
                warn("The model was trained on these very rows, so its metric is too good. Use other rows.")
        as_given = not (self.columns or isinstance(X, Table) or is_dask_frame(X))
        self.source = self.judged(self._predict(X if as_given else self._inputs(table)), labels)

    def outputs(self, table: Table) -> Outputs | None:
        if not all(match_column(name, table.columns) for name in self.columns or self._order):
            return None
        try:
            return self._outputs(table)
        except ShiftkitError as error:
            warn(f"The model cannot score the rows of {table.name}, so only the source's scores are used. {error}")
            return None

    def _outputs(self, table: Table) -> Outputs:
        return self._predict(self._inputs(table))

    def _inputs(self, table: Table) -> Any:
        if isinstance(self.model, ShiftModel):
            return table
        names = list(self.columns or self._order)
        frame = table.load()[[table.find(name) for name in names]].set_axis(names, axis=1)
        if is_packed(frame.iloc[:, 0]):
            return matrix_of(frame.iloc[:, 0])
        return frame if self.columns else frame.to_numpy()

    def _predict(self, rows: Any) -> Outputs:
        model = self.model
        with blaming("The model"):
            if self.classes is None:
                return Outputs(np.ravel(model.predict(rows)).astype(np.float64))
            chances = np.asarray(model.predict_proba(rows)) if "probabilities" in self.gives else None
            if self.gives == ("ranks", "decisions"):
                chances = np.outer(model.decision_function(rows), [-1, 1])
            if chances is not None and isinstance(model, ShiftModel):
                return self.decided(chances)
            decisions = np.asarray(model.predict(rows))[:, None] == self.classes
        return self.decided(1.0 * decisions if chances is None else chances, decisions)


class Logged(Scorer):
    """One column of predictions, or of scores for the positive class; or one of probabilities for each class."""

    def __init__(
        self,
        given: Any,
        table: Table,
        labels: pd.Series,
        metrics: Sequence[Any],
        threshold: float | None,
        positive: Any,
    ) -> None:
        names = [copied_column(given, table)] if isinstance(given, pd.Series) else logged_names(given, table)
        self.columns = [table.find(name) for name in names if name]
        parts = self.columns or (list(np.asarray(given).T) if np.ndim(given) == 2 else [given])
        logged = [per_row(part, table, "predictions") for part in parts]
        needs = {metric_of(metric).needs for metric in metrics if metric is not None} - {"anything"}
        if needs - {"values"} or (not needs and _are_classes(labels, logged)):
            self.classes = classes_of(read_label(labels), str(labels.name))
            at = match_levels(list(map(level_text, self.classes)), self.columns, merge=False)[:-1]
            if len(at) == len(logged) and (at >= 0).all():  # Each column bears the name of its class.
                self.columns, logged = [self.columns[each] for each in at], [logged[each] for each in at]
        super().__init__(str(labels.name), threshold, positive)
        self.gives = self._kind(logged, self.label)
        self._takes_chances = "probabilities" in needs or None in metrics
        self.source = self.judged(self._read(logged), labels)
        if "ranks" in self.gives:
            self._warn_of_reversal(len(logged))

    def _warn_of_reversal(self, n_columns: int) -> None:
        """Scores that fall as their class gets likelier are most often those of another class."""
        assert self.classes is not None
        for at in range(len(self.classes)) if n_columns > 1 or self.positive is None else [self.positive]:
            scores, real = self.source.values[:, at], self.source.truth[:, at]
            if np.ptp(scores) and real.any() and np.corrcoef(scores, real)[0, 1] * len(real) ** 0.5 < -_BEYOND_CHANCE:
                advice = f"If they are for the other class, name it with {flag('positive')}."
                warn(
                    f'The scores were taken to be for "{self.classes[at]}", but are lower in the rows of that class. '
                    + (advice if n_columns == 1 else f"Give the columns in the order {listing(self.classes)}.")
                )
                return

    def outputs(self, table: Table) -> Outputs | None:
        logged = self.columns and all(match_column(name, table.columns) for name in self.columns)
        return self._outputs(table) if logged else None

    def _outputs(self, table: Table) -> Outputs:
        return self._read([table.column(name) for name in self.columns])

    def recipe(self) -> dict[str, Any]:
        return {"predictions": self.columns[0] if len(self.columns) == 1 else self.columns or "(array)"}

    def _kind(self, logged: list[pd.Series], label: str) -> tuple[str, ...]:
        count = 1 if self.classes is None else len(self.classes)
        if len(logged) not in (1, count) or (self.classes is not None and count < 2):
            raise ShiftkitError(
                f'"{label}" has {count} classes. Give one column of predictions, or one for each of two or more.'
            )
        if self.classes is None:
            return ("values",)
        if len(logged) == 1 and self.threshold is None:
            seen = factorize(logged[0])[1]
            if len(seen) <= count and UNKNOWN not in match_levels(
                seen, list(map(level_text, self.classes)), merge=True
            ):
                return ("decisions",)
        if kind_of(logged[0]) == "category" or (len(logged) == 1 and count > 2 and self.threshold is None):
            return ("decisions",)
        if len(logged) == 1 and count > 2:
            raise ShiftkitError(
                f'"{label}" has {count} classes. Give a column of probabilities for each, in their sorted order.'
            )
        if all(np.nanmin(x) >= 0 and np.nanmax(x) <= 1 for x in map(to_numbers, logged)):
            return "probabilities", "ranks", "decisions"
        return ("ranks",) if self.threshold is None and len(logged) == 1 else ("ranks", "decisions")

    def _read(self, logged: list[pd.Series]) -> Outputs:
        if self.gives == ("decisions",):
            marks = self.marks(logged[0])
            return Outputs(1.0 * marks, marks, self.positive)
        values = np.column_stack([to_numbers(column, advice="") for column in logged])
        refuse_missing(logged[0], np.asarray(np.isnan(values).any(axis=1)), "prediction")
        if self.classes is None:
            return Outputs(values[:, 0])
        if "probabilities" in self.gives and (stray := np.abs(values - 0.5) > 0.5 + _ROUNDING).any():
            column = logged[at := int(stray.any(axis=0).argmax())]
            fault = f'The scores "{column.name}" were taken as probabilities, but some lie outside 0 to 1'
            if self._takes_chances:
                raise ShiftkitError(f"{fault}, first at {place(column, stray[:, at])}.")
            warn(f"{fault}. Check that all are on one scale.")
        if len(logged) == 1:
            values = np.c_[1 - values, values] if self.positive else np.c_[values, 1 - values]
        return self.decided(values)


def _are_classes(labels: pd.Series, logged: Sequence[pd.Series]) -> bool:
    """A few whole numbers, such as ratings, are amounts if their one prediction is no whole number."""
    with collecting(quiet=True) as doubts:
        classes = infer_task(labels, None) == "classification"
    if not doubts or len(logged) > 1:
        return classes
    if kind_of(logged[0]) == "number" and (np.nan_to_num(to_numbers(logged[0], advice="")) % 1).any():
        return False
    warn(f'The whole numbers of "{labels.name}" were taken as classes. For amounts, name a metric such as rmse.')
    return True


def logged_names(predictions: Any, table: Table) -> list[str]:
    """The columns that hold them, if they were given by name."""
    if isinstance(predictions, str):
        return [predictions]
    named = isinstance(predictions, list | tuple) and all(isinstance(name, str) for name in predictions)
    return list(predictions) if named and len(predictions) != len(table) else []


def scorer_of(
    X: Any, table: Table, labels: pd.Series, metrics: Sequence[Any], model: Any, predictions: Any, **decision: Any
) -> Scorer:
    """From exactly one of a model and its logged predictions."""
    if (model is None) == (predictions is None):
        raise ShiftkitError(f"A metric needs a model: give either {flag('model')} or {flag('predictions')}.")
    if model is None:
        scorer: Scorer = Logged(predictions, table, labels, metrics, **decision)
    else:
        scorer = FittedModel(model, X, table, labels, **decision)
    if "probabilities" in scorer.gives and not 0 <= (scorer.threshold or 0) <= 1:
        warn(f"The threshold of {scorer.threshold:g} lies outside 0 to 1, though the scores are probabilities.")
    return scorer
