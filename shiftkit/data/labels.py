"""Labels: checked, typed, and the task that they imply."""

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.kinds import kind_of, kind_of_lists
from shiftkit.data.levels import level_key
from shiftkit.data.numbers import TRUTH_WORDS, as_text, is_numeric, parse_numbers, to_numbers
from shiftkit.data.places import place

TASKS = ("regression", "classification")
_MOST_INFERRED_CLASSES = 10  # A convention: the digits are classes.


def refuse_missing(column: pd.Series, missing: Array, noun: str) -> None:
    """Rows are never dropped behind the user's back."""
    if not missing.any():
        return
    advice = "Fill in or remove those rows."
    if noun == "label" and not missing.all():
        advice += " If the rows without one are the population too, use --all-rows (AllRows in Python)."
    raise ShiftkitError(
        f'The {noun} "{column.name}" is missing (NaN or empty) in {counted(int(missing.sum()), "row")}, '
        f"first at {place(column, missing)}. {advice}"
    )


def read_label(column: pd.Series, task: str | None = None) -> Array:
    """Labels as numbers, truth values or text, none missing. Typed labels keep their type."""
    if kind_of_lists(column.iloc[:1]):
        raise ShiftkitError(f'The label "{column.name}" holds lists. Give one value for each row.')
    if isinstance(column.dtype, pd.CategoricalDtype):
        refuse_missing(column, column.isna().to_numpy(), "label")
        column = column.astype(column.cat.categories.dtype)
    if is_numeric(column) or task == "regression" or _is_text_of_numbers(column):
        values = to_numbers(column, advice="")
        refuse_missing(column, np.isnan(values), "label")
        if is_numeric(column):
            return np.asarray(column.to_numpy(getattr(column.dtype, "numpy_dtype", None)))
        whole = (values % 1 == 0).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values
    text = as_text(column)
    refuse_missing(column, (text == "").to_numpy(), "label")
    if text.str.lower().isin(list(TRUTH_WORDS)).any() and kind_of(column) == "number":
        refuse_missing(column, np.isnan(parse_numbers(column)[0]), "label")
    return np.asarray(text.to_numpy(object))


def _is_text_of_numbers(column: pd.Series) -> bool:
    return kind_of(column) == "number" and not as_text(column).str.lower().isin(list(TRUTH_WORDS)).any()


def infer_task(column: pd.Series, task: str | None) -> str:
    """Text, truth values, two values or a few whole numbers are classes."""
    if task is not None:
        if task not in TASKS:
            raise ShiftkitError(f'The task must be "regression" or "classification", not "{task}".')
        return task
    y = read_label(column)
    if y.dtype.kind in "Ob" or isinstance(column.dtype, pd.CategoricalDtype):
        return "classification"
    distinct = np.unique(y)
    if (distinct % 1 != 0).any() or len(distinct) > max(2, min(_MOST_INFERRED_CLASSES, len(y) / 2)):
        return "regression"
    if len(distinct) > 2:
        warn(
            f'The label "{column.name}" has {len(distinct)} whole numbers, which were taken as classes. '
            f"If they are amounts, choose regression with {flag('task')}."
        )
    return "classification"


def classes_of(y: Array, name: str) -> Array:
    """The sorted classes among labels."""
    classes = np.sort(pd.unique(y))
    if len(classes) > limits.CLASSES or (y.dtype.kind == "f" and (classes % 1 != 0).any()):
        raise ShiftkitError(
            f'Unknown label type: "{name}" has {len(classes):,} distinct values and looks continuous, or like '
            f"an id. Classes are text or whole numbers, at most {limits.CLASSES:,}. Check {flag('task')}."
        )
    if len(y) * len(classes) > limits.ENCODED_CELLS:
        raise ShiftkitError(
            f'{len(y):,} rows of the {len(classes):,} classes of "{name}" exceed the limit of '
            f"{limits.ENCODED_CELLS:,} cells. Use fewer rows, or merge classes."
        )
    if y.dtype.kind == "O" and len({level_key(level) for level in classes}) < len(classes):
        warn(f'Some classes of "{name}" look alike, but were kept apart: {listing(classes)}.')
    return classes
