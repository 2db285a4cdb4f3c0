"""In what the source differs from the target by more than chance: the test behind "No shift"."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.computed import evaluated
from shiftkit.data.encoding import Column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.shifts import forms
from shiftkit.shifts.balance import MISSING_LEVEL, UNKNOWN_LEVEL
from shiftkit.shifts.contrasts import Contrast, Means, between, from_zero
from shiftkit.shifts.shift import Shift
from shiftkit.shifts.significance import DEPENDENCE, MEANS, SHAPE, Imbalances, of_variable, with_joint_test
from shiftkit.shifts.significance import Differences as Differences
from shiftkit.shifts.units import Units, counting_positions, independent_rows, lone_share, part_of

# Bounds on cost.
_MOST_ROWS = 20_000  # A side. So many show an imbalance of 0.04 standard deviations.
_FEWEST_ROWS = 500
_MOST_NUMBERS = 3_000_000  # Rows times means and shares.
_ROWS_OF_CELLS = 10  # As a multiple of the rows that these allow.
_PAIRED_FORMS = 400  # Columns that are crossed.
_PAIRS = 8  # Pairs that are tested in full.


def differences_of_figures(shift: Shift, balance: pd.DataFrame) -> Differences:
    """Each figure against the source. The figures are taken as exact."""
    moments = shift.moments
    source = part_of(shift.source, counting_positions(shift.source, _most_rows(len(balance)), shift.seed))
    is_independent = source.sampling.clusters is None
    growth = _growth(shift.source, source)
    ends = np.cumsum([len(term.figures) for term in moments.terms])
    matrix = moments.matrix(source.frame, strict=False)

    tested = []
    for term, end, scores in zip(moments.terms, ends, _misses_by_term(matrix), strict=True):
        span = slice(end - len(term.figures), end)
        goals = moments.goals[span]
        statistic = term.figures[0].statistic
        if statistic in ("share", "quantile"):
            unit = 1.0
            spreads = goals * (1 - goals)
        else:
            unit = np.nan_to_num(np.abs(scores)).mean() or 1.0
            spreads = np.full(1, np.nan)
        misses = Means.of(scores / unit, source.sampling)
        if growth > 1 and is_independent:
            before = balance["before"].to_numpy()[span] ** (2 if statistic == "sd" else 1)
            misses = misses.in_whole((before - goals) / unit, np.zeros(len(goals), bool), growth)
        tested.append(of_variable(balance["variable"].iloc[span.start], from_zero(misses, spreads), is_independent))
    return Differences.among(tested)


def _misses_by_term(matrix: MomentMatrix) -> Iterator[Matrix]:
    """Each row's m(z) − M, with NaN where the figure does not apply."""
    for at, offset in enumerate(matrix.offsets):
        yield np.where(matrix.applies.get(at, True), matrix.numbers[:, at] - offset, np.nan)[:, None]
    for codes, shares in zip(matrix.codes, matrix.shares, strict=True):
        yield np.where(codes[:, None] < 0, np.nan, (codes[:, None] == np.arange(len(shares))) - shares)


def differences_of_rows(shift: Shift, balance: pd.DataFrame | None = None, values: Vector | None = None) -> Differences:
    """Means and shares, shapes, and products of two columns, on a bounded sample of each side.

    With `balance`, the means and shares are those of all rows. With the final weights as `values`, imbalances are
    measured after weighting too.
    """
    most = _most_rows(shift.source.encoder.n_lines)
    positions = counting_positions(shift.source, most, shift.seed)
    source = part_of(shift.source, positions)
    if shift.cells and len(shift.target) <= _ROWS_OF_CELLS * most:
        target = shift.target  # A random part of the copies would no longer be exact.
    else:
        target = part_of(shift.target, counting_positions(shift.target, most, shift.seed + 1))
    final = None if values is None else evaluated(values[positions], source.table.load)
    sides = _Sides(Units.of(source, target), final)

    growths = _growth(shift.source, source), _growth(shift.target, target)
    # A sample of the rows does not show how much the clusters of all rows matter.
    whole = balance if max(growths) > 1 and not sides.units.clustered else None
    tested = []
    to_cross = []
    for column, ours, theirs in zip(source.encoder.columns, source.cells, target.cells, strict=True):
        cells = np.r_[ours, theirs]
        tested.append(sides.of_means(column, cells, whole, growths))
        if column.levels is None:
            polynomials, steps = forms.shapes(cells)
            tested += sides.of_shape(column.name, polynomials, steps)
            # The second polynomial shows a column whose spread has come to depend on another.
            own = np.c_[polynomials[:, :2], np.isnan(cells)] if column.missing else polynomials[:, :2]
        else:
            own = forms.common_levels(cells)
        to_cross += [(rank, column.name, form) for rank, form in enumerate(own.T)]

    to_cross = sorted(to_cross, key=lambda entry: entry[0])[:_PAIRED_FORMS]
    owners = np.array([name for _, name, _ in to_cross])
    # Which rows lack a value may go with any other column, and a table of cells says nothing of that.
    complete = sides.among(_is_complete(source, target, shift.cells.always_known)) if shift.cells else sides
    if complete and len(set(owners)) > 1:
        tested += complete.of_pairs(owners, np.array([form for _, _, form in to_cross]).T)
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
    error = independent_rows(shift.source.sampling) ** -0.5
    tested = []
    for name, lines in balance.groupby("variable", sort=False)["gap_before"]:
        sizes = lines.fillna(0).to_numpy()
        contrast = Contrast(
            sizes=sizes,
            errors=np.full(len(sizes), error),
            p_values=chdtrc(1, (sizes / error) ** 2),
            scales=np.ones(len(sizes)),
        )
        tested.append(Imbalances(MEANS, (str(name),), contrast, tries=len(sizes)))
    return Differences.among(tested)


