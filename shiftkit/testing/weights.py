"""Checks of a weight estimator. One that chooses another in `for_target` is judged by its choice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftkit.base.arrays import Vector
from shiftkit.data.tables import MemoryTable, Part, Table
from shiftkit.shifts.shift import Shift
from shiftkit.testing.checks import Fault, check, in_each_trial, require, same
from shiftkit.testing.populations import SOURCE_SHARE, TARGET_SHARE, class_weights, mean_x
from shiftkit.testing.trials import WeightsTrial
from shiftkit.weighing.importance import fit_importance

_MOST_GAP_LEFT = 0.75
"""Lenient, since an estimator may shrink its weights on purpose. Chance alone closes about a twentieth."""
_BLOCK_ROWS = 150  # Several blocks, with a short last one.


@check(
    "valid-weights",
    "Return one finite number of at least 0 for each row. List in `targets` only the kinds that fit handles. Set "
    "reads_label = True to see the label. Without importance(rows), define source_importance(shift).",
    basic=True,
)
@in_each_trial
def valid_weights(trial: WeightsTrial) -> None:
    _ = trial.first


def _should_correct(trial: WeightsTrial) -> bool:
    estimator = trial.estimator()
    return not estimator.always_equal and (trial.setting != "none" or bool(estimator.reserved_columns()))


def _require_closer(rows: pd.DataFrame, weights: Vector, when: str = "") -> None:
    start, goal = mean_x(SOURCE_SHARE), mean_x(TARGET_SHARE)
    result = np.average(rows["x"], weights=weights) if weights.any() else np.nan
    require(
        abs(result - goal) < _MOST_GAP_LEFT * abs(start - goal),
        f"{when}x has a mean of {start:.2f} in the source and {goal:.2f} in the target, but {result:.2f} once weighted",
    )


@check(
    "direction",
    "Importance is the target's density over the source's: see that the ratio is not upside down, or shrunk to "
    "nothing. A baseline sets always_equal = True.",
    basic=True,
)
@in_each_trial
def direction(trial: WeightsTrial) -> None:
    if _should_correct(trial):
        _require_closer(trial.rows(), trial.fit(trial.shift(trial.rows(), trial.target()))[1])


@check(
    "design-weights",
    "Count each row by shift.source.weights or shift.target.weights wherever you sum, average or fit, and do not "
    "multiply them into the result.",
)
@in_each_trial
def design_weights(trial: WeightsTrial) -> None:
    """The two sides' rows are alike here, so the whole shift lies in their weights."""
    if not _should_correct(trial):
        return
    rows = trial.rows(TARGET_SHARE)
    design = class_weights(rows, SOURCE_SHARE)
    importance = trial.fit(trial.shift(rows, trial.target(), design))[1]
    _require_closer(rows, importance * design, "under the source's design weights, ")
    if trial.setting == "sample":
        rows, others = trial.rows(), trial.rows(seed=2)
        target = trial.target(others.drop(columns="y"), class_weights(others, TARGET_SHARE))
        _require_closer(rows, trial.fit(trial.shift(rows, target))[1], "under the target's weights, ")


@check("always-equal", "Remove always_equal = True: compare takes such an estimator for the baseline.")
@in_each_trial
def always_equal(trial: WeightsTrial) -> None:
    if trial.estimator().always_equal:
        require(np.ptp(trial.first[1]) < 1e-9, "It declares always_equal, but its weights vary")


@check("reads-label", "Remove reads_label = True: it makes users give a label, and rules out some combiners.")
@in_each_trial
def reads_label(trial: WeightsTrial) -> None:
    if not trial.estimator().reads_label:
        return
    rows = trial.rows()
    shuffled = rows.assign(y=np.random.default_rng(0).permutation(rows["y"]))
    before = trial.fit(trial.shift(rows, trial.target()))[1]
    after = trial.fit(trial.shift(shuffled, trial.target()))[1]
    require(not same(before, after), "It declares reads_label, but shuffling the labels changes nothing")


@check(
    "weighs-new-rows",
    "Compute importance(rows) for each row by itself from what fit stored, and leave scaling to the core; or set "
    "weighs_new_rows = False.",
)
@in_each_trial
def weighs_new_rows(trial: WeightsTrial) -> None:
    estimator = trial.estimator()
    if not estimator.weighs_new_rows:
        return
    shift, new = trial.given(), trial.rows(seed=3)
    function, _ = fit_importance(estimator, shift)
    shown = new if shift.source.label else new.drop(columns="y")
    together, some = function(MemoryTable(shown)), (new["x"] > 0).to_numpy()
    alone = function(MemoryTable(shown[some]))
    require(same(together[some], alone, 1e-5), "A row's importance depends on which other rows come with it")
    if _should_correct(trial):
        _require_closer(new, together, "in new rows, ")


class _Streamed(Table):
    """Rows that come in small blocks, and never all at once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame, self.name, self.columns = frame, "the stream", list(frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def parts(self) -> list[Part]:
        starts = range(0, len(self), _BLOCK_ROWS)
        return [Part(start, min(start + _BLOCK_ROWS, len(self)), partial(self._block, start)) for start in starts]

    def _block(self, start: int) -> Iterator[pd.DataFrame]:
        yield self._frame.iloc[start : start + _BLOCK_ROWS]

    def only(self, columns: Sequence[str]) -> "_Streamed":
        return _Streamed(self._frame[list(columns)])

    def batches(self) -> Iterator[pa.Table]:
        return MemoryTable(self._frame).batches()

    def load(self) -> pd.DataFrame:
        raise Fault("It declares streams, but asked for every row at once.")


@check(
    "streams",
    "Read the source and the target only through sum, map and sample, using X, frame and y of the blocks alone; "
    "or remove streams = True.",
)
@in_each_trial
def streams(trial: WeightsTrial) -> None:
    if not trial.estimator().streams:
        return
    shift: Shift = trial.given()
    for rows in shift.sides:
        rows.table = _Streamed(rows.frame)
    # `replace` drops what the shift has cached from the rows in memory.
    require(same(trial.first[1], trial.fit(replace(shift))[1], 1e-4), "The weights depend on the size of the blocks")


CHECKS = (direction, design_weights, always_equal, reads_label, weighs_new_rows, streams)
