"""Numbers that are missing in the target's rows, although the source has them.

The encoder puts the source's mean in such a cell. Many of them make a spike at that mean, which an estimator
takes for a shift and answers by piling weight on the few source rows near it. So the cells are filled by
predictive mean matching or, where most are missing, the column plays no part.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.encoding import Column
from shiftkit.data.rows import Rows

_SAMPLE_ROWS = 20_000  # A bound on cost. It shows a share of missing values to within 0.7 points.
_NOTABLE = 0.02  # A convention: a spike of this share is too small for an estimator to follow.
_MOST = 0.5  # Beyond it, each value that is known would stand in for more than one other.
_DONORS = 5  # The usual number of nearest rows, of which one is drawn.
_PENALTY = 1.0  # One row's worth, which only keeps the regression from being singular.


def with_blanks_settled(target: Rows, seed: int) -> Rows:
    """The target's rows, without the numbers that they mostly lack, and with the others filled in `X`."""
    if not any(column.is_number for column in target.encoder.columns):
        return target
    sample = target.sample(_SAMPLE_ROWS, seed)
    shares = {
        column.name: float(np.isnan(cells).mean())
        for column, cells in zip(sample.encoder.columns, sample.cells, strict=True)
        if column.is_number
    }
    lost = [column.name for column in target.encoder.columns if _is_lost(column, shares.get(column.name, 0.0))]
    if lost:
        target = _without(target, lost, shares)
        sample = target.sample(_SAMPLE_ROWS, seed)
    rng = np.random.default_rng(seed)
    filled = {}
    for at, column in enumerate(target.encoder.columns):
        if column.is_number and not column.missing and shares[column.name] > _NOTABLE:
            filled[at] = _matched(target, sample, at, rng)
            warn(
                f'"{column.name}" is missing in {shares[column.name]:.0%} of {target.table.name}, but nowhere in the '
                "source. For the weights, those cells were filled from target rows that are alike in the other columns."
            )
    if not filled:
        return target
    result = target.weighted(target.design_weights)
    result.held_out = target.held_out | filled
    return result


def _is_lost(column: Column, share: float) -> bool:
    """Where the source has missing values too, their mark is a feature, unless nothing else is left."""
    return column.is_number and (share == 1 or (share > _MOST and not column.missing))


def _without(target: Rows, lost: list[str], shares: dict[str, float]) -> Rows:
    extent = "all" if all(shares[name] == 1 for name in lost) else "most"
    fault = f"{listing(lost)} {'is' if len(lost) == 1 else 'are'} missing in {extent} rows of {target.table.name}"
    kept = [column for column in target.encoder.columns if column.name not in lost]
    if not kept:
        raise ShiftkitError(f"{fault}, which leaves nothing to weigh on. Check how those rows were exported.")
    warn(f"{fault}, and so of no use for the weights. Any shift there is not corrected.")
    return Rows(target.table, replace(target.encoder, columns=kept), target.sampling, target.label, target.n_jobs)


def _matched(target: Rows, sample: Rows, at: int, rng: np.random.Generator) -> Vector:
    """For each row that lacks feature `at`, the value of a row with nearly the same prediction. NaN for the rest."""
    is_known = ~np.isnan(sample.cells[at])
    others = np.flatnonzero(np.array(sample.features) != sample.encoder.columns[at].name)
    X = sample.matrix()[is_known][:, others]
    values = sample.cells[at][is_known]
    centred = X - X.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + _PENALTY * np.eye(len(others)), centred.T @ (values - values.mean()))

    predictions = X @ slopes
    order = np.argsort(predictions, kind="stable")
    wanted = target.map(partial(_predicted_where_missing, at, others, slopes))
    is_missing = ~np.isnan(wanted)
    # Rows with one prediction, as all of a cell of categories have, are drawn from alike.
    tolerance = 1e-9 * np.abs(predictions).max(initial=0.0)
    nearest = _nearest(predictions[order], wanted[is_missing])
    first = np.searchsorted(predictions[order], nearest - tolerance, "left")
    last = np.searchsorted(predictions[order], nearest + tolerance, "right")
    margin = np.where(last - first < _DONORS, _DONORS // 2, 0)
    donors = rng.integers((first - margin).clip(0), (last + margin).clip(max=len(order)))
    wanted[is_missing] = values[order[donors]]
    return wanted


def _predicted_where_missing(at: int, others: Array, slopes: Vector, block: Rows) -> Vector:
    return np.where(np.isnan(block.cells[at]), block.matrix()[:, others] @ slopes, np.nan)


def _nearest(rising: Vector, values: Vector) -> Vector:
    above = np.searchsorted(rising, values).clip(max=len(rising) - 1)
    below = (above - 1).clip(0)
    is_nearer_above = rising[above] - values < values - rising[below]
    return np.asarray(rising[np.where(is_nearer_above, above, below)])
