"""Fits with a convex link in which no figure resizes its own group.

The index of each group's rows gets an offset, so that g = F(αᵀm + Σ γₜ·[row in group t]).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftkit.plugin import Matrix, MomentMatrices, MomentMatrix, Vector
from shiftkit_builtin.weights.moment_matching.calibration import TOLERANCE, Calibration
from shiftkit_builtin.weights.moment_matching.groups import Groups
from shiftkit_builtin.weights.moment_matching.links import Link

_PATIENCE = 8  # Steps without progress.
_MEMORY = 5  # The usual depth of Anderson's acceleration.
_STRETCH = 4
"""The most that a step is lengthened, on the evidence of a slope that may not last."""


@dataclass
class Fit:
    link: Link
    alpha: Vector
    offsets: Vector | None = None
    """γ, one a term."""
    settled: bool = True
    """Whether the offsets do what they should. Bounds can prevent it, and so can figures that fix a group's size."""

    def importance(self, matrix: MomentMatrix) -> Vector:
        index = matrix.times(self.alpha)
        return self.link.weight(index if self.offsets is None else index + matrix.reach @ self.offsets)


def exact(calibration: Calibration, groups: Groups, link: Link) -> Fit | None:
    """Weights that meet the figures, and in which each group has the weight that it would have without its own.

    Other figures still move a group, or fix its size: no demand is added that could clash with them.
    """
    alpha = calibration.exact(link)
    if alpha is None:
        return None
    if not calibration.matrices.skips_rows:
        return Fit(link, alpha)
    own = _own_terms(groups)
    if not own.size:
        return Fit(link, alpha)
    return _with_offsets(calibration, groups, own, Fit(link, alpha)) or Fit(link, alpha, settled=False)


def _with_offsets(calibration: Calibration, groups: Groups, own: Matrix, fit: Fit) -> Fit | None:
    """Move the offsets to their fixed point, meeting the figures anew after each move. None if they do not settle."""
    step = partial(_step, calibration.matrices, own, _inner_terms(groups, own))
    leaders = np.eye(len(own))[:, own.argmax(axis=0)]
    memory = min(_MEMORY, own.shape[1]) + 1
    points = [np.zeros(own.shape[1])]
    steps = [step(fit)]
    errors = [np.abs(steps[0]).max()]
    solution = calibration.warm_start(fit.link, fit.alpha)
    while errors[-1] > TOLERANCE / 10:
        if len(errors) > _PATIENCE and errors[-1] > min(errors[:-_PATIENCE]) / 2:
            break
        points.append(points[-1] + _accelerated(np.array(points[-memory:]), np.array(steps[-memory:])))
        solution = calibration.again(fit.link, leaders @ points[-1], solution)
        if solution.error > TOLERANCE:
            break
        fit = Fit(fit.link, solution.alpha, leaders @ points[-1])
        steps.append(step(fit))
        errors.append(np.abs(steps[-1]).max())
    is_settled = errors[-1] < TOLERANCE**0.5 and calibration.meets(calibration.misses_at(fit.importance))
    return fit if is_settled else None


def is_sound(fit: Fit | None, groups: Groups) -> bool:
    """Whether there is an exact fit that has not escaped from any group."""
    if fit is None or (fit.link.is_bounded and not fit.settled):
        return False
    return not (groups.matrices.skips_rows and groups.escapes(fit.importance))


def _own_terms(groups: Groups) -> Matrix:
    """Terms × distinct groups, widest first. A total is a group's size times its mean, so it may move both."""
    terms = groups.matrices.functions.terms
    before = groups.before
    held = groups.is_part & [term.figures[0].statistic != "total" for term in terms]
    same = np.isclose(2 * groups.shared, before + before[:, None], rtol=1e-12, atol=0) & held & held[:, None]
    leaders = sorted(set(same.argmax(axis=0)[held]), key=lambda at: (len(terms[at].subgroup.conditions), -before[at]))
    return np.asarray(same[:, leaders], np.float64)


def _inner_terms(groups: Groups, own: Matrix) -> Matrix:
    """Terms × groups: the terms of later groups that leave out most of the same rows.

    They are set aside in judging a group. Otherwise two figures could shrink between them what neither shrinks alone.
    """
    leaders = own.argmax(axis=0)
    before = groups.before[leaders]
    shared = groups.shared[np.ix_(leaders, leaders)]
    outside_both = 1 - before - before[:, None] + shared
    return np.asarray(own @ np.tril(outside_both > (1 - before) / 2, -1))


