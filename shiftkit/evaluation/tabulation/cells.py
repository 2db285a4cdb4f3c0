"""The figures of all panels, from the variance engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.tabulation.panels import Panel
from shiftkit.evaluation.tabulation.quantiles import Distributions
from shiftkit.evaluation.tabulation.statistics import QuantilePanel
from shiftkit.variance.estimates import JointEstimates


@dataclass(frozen=True)
class Cells:
    """Of one panel. Each array has one entry a figure."""

    panel: Panel
    estimates: JointEstimates
    low: Vector
    high: Vector
    has_outcome_model: bool = False

    def few_rows(self, min_rows: float) -> Array:
        """Whether each figure has a low base."""
        estimates = self.estimates
        return np.asarray(estimates.too_few_units | (estimates.effective_rows < min_rows * (1 - 1e-9)))


def cells_of(analysis: Analysis, panels: Sequence[Panel], sample: pd.DataFrame) -> list[Cells]:
    """`sample` has some rows of the panels' columns."""
    panels = [replace(panel, unit=analysis.unit) if panel.statistic == "total" else panel for panel in panels]
    ranked = {at: panel for at, panel in enumerate(panels) if isinstance(panel, QuantilePanel)}
    if not ranked:
        return _estimated(analysis, panels)
    if analysis.outcome_model:
        raise ShiftkitError(f"{flag('outcome-model')} corrects means, shares and totals. Ask for quantiles without it.")

    distributions = Distributions(analysis.rows, list(ranked.values()), sample)
    asked = [np.full((panel.width, 1), panel.probability) for panel in ranked.values()]
    for (at, panel), cuts in zip(ranked.items(), distributions.quantiles(asked), strict=True):
        panels[at] = replace(panel, cuts=cuts[:, 0])
    cells = _estimated(analysis, panels)
    spans = [np.column_stack([cells[at].low, cells[at].high]) for at in ranked]
    for at, bounds in zip(ranked, distributions.quantiles(spans), strict=True):
        cells[at] = _inverted(cells[at], bounds)
    return cells


def _estimated(analysis: Analysis, panels: Sequence[Panel]) -> list[Cells]:
    cells = []
    for panel, estimates in zip(panels, analysis.estimate(panels), strict=True):
        low, high = estimates.inference.interval(analysis.level)
        if estimates.kind == "proportion":  # One row shows nothing of its group.
            low = np.where(np.isnan(low), 0.0, low)
            high = np.where(np.isnan(high), 1.0, high)
        cells.append(Cells(panel, estimates, low, high, has_outcome_model=analysis.outcome_model is not None))
    return cells


def _inverted(shares: Cells, bounds: Matrix) -> Cells:
    """Woodruff's (1952) interval: the quantiles at the ends of the share's. Its width gives the standard error."""
    assert isinstance(shares.panel, QuantilePanel)
    low, high = bounds.T
    derivatives = -(high - low) / (shares.high - shares.low).clip(1e-300)
    return Cells(shares.panel, shares.estimates.transformed(np.asarray(shares.panel.cuts), derivatives), low, high)
