"""What an estimator must know before it learns from the source's and the target's rows together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.shifts.differences import differences_of_rows
from shiftkit.shifts.shift import Shift
from shiftkit.shifts.units import Units, design_effects, independent_rows


@dataclass
class Pooling:
    """How far the rows of a shift in memory are independent. The copies of a row count as a cluster."""

    groups: Array | None
    """For the source's rows and then the target's, a code for those that must share a fold. None if none must."""
    sizes: tuple[float, float]
    """How many independent rows each side is worth, for design weights and the columns' mean design effect."""
    clustered: bool
    shift: Shift

    @classmethod
    def of(cls, shift: Shift) -> "Pooling":
        units = Units.of(shift.source, shift.target)
        sizes = []
        for sampling, rows in ((units.source, shift.source), (units.target, shift.target)):
            effects = np.ones(1) if sampling.clusters is None else design_effects(sampling, rows.X)
            sizes.append(independent_rows(sampling, 1.0 if np.isnan(effects).all() else float(np.nanmean(effects))))
        return cls(units.groups, (sizes[0], sizes[1]), units.clustered, shift)

    @cached_property
    def differs(self) -> bool:
        """Whether the tests of a shift find one."""
        return bool(differences_of_rows(self.shift).significant)

    @property
    def shifted(self) -> bool | None:
        """For clustered rows, whether the sides differ by more than their clusters do. A count of rows cannot tell."""
        return self.differs if self.clustered else None

    @property
    def only_noise(self) -> bool:
        """Whether the weights should be equal, since all that could be learnt is which clusters were drawn."""
        return self.shifted is False
