"""Target rows beside a source."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from shiftkit.base.errors import counted, listing
from shiftkit.data.cells import looks_like_cells
from shiftkit.shifts import findings
from shiftkit.shifts.differences import Differences, differences_of_rows
from shiftkit.shifts.overlap import Overlap, overlap_of_rows
from shiftkit.targets.target import BoundTarget, Weighed
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.variance.target_rows import adjustment_to_rows


class BoundSample(BoundTarget):
    shows_target = True
    population_origin = "from the target's counts"

    @property
    def description(self) -> str:
        cells = self.shift.cells
        size = counted(len(cells), "cell") if cells else counted(len(self.shift.target), "row")
        return f"against {size} of {Path(self.shift.target.table.name).name}"

    @property
    def population(self) -> float | None:
        return self.shift.cells.population if self.shift.cells else None

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        if depends_on_label:
            return f"Among rows with the same label, {listing(self.columns, 4)} behave alike in source and target."
        subject = outcome[:1].upper() + outcome[1:]
        return f"{subject} behaves the same in source and target, among rows alike in {listing(self.columns, 4)}."

    @property
    def columns(self) -> list[str]:
        return self.shift.target.encoder.names

    def left_out(self, features: Sequence[str]) -> list[str]:
        return [name for name in features if name not in self.columns]

    def differences(self, weighed: Weighed) -> Differences:
        return differences_of_rows(self.shift, weighed.balance, weighed.per_row)

    def effect(self, differences: Differences, balance: pd.DataFrame) -> str:
        return findings.effect_on_rows(differences, balance)

    @property
    def is_scant(self) -> bool:
        """A handful of rows, or a table of cells that was given as if each cell were one row."""
        rows = self.shift.target
        return rows.sampling.counts is None and (
            len(rows) < FEW_ROWS or (rows.design_weights is not None and looks_like_cells(rows))
        )

    def screen(self) -> None:
        self._overlap = overlap_of_rows(self.shift)

    def overlap(self, balance: pd.DataFrame) -> Overlap:
        return self._overlap

    def coverage(self, share: float, columns: Sequence[str]) -> str:
        if not share:
            return "No part of the target was found to lie outside the source."
        where = f", in {', '.join(columns)}" if columns else ""
        return (
            f"No source row stands for {100 * share:.2g}% of the target: it has levels, values or combinations that "
            f"the source lacks{where}. Weights cannot mend that, and an estimate for that part extrapolates."
        )

    def takes_as_fixed(self, weighed: Weighed) -> bool:
        return False

    def adjustment(self, weighed: Weighed) -> Adjustment | None:
        if weighed.depends_on_label or weighed.groups is not None:
            return None
        return adjustment_to_rows(self.shift.source, self.shift.target, weighed.per_row)
