"""A feature that one table holds as numbers and another as bands."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.data.encoding import Column
from shiftkit.data.levels import MISSING, UNKNOWN
from shiftkit.data.places import column_of
from shiftkit.moments.matching import level_codes

OUTSIDE = "(in no band)"


@dataclass
class BandedColumn(Column):
    """Reads a number, or the name of a band, as a level. Its `levels` are the bands that the source has rows in."""

    bands: list[str] = field(default_factory=list)
    """All of them, since the edges of each depend on its neighbours."""

    def read(self, frame: pd.DataFrame) -> Array:
        positions = {level: position for position, level in enumerate(self.levels or ())}
        level_of_band = [positions.get(band, UNKNOWN) for band in self.bands]
        # The codes UNKNOWN and MISSING index the last two entries.
        level_of_code = np.array([*level_of_band, positions.get(OUTSIDE, UNKNOWN), MISSING])
        return np.asarray(level_of_code[level_codes(column_of(frame, self.name), self.bands)])

    __call__ = read
