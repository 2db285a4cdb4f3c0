"""Which column a published table means, when it gives levels and no name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.levels import UNKNOWN
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.moments.matching import Blanks, blanked, level_codes

UNNAMED = "?"
"""Starts the name of a variable whose table gives only its levels."""
_LOOKED_AT = 20_000  # A level of one row in a thousand is then all but sure to be seen.


def unnamed(levels: Sequence[str]) -> str:
    """A stand-in for a name, which tells two such tables apart."""
    return f"{UNNAMED} ({', '.join(list(dict.fromkeys(levels))[:3])})"


def with_names(figures: Sequence[Figure], source: Rows, blanks: Blanks) -> list[Figure]:
    """One variable's shares, with the column that has its levels in place of each unnamed part."""
    names, cells = figures[0].variable.split("*"), [figure.level.split("*") for figure in figures]
    open_parts = [at for at, name in enumerate(names) if name.startswith(UNNAMED) and name not in source.table.columns]
    if not open_parts or any(len(cell) != len(names) for cell in cells):
        return list(figures)
    frame = source.sample(_LOOKED_AT).frame
    for at in open_parts:
        levels, taken = list(dict.fromkeys(cell[at] for cell in cells)), [match_column(n, frame.columns) for n in names]
        result = columns_with(levels, frame.drop(columns=[name for name in taken if name]), blanks)
        if len(result) != 1:
            fault = f"the columns {listing(result)} all have them" if result else "no column of the source has them"
            place = f" at {figures[0].origin}" if figures[0].origin else ""
            raise ShiftkitError(
                f"The table{place} does not say what {listing(levels)} are levels of, and {fault}. Name both "
                "variables in its corner, as in region/sex. If they are no levels, keep one column of counts."
            )
        names[at] = result[0]
        warn(f'Took {listing(levels)} in the figures for levels of "{result[0]}".')
    return [replace(figure, variable="*".join(names)) for figure in figures]


def columns_with(levels: Sequence[str], frame: pd.DataFrame, blanks: Blanks = ()) -> list[str]:
    """The columns that agree best with these levels, among those in which most rows and most levels do."""
    by_fit = defaultdict(list)
    for name in frame.columns:
        try:
            codes = level_codes(blanked(frame, name, blanks), levels)
        except ShiftkitError:
            continue
        present, strangers = len(np.unique(codes[codes >= 0])), (codes == UNKNOWN).sum()
        if 2 * present > len(levels) and strangers < (codes >= 0).sum():
            by_fit[present, not strangers].append(name)
    return by_fit[max(by_fit)] if by_fit else []
