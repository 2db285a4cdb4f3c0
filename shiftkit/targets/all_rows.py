"""The target as every row of one table, in which only some rows have a label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.encoding import Encoder
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table
from shiftkit.moments.figures import Figure
from shiftkit.shifts.shift import Shift
from shiftkit.targets.sample import Sample
from shiftkit.targets.selection import BoundSelection, Selection
from shiftkit.targets.target import BoundTarget, Target
from shiftkit.targets.two_samples import BoundSample


@dataclass(frozen=True)
class AllRows(Target):
    """The target is every row of the table, and the source is those of them that have a label.

    Use it for reject inference, for a few gold labels beside an automatic judge, or for any table whose label is blank
    where it is unknown. Whatever else is given row by row is given for the whole table.

    Parameters
    ----------
    selection : str or callable, optional
        Each row's known probability of getting a label: a column's name, or a function of a frame. Left out, the
        probabilities are estimated from the features, which must then hold all that decided who got a label.

    Examples
    --------
    >>> import shiftkit
    >>> rows = {"p": [0.5, 0.5, 1, 1], "gold": [1, None, 0, 0]}
    >>> shiftkit.estimate(rows, "gold", AllRows(selection="p")).value
    0.5
    """

    selection: str | Callable[[pd.DataFrame], Any] | None = None
    kind: ClassVar[str] = "all rows"

    def __post_init__(self) -> None:
        if self.selection is not None:
            Selection(self.selection)

    def loaded(self) -> Target:
        raise ShiftkitError("AllRows needs the label, whose blanks tell the rows apart: give --label (y= in Python).")

    def of_table(self, rows: Table, labelled: Array, note: str = "", **design: Any) -> "WholeTable":
        """`rows` are all of them without their labels, and `labelled` the positions of the source's among them."""
        kind = WholeTable if self.selection is None else WholeTableWithProbabilities
        return kind(rows, partial=True, labelled=labelled, selection=self.selection, note=note, **design)


@dataclass(frozen=True, eq=False, kw_only=True)
class WholeTable(Sample):
    """`AllRows`, once its table is known."""

    labelled: Array | None = field(repr=False)
    """None if only a random part of the table is held."""
    selection: Any = None
    note: str = ""
    """For the user, who did not ask for `AllRows` but seems to mean it."""

    def held(self, seed: int) -> "WholeTable":
        part = super().held(seed)
        if part is self:
            return self
        return replace(self, labelled=None, **{each.name: getattr(part, each.name) for each in fields(Sample)})

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        if self.note:
            warn(self.note)
        shift = super().bind(source, seed, trim).shift
        positions = self.labelled if self.labelled is not None and len(self.labelled) == len(source) else None
        return self._bound(shift, positions)

    def _bound(self, shift: Shift, positions: Array | None) -> BoundTarget:
        return BoundWholeTable(shift, source_positions=positions)

    def recipe(self) -> tuple[dict[str, Any], str]:
        if self.selection is None:
            return {"all_rows": len(self.rows)}, "shiftkit.AllRows()"
        described, call = Selection(self.selection).recipe()
        return {"all_rows": len(self.rows), **described}, call.replace("Selection(", "AllRows(selection=")


class WholeTableWithProbabilities(WholeTable):
    kind: ClassVar[str] = "selection"
    holds_design = True

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        return [*super().roles(source, strata), *Selection(self.selection).roles(source, strata)]

    def _shared_features(self, source: Rows, table: Table, margins: Sequence[Figure]) -> Encoder:
        """The probabilities are enough, so there need be none."""
        return super()._shared_features(source, table, margins) if source.encoder.columns else source.encoder

    def _bound(self, shift: Shift, positions: Array | None) -> BoundTarget:
        if isinstance(self.selection, str):
            _warn_of_unreachable_rows(shift.target, self.selection)
        selected = replace(shift, known=Selection(self.selection))
        return BoundKnownLabelling(selected, source_positions=positions, all_rows=shift.target)


def _warn_of_unreachable_rows(rows: Rows, name: str) -> None:
    never = rows.sum(lambda block: np.count_nonzero(to_numbers(block.column(name), advice="") == 0))
    if never:
        warn(
            f'"{name}" is 0 in {counted(int(never), "row")} ({never / len(rows):.0%}), which could never get a label. '
            "For them an estimate extrapolates, and its interval does not allow for that."
        )


class BoundWholeTable(BoundSample):
    population_origin = "all rows"

    @property
    def description(self) -> str:
        return f"with a label, against all {len(self.shift.target):,}"

    @property
    def population(self) -> float:
        return len(self.shift.target) * self.shift.target.sampling.scale


@dataclass(kw_only=True)
class BoundKnownLabelling(BoundSelection):
    all_rows: Rows = field(repr=False)
    population_origin = "all rows"

    @property
    def rows(self) -> Rows:
        return self.all_rows

    @property
    def description(self) -> str:
        return f"with a label, of all {len(self.all_rows):,}, by known probabilities"

    @property
    def population(self) -> float:
        return len(self.all_rows) * self.all_rows.sampling.scale

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        return "The probabilities of a label are right, and none is 0."
