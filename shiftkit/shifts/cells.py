"""A table of cells, fitted to a source: its bands, its totals, its missing values and the levels that it lacks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.cells import Cells, Patterns, population_of, spread_over_stated
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.levels import MISSING, UNKNOWN, factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS
from shiftkit.data.places import column_of, match_column
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.moments.banded import OUTSIDE, BandedColumn
from shiftkit.moments.bands import are_bands, no_bands
from shiftkit.moments.figures import Figure
from shiftkit.moments.matching import level_codes
from shiftkit.moments.totals import is_total, without_totals
from shiftkit.shifts.forms import is_missing

_LOOKED_AT = 200_000  # Source rows. As many as post-stratification is fitted on.


def matched_cells(
    cells: Cells, source: Rows, declared: Collection[str], figures: Sequence[Figure]
) -> tuple[Cells, Rows]:
    """The cells, and the same as rows with an encoder that reads the source too.

    The source has only the features that the cells have. In the `declared` columns, codes were blanked as missing.
    `figures` came with the cells.
    """
    cells = _without_totals(cells, source.encoder)
    cells = _without_unstated(cells, source.encoder, declared)
    encoder = replace(source.encoder, columns=[_banded(column, cells, source) for column in source.encoder.columns])
    source = Rows(source.table, encoder, source.sampling, n_jobs=source.n_jobs)

    _refuse_numbers_of_bands(figures, encoder, cells.table.name)

    # Read before the cells are copied, so that a message counts the file's own.
    own = Rows(cells.table, encoder)
    is_filled = cells.counts > 0
    always_known = tuple(
        column.name
        for column, values in zip(encoder.columns, own.cells, strict=True)
        if column.missing and not column.reader and not is_missing(column, values)[is_filled].any()
    )
    cells = replace(cells, always_known=always_known)

    _warn_of_lacking(own, source, always_known)
    table, sampling = cells.as_rows(_missing_patterns(source, cells))
    return cells, Rows(table, encoder, sampling, n_jobs=source.n_jobs)


def _without_totals(cells: Cells, encoder: Encoder) -> Cells:
    """Offices list totals and subtotals among the cells. A level that the source has is none."""
    frame = cells.table.frame
    levels = {}
    totals = set()
    for column in encoder.columns:
        codes, seen = factorize(column_of(frame, column.source))
        levels[column.source] = np.array([*seen, "(missing)"], dtype=object)[codes]
        of_source = set(map(level_key, column.levels or ()))
        totals |= {level for level in seen if is_total(level) and level_key(level) not in of_source}
    if not totals:
        return cells
    kept, _ = without_totals(pd.DataFrame(levels), cells.counts, frame.iloc[:, 0], totals)
    counts = cells.counts[kept]
    return Cells(table=MemoryTable(frame[kept], cells.table.name), counts=counts, population=population_of(counts))


def _without_unstated(cells: Cells, encoder: Encoder, declared: Collection[str]) -> Cells:
    """People under a declared code are taken to be like the others of their cell, as with published shares."""
    names = [cells.table.find(name) for name in encoder.names]
    codes = np.column_stack([factorize(cells.table.frame[name])[0] for name in names])
    unstated = (codes == MISSING) & [name in declared for name in names]
    is_complete = ~unstated.any(axis=1)
    if is_complete.all():
        return cells
    if not cells.counts[is_complete].any():
        raise ShiftkitError(f"Every cell of {cells.table.name} has a code in {flag('missing')}. Check them.")
    counts = spread_over_stated(cells.counts, codes, unstated)
    table = MemoryTable(cells.table.frame[is_complete], cells.table.name)
    return replace(cells, table=table, counts=counts[is_complete])


def _banded(column: Column, cells: Cells, source: Rows) -> Column:
    """The feature as bands, if one side has them and the other numbers."""
    if column.reader:
        return column
    listed = [level for level in factorize(cells.table.column(column.name))[1] if level.lower() not in MISSING_WORDS]
    if column.levels is not None:
        has_numbers = bool(listed) and all(map(_is_number, listed))
        if has_numbers and are_bands(column.levels):
            return BandedColumn(column.name, column.levels, column.missing, common=column.common, bands=column.levels)
        return column

    if others := no_bands(listed):
        raise ShiftkitError(
            f'"{column.name}" holds numbers in the source, but of its levels in {cells.table.name}, {listing(others)} '
            "cannot be read as a band like the others. Write bands in one unit, such as 18-34, under 18 or 65 and "
            f"over. Name a level for those who gave no answer in {flag('missing')}."
        )
    if not (listed and are_bands(listed)):
        return column
    *in_band, outside, _ = source.sum(partial(_rows_by_band, column.name, listed))
    levels = [band for band, n_rows in zip([*listed, OUTSIDE], [*in_band, outside], strict=True) if n_rows]
    return BandedColumn(column.name, levels, column.missing, bands=listed)


def _refuse_numbers_of_bands(figures: Sequence[Figure], encoder: Encoder, table: str) -> None:
    banded = [column.name for column in encoder.columns if isinstance(column, BandedColumn)]
    for figure in figures:
        if figure.statistic not in ("share", "missing") and match_column(figure.variable, banded):
            raise ShiftkitError(
                f'The figures give a {figure.detail} of "{figure.variable}", which {table} has in bands. To meet both, '
                "give that table as figures too, with --moments (Moments.from_table in Python)."
            )


def _is_number(level: str) -> bool:
    return level.removeprefix("-").replace(".", "", 1).isdigit()


def _rows_by_band(name: str, bands: list[str], block: Rows) -> Array:
    """How many rows each band has, then how many are in none, and how many are missing."""
    size = len(bands) + 2
    return np.bincount(level_codes(block.column(name), bands) % size, minlength=size)


def _missing_patterns(source: Rows, cells: Cells) -> Patterns:
    """How often the source lacks each set of the values that the cells always have, by the cells' own names."""
    if not cells.always_known:
        return {}
    names = [match_column(name, cells.table.columns) or name for name in cells.always_known]
    weights: Counter[tuple[bool, ...]] = Counter()
    for of_block in source.each(partial(_weights_by_pattern, cells.always_known)):
        weights.update(of_block)
    return {
        tuple(name for name, lacks in zip(names, pattern, strict=True) if lacks): weight / len(source)
        for pattern, weight in weights.items()
        if any(pattern) and weight > 0
    }


