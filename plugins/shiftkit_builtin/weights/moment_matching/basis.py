"""The functions of a row that a link is built from, when they are not the moment functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.plugin import Matrix, ShiftkitError, Vector, column_of, to_numbers


@dataclass
class Basis:
    """Terms such as `x1 + 2*x2 + x1*y^2`, or a function from a frame to a matrix."""

    given: str | Callable[[Any], Any]

    @property
    def terms(self) -> list[str]:
        return [term.strip() for term in self.given.split("+")] if isinstance(self.given, str) else []

    def __call__(self, frame: pd.DataFrame) -> Matrix:
        if isinstance(self.given, str):
            values = np.column_stack([self._product(term, frame) for term in self.terms])
        else:
            values = np.asarray(self.given(frame), dtype=np.float64).reshape(len(frame), -1)
        if not np.isfinite(values).all():
            raise ShiftkitError(
                f"The link's basis is missing or infinite in {(~np.isfinite(values)).any(axis=1).sum():,} rows. "
                "Fill in or remove them."
            )
        return values

    def _product(self, term: str, frame: pd.DataFrame) -> Vector:
        product = np.ones(len(frame))
        for factor in term.split("*"):
            match = re.fullmatch(r"([^^]+?)(?:\^([0-9]))?", factor.strip())
            if not match:
                raise ShiftkitError(f'Cannot read the basis "{self.given}". Write terms such as age+2*age^2+age*y.')
            constant = re.fullmatch(r"[0-9]+(\.[0-9]+)?", match[1])
            values = float(match[1]) if constant else to_numbers(column_of(frame, match[1]), "")
            product *= values ** int(match[2] or 1)
        return product
