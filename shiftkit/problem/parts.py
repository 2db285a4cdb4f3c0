"""The same problem for some of the source's rows, where all are too many to hold."""

from dataclasses import replace
from typing import Any

from shiftkit.base.arrays import Array, Vector, random_positions
from shiftkit.data.tables import MemoryTable, Table, per_row
from shiftkit.data.thinning import held_rows, is_large, thinned, warn_of_thinning
from shiftkit.problem.problem import Problem


def hold(problem: Problem) -> None:
    """Before anything is fitted, bring the rows of both sides into memory: a random part, if they are too many."""
    if is_large(problem.table):
        positions = _drawn(problem)
        problem.table = MemoryTable(problem.table.take(positions), problem.table.name)
        problem.sampling = thinned(problem.sampling, positions)
        features = problem.table.only(problem.features)
        problem.encoder = replace(problem.encoder, table=features, weights=problem.sampling.weights)
    problem.bound = problem.bind(problem.target.held(problem.seed))


def held_source(problem: Problem, table: Table) -> tuple[Table, dict[str, Any]]:
    """As `part_of`, for a random part of a source that is too large."""
    if not is_large(table):
        return table, {}
    positions = _drawn(problem)
    return part_of(problem, table, positions, thinned(problem.sampling, positions).weights)


def part_of(problem: Problem, table: Table, positions: Array, weights: Vector | None) -> tuple[Table, dict[str, Any]]:
    """These rows of the table as it was given, and the settings that change if they have these design weights."""
    settings = problem.settings
    if weights is not None:
        weights = weights * problem.sampling.scale / weights.mean()
    # The rows are no longer the stated part of a finite population.
    changed = {"sample_weight": weights, "fpc": None, "random_state": problem.seed}
    for key in ("strata", "clusters"):
        given = settings.get(key)
        if not isinstance(given, str | None):
            changed[key] = per_row(given, table, key).to_numpy()[positions]
    if settings.get("sample_weight") is not None or settings.get("fpc") is not None:
        changed |= {"columns": problem.features, "features": None}
    return MemoryTable(table.take(positions), table.name), changed


def _drawn(problem: Problem) -> Array:
    positions = random_positions(len(problem.table), held_rows(problem.table), problem.seed)
    warn_of_thinning(problem.table, len(positions))
    return positions
