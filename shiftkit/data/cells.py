"""A table of cells with counts, as rows that any weight estimator can read."""

import math
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.designs import with_weights
from shiftkit.data.numbers import to_weights
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table, per_row

_COPIES = 20_000
"""As many rows as the default weights are fitted on."""
EXACT = 1e9
"""Stands for the people behind shares, whose noise is unknown and taken as none."""
_ROUNDING = 0.03  # As far as published shares may miss their total.
_SPARSEST = 10
"""A published table lists at least one in so many of the combinations of its levels; distinct sampled rows do not."""


def people_of_cells(table: Table, counts: Any) -> tuple[Table, Sampling]:
    """Each cell repeated by its count or, in a large population, in proportion, with weights for the rounding."""
    column = per_row(counts, table, "counts")
    people = to_weights(column, "counts")
    if not (total := people.sum()):
        raise ShiftkitError(f'The counts "{column.name}" are all zero.')
    if any(math.isclose(total, whole, rel_tol=_ROUNDING) for whole in (1, 100)):
        if (people % 1).any():
            people, total = people * EXACT / total, EXACT
        else:
            warn(f'The counts "{column.name}" were taken as {total:g} people. If they are percentages, scale them up.')
    copies = np.where(people > 0, np.floor(people * min(1, (_COPIES - len(people)) / total)).clip(1), 0).astype(int)
    positions = np.repeat(np.arange(len(people)), copies)
    each = people[positions] / copies[positions]
    rows = MemoryTable(table.load().take(positions), table.name)
    return rows, with_weights(Sampling(len(positions), counts=each), each)


def looks_like_cells(rows: Rows) -> bool:
    """Whether no two rows are alike although their columns have so few values that a sample's would be."""
    if not rows.in_memory:
        return False
    cells = pd.DataFrame(dict(enumerate(rows.cells)))
    counts = cells.nunique(dropna=False)
    # A column that tells all rows apart is a measure, unless it holds whole numbers and is alone or has few.
    whole = bool((cells.fillna(0) % 1 == 0).all(axis=None))
    discrete = (counts < len(cells)).all() or (whole and ((counts > 1).sum() == 1 or len(cells) <= _SPARSEST))
    return discrete and math.prod(counts.tolist()) <= _SPARSEST * len(cells) and not cells.duplicated().any()
