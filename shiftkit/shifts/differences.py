"""In what the source differs from the target by more than chance: the test behind "No shift"."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.computed import evaluated
from shiftkit.data.encoding import Column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.shifts import forms
from shiftkit.shifts.balance import MISSING_LEVEL, UNKNOWN_LEVEL
from shiftkit.shifts.contrasts import Contrast, Means, between, from_zero
from shiftkit.shifts.shift import Shift
from shiftkit.shifts.units import Units, counting_positions, independent_rows, lone_share, part_of

MEANS, SHAPE, DEPENDENCE = "means", "shape", "dependence"
_ALARMS = {MEANS: 0.008, SHAPE: 0.003, DEPENDENCE: 0.002}
"""The chance of a false alarm that each kind may spend, shared among its scores by Bonferroni's rule."""
_ROWS, _CELLS = 20_000, 3_000_000  # Bounds on cost. So many rows show a gap of 0.04 standard deviations.
_ROWS_OF_CELLS = 10  # A bound on cost, as a multiple of those.
_PAIRED_FORMS, _PAIRS = 400, 8  # Bounds on cost: columns that are crossed, and pairs tested in full.


@dataclass
class Gaps:
    """The scores of one column or pair."""

    kind: str
    names: tuple[str, ...]
    contrast: Contrast
    after: Vector | None = None
    """The gaps under the final weights, where the table of balance does not have them."""
    tries: float = 0
    """How many scores these were picked from."""


@dataclass
class Differences:
    """The gaps that chance does not explain, and how large a gap it could."""

    significant: list[Gaps] = field(default_factory=list)
    largest: tuple[float, str] = (0.0, "")
    """The largest gap in a mean or share, in standard deviations, and its variable."""
    noise: float = 0.0
    """The standard error of that gap."""

    @classmethod
    def among(cls, tested: list[Gaps]) -> "Differences":
        result = []
        for kind, alarms in _ALARMS.items():
            family = [gaps for gaps in tested if gaps.kind == kind]
            level = alarms / max(sum(gaps.tries for gaps in family), 1)
            beyond = [gaps for gaps in family if gaps.contrast.chances.min(initial=1) < level]
            result += sorted(beyond, key=lambda gaps: -np.abs(gaps.contrast.gaps).max())
        means = [gaps for gaps in tested if gaps.kind == MEANS and len(gaps.contrast.gaps)]
        if not means:
            return cls(result)
        widest = max(means, key=lambda gaps: np.abs(gaps.contrast.gaps).max())
        at = np.abs(widest.contrast.gaps).argmax()
        return cls(result, (abs(widest.contrast.gaps[at]), widest.names[0]), widest.contrast.errors[at])

    def names(self, *kinds: str) -> list[str]:
        return list(
            dict.fromkeys(name for gaps in self.significant if gaps.kind in (kinds or _ALARMS) for name in gaps.names)
        )


def differences_of_figures(shift: Shift, balance: pd.DataFrame) -> Differences:
    """Each figure against the source. The figures are taken as exact."""
    moments = shift.moments
    source = part_of(shift.source, counting_positions(shift.source, _most(len(balance)), shift.seed))
    matrix, growth, tested, start = moments.matrix(source.frame, strict=False), _growth(shift.source, source), [], 0
    for at, term in enumerate(moments.terms):
        span = slice(start, start := start + len(term.figures))
        goals, before = moments.goals[span], balance["before"].to_numpy()[span]
        if at < len(moments.numbers):
            scores = np.where(matrix.applies.get(at, True), matrix.numbers[:, at] - matrix.offsets[at], np.nan)[:, None]
            before = before**2 if term.figures[0].statistic == "sd" else before
        else:
            codes = matrix.codes[at - len(moments.numbers)][:, None]
            scores = np.where(codes < 0, np.nan, (codes == np.arange(len(goals))) - goals)
        shares = term.figures[0].statistic in ("share", "quantile")
        unit = 1.0 if shares else np.nan_to_num(np.abs(scores)).mean() or 1.0
        gaps = Means.of(scores / unit, source.sampling)
        if growth > 1 and source.sampling.clusters is None:
            gaps = gaps.in_whole((before - goals) / unit, np.zeros(len(goals), bool), growth)
        contrast = from_zero(gaps, goals * (1 - goals) if shares else np.full(1, np.nan))
        tested.append(_of_variable(balance["variable"].iloc[span.start], contrast, source.sampling.clusters is None))
    return Differences.among(tested)


