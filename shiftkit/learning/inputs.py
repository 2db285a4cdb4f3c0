"""The form in which a learner is given the features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from shiftkit.data.encoding import Encoder
from shiftkit.data.levels import MISSING, UNKNOWN
from shiftkit.data.readers import Levels
from shiftkit.data.rows import Rows


@dataclass
class Inputs:
    """A plugin gets standardised numbers. A user's own estimator gets what it would get by hand.

    That is the frame if it can take it, and otherwise unscaled numbers with categories and missing values encoded.
    """

    encoder: Encoder
    form: str
    """For a plugin, "scaled" or "categories". For a user's estimator, "unscaled", "frame", or "whole" for a frame
    with the columns that were left out too."""

    @property
    def is_for_plugin(self) -> bool:
        return self.form in ("scaled", "categories")

    @classmethod
    def for_estimator(cls, encoder: Encoder, estimator: Any) -> "Inputs":
        from sklearn.compose import ColumnTransformer
        from sklearn.preprocessing import FunctionTransformer

        parts = [estimator, *(part for part in estimator.get_params().values() if hasattr(part, "fit"))]
        names = [type(part).__name__ for part in parts]
        if any(column.source != column.name for column in encoder.columns):
            return cls(encoder, "unscaled")  # No frame stands for a wide sparse matrix.
        if any(isinstance(part, ColumnTransformer) for part in parts):
            return cls(encoder, "whole")
        encodes = any(name.endswith("Encoder") for name in names)
        encodes = encodes or isinstance(next(iter(parts[1:]), None), FunctionTransformer)
        fills = any(name.endswith("Imputer") for name in names) or _allows_missing(estimator)
        numeric = all(column.is_number for column in encoder.columns)
        complete = not any(column.missing for column in encoder.columns)
        return cls(encoder, "frame" if encodes or (numeric and (complete or fills)) else "unscaled")

    def of(self, rows: Rows) -> Any:
        if self.form in ("scaled", "unscaled"):
            return rows.matrix(scaled=self.form == "scaled")
        if self.form == "categories":
            return numbers_and_categories(rows)
        frame = self.encoder.typed(rows.frame, rows.cells)
        if self.form == "whole":
            for name in self.encoder.left_out:
                frame[name] = rows.column(name).reset_index(drop=True)
            return frame[self.encoder.order]
        return frame


def numbers_and_categories(rows: Rows) -> pd.DataFrame:
    """Standardised numbers without missing values, and each category as a Categorical of codes.

    Two codes follow those of the source's levels: for a missing value, and for any level that the source lacks.
    """
    result = {}
    for at, (column, cells) in enumerate(zip(rows.encoder.columns, rows.cells, strict=True)):
        name = f"{column.name} ({at})"  # A date or a text gives several columns of one name.
        if column.levels is not None:
            n_levels = len(column.levels)
            codes = np.select([cells == MISSING, cells == UNKNOWN], [n_levels, n_levels + 1], cells)
            result[name] = pd.Categorical.from_codes(codes, pd.RangeIndex(n_levels + 2))
        elif not isinstance(column.reader, Levels):  # That is a score of levels, which are given themselves.
            if at in rows.held_out:
                cells = np.where(np.isnan(rows.held_out[at]), cells, rows.held_out[at])
            result[name] = np.nan_to_num(column.standardised(cells))
            if column.missing:
                result[f"{name} is missing"] = np.isnan(cells).astype(np.float64)
    return pd.DataFrame(result, index=pd.RangeIndex(len(rows)))


def _allows_missing(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.allow_nan)
