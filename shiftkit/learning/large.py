"""Rows to train on, from a table that may be too large for memory."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import collecting, flag, warn
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table, as_table
from shiftkit.problem.parts import part_of
from shiftkit.problem.problem import Problem, Weighing, posed
from shiftkit.targets.target import Target
from shiftkit.weighing.importance import Importance, fit_importance
from shiftkit.weighing.streamed import fit_streamed, needs_no_array

MOST_CELLS = 30_000_000
"""Rows times encoded columns that are trained on: 240 MB, of which training holds several copies."""


def training_rows(
    X: Any, y: Any, target: Target | None, weights: Any, settings: dict[str, Any]
) -> tuple[Table, dict[str, Any]]:
    """The table in memory, and the settings that go with it. Of a large one that is streamed, a sample by weight.

    Each row's probability goes with its design weight and with the mean of its importance and 1, so that the sample
    serves the weighted and the unweighted model alike. Its design weights undo those.
    """
    table = as_table(X, "the source")
    if isinstance(table, MemoryTable) or not isinstance(y, str):
        return MemoryTable(table.load(), table.name), settings
    # What there is to say of the columns and the weights is said of the sample.
    with collecting(quiet=True), posed(table, y, target, weights, **settings) as problem:
        if len(table) <= most_rows(problem):
            return MemoryTable(table.load(), table.name), settings
        positions, undone = _drawn(_importances(problem.weighing()), problem.sampling, most_rows(problem), problem.seed)
    _warn_of_draw(table, positions)
    part, changed = part_of(problem, table, positions, undone)
    if problem.max_weight is not None:
        # The sample's design weights undo the draw, so a cap on its final weights would be another cap.
        changed |= {"max_weight": None, "trim": min(problem.max_weight, problem.trim or np.inf)}
        if problem.sampling.weights is not None:
            warn(f"In that sample, {flag('max-weight')} caps the weights before the design weights are multiplied in.")
    return part, settings | changed


def most_rows(problem: Problem) -> int:
    """How many rows of a streamed table are trained on."""
    return MOST_CELLS // max(len(problem.encoder().features), len(problem.table.columns))


def drawn_by_weight(problem: Problem, importances: Iterable[Vector]) -> tuple[Array, Vector]:
    """The positions of the rows to train on and their design weights, where the importance is known."""
    positions, design_weights = _drawn(importances, problem.sampling, most_rows(problem), problem.seed)
    _warn_of_draw(problem.table, positions)
    return positions, design_weights


def _warn_of_draw(table: Table, positions: Array) -> None:
    warn(
        f"{table.name} is too large to train on in memory, so {len(positions):,} of its {len(table):,} rows were "
        "drawn by weight. If memory allows, --no-stream (a frame in Python) trains on all."
    )


def _importances(weighing: Weighing) -> Iterable[Vector]:
    """The source's importance, block by block where the estimator allows."""
    estimator = weighing.estimator
    shift = weighing.target.shift
    if shift.margins or not needs_no_array(estimator, shift):
        return [fit_importance(estimator, shift)[1]]
    return shift.source.each(partial(_of_block, fit_streamed(estimator, shift)[0]))


def _of_block(function: Importance, block: Rows) -> Vector:
    return function(block.table)


def _drawn(importances: Iterable[Vector], sampling: Sampling, most: int, seed: int) -> tuple[Array, Vector]:
    """About `most` positions, or fewer if many rows are certain, and their design weights over their probabilities."""
    rng = np.random.default_rng(seed)
    positions = []
    undone = []
    start = 0
    for importance in importances:
        stop = start + len(importance)
        design_weights = np.ones(len(importance)) if sampling.weights is None else sampling.weights[start:stop]
        probabilities = design_weights * (1 + importance) * (most / 2 / sampling.n_rows)
        kept = np.flatnonzero(rng.random(len(probabilities)) < probabilities)
        positions.append(start + kept)
        undone.append(design_weights[kept] / probabilities[kept].clip(max=1))
        start = stop
    return np.concatenate(positions), np.concatenate(undone)