def differences_of_rows(shift: Shift, balance: pd.DataFrame | None = None, values: Vector | None = None) -> Differences:
    """Means and shares, shapes, and products of two columns, on a bounded sample of each side.

    With `balance`, the means and shares are those of all rows. With the final weights, gaps are measured after too.
    """
    most = _most(shift.source.encoder.n_lines)
    positions = counting_positions(shift.source, most, shift.seed)
    source = part_of(shift.source, positions)
    target = part_of(shift.target, counting_positions(shift.target, most, shift.seed + 1))
    if shift.cells and len(shift.target) <= _ROWS_OF_CELLS * most:
        target = shift.target  # A random part of the copies would no longer be exact.
    sides = _Sides(
        Units.of(source, target), None if values is None else evaluated(values[positions], source.table.load)
    )
    growths = _growth(shift.source, source), _growth(shift.target, target)
    # A sample of the rows does not show how much the clusters of all rows matter.
    whole = balance if max(growths) > 1 and not sides.units.clustered else None
    tested, paired = [], []
    for column, ours, theirs in zip(source.encoder.columns, source.cells, target.cells, strict=True):
        cells = np.r_[ours, theirs]
        means = sides.means(forms.lines(column, cells))
        if whole is not None:
            lines = whole[whole["variable"] == column.name]
            means = [_in_whole(*each, column, lines) for each in zip(means, ("before", "target"), growths, strict=True)]
        if column.levels is not None and (new := means[1].values[-1]) > 0:
            # Some of the target is in new levels by chance alone.
            usual = means[0].values[-1] = min(lone_share(sides.units.source, ours), new)
            means[0].variances[-1] = 2 * usual / means[0].sizes[-1]
        tested.append(_of_variable(column.name, between(*means), not sides.units.clustered))
        if column.levels is None:
            smooth, steps = forms.shapes(cells)
            if steps.size:
                ranks, bins = (sides.gaps(SHAPE, (column.name,), scores) for scores in (smooth, steps))
                # The few polynomials get as much of the chance of an alarm as the many bins.
                ranks.contrast.chances *= ranks.tries / bins.tries
                tested += [replace(ranks, tries=bins.tries), bins if sides.units.clustered else _with_all_levels(bins)]
            # The second polynomial shows a column whose spread has come to depend on another.
            own = np.c_[smooth[:, :2], np.isnan(cells)] if column.missing else smooth[:, :2]
        else:
            own = forms.common_levels(cells)
        paired += [(rank, column.name, form) for rank, form in enumerate(own.T)]
    paired = sorted(paired, key=lambda entry: entry[0])[:_PAIRED_FORMS]
    owners = np.array([name for _, name, _ in paired])
    if len(set(owners)) > 1:
        # Which rows lack a value may go with any other column, and a table of cells says nothing of that.
        complete = sides.among(_is_complete(source, target, shift.cells.always_known)) if shift.cells else sides
        tested += complete.pairs(owners, np.array([form for *_, form in paired]).T) if complete else []
    return Differences.among(tested)


def _is_complete(source: Rows, target: Rows, names: Collection[str]) -> Array:
    """For the source's rows and then the target's, whether they have a value in each of these features."""
    result = np.ones(len(source) + len(target), dtype=bool)
    for column, ours, theirs in zip(source.encoder.columns, source.cells, target.cells, strict=True):
        if column.name in names:
            result &= ~forms.is_missing(column, np.r_[ours, theirs])
    return result


def differences_made(shift: Shift, balance: pd.DataFrame) -> Differences:
    """Where nothing shows the target: the variables that the weights move further than a new draw would."""
    error, tested = independent_rows(shift.source.sampling) ** -0.5, []
    for name, lines in balance.groupby("variable", sort=False)["gap_before"]:
        gaps, ones = lines.fillna(0).to_numpy(), np.ones(len(lines))
        contrast = Contrast(gaps, error * ones, chdtrc(1, (gaps / error) ** 2), ones)
        tested.append(Gaps(MEANS, (str(name),), contrast, tries=len(gaps)))
    return Differences.among(tested)


def _of_variable(name: str, contrast: Contrast, independent: bool) -> Gaps:
    tries = int(np.count_nonzero(contrast.errors > 1e-12))
    two_levels = tries == 2 and np.ptp(np.abs(contrast.gaps[:2])) < 1e-9
    gaps = Gaps(MEANS, (name,), contrast, tries=1 if two_levels else tries)
    return _with_all_levels(gaps) if independent else gaps


