"""Target rows beside a source."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector, deal_folds
from shiftkit.base.errors import ShiftkitError, counted, listing, warn
from shiftkit.data.cells import looks_like_cells
from shiftkit.shifts import findings
from shiftkit.shifts.differences import Differences, differences_of_rows
from shiftkit.shifts.overlap import Overlap, overlap_of_rows
from shiftkit.targets.adjustment import Adjustment, adjustment_to_rows
from shiftkit.targets.doubly_robust import doubly_robust_mean
from shiftkit.targets.intervals import Linearised, Noise
from shiftkit.targets.means import TargetMean
from shiftkit.targets.outcome_models import ridge
from shiftkit.targets.target import BoundTarget, Weighed

FEW_ROWS = 30  # The textbooks' least size of a large sample.
_JACKKNIFE_GROUPS = 20
"""Each costs a fit of the weights, and 19 degrees of freedom widen a 95% interval by only 7%."""


class BoundSample(BoundTarget):
    shows_target = True

    @property
    def description(self) -> str:
        return f"against {counted(len(self.shift.target), 'row')} of {Path(self.shift.target.table.name).name}"

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        if depends_on_label:
            return f"Among rows with the same label, {listing(self.columns, 4)} behave alike in source and target."
        return (
            f"Among rows that are alike in {listing(self.columns, 4)}, {outcome} behaves the same in source and target."
        )

    @property
    def columns(self) -> list[str]:
        return self.shift.target.encoder.names

    def left_out(self, features: Sequence[str]) -> list[str]:
        return [name for name in features if name not in self.columns]

    def differences(self, weighed: Weighed) -> Differences:
        return differences_of_rows(self.shift, weighed.balance, weighed.values)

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
        return (
            f"No source row stands for {100 * share:.2g}% of the target: it has levels, values or combinations that "
            f"the source lacks{', in ' * bool(columns)}{', '.join(columns)}. Weights cannot mend that, and an estimate "
            "for that part extrapolates."
        )

    def takes_as_fixed(self, weighed: Weighed) -> bool:
        return False

    def find_adjustment(self, weighed: Weighed) -> Adjustment | None:
        return None if weighed.depends_on_label else adjustment_to_rows(self.shift, weighed.column())

    def weighted_mean(self, weighed: Weighed, values: Vector) -> Linearised:
        if weighed.depends_on_label:
            return self._jackknifed(weighed, values)
        mean = float(weighed.values / weighed.values.sum() @ values)
        robust = doubly_robust_mean(self.shift, weighed.values, values, [ridge]).mean
        weighted = replace(robust, value=mean, bias=mean - robust.value - robust.bias)
        return self.among_carriers(weighted, weighed, values - mean, values - mean)

    def best_mean(self, weighed: Weighed, values: Vector) -> TargetMean:
        if weighed.depends_on_label:
            mean = self.weighted_mean(weighed, values)
            return TargetMean("weighted mean, jackknifed", mean, values - mean.value)
        best, centred = (
            doubly_robust_mean(self.shift, weighed.values, values),
            values - np.average(values, weights=weighed.values),
        )
        return replace(best, mean=self.among_carriers(best.mean, weighed, centred, centred))

    def _jackknifed(self, weighed: Weighed, values: Vector) -> Linearised:
        mean = float(np.average(values, weights=weighed.values))
        if len(replicates := self._replicates(weighed)) < 2:
            warn("The weights could not be fitted anew to parts of the rows, so the interval takes them as fixed.")
            return super().weighted_mean(weighed, values)
        means = np.array([np.average(values, weights=weights) for weights in replicates])
        return Linearised(
            mean, [Noise(float(means.var(ddof=1)) * (self._groups - 1) ** 2 / self._groups, len(means) - 1)]
        )

    @property
    def _groups(self) -> int:
        return max(min(_JACKKNIFE_GROUPS, *(side.sampling.n_units for side in self.shift.sides)), 2)

    def _replicates(self, weighed: Weighed) -> list[Vector]:
        """The weights, fitted anew as each group of units is left out (Kott 2001), where they can be."""
        if "_refitted" not in vars(self):
            shift, sides, self._refitted = self.shift, self.shift.sides, []
            dealt = [
                deal_folds(len(s), self._groups, shift.seed, s.sampling.strata, clusters=s.sampling.units)
                for s in sides
            ]
            for number in range(self._groups):
                source, target = (
                    s.take(np.flatnonzero(group != number)) for s, group in zip(sides, dealt, strict=True)
                )
                weights = np.zeros(len(shift.source))
                with suppress(ShiftkitError):  # A rare class may have too few rows left.
                    importance = weighed.function.refitted(replace(shift, source=source, known=target))
                    weights[dealt[0] != number] = importance * source.weights
                    self._refitted.append(weights)
        return self._refitted