def _weights_by_pattern(names: tuple[str, ...], block: Rows) -> dict[tuple[bool, ...], float]:
    features = zip(block.encoder.columns, block.cells, strict=True)
    lacking = np.column_stack([is_missing(column, values) for column, values in features if column.name in names])
    patterns, pattern_of_row = np.unique(lacking, axis=0, return_inverse=True)
    weights = np.bincount(pattern_of_row.ravel(), block.weights)
    return dict(zip(map(tuple, patterns.tolist()), weights.tolist(), strict=True))


def _warn_of_lacking(cells: Rows, source: Rows, always_known: tuple[str, ...]) -> None:
    """Name the levels, or else the combinations, that source rows have and no cell does. A count of 0 is a cell."""
    sample = source.sample(_LOOKED_AT)
    among = "" if len(sample) == len(source) else f" among {len(sample):,}"
    is_matched = sample.weights > 0
    ours = {}
    theirs = {}
    for column, values, listed in zip(sample.encoder.columns, sample.cells, cells.cells, strict=True):
        is_blank = is_missing(column, values)
        is_lacking = ~np.isin(values, listed) & ~is_blank & (sample.weights > 0)
        if column.reader or (column.levels is None and is_lacking.mean() > 0.5):
            continue  # A measure, whose values the cells do not list.
        if is_lacking.any():
            levels = factorize(sample.column(column.name)[is_lacking])[1]
            warn(
                f'No cell of {cells.table.name} has {listing(sorted(levels))} in "{column.name}", which leaves out '
                f"{counted(int(is_lacking.sum()), 'row')}{among} of the source. Mend the spelling, merge "
                f"levels with {flag('recode')}, or name a level that means no answer in {flag('missing')}."
            )
        is_matched &= ~is_lacking & ~(is_blank & (column.name in always_known))
        ours[column.name] = np.nan_to_num(values, nan=np.inf)
        theirs[column.name] = np.nan_to_num(listed, nan=np.inf)

    if len(ours) < 2:
        return
    combinations = pd.MultiIndex.from_frame(pd.DataFrame(ours))
    is_lacking = is_matched & ~combinations.isin(pd.MultiIndex.from_frame(pd.DataFrame(theirs)))
    if is_lacking.any():
        columns = [column for column in sample.encoder.columns if column.name in ours]
        lacking = ["*".join(map(_level, columns, cell)) for cell in combinations[is_lacking].unique()]
        warn(
            f'{cells.table.name} has no cell for {listing(lacking, 4)} of "{"*".join(ours)}", which the source has '
            f"in {counted(int(is_lacking.sum()), 'row')}{among}. Add such cells, with a count of 0 if they are empty."
        )


def _level(column: Column, value: float) -> str:
    if np.isinf(value) or (column.levels is not None and value in (MISSING, UNKNOWN)):
        return "(missing)"
    return level_text(value) if column.levels is None else column.levels[int(value)]
