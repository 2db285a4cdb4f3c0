"""A column's cells, matched to published levels and bands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.arrays import Array
from shiftkit.data.levels import MISSING, as_published, factorize, match_levels
from shiftkit.data.numbers import MISSING_WORDS, as_text, is_numeric, looks_numeric, parse_numbers, to_numbers
from shiftkit.data.places import column_of
from shiftkit.data.text import TEXT, cells_of
from shiftkit.moments.bands import are_bands, band_codes, parse_bands

_TRIED_ROWS = 1000  # A bound on the work that may be done twice.
Blanks = tuple[tuple[str, str], ...]
"""Levels that count as missing values, as (column, level)."""


def as_it_reads(column: pd.Series) -> pd.Series:
    """A float32 prints as 0.7 and is 0.69999999, which would put it on the wrong side of an edge."""
    if column.dtype.kind != "f" or getattr(column.dtype, "itemsize", 8) != 4:
        return column
    codes, values = pd.factorize(column.to_numpy(np.float32, na_value=np.nan))
    read = pa.array(values).cast(pa.string()).cast(pa.float64()).to_numpy()
    return pd.Series(np.append(read, np.nan)[codes], column.index, name=column.name)


def blanked(frame: pd.DataFrame, name: str, blanks: Blanks) -> pd.Series:
    """A column without the levels that count as missing."""
    column = column_of(frame, name)
    levels = [level for owner, level in blanks if owner == name]
    if not levels:
        return column
    codes, seen = factorize(as_published(as_it_reads(column), levels))
    return column.mask(match_levels(seen, levels, merge=True)[codes] >= 0)


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of the cells that hold anything are numbers."""
    if is_numeric(column):
        return True
    text = as_text(column)
    text = text[text != ""].head(20_000)
    filled = text[~text.str.lower().isin(MISSING_WORDS)].head(1000)
    return bool(2 * looks_numeric(filled).sum() >= len(filled))


def level_codes(column: pd.Series, levels: Sequence[str]) -> Array:
    """Which of the published levels or bands each cell falls in, or MISSING, or UNKNOWN."""
    column = as_published(as_it_reads(column), levels)
    if not (are_bands(levels) and holds_numbers(column)):
        return _by_name(column, levels)
    values, stray = parse_numbers(column)
    named = _by_name(column[stray], levels)  # A column of 1, 2 and 3+ holds one band's own name.
    if (named < 0).any() or np.isinf(values).any():
        to_numbers(column, advice="")
    codes = band_codes(values, parse_bands(levels, str(column.name)) or [])
    codes[stray] = named
    return codes


def _by_name(column: pd.Series, levels: Sequence[str]) -> Array:
    # A few rows show whether it is worth trying the rest.
    if column.dtype == TEXT and _spelt_as_published(column.iloc[:_TRIED_ROWS], levels) is not None:
        codes = _spelt_as_published(column, levels)
        if codes is not None:
            return codes
    codes, seen = factorize(column)
    return np.asarray(match_levels(seen, levels, merge=False).astype(np.int16)[codes])


def _spelt_as_published(text: pd.Series, levels: Sequence[str]) -> Array | None:
    """The codes, if each cell is missing or is a level to the letter. A look-up is quicker than factorising."""
    cells = cells_of(text)
    codes = pc.index_in(cells, pa.array(list(levels), cells.type))
    if codes.null_count > cells.null_count or "" in levels:
        return None
    if codes.null_count:
        codes = codes.fill_null(MISSING)
    return np.concatenate([chunk.to_numpy() for chunk in codes.chunks] or [[]], dtype=np.int16, casting="unsafe")
