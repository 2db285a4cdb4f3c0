"""Target rows together with published figures, or with labels for a random few."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, collecting, counted, listing, warn
from shiftkit.base.text import number
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, match_levels
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.moments.figures import Figure
from shiftkit.moments.functions import MomentFunctions
from shiftkit.shifts.differences import differences_of_figures
from shiftkit.shifts.margins import against, raked, reached
from shiftkit.targets.labelled import SURE
from shiftkit.targets.target import Weighed
from shiftkit.targets.two_samples import BoundSample
from shiftkit.variance.inference import Inference

CONTRADICTS = "contradict the assumption that the label behaves alike in source and target"
_ROUNDING = 1e-9


@dataclass
class BoundCombined(BoundSample):
    """Figures on other columns than the label are in `shift.margins`, and the core meets them after any estimator."""

    whole_source: Rows | None = field(default=None, repr=False)
    """The source with its label, which most estimators are not shown."""
    published_size: float | None = None

    @property
    def population(self) -> float | None:
        return self.published_size or super().population

    @property
    def description(self) -> str:
        parts = [super().description]
        if self.labelled:
            parts.append(f"{len(self.labelled.positions):,} of them labelled")
        n_figures = len(self.shift.margins) + len(self.label_figures)
        if n_figures:
            parts.append(f"and {counted(n_figures, 'published figure')}")
        return ", ".join(parts)

    @property
    def columns(self) -> list[str]:
        terms = MomentFunctions.bind(self.shift.margins, self.shift.source).terms
        return list(dict.fromkeys([*super().columns, *(name for term in terms for name in term.columns)]))

    def details(self, weights: Vector) -> dict[str, Any]:
        result: dict[str, Any] = {}
        if self.labelled:
            result["labelled_target_rows"] = len(self.labelled.positions)
        figures = [*self.shift.margins, *self.label_figures]
        if self.whole_source and figures:
            lines = reached(self.whole_source, weights, figures).itertuples()
            result["figures"] = {
                f"{x.variable} ({x.level})": f"{number(x.after)} for {number(x.target)}" for x in lines
            }
        return result

    def label_functions(self) -> Matrix | None:
        if not (self.label_figures and self.whole_source):
            return None
        return _centred_functions(self.whole_source, self.label_figures)

    def check_label(self, weighed: Weighed) -> None:
        source = self.whole_source
        if source is None or source.label is None:
            if self.labelled:
                warn(
                    "The target's labels play no part unless the source's label is named, with --label (y= in Python)."
                )
            return
        functions = self.label_functions()
        if functions is not None and _any_differs([weighed.mean(values) for values in functions.T]):
            warn(
                f'The figures for "{source.label}" {CONTRADICTS}. fit and estimate follow them by a shift of level, '
                "which weights cannot express."
            )
        if self.labelled and _any_differs(self._against_labels(weighed, source.table.column(source.label))):
            warn(f"The target's labels {CONTRADICTS}. fit and estimate follow them; weights cannot.")

    def _against_labels(self, weighed: Weighed, labels: pd.Series) -> list[Inference]:
        """The weighted source's mean of the label, or each class's share, less that of the labelled rows."""
        assert self.labelled
        if self.labelled.selection and self.labelled.selection.lacking:
            return []  # They stand for another population.
        result = []
        in_source, in_target = _as_numbers(labels, self.labelled.values)
        for ours, theirs in zip(in_source.T, in_target.T, strict=True):
            weighted = weighed.mean(ours)
            labelled = self.labelled.mean(self.shift.target, theirs, float(ours.var()))
            errors = [*weighted.errors, *labelled.errors]
            result.append(Inference(value=weighted.value - labelled.value, errors=errors, bias=weighted.bias))
        return result


def _any_differs(differences: Sequence[Inference]) -> bool:
    """From 0, after Bonferroni's correction."""
    intervals = (each.interval(1 - (1 - SURE) / len(differences)) for each in differences)
    return any(low > _ROUNDING or high < -_ROUNDING for low, high in intervals)


def split_figures(figures: Sequence[Figure], source: Rows) -> tuple[list[Figure], list[Figure]]:
    """The figures that the weights are to meet, and those that involve the label."""
    functions = MomentFunctions.bind(figures, source)
    label = source.label
    terms = [term for term in functions.terms if label and functions.only([term]).involves(label, source)]
    of_label = {id(figure) for term in terms for figure in term.figures}
    margins = [figure for figure in figures if id(figure) not in of_label]
    if len(terms) == len(functions.terms):
        margins = []  # What is left, such as the population's size, is nothing to meet.
    return margins, [figure for figure in figures if id(figure) in of_label]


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
    names = differences_of_figures(against(target, shared), reached(target, weights, shared)).names()
    if names:
        warn(f"The rows of {target.table.name} contradict the figures for {listing(names)}. The figures prevail.")
    return target.weighted(weights / weights.mean())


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
    codes, classes = factorize(ours)
    other_codes, seen = factorize(theirs)
    sides = codes, match_levels(seen, classes, merge=True)[other_codes]
    first, second = ((side[:, None] == np.arange(len(classes))).astype(float) for side in sides)
    return first, second
