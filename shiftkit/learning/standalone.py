"""A model's one fitted estimator, behind its encoding in scikit-learn's own transformers, to run without shiftkit."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.numbers import TRUTH_WORDS
from shiftkit.learning.inputs import Inputs


class NoEstimator(ShiftkitError, AttributeError):
    """It is an AttributeError too, so that `hasattr(model, "estimator_")` answers."""


def standalone(estimator: Any, inputs: Inputs) -> Any:
    """The estimator itself if it was given the user's columns, and otherwise a Pipeline that encodes them first."""
    encoder = inputs.encoder
    if type(estimator).__module__.startswith("shiftkit.learning.portable"):
        raise NoEstimator(
            "A model file holds a built-in learner as plain arrays, which need shiftkit. Take estimator_ before "
            "saving, or give a scikit-learn estimator as the learner."
        )
    if type(estimator).__module__.startswith(("shiftkit.", "shiftkit_builtin.")) or inputs.form == "categories":
        raise NoEstimator("This learner's estimator needs shiftkit. Give a scikit-learn estimator as the learner.")
    if encoder.missing or encoder.recode:
        raise NoEstimator(
            "This model replaces codes (missing= or recode=) before its estimator sees a row, which needs shiftkit. "
            "Replace them in the table instead, and fit again."
        )
    if inputs.form not in ("scaled", "unscaled"):
        return estimator
    if derived := [column.source for column in encoder.columns if column.reader]:
        raise NoEstimator(
            f"Only shiftkit can turn {listing(list(dict.fromkeys(derived)))} into this model's features. Give a "
            "Pipeline that encodes them as the learner."
        )
    from sklearn.pipeline import Pipeline

    return Pipeline([("encode", _transformer(encoder, scaled=inputs.form == "scaled")), ("model", estimator)])


def _transformer(encoder: Encoder, *, scaled: bool) -> Any:
    """A fitted ColumnTransformer that gives `encoder.matrix`, from columns that are spelt as the source's were."""
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import FunctionTransformer

    steps = []
    for column in encoder.columns:
        if column.levels is None:
            parts = [_number(column, scaled=scaled)]
        else:
            parts = [FunctionTransformer(pd.DataFrame.isin, kw_args={"values": each}) for each in _spellings(column)]
        if column.missing:
            parts.append(FunctionTransformer(pd.DataFrame.isna))
        steps += [(part, [column.name]) for part in parts]
    named = [(f"feature{at}", part, names) for at, (part, names) in enumerate(steps)]
    # No step learns anything, so one made-up row fits them.
    return ColumnTransformer(named).fit(pd.DataFrame(0.0, index=[0], columns=encoder.names))


def _number(column: Column, *, scaled: bool) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    steps: list[tuple[Any, dict[str, Any]]] = []
    if column.low >= 0 and column.high <= 1:  # It may have come as yes and no.
        steps.append((pd.DataFrame.astype, {"dtype": object}))
        for word, value in TRUTH_WORDS.items():
            is_word = partial(pd.DataFrame.isin, values=[word, word.title(), word.upper()])
            steps.append((pd.DataFrame.mask, {"cond": is_word, "other": value}))
    steps += [(pd.DataFrame.astype, {"dtype": np.float64}), (pd.DataFrame.fillna, {"value": column.mean})]
    if scaled:
        steps += [(pd.DataFrame.sub, {"other": column.mean}), (pd.DataFrame.truediv, {"other": column.scale})]
    return make_pipeline(*(FunctionTransformer(function, kw_args=options) for function, options in steps))


def _spellings(column: Column) -> list[list[Any]]:
    """For each 0/1 column of a category, the values that set it. A code may come as text or as a number."""
    levels = column.levels or []
    result: list[list[Any]] = [[] for _ in range(column.width - (column.missing > 0))]
    for level, place in zip(levels, column.places(np.arange(len(levels))), strict=True):
        result[place].append(level)
        if level in ("True", "False"):
            result[place].append(level == "True")
        with suppress(ValueError):
            if np.isfinite(float(level)):
                result[place].append(float(level))
    return result
