"""The form in which a learner is given the features."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils import get_tags

from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows


@dataclass
class Inputs:
    """A plugin gets standardised numbers. A user's own estimator gets what it would get by hand.

    That is the frame if it can take it, and otherwise unscaled numbers with categories and gaps encoded.
    """

    encoder: Encoder
    form: str
    """ "scaled", "unscaled", "frame", or "whole" for a frame with the columns that were left out too."""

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
        fills = any(name.endswith("Imputer") for name in names) or _allows_gaps(estimator)
        numeric = all(column.is_number for column in encoder.columns)
        complete = not any(column.missing for column in encoder.columns)
        return cls(encoder, "frame" if encodes or (numeric and (complete or fills)) else "unscaled")

    def of(self, rows: Rows) -> Any:
        if self.form in ("scaled", "unscaled"):
            return rows.matrix(scaled=self.form == "scaled")
        frame = self.encoder.typed(rows.frame, rows.cells)
        if self.form == "whole":
            for name in self.encoder.left_out:
                frame[name] = rows.column(name).reset_index(drop=True)
            return frame[self.encoder.order]
        return frame


def _allows_gaps(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.allow_nan)
