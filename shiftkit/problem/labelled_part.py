"""For `AllRows`: a call's arguments for the whole table become those for its labelled rows, against all rows."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, listing
from shiftkit.data.missing import blanked_column, codes_for, read_codes
from shiftkit.data.places import match_column
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row, per_row_columns
from shiftkit.targets.all_rows import AllRows
from shiftkit.targets.labelled import is_blank
from shiftkit.targets.sample import Sample

_PER_ROW = ("y", "values", "sample_weight", "strata", "clusters", "fpc", "predictions", "replicate_weights", "where")
_LEAST_ANSWERED = 0.8  # Of the labelled rows. Below it, blanks are hardly the odd refusal. It decides on no figure.
_MEANT = (
    "The target's rows are the source's own, and only some have a label. So the labelled rows were weighed to stand "
    "for all: say so with --all-rows (AllRows in Python), with their probabilities of a label if you know them."
)


def for_labelled_rows(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that change, by name. None do unless the target is `AllRows`, or the user seems to mean it."""
    target = arguments.get("target")
    labels = _labels(arguments)
    if not labels or "X" not in arguments or not (isinstance(target, AllRows) or type(target) is Sample):
        return {}
    note = ""
    if not isinstance(target, AllRows):
        if "variables" in arguments or arguments.get("fpc") is not None or not _is_own_target(arguments["X"], target):
            return {}
        target = AllRows()
        note = _MEANT

    if arguments.get("fpc") is not None:
        raise ShiftkitError(
            f"{flag('fpc')} does not go with AllRows: it would take away the error that comes from labelling only some "
            f"rows. Leave it out, and give any design weights with {flag('sample-weight')}."
        )

    table = as_table(arguments["X"], "the source")
    labels, has_label = _labelled(labels, table, arguments.get("missing"))
    if note and (has_label.all() or not has_label.any()):
        return {}
    if not has_label.any():
        raise ShiftkitError(f"No row of {table.name} has a label.")
    if has_label.all() and target.selection is not None:
        raise ShiftkitError(
            f"Every row of {table.name} has a value, so none shows what the rows without a label are like. Name the "
            "label that some lack with --label (y= in Python), or leave out --all-rows (use Selection)."
        )
    positions = np.flatnonzero(has_label)

    rows = _without_labels(table, labels, has_label)
    design = {name: arguments.get(name) for name in ("strata", "clusters")}
    whole = target.of_table(rows, positions, note, weights=arguments.get("sample_weight"), **design)
    changed = {name: _part(arguments[name], table, positions, name) for name in _PER_ROW if name in arguments}
    X = arguments["X"]
    source = X.iloc[positions] if isinstance(X, pd.DataFrame) else MemoryTable(table.take(positions), table.name)
    return changed | {"X": source, "target": whole}


def _labels(arguments: Mapping[str, Any]) -> list[Any]:
    """What is blank in the rows that have no label. Without `y`, it is the outcome or the variables."""
    for name in ("y", "values"):
        if arguments.get(name) is not None:
            return [arguments[name]]
    variables = arguments.get("variables")
    return [variables] if isinstance(variables, str) else list(variables or ())


def _labelled(labels: Sequence[Any], table: Table, missing: Any) -> tuple[list[Any], Array]:
    """Those of the variables that have blanks, and the rows that have any of them."""
    answered = [_has_label(each, table, missing) for each in labels]
    partial = [(label, rows) for label, rows in zip(labels, answered, strict=True) if not rows.all()]
    if not partial:
        return list(labels), answered[0]
    has_label = np.any([rows for _, rows in partial], axis=0)
    scarce = [label for label, rows in partial if rows.sum() < _LEAST_ANSWERED * has_label.sum()]
    if scarce:
        raise ShiftkitError(
            f"The variables are blank in different rows: {listing(scarce)} in many that have another. Name the one "
            "that marks the labelled rows with --label (y= in Python)."
        )
    return [label for label, _ in partial], has_label


def _has_label(labels: Any, table: Table, missing: Any) -> Array:
    column = per_row(labels, table, "y")
    return ~is_blank(blanked_column(column, codes_for(str(column.name), read_codes(missing))))


def _is_own_target(X: Any, target: Any) -> bool:
    """Whether these are the same rows twice, with nothing else known of them."""
    if any(each is not None for each in (target.weights, target.counts, target.moments)):
        return False
    if not all(isinstance(each, pd.DataFrame | MemoryTable) for each in (X, target.rows)) or len(X) != len(target.rows):
        return False
    source = as_table(X, "the source").load()
    rows = as_table(target.rows, "the target").load()
    shared = [name for name in rows.columns if name in source.columns]
    return bool(shared) and all(source[name].array.equals(rows[name].array) for name in shared)


def _without_labels(table: Table, labels: Sequence[Any], has_label: Array) -> Table:
    """Nor has it other columns that only the labelled rows have, such as who labelled them."""
    given = [each if isinstance(each, str) else str(getattr(each, "name", "")) for each in labels]
    left_out = {match_column(name, table.columns) for name in given}
    if isinstance(table, MemoryTable) and not has_label.all():
        unlabelled = table.frame[~has_label]
        left_out |= {name for name in table.columns if _is_empty(unlabelled[name])}
    kept = [name for name in table.columns if name not in left_out]
    if not kept:
        raise ShiftkitError(f"The rows without {listing(given)} have nothing else to tell what they are like.")
    return table.only(kept)


def _is_empty(column: pd.Series) -> bool:
    first = column.iloc[:1]
    return bool(pd.api.types.is_scalar(first.iloc[0]) and is_blank(first)[0] and is_blank(column).all())


def cut_to(positions: Array, table: Table, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the arguments that have a value for every row of the table, for the rows at these positions."""
    given = {name: arguments[name] for name in _PER_ROW if isinstance(arguments.get(name), Sized)}
    return {name: _part(values, table, positions, name) for name, values in given.items() if len(values) == len(table)}


def _part(values: Any, table: Table, positions: Array, name: str) -> Any:
    """Of values that were given row by row. Names of columns hold for any rows."""
    if values is None or isinstance(values, str) or _are_names(values, table):
        return values
    if isinstance(values, pd.DataFrame):
        per_row_columns(values, table, name)  # It checks that the rows are the same.
        return values.iloc[positions]
    if np.ndim(values) == 2 and len(values) == len(table):
        return np.asarray(values)[positions]
    column = per_row(values, table, name).iloc[positions]
    return column if isinstance(values, pd.Series) else column.to_numpy()


def _are_names(values: Any, table: Table) -> bool:
    return isinstance(values, list | tuple) and len(values) != len(table) and all(isinstance(v, str) for v in values)
