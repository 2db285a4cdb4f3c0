"""What a weight estimator is given."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from shiftkit.data.rows import Rows
from shiftkit.errors import ShiftkitError
from shiftkit.moments.functions import Designs, MomentFunctions
from shiftkit.profiles import figures_of
from shiftkit.targets import Moments, Selection


@dataclass
class Shift:
    """The source's rows and what is known of the target."""

    source: Rows
    known: Moments | Rows | Selection | None = field(repr=False)
    seed: int = 0
    trim: float | None = None
    """The cap that the core will put on importance, as a multiple of its mean."""

    @property
    def kind(self) -> str:
        """ "moments", "sample", "selection" or "none"."""
        return "none" if self.known is None else "sample" if isinstance(self.known, Rows) else self.known.kind

    @property
    def target(self) -> Rows:
        """The rows of a Sample, encoded like the source's."""
        if not isinstance(self.known, Rows):
            raise ShiftkitError("There are no target rows: the target is not a Sample.")
        return self.known

    @property
    def selection(self) -> Selection:
        if not isinstance(self.known, Selection):
            raise ShiftkitError("There are no chances of selection: the target is not a Selection.")
        return self.known

    @cached_property
    def moments(self) -> MomentFunctions:
        """The published figures, or else the means and shares of the target's rows."""
        figures = self.known.figures if isinstance(self.known, Moments) else figures_of(self.target)
        return MomentFunctions.bind(figures, self.source)

    @cached_property
    def designs(self) -> Designs:
        """The moment functions of the source's rows, block by block."""
        return Designs(self.moments, self.source)

    def sample(self, most: int) -> "Shift":
        """The same shift with at most `most` rows on each side, in memory."""
        known = self.known.sample(most, self.seed + 1) if isinstance(self.known, Rows) else self.known
        return replace(self, source=self.source.sample(most, self.seed), known=known)
