"""The new rows as a target, and their labels apart from it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, counted, flag, warn
from shiftkit.data.levels import UNKNOWN, factorize, level_text, match_levels
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.suspects import screen
from shiftkit.data.tables import MemoryTable, as_table, per_row
from shiftkit.problem.problem import Problem
from shiftkit.targets.labelled import Labelled
from shiftkit.targets.sample import Sample
from shiftkit.targets.target import Target

_DESIGN = {"sample_weight": "weights", "strata": "strata", "clusters": "clusters", "fpc": "fpc"}
"""Each option for the old rows, and its name in `Sample`."""


def as_sample(new_rows: Any, y: Any, settings: Mapping[str, Any]) -> Sample:
    """Columns named like the old rows' label and design play the same parts, unless a `Sample` names others."""
    sample = new_rows if isinstance(new_rows, Target) else Sample(new_rows, partial=True)
    if not isinstance(sample, Sample):
        raise ShiftkitError("The new rows must be a table, or a Sample of one. For other targets, use estimate.")
    if sample.moments is not None:
        raise ShiftkitError(
            "explain compares rows with rows, and cannot use figures. Weigh the new rows to them first."
        )
    table = as_table(sample.rows, "the new rows")
    inherited: dict[str, Any] = {}
    if sample.counts is None:
        named = {part: settings.get(option) for option, part in _DESIGN.items()} | {"labels": y}
        for part, given in named.items():
            if given is None or getattr(sample, part) is not None:
                continue
            name = given if isinstance(given, str) else getattr(given, "name", None)
            inherited[part] = None if name is None else match_column(str(name), table.columns)
            if inherited[part] is None and part in ("weights", "clusters"):
                warn(
                    f"The old rows have {part}, and the new rows are taken to have none. If they do, name them with "
                    f"--target-{part.removesuffix('s')} (Sample(new_rows, {part}=) in Python)."
                )
    return replace(sample, rows=table, **inherited)


def take_labels(problem: Problem) -> pd.Series | None:
    """The labels of the new rows that are held, which the problem's target then has no more.

    The weights must not hear them, and a panel's second wave repeats the first one's features on purpose.
    """
    sample = problem.target.held(problem.seed)
    assert isinstance(sample, Sample)
    problem.target = sample
    if sample.labels is None:
        return None
    labels = per_row(sample.labels, sample.rows, "labels")
    rows = sample.rows
    if isinstance(sample.labels, str):
        rows = rows.only([name for name in rows.columns if name != rows.find(sample.labels)])
    problem.target = replace(sample, rows=rows, labels=None)
    return labels


def share_of(positive: Any, old: pd.Series, new: pd.Series | None) -> tuple[pd.Series, pd.Series | None]:
    """Both sides' answers as 1 for this level, 0 for any other, and missing where they are."""
    level = level_text(positive)

    def marks(answers: pd.Series) -> pd.Series:
        codes, levels = factorize(answers)
        is_level = match_levels(levels, [level], merge=True)[codes] != UNKNOWN
        return pd.Series(np.where(codes < 0, np.nan, is_level), name=old.name)

    old_marks = marks(old)
    new_marks = None if new is None else marks(new)
    if not (old_marks.any() or (new_marks is not None and new_marks.any())):
        raise ShiftkitError(f'No row of "{old.name}" is "{level}", which {flag("positive")} names.')
    return old_marks, new_marks


def keep_to_answers(problem: Problem, old: Array, new: Array, name: str) -> None:
    """Rows without an answer lose their weight on both sides, and stay in the design."""
    warn(
        f'"{name}" is missing in {counted(int((~old).sum()), "old row")} and {counted(int((~new).sum()), "new row")}. '
        "The figures are of those who answered, so a change in who answers counts as mix."
    )
    sample = problem.target
    assert isinstance(sample, Sample)
    problem.sampling = replace(problem.sampling, weights=_weights_of(problem.sampling, old))
    problem.encoder = replace(problem.encoder, weights=problem.sampling.weights)
    problem.target = replace(sample, weights=_weights_of(sample.drawn()[1], new))
    problem.bound = problem.bind(problem.target)


def _weights_of(sampling: Sampling, answered: Array) -> Vector:
    weights = answered * (1.0 if sampling.weights is None else sampling.weights)
    if not weights.any():
        raise ShiftkitError("The outcome is missing in every row that has any weight.")
    return np.asarray(weights / weights.mean())


def labelled_among(target: Rows, labels: pd.Series, has_label: Array) -> Labelled | None:
    """The rows that have a label and any weight. Whether they are a random few is yet to be tested."""
    positions = np.flatnonzero(has_label & (target.weights > 0))
    if not len(positions):
        return None
    if target.sampling.take(positions).n_units < 2:
        warn(f'"{labels.name}" labels {counted(len(positions), "new row")}, too few to be of use.')
        return None
    values = labels.iloc[positions]
    screen(MemoryTable(values.to_frame(str(labels.name)), target.table.name), [str(labels.name)])
    return Labelled(positions, values)
