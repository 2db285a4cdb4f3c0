"""Exact weighted quantiles by group, in two passes and bounded memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable
from shiftkit.evaluation.tabulation.panels import Panel
from shiftkit.variance.blocks import weights_of

_BINS = 2_000  # Only the values in a quantile's own bin are ever held.
_ROUNDING = 1e-12  # Of a running sum of weights.


class Distributions:
    """The weight in each bin of each panel's variable, for everybody and for each group."""

    def __init__(self, rows: Rows, panels: Sequence[Panel], sample: pd.DataFrame) -> None:
        self.rows = rows
        self.panels = panels
        self.edges = [_edges(panel, sample) for panel in panels]
        by_group = rows.sum(partial(_histograms, panels, self.edges))
        self.running = [np.vstack([each.sum(axis=0), each[:-1]]).cumsum(axis=1) for each in by_group]

    def quantiles(self, probabilities: Sequence[Matrix]) -> list[Matrix]:
        """The least value with so much of the weight at or below it: the default of R's survey.

        Each panel has a row of probabilities for everybody, and one for each group.
        """
        goals = [
            ((each.clip(0, 1) - _ROUNDING) * running[:, -1:]).clip(1e-300)
            for each, running in zip(probabilities, self.running, strict=True)
        ]
        bins = [
            np.array([np.searchsorted(*pair) for pair in zip(running, goal, strict=True)]).clip(0, running.shape[1] - 1)
            for running, goal in zip(self.running, goals, strict=True)
        ]
        blocks = self.rows.each(partial(_in_bins, self.panels, self.edges, bins))
        held = [pd.concat(parts).sort_values("value") for parts in zip(*blocks, strict=True)]
        return [_picked(*each) for each in zip(held, self.running, goals, bins, strict=True)]


def _edges(panel: Panel, sample: pd.DataFrame) -> Vector:
    """Of bins that hold about as many of the sample's rows each. No result hangs on them."""
    values = replace(panel.variable, where=None).read(Rows(MemoryTable(sample), Encoder([])))
    values = np.sort(values[~np.isnan(values)])
    return np.unique(values[:: len(values) // _BINS + 1])


def _placed(panel: Panel, edges: Vector, block: Rows) -> tuple[Array, ...]:
    """The group, bin, value and weight of each row that counts."""
    values = panel.variable.read(block)
    weights = weights_of(block)
    kept = (weights > 0) & ~np.isnan(values)
    return panel.group_codes(block)[kept], np.searchsorted(edges, values[kept]), values[kept], weights[kept]


def _histograms(panels: Sequence[Panel], all_edges: Sequence[Vector], block: Rows) -> tuple[Matrix, ...]:
    def histogram(panel: Panel, edges: Vector) -> Matrix:
        groups, bins, _, weights = _placed(panel, edges, block)
        size = len(edges) + 1
        return np.asarray(np.bincount(groups * size + bins, weights, panel.width * size), float).reshape(-1, size)

    return tuple(map(histogram, panels, all_edges))


def _in_bins(
    panels: Sequence[Panel], all_edges: Sequence[Vector], all_bins: Sequence[Array], block: Rows
) -> list[pd.DataFrame]:
    def wanted(panel: Panel, edges: Vector, needed: Array) -> pd.DataFrame:
        groups, bins, values, weights = _placed(panel, edges, block)
        kept = np.isin(bins, needed[0]) | (np.roll(needed, -1, axis=0)[groups] == bins[:, None]).any(axis=1)
        rows = pd.DataFrame({"group": groups[kept], "bin": bins[kept], "value": values[kept], "weight": weights[kept]})
        return rows.groupby(["group", "bin", "value"], as_index=False).sum()

    return list(map(wanted, panels, all_edges, all_bins))


def _picked(held: pd.DataFrame, running: Matrix, goals: Matrix, bins: Array) -> Matrix:
    groups, held_bins, values, weights = (held[name].to_numpy() for name in ("group", "bin", "value", "weight"))
    result = np.full(goals.shape, np.nan)
    for (line, at), own in np.ndenumerate(bins):
        inside = (held_bins == own) & (line == 0 or groups == line - 1)
        if inside.any() and not np.isnan(goals[line, at]):
            reached = weights[inside].cumsum() + (running[line, own - 1] if own else 0)
            result[line, at] = values[inside][min(np.searchsorted(reached, goals[line, at]), len(reached) - 1)]
    return result