def _step(matrices: MomentMatrices, own: Matrix, inner: Matrix, fit: Fit) -> Vector:
    """The change of each offset that would give its group the weight that it has without its own terms."""

    def totals(matrix: MomentMatrix) -> tuple[Vector, ...]:
        parts = matrix.parts(fit.alpha) + (0 if fit.offsets is None else matrix.reach * fit.offsets)
        index = fit.alpha[0] + parts.sum(axis=1, keepdims=True) - parts @ inner
        inside = matrix.reach[:, own.argmax(axis=0)] * matrix.weights[:, None]
        now, without = (fit.link.weight(values.ravel()) for values in (index, index - parts @ own))
        return tuple((inside * g.reshape(inside.shape)).sum(axis=0) for g in (now, without, fit.link.slope(now)))

    now, without, slope = np.maximum(matrices.sum(totals), 1e-300)
    # Newton's step on the logarithm, which is exact under the exponential link. Rows at a bound have no slope.
    return np.asarray(np.log(without / now) * (now / slope).clip(1 / _STRETCH, _STRETCH))


def _accelerated(points: Matrix, steps: Matrix) -> Vector:
    """Anderson's mixture of the last steps toward a fixed point."""
    moves = np.diff(points, axis=0).T
    turns = np.diff(steps, axis=0).T
    step = steps[-1] - (moves + turns) @ np.linalg.lstsq(turns, steps[-1], rcond=1e-8)[0]
    if step @ steps[-1] <= 0:
        return np.asarray(steps[-1])
    return np.asarray(step * min(1, _STRETCH * np.abs(steps[-1]).max() / np.abs(step).max()))


def nearest(calibration: Calibration, groups: Groups, link: Link) -> Fit:
    """The least squared miss among weights that leave each group the size that the wider figures give it."""
    matrices = calibration.matrices
    if not (matrices.skips_rows and groups.is_part.any()):
        return Fit(link, calibration.nearest(link))
    held = np.flatnonzero(groups.is_part)
    alpha, offsets = calibration.holding(link, held, _sizes_to_hold(groups, link)[held])
    return Fit(link, alpha, offsets)


def _sizes_to_hold(groups: Groups, link: Link) -> Vector:
    """The groups' sizes under a pilot fit, which leaves out the narrowest figures."""
    functions = groups.matrices.functions
    before = groups.before
    depth = np.array([len(term.subgroup.conditions) for term in functions.terms])
    is_total = np.array([term.figures[0].statistic == "total" for term in functions.terms])
    narrow = groups.is_part & ~is_total
    if not narrow.any():
        pilot = groups
        fit = Fit(link, Calibration(groups.matrices).nearest(link))
        met = False
    else:
        deepest = depth[narrow].max()
        narrow &= depth == deepest if deepest else before <= np.median(before[narrow])
        if narrow.all():
            return before
        wider = [term for term, left_out in zip(functions.terms, narrow, strict=True) if not left_out]
        pilot = Groups(MomentMatrices(functions.only(wider), groups.matrices.rows))
        calibration = Calibration(pilot.matrices)
        result = exact(calibration, pilot, link)
        met = is_sound(result, pilot)
        fit = result if result and met else nearest(calibration, pilot, link)
    sizes = groups.sizes(_widened(fit, pilot.matrices.functions.terms, functions.terms).importance)
    low = groups.is_part & (sizes < groups.floor)
    if met or not low.any():
        return sizes
    # A pilot that misses its figures ends on a few extreme rows. Any mixture of it with the source can be reached.
    return np.asarray(before + (sizes - before) * ((before - groups.floor)[low] / (before - sizes)[low]).min())


def _widened(fit: Fit, some: Sequence[Any], terms: Sequence[Any]) -> Fit:
    """A fit to some of the terms, with 0 for each coefficient of the others."""
    fitted = np.array([any(term is other for other in some) for term in terms])
    columns = np.r_[True, np.repeat(fitted, [len(term.figures) for term in terms])]
    alpha = np.zeros(len(columns))
    offsets = np.zeros(len(terms))
    alpha[columns] = fit.alpha
    offsets[fitted] = 0 if fit.offsets is None else fit.offsets
    return Fit(fit.link, alpha, offsets)
