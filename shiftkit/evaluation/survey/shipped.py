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
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, as_table

_SAMPLE_ROWS = 5_000  # They show how far replicates stray to a few percent.
_SAME = 1e-12  # Rounding.
_DOUBTFUL = 1.6
"""A factor in a variance. Fitting the weights anew, and a finite population, seldom explain as much."""


def are_names(given: Any) -> bool:
    return isinstance(given, Sequence | pd.Index) and all(isinstance(each, str) for each in given)


def replicate_table(given: Any, table: Table, sample_weight: Any) -> Table:
    """From names, in which * and ? stand for any characters and for one, or from rows × replicates."""
    if sample_weight is None:
        raise ShiftkitError(
            f"Replicate weights need the weights of the whole sample too: give {flag('sample-weight')}."
        )
    if are_names(given):
        main = table.find(sample_weight) if isinstance(sample_weight, str) else None
        names = [name for pattern in ([given] if isinstance(given, str) else given) for name in _like(pattern, table)]
        columns = table.only([name for name in dict.fromkeys(names) if name != main])
    else:
        columns = as_table(given, "the replicate weights")
        if len(columns) != len(table):
            raise ShiftkitError(f"{table.name} has {len(table):,} rows, but the replicate weights {len(columns):,}.")
    if len(columns.columns) < 2:
        raise ShiftkitError(f"Replicate weights take at least 2 columns, not {len(columns.columns)}.")
    return columns


def _like(pattern: str, table: Table) -> list[str]:
    if match_column(pattern, table.columns) or not {"*", "?"} & set(pattern):
        return [table.find(pattern)]
    form = re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE)
    if not (names := [name for name in table.columns if form.fullmatch(name)]):
        raise ShiftkitError(f'No column of {table.name} matches "{pattern}". It has {listing(table.columns)}.')
    return names


def _matrix(frame: pd.DataFrame, names: Sequence[str]) -> Matrix:
    """Negative weights are allowed: some surveys ship them."""
    columns = [to_numbers(frame[name], advice="") for name in names]
    for name, values in zip(names, columns, strict=True):
        refuse_missing(frame[name], np.isnan(values), "replicate weight")
    return np.column_stack(columns)


@dataclass(frozen=True)
class Shipped:
    table: Table
    unit: float
    """The mean of the whole sample's weights."""

    def design(self, number: int) -> list[Vector]:
        name = self.table.columns[number]
        return [_matrix(self.table.only([name]).load(), [name])[:, 0] / self.unit]

    def of_block(self, block: Rows) -> Matrix:
        """Rows × replicates, from a block that has the columns."""
        return _matrix(block.frame, self.table.columns) / self.unit

    def scales(self, weights: Vector, given: Any) -> Vector:
        """Those given, or else the jackknife's or the bootstrap's, whichever the columns look like.

        Under any method, the scale times the sum of a row's squared relative changes is about 1.
        """
        count, positions = len(self.table.columns), random_positions(len(weights), _SAMPLE_ROWS)
        replicates, weights = _matrix(self.table.take(positions), self.table.columns) / self.unit, weights[positions]
        if not 1 / _DOUBTFUL < (ratio := replicates.mean() / weights.mean()) < _DOUBTFUL:
            raise ShiftkitError(
                f"The replicate weights are {number(ratio, 3)} times the size of the whole sample's. If they are "
                "factors, multiply them by those weights first."
            )
        changes = replicates[weights > 0] / weights[weights > 0, None] - 1
        if not (squares := float(np.mean(changes**2)) * count) > _SAME:
            raise ShiftkitError("The replicate weights equal those of the whole sample, and so show no noise.")
        if given is not None:
            return _checked(given, count)
        # A row loses its weight in one replicate of a jackknife, and in many of a bootstrap.
        once = squares < max(np.sqrt(count), 2.5) * np.mean(changes.min(axis=1) ** 2)
        scale, method = ((count - 1) / count, "jackknife") if once else (1 / (count - 1), "bootstrap")
        if not 1 / _DOUBTFUL < scale * squares < _DOUBTFUL:
            warn(
                f"The {counted(count, 'column')} of replicate weights got the {method}'s scale, {number(scale, 3)}; "
                f"their own spread suggests about {number(1 / squares, 2)}. Unless shiftkit wrote them, give the "
                f"scale that the survey's manual states with {flag('replicate-scale')}."
            )
        return np.full(count, scale)


def _checked(given: Any, count: int) -> Vector:
    try:
        scales = np.broadcast_to(np.asarray(given, float), count)
    except (TypeError, ValueError):
        scales = np.zeros(count)
    if not (np.isfinite(scales).all() and scales.min() >= 0 and scales.any()):
        raise ShiftkitError(f"{flag('replicate-scale')} takes a number above 0, or one for each of {count} replicates.")
    return scales
