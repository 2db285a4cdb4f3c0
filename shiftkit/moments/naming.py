"""What only the source can settle of a published table: which column it means, and how fine its levels are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.levels import UNKNOWN, factorize, level_key
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.moments.choosing import MOST_LISTED
from shiftkit.moments.figures import Figure, NestedFigure
from shiftkit.moments.matching import Blanks, blanked, level_codes

UNNAMED = "?"
"""Starts the name of a variable whose table gives only its levels."""
_LOOKED_AT = 20_000  # A level of one row in a thousand is then all but sure to be seen.


def unnamed(levels: Sequence[str]) -> str:
    """A stand-in for a name, which tells two such tables apart."""
    return f"{UNNAMED} ({', '.join(list(dict.fromkeys(levels))[:3])})"


def with_names(figures: Sequence[Figure], source: Rows, blanks: Blanks) -> list[Figure]:
    """One variable's shares, with the column that has its levels in place of each unnamed part."""
    names = figures[0].variable.split("*")
    cells = [figure.level.split("*") for figure in figures]
    open_parts = [at for at, name in enumerate(names) if name.startswith(UNNAMED) and name not in source.table.columns]
    if not open_parts or any(len(cell) != len(names) for cell in cells):
        return list(figures)
    frame = source.sample(_LOOKED_AT).frame
    for at in open_parts:
        levels = list(dict.fromkeys(cell[at] for cell in cells))
        taken = [match_column(name, frame.columns) for name in names]
        free = frame.drop(columns=[name for name in taken if name])
        broadest = list(dict.fromkeys(_choices(figure)[0].split("*")[at] for figure in figures))
        result = columns_with(levels, free, blanks) or columns_with(broadest, free, blanks)
        if len(result) != 1:
            fault = f"the columns {listing(result)} all have them" if result else "no column of the source has them"
            place = f" at {figures[0].origin}" if figures[0].origin else ""
            raise ShiftkitError(
                f"The table{place} does not say what {listing(levels, MOST_LISTED)} are levels of, and {fault}. Name "
                "the variables, as in --moments region*sex=FILE (variable= in Python) or region/sex in its corner. "
                "If they are no levels, keep one column of counts. "
                f"If they are places, choose one with {flag('place')}."
            )
        names[at] = result[0]
        warn(f'Took {listing(levels)} in the figures for levels of "{result[0]}".')
    return [replace(figure, variable="*".join(names)) for figure in figures]


def _choices(figure: Figure) -> tuple[str, ...]:
    return (*figure.broader, figure.level) if isinstance(figure, NestedFigure) else (figure.level,)


def as_fine_as_source(figures: Sequence[Figure], source: Rows) -> list[Figure]:
    """One variable's shares, with nested levels added up to the broadest that the source's rows have."""
    if not isinstance(figures[0], NestedFigure):
        return list(figures)
    seen: set[str] = set()
    if any(len(_choices(figure)) > 1 for figure in figures):
        frame = source.sample(_LOOKED_AT).frame
        columns = filter(None, (match_column(name, frame.columns) for name in figures[0].cell))
        seen = {level_key(level) for column in columns for level in factorize(frame[column])[1]}

    merged: dict[str, Figure] = {}
    for figure in figures:
        own_parts = set(figure.level.split("*"))
        in_source = [
            choice
            for choice in _choices(figure)
            if all(part in own_parts or level_key(part) in seen for part in choice.split("*"))
        ]
        plain = Figure(**{each.name: getattr(figure, each.name) for each in fields(Figure)})
        earlier = merged.get(in_source[0], replace(plain, level=in_source[0], value=0.0))
        merged[in_source[0]] = replace(earlier, value=earlier.value + figure.value)
    return list(merged.values())


def columns_with(levels: Sequence[str], frame: pd.DataFrame, blanks: Blanks = ()) -> list[str]:
    """The columns that agree best with these levels, among those in which most rows and most levels do."""
    by_fit = defaultdict(list)
    for name in frame.columns:
        try:
            codes = level_codes(blanked(frame, name, blanks), levels)
        except ShiftkitError:
            continue
        present = len(np.unique(codes[codes >= 0]))
        strangers = (codes == UNKNOWN).sum()
        if 2 * present > len(levels) and strangers < (codes >= 0).sum():
            by_fit[present, not strangers].append(name)
    return by_fit[max(by_fit)] if by_fit else []