def _with_all_levels(gaps: Gaps) -> Gaps:
    """Among many levels, small gaps can add up to a shift that none shows alone. Pearson's test of them all gets as
    much of the chance of an alarm as the levels have together. It does not hold for clusters."""
    if gaps.tries <= 4:
        return gaps
    chances = gaps.contrast.chances
    overall = chdtrc(gaps.tries, chdtri(1, chances.clip(1e-300)).sum()) / gaps.tries
    return replace(gaps, contrast=replace(gaps.contrast, chances=np.r_[chances, overall]), tries=2 * gaps.tries)


def _in_whole(means: Means, side: str, growth: float, column: Column, lines: pd.DataFrame) -> Means:
    known: dict[str, Any] = dict(zip(lines["level"], lines[side], strict=True))
    levels = [column.line, MISSING_LEVEL] if column.levels is None else [*column.levels, MISSING_LEVEL, UNKNOWN_LEVEL]
    values, shares = np.array([known.get(level, 0.0) for level in levels]), np.ones(len(levels), bool)
    if column.levels is None:
        values[0], shares[0] = (values[0] - column.mean) / column.scale, False
    return means.in_whole(values, shares, growth)


def _most(width: int) -> int:
    return int(np.clip(_CELLS // max(width, 1), 500, _ROWS))


def _growth(whole: Rows, sample: Rows) -> float:
    if whole.sampling.counts is not None and sample.sampling.counts is not None:
        return float(whole.sampling.counts.sum() / sample.sampling.counts.sum())
    return 1.0 if whole is sample else independent_rows(whole.sampling) / independent_rows(sample.sampling)


@dataclass
class _Sides:
    """Contrasts of scores that are given for the source's rows and then the target's."""

    units: Units
    final: Vector | None

    def split(self, scores: Matrix) -> list[tuple[Matrix, Sampling]]:
        source, target = self.units.source, self.units.target
        return [(scores[: source.n_rows], source), (scores[source.n_rows :], target)]

    def among(self, kept: Array) -> "_Sides | None":
        """The same with no weight for the other rows, or None if that leaves a side without any."""
        if kept.all():
            return self
        sides = []
        for is_kept, sampling in self.split(kept):
            weights = is_kept * (1.0 if sampling.weights is None else sampling.weights)
            if not weights.any():
                return None
            sides.append(replace(sampling, weights=weights / weights.mean()))
        final = None if self.final is None else self.final * kept[: len(self.final)]
        return _Sides(Units(sides[0], sides[1], self.units.twins), final)

    def means(self, scores: Matrix) -> list[Means]:
        return [Means.of(*side) for side in self.split(scores)]

    def gaps(self, kind: str, names: tuple[str, ...], scores: Matrix) -> Gaps:
        ours, theirs = self.means(scores)
        contrast = between(ours, theirs)
        return Gaps(kind, names, contrast, self._after(scores, theirs, contrast), scores.shape[1])

    def _after(self, scores: Matrix, theirs: Means, contrast: Contrast) -> Vector | None:
        if self.final is None:
            return None
        ours = scores[: len(self.final)]
        means = (self.final @ np.nan_to_num(ours)) / (self.final @ ~np.isnan(ours)).clip(1e-300)
        return np.asarray((means - theirs.values) / contrast.scales)

    def pairs(self, owners: Array, columns: Matrix) -> list[Gaps]:
        """The products that differ most by a rough test, under the proper one."""
        sides, means, variance = [], [], 1e-12
        for rows, sampling in self.split(columns):
            shares = np.ones(len(rows)) if sampling.weights is None else sampling.weights
            shares = shares / shares.sum()
            sides.append(rows := forms.centred(rows, shares))
            means.append((rows.T * shares) @ rows)
            variance = variance + (rows.T * shares) ** 2 @ rows**2
        left, right = np.nonzero(np.triu(owners[:, None] != owners))
        rough = ((means[0] - means[1]) ** 2 / variance)[left, right]
        best, both, result = np.argsort(-rough, kind="stable")[:_PAIRS], np.vstack(sides), []
        for i, j in zip(left[best], right[best], strict=True):
            gaps = self.gaps(DEPENDENCE, (str(owners[i]), str(owners[j])), both[:, [i]] * both[:, [j]])
            if self.final is not None and gaps.after is not None:
                # The weights move the means about which the products were taken.
                moved = self.final @ sides[0][:, [i, j]] / (self.final.sum() or 1)
                gaps.after -= moved.prod() / gaps.contrast.scales
            result.append(replace(gaps, tries=len(left) / len(best)))
        return result
