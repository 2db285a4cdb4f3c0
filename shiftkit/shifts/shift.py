"""What a weight estimator is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.cells import Cells
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.moments.functions import MomentFunctions
from shiftkit.moments.matrices import MomentMatrices
from shiftkit.shifts.profiles import figures_of


@dataclass
class Shift:
    """The source's rows and what is known of the target."""

    source: Rows
    known: Any = field(repr=False)
    """Moments, a Selection, the Rows of a Sample, or None."""
    seed: int = 0
    trim: float | None = None
    """The cap that the core will put on importance, as a multiple of its mean."""
    margins: Sequence[Figure] = ()
    """Published figures that came with target rows. The core rakes an estimator's weights to them."""
    cells: Cells | None = field(default=None, repr=False)
    """The table of counts, if the target is one. `target` then has copies of its cells, and no sampling error."""

    @property
    def kind(self) -> str:
        """ "moments", "sample", "selection" or "none"."""
        return "none" if self.known is None else "sample" if isinstance(self.known, Rows) else str(self.known.kind)

    @property
    def target(self) -> Rows:
        """The rows of a Sample, encoded like the source's."""
        if not isinstance(self.known, Rows):
            raise ShiftkitError("There are no target rows: the target is not a Sample.")
        return self.known

    @property
    def sides(self) -> list[Rows]:
        """The source's rows, and the target's if it has any."""
        return [side for side in (self.source, self.known) if isinstance(side, Rows)]

    @property
    def selection(self) -> Any:
        if self.kind != "selection":
            raise ShiftkitError("There are no probabilities of selection: the target is not a Selection.")
        return self.known

    @cached_property
    def moments(self) -> MomentFunctions:
        """The published figures, or else the means and shares of the target's rows."""
        figures = self.known.figures if self.kind == "moments" else figures_of(self.target)
        return MomentFunctions.bind(figures, self.source)

    @cached_property
    def matrices(self) -> MomentMatrices:
        """The moment functions of the source's rows, block by block."""
        return MomentMatrices(self.moments, self.source)

    designs = property(lambda self: self.matrices)  # Its name in 0.1.

    def sample(self, most: int) -> "Shift":
        """The same shift with at most `most` rows on each side, in memory."""
        known = self.known.sample(most, self.seed + 1) if isinstance(self.known, Rows) else self.known
        return replace(self, source=self.source.sample(most, self.seed), known=known)
