"""The problem of training on rows that have been weighed already."""

import copy
from dataclasses import replace
from typing import Any

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.tables import MemoryTable, per_row
from shiftkit.learning.large import drawn_by_weight, most_rows
from shiftkit.problem.problem import Problem, own_column
from shiftkit.weighing.result import Weights


def with_label(weighed: Problem, y: Any) -> Problem:
    """The same rows, design and target, with this label, which is then no feature."""
    problem = copy.copy(weighed)
    column = own_column(y, problem.table)
    if isinstance(y, str):
        problem.label = column
        problem.given_columns = [name for name in problem.given_columns if name != column]
    elif isinstance(problem.table, MemoryTable):
        labels = problem.outcome(per_row(y, problem.table, "y"))
        problem.label = str(labels.name)
        if column is None and problem.label in problem.features:
            problem.label = "(label)"
        problem.table = MemoryTable(problem.table.load().assign(**{problem.label: labels}), problem.table.name)
    else:
        raise ShiftkitError("With a streamed table, give the label as the name of its column.")
    problem.features = [name for name in problem.features if name != problem.label]
    problem.encoder = replace(problem.encoder, table=problem.table.only(problem.features), fitted=None)
    if weighed.label not in (None, problem.label):
        # What the target knows of a label is about the one that was named in weighing.
        problem.bound = replace(weighed.bound, labelled=None, label_figures=())
    return problem


def held_in_memory(problem: Problem, weights: Weights) -> Vector:
    """The importance of the rows to train on. A streamed table that is too large is cut to a sample by weight."""
    table = problem.table
    if isinstance(table, MemoryTable) or len(table) <= most_rows(problem):
        return weights.source_importance
    positions, design_weights = drawn_by_weight(problem, [weights.source_importance])
    problem.table = MemoryTable(table.take(positions), table.name)
    sampling = problem.sampling.take(positions)
    problem.sampling = replace(sampling, weights=design_weights / design_weights.mean(), fractions=None)
    return weights.source_importance[positions]


def label_dependence(weighed: Problem, weights: Weights, label: str) -> bool | None:
    """Whether the weights depend on this label given the features, or None if they may without our knowing."""
    if label in weights.target.columns or label == weights.function.label:
        return True
    if weights.depends_on_label or weights.target.may_follow_label or weighed.estimator.reserved_columns():
        return None
    return False
