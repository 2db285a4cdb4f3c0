"""Replicate weights that came with the rows, as those of public surveys do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector, random_positions
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.base.text import number
from shiftkit.data.labels import refuse_missing
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column
from shiftkit.data.tables import Table, as_table, per_row_columns

_SAMPLE_ROWS = 5_000  # They show how far replicates stray to a few percent.
_FEW_VALUES = 3  # Those of a jackknife of equal weights: none, the same, and more.
_SAME = 1e-12  # Rounding.
_DOUBTFUL = 1.6
"""A factor in a variance, and so a quarter in a standard error. It decides on a warning, and on no figure."""


def are_names(given: Any) -> bool:
    return isinstance(given, Sequence | pd.Index) and all(isinstance(each, str) for each in given)


def replicate_names(given: Any, table: Table) -> list[str]:
    """The columns that these names stand for, in which * and ? are any characters and one. None for an array."""
    if given is None or not are_names(given):
        return []
    patterns = [given] if isinstance(given, str) else given
    return list(dict.fromkeys(name for pattern in patterns for name in _like(pattern, table)))


def _like(pattern: str, table: Table) -> list[str]:
    if match_column(pattern, table.columns) or not {"*", "?"} & set(pattern):
        return [table.find(pattern)]
    form = re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE)
    names = [name for name in table.columns if form.fullmatch(name)]
    if not names:
        raise ShiftkitError(f'No column of {table.name} matches "{pattern}". It has {listing(table.columns)}.')
    return names


@dataclass(frozen=True)
class Shipped:
    table: Table
    unit: float
    """The mean of the whole sample's weights."""

    @classmethod
    def of(cls, given: Any, table: Table, sample_weight: Any, unit: float) -> "Shipped":
        """From the names of columns of the table, or from rows × replicates."""
        if sample_weight is None:
            raise ShiftkitError(
                f"Replicate weights need the weights of the whole sample too: give {flag('sample-weight')}."
            )
        if are_names(given):
            main = table.find(sample_weight) if isinstance(sample_weight, str) else None
            columns = _without_flags(table.only([name for name in replicate_names(given, table) if name != main]))
        else:
            columns = as_table(given, "the replicate weights")
            if len(columns) != len(table):
                raise ShiftkitError(
                    f"{table.name} has {len(table):,} rows, but the replicate weights {len(columns):,}."
                )
            if isinstance(given, pd.DataFrame):
                per_row_columns(given, table, "replicate_weights")  # It checks that the rows are the same.
        if len(columns.columns) < 2:
            raise ShiftkitError(f"Replicate weights take at least 2 columns, not {len(columns.columns)}.")
        return cls(columns, unit)

    def design(self, number: int) -> list[Vector]:
        name = self.table.columns[number]
        return [_matrix(self.table.only([name]).load(), [name])[:, 0] / self.unit]

    def of_frame(self, frame: pd.DataFrame) -> Matrix:
        """Rows × replicates, from some rows that have the columns."""
        return _matrix(frame, self.table.columns) / self.unit

    def scales(self, weights: Vector, given: Any) -> Vector:
        """Those given, or else the jackknife's or the bootstrap's, whichever the columns look like.

        Under any method, the scale times the sum of a row's squared relative changes is about 1.
        """
        count = len(self.table.columns)
        changes = self._relative_changes(weights)
        squares = float(np.mean(changes**2)) * count
        if not squares > _SAME:
            raise ShiftkitError("The replicate weights equal those of the whole sample, and so show no variance.")
        if given is not None:
            return _checked(given, count)
        # A row loses its weight in one replicate of a jackknife, and in many of a bootstrap.
        if squares < max(np.sqrt(count), 2.5) * np.mean(changes.min(axis=1) ** 2):
            method = "jackknife"
            scale = (count - 1) / count
        else:
            method = "bootstrap"
            scale = 1 / (count - 1)
        if not 1 / _DOUBTFUL < scale * squares < _DOUBTFUL:
            warn(
                f"The {counted(count, 'column')} of replicate weights got the {method}'s scale, {number(scale, 3)}; "
                f"their own spread suggests about {number(1 / squares, 2)}. Unless shiftkit wrote them, give the "
                f"scale that the survey's manual states with {flag('replicate-scale')}."
            )
        return np.full(count, scale)

    def _relative_changes(self, weights: Vector) -> Matrix:
        """Some rows × replicates: how far each is from the whole sample's weight."""
        positions = random_positions(len(weights), _SAMPLE_ROWS)
        replicates = self.of_frame(self.table.take(positions))
        weights = weights[positions]
        ratio = replicates.mean() / weights.mean()
        if not 1 / _DOUBTFUL < ratio < _DOUBTFUL:
            raise ShiftkitError(
                f"The replicate weights are {number(ratio, 3)} times the size of the whole sample's. If they are "
                "factors, multiply them by those weights first."
            )
        return np.asarray(replicates[weights > 0] / weights[weights > 0, None] - 1)


def _without_flags(columns: Table) -> Table:
    """A file may have a flag beside its replicates and named like them, as IPUMS has REPWTP beside REPWTP1."""
    if not columns.columns:
        return columns
    rows = _matrix(columns.take(random_positions(len(columns), _SAMPLE_ROWS)), columns.columns)
    is_constant = np.ptp(rows, axis=0) == 0
    is_binary = np.isin(rows, (0, 1)).all(axis=0)
    # A replicate of equal weights may look so too, but then it is of the others' size, and they are like it.
    sizes = rows.mean(axis=0)
    usual = np.median(sizes)
    is_odd = (sizes * _DOUBTFUL < usual) | (sizes > usual * _DOUBTFUL)
    others_vary = np.median([len(np.unique(column)) for column in rows.T]) > _FEW_VALUES
    is_flag = (is_constant | is_binary) & (is_odd | others_vary)
    flags = [name for name, flagged in zip(columns.columns, is_flag, strict=True) if flagged]
    if not flags:
        return columns
    warn(f"Left {listing(flags)} out of the replicate weights: unlike the others, it holds a flag and no weights.")
    return columns.only([name for name in columns.columns if name not in flags])


def _matrix(frame: pd.DataFrame, names: Sequence[str]) -> Matrix:
    """Negative weights are allowed: some surveys ship them."""
    columns = [to_numbers(frame[name], advice="") for name in names]
    for name, values in zip(names, columns, strict=True):
        refuse_missing(frame[name], np.isnan(values), "replicate weight")
    return np.column_stack(columns)


def _checked(given: Any, count: int) -> Vector:
    try:
        scales = np.broadcast_to(np.asarray(given, float), count)
    except (TypeError, ValueError):
        scales = np.zeros(count)
    if not (np.isfinite(scales).all() and scales.min() >= 0 and scales.any()):
        raise ShiftkitError(f"{flag('replicate-scale')} takes a number above 0, or one for each of {count} replicates.")
    return scales
