"""One made-up row through a loaded model, to show at once whether its parts fit together."""

from contextlib import suppress

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Matrix
from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.learning.models import ShiftModel
from shiftkit.learning.portable.checked import Damaged, require


def _average_row(encoder: Encoder) -> Matrix:
    width = sum(column.width for column in encoder.columns)
    require(width <= limits.ENCODED_COLUMNS, "the encoder has too many columns")
    return np.zeros((1, width))


def try_out(model: ShiftModel) -> None:
    """For built-in parts alone: another's may need real rows."""
    model.summary()
    require(model.inputs_.form == "scaled", "a built-in learner takes standardised numbers")
    require(model.n_jobs is None, "the number of jobs is no part of a file")
    with np.errstate(all="ignore"), collecting(quiet=True):
        try:
            result = model.combiner_.predict(_average_row(model.inputs_.encoder), np.ones(1))
        except ShiftkitError as error:
            raise Damaged(error.__cause__ or error) from error
        shape = (1,) if model.task == "regression" else (1, len(model.classes_))
        require(np.shape(result) == shape, "the predictions have the wrong shape")
        require(not np.isnan(result).any(), "the predictions are not numbers")
        if importance := model.importance_:
            rows = Rows(MemoryTable(pd.DataFrame(index=[0])), importance.encoder)
            rows.X = _average_row(importance.encoder)
            with suppress(ShiftkitError):  # Some estimators read a column that this row lacks.
                require(not np.isnan(importance.estimator.importance(rows)).any(), "importance is not a number")