def _in_whole(means: Means, side: str, growth: float, column: Column, lines: pd.DataFrame) -> Means:
    """The means of all rows, from their lines in the table of balance."""
    known: dict[str, Any] = dict(zip(lines["level"], lines[side], strict=True))
    levels = [column.line, MISSING_LEVEL] if column.levels is None else [*column.levels, MISSING_LEVEL, UNKNOWN_LEVEL]
    values = np.array([known.get(level, 0.0) for level in levels])
    is_share = np.ones(len(levels), bool)
    if column.levels is None:
        values[0] = (values[0] - column.mean) / column.scale
        is_share[0] = False
    return means.in_whole(values, is_share, growth)


def _most_rows(width: int) -> int:
    return int(np.clip(_MOST_NUMBERS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))


def _growth(whole: Rows, sample: Rows) -> float:
    """How many times as informative all rows are as the sample of them."""
    if whole is sample:
        return 1.0
    if whole.sampling.counts is not None and sample.sampling.counts is not None:
        return float(whole.sampling.counts.sum() / sample.sampling.counts.sum())
    return independent_rows(whole.sampling) / independent_rows(sample.sampling)


@dataclass
class _Sides:
    """Contrasts of scores that are given for the source's rows and then the target's."""

    units: Units
    final: Vector | None
    """The source's weights, if they are known yet."""

    def split(self, scores: Array) -> list[tuple[Array, Sampling]]:
        n_source = self.units.source.n_rows
        return [(scores[:n_source], self.units.source), (scores[n_source:], self.units.target)]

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
        return _Sides(replace(self.units, source=sides[0], target=sides[1]), final)

    def of_means(
        self, column: Column, cells: Array, whole: pd.DataFrame | None, growths: tuple[float, float]
    ) -> Imbalances:
        ours, theirs = (Means.of(*side) for side in self.split(forms.lines(column, cells)))
        if whole is not None:
            lines = whole[whole["variable"] == column.name]
            ours = _in_whole(ours, "before", growths[0], column, lines)
            theirs = _in_whole(theirs, "target", growths[1], column, lines)
        in_new_levels = 0 if column.levels is None else theirs.values[-1]
        if in_new_levels > 0:
            # Some of the target is in new levels by chance alone.
            source = self.units.source
            usual = min(lone_share(source, cells[: source.n_rows]), in_new_levels)
            ours.values[-1] = usual
            ours.variances[-1] = 2 * usual / ours.sizes[-1]
        return of_variable(column.name, between(ours, theirs), not self.units.clustered)

    def of_shape(self, name: str, polynomials: Matrix, steps: Matrix) -> list[Imbalances]:
        if not steps.size:
            return []
        smooth = self._tested(SHAPE, (name,), polynomials)
        binned = self._tested(SHAPE, (name,), steps)
        # The few polynomials get as much of the probability of an alarm as the many bins.
        smooth.contrast.p_values *= smooth.tries / binned.tries
        return [replace(smooth, tries=binned.tries), binned if self.units.clustered else with_joint_test(binned)]

    def of_pairs(self, owners: Array, columns: Matrix) -> list[Imbalances]:
        """The products that differ most by a rough test, under the proper one."""
        centred = []
        means = []
        variance = 1e-12
        for rows, sampling in self.split(columns):
            weights = np.ones(len(rows)) if sampling.weights is None else sampling.weights
            shares = weights / weights.sum()
            side = forms.centred(rows, shares)
            centred.append(side)
            means.append((side.T * shares) @ side)
            variance = variance + (side.T * shares) ** 2 @ side**2
        left, right = np.nonzero(np.triu(owners[:, None] != owners))
        rough = ((means[0] - means[1]) ** 2 / variance)[left, right]
        best = np.argsort(-rough, kind="stable")[:_PAIRS]

        both = np.vstack(centred)
        result = []
        for i, j in zip(left[best], right[best], strict=True):
            pair = self._tested(DEPENDENCE, (str(owners[i]), str(owners[j])), both[:, [i]] * both[:, [j]])
            if self.final is not None and pair.after is not None:
                # The weights move the means about which the products were taken.
                moved = self.final @ centred[0][:, [i, j]] / (self.final.sum() or 1)
                pair.after -= moved.prod() / pair.contrast.scales
            result.append(replace(pair, tries=len(left) / len(best)))
        return result

    def _tested(self, kind: str, names: tuple[str, ...], scores: Matrix) -> Imbalances:
        ours, theirs = (Means.of(*side) for side in self.split(scores))
        result = Imbalances(kind, names, between(ours, theirs), tries=scores.shape[1])
        if self.final is not None:
            of_source = scores[: len(self.final)]
            weighted = (self.final @ np.nan_to_num(of_source)) / (self.final @ ~np.isnan(of_source)).clip(1e-300)
            result.after = (weighted - theirs.values) / result.contrast.scales
        return result
