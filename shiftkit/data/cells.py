"""A table of cells with counts, and the same as rows that any weight estimator can read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.numbers import is_numeric, to_weights
from shiftkit.data.places import origin_of, place
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table, per_row
from shiftkit.data.text import as_text

EXACT = 1e9
"""What the `counts` of the rows' Sampling add up to: so many people that they have no sampling error."""
_COPIES = 20_000
"""As many rows as the default weights are fitted on."""
_MOST_ROWS = 500_000  # A bound on memory, for cells times patterns of missing values.
_ROUNDING = 0.03  # As far as published shares may miss their total.
_SPARSEST = 10
"""A published table lists at least one in so many of the combinations of its levels; distinct sampled rows do not."""

Patterns = Mapping[tuple[str, ...], float]
"""Sets of columns that are missing together, each with its share of the rows."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A table with a row for each combination of levels. It is exact, whatever its counts add up to."""

    table: MemoryTable
    """The cells as the file has them, without the counts."""
    counts: Vector
    """One for each cell. It may be 0."""
    population: float | None
    """The sum of the counts, or None if they are shares or relative sizes."""
    always_known: tuple[str, ...] = ()
    """Features that have a value in every cell, and that some source rows lack."""

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def read(cls, table: Table, counts: Any) -> "Cells":
        """From a table, and the name of its column of counts or one count a row."""
        column = per_row(counts, table, "counts")
        values = with_thousands(column, to_weights(column, "counts"))
        if not values.any():
            raise ShiftkitError(f'The counts "{column.name}" are all zero.')
        if isinstance(counts, str):
            table = table.only([name for name in table.columns if name != table.find(counts)])
        return cls(table=MemoryTable(table.load(), table.name), counts=values, population=population_of(values))

    def as_rows(self, missing: Patterns | None = None) -> tuple[MemoryTable, Sampling]:
        """Each cell repeated in proportion to its count, with weights for the rounding.

        The rows lack values at the rates in `missing`, alike in every cell. A source that lacks them as often then
        does not differ from the target for that reason.
        """
        shares = self.counts / self.counts.sum()
        n_filled = np.count_nonzero(shares)
        commonest = sorted((missing or {}).items(), key=lambda pattern: -pattern[1])[: _MOST_ROWS // n_filled]
        rates = {(): 1 - sum(rate for _, rate in commonest), **dict(commonest)}
        spare_rows = max(_COPIES - n_filled * len(rates), 0)

        frames = []
        weights = []
        for names, rate in rates.items():
            if rate < 1e-12:
                continue
            # Rounded first, so that counts and their multiples give the same copies.
            copies = np.floor((shares * rate * spare_rows).round(6)).clip(1).astype(int) * (shares > 0)
            positions = np.repeat(np.arange(len(shares)), copies)
            frames.append(_without_values(self.table.frame.take(positions), names))
            weights.append(rate * shares[positions] / copies[positions])

        frame = self.table.origin.mark(pd.concat(frames))
        row_shares = np.concatenate(weights)
        sampling = Sampling(
            len(frame),
            weights=row_shares * len(frame),
            counts=row_shares * EXACT,
            scale=(self.population or EXACT) / len(frame),
        )
        return MemoryTable(frame, self.table.name), sampling


def _without_values(frame: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    everywhere = np.ones(len(frame), dtype=bool)
    result = frame.copy(deep=False)
    for name in names:
        column = frame[name].astype("boolean") if frame[name].dtype == bool else frame[name]
        result[name] = column.mask(everywhere)
    return result


def population_of(counts: Vector) -> float | None:
    """Whole numbers count people. So do fractions, unless they add up to 1 or 100 or have a mean of 1."""
    total = float(counts.sum())
    are_whole = not (counts % 1).any()
    if not are_whole and any(math.isclose(total, whole, rel_tol=_ROUNDING) for whole in (1, 100, len(counts))):
        return None
    return total


def with_thousands(written: pd.Series, values: Vector) -> Vector:
    """Counts as they are meant, with a warning, where a point before three digits may separate thousands.

    `values` are the cells of `written` as numbers. A program that writes 1.200 for a fraction does not write 950
    without decimals, nor does a population of 950 stand beside one of 1.234.
    """
    if is_numeric(written) or origin_of(written).decimal:
        return values
    text = as_text(written)
    dotted = text.str.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}").to_numpy(bool) & (values < 1000)
    plain = text.str.fullmatch(r"[0-9]{1,3}|[-–—]").to_numpy(bool)
    if not dotted.any() or not (dotted | plain).all() or _adds_up_as_shares(values):
        return values

    example = text[dotted].iloc[0]
    where = place(written, dotted)
    keeps_zeros = text[dotted].str.endswith("0").any()
    if values[plain].max(initial=0) >= (1 if keeps_zeros else 100):
        warn(
            f'Took the count "{example}" at {where} for {example.replace(".", "")}. If the point marks decimals, '
            "say so with --decimal . (decimal= in Python)."
        )
        return np.where(dotted, (values * 1000).round(), values)
    warn(
        f'Took the point in the count "{example}" at {where} for a decimal mark. If it separates thousands, '
        "remove it, or say so with --decimal , (decimal= in Python)."
    )
    return values


def _adds_up_as_shares(values: Vector) -> bool:
    """Three decimals leave each value at most 0.0005 off."""
    return any(abs(values.sum() - whole) <= 0.00051 * len(values) for whole in (100, len(values)))


def spread_over_stated(counts: Vector, codes: Array, unstated: Array) -> Vector:
    """The counts, with those of cells that lack a value shared out among the cells that agree in their other values.

    `codes` has a row for each cell and a column for each variable, and `unstated` marks the values that are lacking.
    """
    complete = ~unstated.any(axis=1)
    stated = np.where(complete, counts, 0.0)
    result = stated.copy()
    for pattern in np.unique(unstated[~complete], axis=0):
        group = np.unique(np.where(pattern, 0, codes), axis=0, return_inverse=True)[1].ravel()
        to_share = np.bincount(group, counts * (unstated == pattern).all(axis=1))
        receiving = np.bincount(group, stated)
        result += stated * (to_share / np.where(receiving > 0, receiving, np.inf))[group]
    return np.asarray(result * counts.sum() / result.sum())


def looks_like_cells(rows: Rows) -> bool:
    """Whether no two rows are alike although their columns have so few values that a sample's would be."""
    if not rows.in_memory:
        return False
    cells = pd.DataFrame(dict(enumerate(rows.cells)))
    n_values = cells.nunique(dropna=False)
    # A column that tells all rows apart is a measure, unless it holds whole numbers and is alone or has few.
    are_whole = bool((cells.fillna(0) % 1 == 0).all(axis=None))
    is_alone = (n_values > 1).sum() == 1
    are_discrete = (n_values < len(cells)).all() or (are_whole and (is_alone or len(cells) <= _SPARSEST))
    is_dense = math.prod(n_values.tolist()) <= _SPARSEST * len(cells)
    return bool(are_discrete and is_dense and not cells.duplicated().any())
