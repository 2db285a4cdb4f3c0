"""One made-up row through a loaded model, to show at once whether its parts fit together."""

from contextlib import suppress

import numpy as np

from shiftkit.base import limits
from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.data.embeddings import Embedding
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.readers import Entries, Reader
from shiftkit.data.rows import Rows
from shiftkit.data.sparse import width_of
from shiftkit.learning.composing import combined
from shiftkit.learning.models import ShiftModel
from shiftkit.learning.one_row import encoded_row
from shiftkit.learning.portable.checked import Damaged, require, require_array, require_finite


def _check_terms(column: Column, reader: Reader) -> None:
    """The trial row is not read from a table, and so does not meet these."""
    require(column.term in range(len(reader.terms)), "a column reads a term that does not exist")
    if column.score:
        require_finite(column.score.slopes, "slopes", len(reader.terms))
    if isinstance(reader, Embedding):
        require_finite(reader.centre, "means of an embedding", len(reader.terms))
    if isinstance(reader, Entries):
        require_array(reader.terms, "entries", "i", None)
        require(0 <= reader.terms.min() <= reader.terms.max() < width_of([reader.name]), "an entry does not exist")


def _usual_row(encoder: Encoder) -> Rows:
    """The mean of each number, and the first level of each category."""
    require(sum(column.width for column in encoder.columns) <= limits.ENCODED_COLUMNS, "there are too many columns")
    for column in encoder.columns:
        if column.reader:
            _check_terms(column, column.reader)
    cells = [column.mean if column.levels is None else 0 if column.levels else -1 for column in encoder.columns]
    return encoded_row(encoder, [np.array([cell]) for cell in cells])


def try_out(model: ShiftModel) -> None:
    """For built-in parts alone: another's may need real rows."""
    model.summary()
    require(model.inputs_.is_for_plugin, "a built-in learner takes standardised numbers")
    require(model.n_jobs is None, "the number of jobs is no part of a file")
    with np.errstate(all="ignore"), collecting(quiet=True):
        row = _usual_row(model.inputs_.encoder)
        try:
            outputs = combined(model.combiner_, model.inputs_.of(row), np.ones(1), getattr(model, "classes_", None))
        except ShiftkitError as error:
            raise Damaged(error.__cause__ or error) from error
        result = model.correction_(row.X, outputs) if model.correction_ else outputs
        if model.intervals_:
            result = model.intervals_.around(result, row, outputs, model.intervals_.limits(0.5))
        if importance := model.importance_:
            with suppress(ShiftkitError):  # Some estimators read a column that this row lacks.
                result = np.append(result, importance.estimator.importance(_usual_row(importance.encoder)))
        require(not np.isnan(result).any(), "it gives no number for an ordinary row")
