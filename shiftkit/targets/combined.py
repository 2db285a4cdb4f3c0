"""Target rows together with published figures, or with labels for a random few."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, collecting, counted, listing, warn
from shiftkit.base.text import number
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_key, level_text, match_levels
from shiftkit.data.numbers import MISSING_WORDS, to_numbers
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.moments.functions import MomentFunctions
from shiftkit.shifts.differences import differences_of_figures
from shiftkit.shifts.margins import against, raked, reached
from shiftkit.targets.intervals import Linearised
from shiftkit.targets.means import TargetMean
from shiftkit.targets.target import Labelled, Weighed
from shiftkit.targets.two_samples import BoundSample

CONTRADICTS = "contradict the assumption that the label behaves alike in source and target"
SURE = 0.99
"""The level at which a contradiction is told: the tests of a shift spend as much on false alarms."""


@dataclass
class BoundCombined(BoundSample):
    """Figures on other columns than the label are in `shift.margins`, and the core meets them after any estimator."""

    whole_source: Rows | None = field(default=None, repr=False)
    """The source with its label, which most estimators are not shown."""
    published_size: float | None = None

    @property
    def population(self) -> float | None:
        return self.published_size

    @property
    def description(self) -> str:
        figures, parts = len(self.shift.margins) + len(self.label_figures), [super().description]
        parts += [f"{len(self.labelled.positions):,} of them labelled"] if self.labelled else []
        return ", ".join(parts + [f"and {counted(figures, 'published figure')}"] * bool(figures))

    @property
    def columns(self) -> list[str]:
        terms = MomentFunctions.bind(self.shift.margins, self.shift.source).terms
        return list(dict.fromkeys([*super().columns, *(name for term in terms for name in term.columns)]))

    def details(self, weights: Vector) -> dict[str, Any]:
        result: dict[str, Any] = {"labelled_target_rows": len(self.labelled.positions)} if self.labelled else {}
        if self.whole_source and (figures := [*self.shift.margins, *self.label_figures]):
            lines = reached(self.whole_source, weights, figures).itertuples()
            result["figures"] = {
                f"{x.variable} ({x.level})": f"{number(x.after)} for {number(x.target)}" for x in lines
            }
        return result

    def best_mean(self, weighed: Weighed, values: Vector) -> TargetMean:
        """Figures on the label have a known mean, so the part of the values that goes with them needs no estimate."""
        if not (self.label_figures and self.whole_source):
            return super().best_mean(weighed, values)
        functions, source = _centred_functions(self.whole_source, self.label_figures), self.shift.source
        root = np.sqrt(weighed.values)
        for others in (source.X[:, :0], source.X):
            basis = np.column_stack([functions, others, np.ones(len(values))]) * root[:, None]
            rest = values - functions @ np.linalg.lstsq(basis, values * root)[0][: functions.shape[1]]
            if np.ptp(rest) < 1e-8 * np.ptp(values):
                return TargetMean("the figures", Linearised(float(rest.mean()), []), 0 * rest, is_published=True)
        return super().best_mean(weighed, rest)

    def check_label(self, weighed: Weighed) -> None:
        source = self.whole_source
        if source is None or source.label is None:
            if self.labelled:
                warn(
                    "The target's labels play no part unless the source's label is named, with --label (y= in Python)."
                )
            return
        if self.label_figures and self._contradict(weighed, _centred_functions(source, self.label_figures), None):
            warn(
                f'The figures for "{source.label}" {CONTRADICTS}. fit and estimate follow them by a shift of level, '
                "which weights cannot express."
            )
        if self.labelled and self._contradict(
            weighed, *_as_numbers(source.table.column(source.label), self.labelled.values)
        ):
            warn(f"The target's labels {CONTRADICTS}. fit and estimate follow them; weights cannot.")

    def _contradict(self, weighed: Weighed, ours: Matrix, theirs: Matrix | None) -> bool:
        """Whether a weighted mean of the source is further from the labelled rows', or else from 0, than chance."""
        level = 1 - (1 - SURE) / ours.shape[1]
        for at, values in enumerate(ours.T):
            gap = self.weighted_mean(weighed, values)
            if theirs is not None and self.labelled:
                mean = self.labelled.mean(self.shift.target, theirs[:, at], float(values.var()))
                gap = Linearised(gap.value - mean.value, [*gap.noises, *mean.noises], gap.bias)
            low, high = gap.interval(level)
            if low > 1e-9 or high < -1e-9:
                return True
        return False


