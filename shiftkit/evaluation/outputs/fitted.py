"""Outputs from the model itself."""

from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, blaming, warn
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sparse import is_packed, matrix_of
from shiftkit.data.tables import Table, is_dask_frame
from shiftkit.evaluation.metrics import Outputs
from shiftkit.evaluation.outputs.classes import Classes
from shiftkit.evaluation.outputs.scorer import AMOUNTS, CLASSES, PROBABILITIES, SCORES_AND_CLASSES, Scorer
from shiftkit.learning.models import ShiftModel, fingerprint
from shiftkit.problem.preparation import Preparation
from shiftkit.problem.recoding import warn_of_recoded_inputs


class FittedModel(Scorer):
    """One of shiftkit's models, or any estimator in scikit-learn's manner."""

    def __init__(self, model: Any, X: Any, table: Table, labels: pd.Series, threshold: Any, positive: Any) -> None:
        if not hasattr(model, "predict"):
            raise ShiftkitError("The model must be a fitted estimator, such as `fit` or `load` returns.")
        self.model = model
        self.gives = _what_it_gives(model)
        if threshold is not None and self.gives == CLASSES:
            raise ShiftkitError("This model gives no probabilities to hold against a threshold.")
        classes = None if self.gives == AMOUNTS else Classes.of(labels, np.asarray(model.classes_))
        super().__init__(str(labels.name), classes, threshold, positive)

        self.columns = _columns_read(model)
        self._input_columns = list(self.columns or table.columns)
        _warn_if_trained_on(model, table)
        own_recode = model.inputs_.encoder.recode if isinstance(model, ShiftModel) else None
        warn_of_recoded_inputs(table, self._input_columns, own_recode)
        takes_it_as_given = not (self.columns or isinstance(X, Table) or is_dask_frame(X))
        outputs = self._predict(X) if takes_it_as_given else self._outputs(table)
        self.source = self.judged(outputs, labels)

    def outputs(self, table: Table) -> Outputs | None:
        if not all(match_column(name, table.columns) for name in self._input_columns):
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
        found = [table.find(name) for name in self._input_columns]
        frame = table.load()[found].set_axis(self._input_columns, axis=1)
        if is_packed(frame.iloc[:, 0]):
            return matrix_of(frame.iloc[:, 0])
        return frame if self.columns else frame.to_numpy()

    def _predict(self, rows: Any) -> Outputs:
        with blaming("The model"):
            if self.classes is None:
                return Outputs(np.ravel(self.model.predict(rows)).astype(np.float64))
            scores = self._scores(rows)
            if scores is not None and isinstance(self.model, ShiftModel):
                return self.decided(scores)  # It predicts its likeliest class, so a second pass is spared.
            decisions = np.asarray(self.model.predict(rows))[:, None] == self.classes
        return self.decided(1.0 * decisions if scores is None else scores, decisions)

    def _scores(self, rows: Any) -> Array | None:
        if self.gives == PROBABILITIES:
            return np.asarray(self.model.predict_proba(rows))
        if self.gives == SCORES_AND_CLASSES:
            return np.outer(self.model.decision_function(rows), [-1, 1])
        return None


def _what_it_gives(model: Any) -> tuple[str, ...]:
    classes = getattr(model, "classes_", None)
    if classes is None:
        return AMOUNTS
    if hasattr(model, "predict_proba"):
        return PROBABILITIES
    if hasattr(model, "decision_function") and len(classes) == 2:
        return SCORES_AND_CLASSES
    return CLASSES


def _columns_read(model: Any) -> list[str]:
    if not isinstance(model, ShiftModel):
        return [str(name) for name in getattr(model, "feature_names_in_", ())]
    encoder = model.inputs_.encoder
    return list(encoder.order if model.inputs_.form == "whole" else encoder.names)


def _warn_if_trained_on(model: Any, table: Table) -> None:
    if isinstance(model, ShiftModel):
        encoder = model.inputs_.encoder
        if fingerprint(Rows(Preparation.kept_in(encoder).table(table), encoder)) == model.fingerprint_:
            warn("The model was trained on these very rows, so its metric is too good. Use other rows.")
