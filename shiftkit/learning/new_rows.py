"""Rows to predict, in any form that a user has them, as a table like the source's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.embeddings import Embedding
from shiftkit.data.encoding import Encoder
from shiftkit.data.frames import is_foreign_frame
from shiftkit.data.sparse import stored_like, width_of
from shiftkit.data.tables import MemoryTable, Table, as_table, is_dask_frame
from shiftkit.problem.preparation import Preparation

_NAME = "the new rows"


def has_names(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series | Table | Mapping) or is_foreign_frame(data) or is_dask_frame(data)


def new_table(X: Any, encoder: Encoder, source_columns: list[str], model_name: str) -> Table:
    """With codes blanked and levels recoded as the source's were."""
    X = _as_frame_if_records(X, encoder)
    is_named = has_names(X) and not isinstance(X, pd.Series)
    table = as_table(X, _NAME) if is_named else _in_source_order(X, source_columns, model_name)
    return Preparation.kept_in(encoder).table(table)


def _in_source_order(X: Any, source_columns: list[str], model_name: str) -> Table:
    """Rows without column names are taken to have the source's."""
    expected = width_of(source_columns)
    if expected > 1 or np.ndim(X) > 1:
        check_array(X, accept_sparse=["csr"], dtype=None, ensure_all_finite=False)
    table = as_table(stored_like(X, source_columns), _NAME)
    width = width_of(table.columns)
    if width != expected:
        raise ShiftkitError(
            f"X has {width} features, but {model_name} is expecting {expected} features as input: "
            f"{listing(source_columns)}."
        )
    if expected > 1 and table.columns != source_columns:
        warn(f"The new rows have no column names, and were taken to be {listing(source_columns)}.")
    return MemoryTable(table.load().set_axis(source_columns, axis=1), table.name)


def _as_frame_if_records(X: Any, encoder: Encoder) -> Any:
    """A dict of single values is one row, and a list of such dicts is rows. Anything else stays as it is."""
    records = X if isinstance(X, list) else [X]
    embeddings = {column.source for column in encoder.columns if isinstance(column.reader, Embedding)}
    if records and all(_is_record(record, embeddings) for record in records):
        return pd.DataFrame([dict(record) for record in records])
    return X


def _is_record(row: Any, embeddings: set[str]) -> bool:
    if not isinstance(row, Mapping) or hasattr(row, "shape"):  # SciPy's dok_array is a dict too.
        return False
    is_scalar = pd.api.types.is_scalar
    return all(is_scalar(value) or (name in embeddings and all(map(is_scalar, value))) for name, value in row.items())