def split_figures(figures: Sequence[Figure], source: Rows) -> tuple[list[Figure], list[Figure]]:
    """The figures that the weights are to meet, and those that involve the label."""
    functions, label = MomentFunctions.bind(figures, source), source.label
    terms = [term for term in functions.terms if label and functions.only([term]).involves(label, source)]
    of_label = {id(figure) for term in terms for figure in term.figures}
    margins = [figure for figure in figures if id(figure) not in of_label]
    return margins * (len(terms) < len(functions.terms)), [figure for figure in figures if id(figure) in of_label]


def calibrated(target: Rows, source: Rows, figures: Sequence[Figure]) -> Rows:
    """The target's rows, raked to the figures on columns that they have: figures are exact, and rows a sample."""
    terms = MomentFunctions.bind(figures, source).terms
    needed = [[*term.columns, *(name for name, _, _ in term.subgroup.conditions)] for term in terms]
    shared = [
        figure
        for term, names in zip(terms, needed, strict=True)
        if term.columns and all(match_column(name, target.table.columns) for name in names)
        for figure in term.figures
    ]
    if not shared:
        return target
    shared += [
        figure
        for figure in figures
        if figure.statistic == "missing" and match_column(figure.variable, target.table.columns)
    ]
    try:
        with collecting(quiet=True):
            weights = raked(target, np.ones(len(target)), shared)[1] * target.weights
    except ShiftkitError:
        warn(f"The rows of {target.table.name} contradict the figures, and cannot meet them. The figures prevail.")
        return target
    if names := differences_of_figures(against(target, shared), reached(target, weights, shared)).names():
        warn(f"The rows of {target.table.name} contradict the figures for {listing(names)}. The figures prevail.")
    return target.weighted(weights / weights.mean())


def is_blank(column: pd.Series, classes: Callable[[], Iterable[Any]] = tuple) -> Array:
    """Which cells have no label. Nor have `NA` and its like, unless they are among the source's `classes`."""
    codes, levels = factorize(column)
    if words := {level for level in levels if level.lower() in MISSING_WORDS}:
        real = {level_key(level_text(each)) for each in classes()}
        words = {word for word in words if level_key(word) not in real}
    gaps = np.array([*(level in words for level in levels), True])[codes]
    numeric = not gaps.all() and kind_of(column[~gaps]) == "number"
    return np.asarray(np.isnan(to_numbers(column, advice="")) if numeric else gaps)


def labelled_rows(column: pd.Series, target: Rows, source: Rows) -> Labelled | None:
    """The rows that have a label and any weight."""

    def classes() -> list[str]:
        ours = source.table.column(source.label) if source.label else None
        return [] if ours is None or kind_of(ours) == "number" else factorize(ours)[1]

    positions = np.flatnonzero(~is_blank(column, classes) & (target.weights > 0))
    if not len(positions) or target.sampling.take(positions).n_units < 2:
        warn(f'"{column.name}" labels {counted(len(positions), "row")} of the target, too few to be of use.')
        return None
    return Labelled(positions, column.iloc[positions])


def _centred_functions(source: Rows, figures: Sequence[Figure]) -> Matrix:
    """A column for each figure, whose mean is 0 where the figure is met."""
    matrices = against(source, figures).matrices
    units = np.eye(1 + len(matrices.functions.goals))[1:]
    return np.column_stack([matrices.map(lambda matrix, unit=unit: matrix.times(unit)) for unit in units])  # type: ignore[misc]


def _as_numbers(ours: pd.Series, theirs: pd.Series) -> tuple[Matrix, Matrix]:
    """A label on both sides as itself, or as a 0/1 column for each of the source's classes."""
    if kind_of(ours) == "number":
        values = to_numbers(ours)
        return np.where(np.isnan(values), np.nanmean(values), values)[:, None], to_numbers(theirs, advice="")[:, None]
    (codes, classes), (other_codes, seen) = factorize(ours), factorize(theirs)
    sides = codes, match_levels(seen, classes, merge=True)[other_codes]
    first, second = ((side[:, None] == np.arange(len(classes))).astype(float) for side in sides)
    return first, second
