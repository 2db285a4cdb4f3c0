"""Published figures bound to the source's columns."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, blaming, warn
from shiftkit.data.numbers import is_numeric
from shiftkit.data.places import find_column
from shiftkit.data.rows import Rows
from shiftkit.moments.conditions import level_warnings
from shiftkit.moments.figures import Figure
from shiftkit.moments.matching import Blanks
from shiftkit.moments.matrix import MomentMatrix
from shiftkit.moments.naming import with_names
from shiftkit.moments.terms import NumberTerm, ShareTerm, Subgroup


class MomentFunctions:
    """The functions m(z) and their known means M. Position 0 of every vector is the constant."""

    def __init__(self, numbers: Sequence[NumberTerm], shares: Sequence[ShareTerm]) -> None:
        self.numbers, self.shares = list(numbers), list(shares)

    @classmethod
    def bind(cls, figures: Sequence[Figure], source: Rows) -> "MomentFunctions":
        columns = source.table.columns
        groups: dict[tuple[str, str], list[Figure]] = defaultdict(list)
        numbers, blanks = [], _blanks(figures, source)
        for figure in figures:
            if figure.statistic == "missing":
                continue
            if figure.statistic == "share":
                groups[figure.variable, figure.where].append(figure)
            else:
                names = () if figure.function else (find_column(figure.variable, columns, source.table.name),)
                numbers.append(NumberTerm(figure, names, Subgroup.parse(figure, columns), blanks=blanks))
        shares = [ShareTerm.bind(with_names(group, source, blanks), columns, blanks) for group in groups.values()]
        if blanks and not (numbers or shares):
            raise ShiftkitError("The moments say only what is missing. Give at least one mean or one set of shares.")
        functions = cls(numbers, shares)
        levels = functions._levels
        for each in functions.terms:
            each.subgroup = each.subgroup.among(levels)
        for warning in functions.subgroup_warnings(source):
            warn(warning)
        means = {(t.columns, t.subgroup): t.figure.value for t in numbers if t.figure.statistic == "mean"}
        for term in numbers:
            if term.figure.statistic == "sd":
                if (term.columns, term.subgroup) not in means:
                    raise ShiftkitError(f'The standard deviation of "{term.figure.subject}" needs its mean too.')
                term.centre = means[term.columns, term.subgroup]
        if quantiles := [term for term in numbers if term.figure.statistic == "quantile"]:
            sample = source.sample(100_000).frame
            for term in quantiles:
                term.settle_ties(sample)
        return functions

    @property
    def _levels(self) -> dict[str, tuple[str, ...]]:
        """For each column, the levels that its first shares are given for."""
        return {
            name: tuple(dict.fromkeys(parts))
            for term in reversed(self.shares)
            for name, parts in zip(term.columns, zip(*term.cells, strict=True), strict=True)
        }

    def subgroup_warnings(self, source: Rows) -> list[str]:
        """What the source's rows say against the levels that subgroups name."""
        conditions = dict.fromkeys(condition for term in self.terms for condition in term.subgroup.conditions)
        levels = self._levels
        return list(level_warnings([(condition, levels.get(condition[0], ())) for condition in conditions], source))

    @property
    def terms(self) -> list[NumberTerm | ShareTerm]:
        return [*self.numbers, *self.shares]

    @property
    def figures(self) -> list[Figure]:
        """The figure of each position after the constant."""
        return [figure for term in self.terms for figure in term.figures]

    @property
    def goals(self) -> Vector:
        """M, without the constant."""
        shares = [figure.value for term in self.shares for figure in term.figures]
        return np.array([*(term.goal for term in self.numbers), *shares])

    def only(self, terms: Sequence[NumberTerm | ShareTerm]) -> "MomentFunctions":
        return MomentFunctions(
            [term for term in terms if isinstance(term, NumberTerm)],
            [term for term in terms if isinstance(term, ShareTerm)],
        )

    def involves(self, name: str, source: Rows) -> bool:
        """Whether any figure depends on this column."""
        for term in self.terms:
            if name in (*term.columns, *(condition[0] for condition in term.subgroup.conditions)):
                return True
        functions = [term for term in self.numbers if term.figure.function]
        return any(needs_column(term.values, name, source) for term in functions)

    def matrix(self, frame: pd.DataFrame, weights: Vector | None = None, *, strict: bool = True) -> MomentMatrix:
        """The moment functions of these rows. Unless `strict`, a level without a figure counts as missing."""
        numbers, offsets, applies = self._numbers(frame)
        shares = [np.array([figure.value for figure in term.figures]) for term in self.shares]
        codes = [term.codes(frame, strict) for term in self.shares]
        weights = np.ones(len(frame)) if weights is None else weights
        totals = {at: term for at, term in enumerate(self.numbers) if term.figure.statistic == "total"}
        adds = {at: inside for at, term in totals.items() if not (inside := ~np.isnan(term.cells(frame))).all()}
        return MomentMatrix(numbers, offsets, applies, codes, shares, weights, adds=adds)

    design = matrix  # Its name in 0.1.

    def _numbers(self, frame: pd.DataFrame) -> tuple[Matrix, Vector, dict[int, Any]]:
        goals = np.array([term.goal for term in self.numbers])
        names = [term.columns[0] for term in self.numbers if term.is_plain]
        if 0 < len(names) == len(goals) and all(name in frame and is_numeric(frame[name]) for name in names):
            # Complete columns are used where they lie, unless taking off their mean later would cost digits.
            numbers = frame[names].to_numpy(np.float64)
            with np.errstate(all="ignore"):
                clean = np.isfinite(np.ones(len(frame)) @ numbers).all()
            if clean and (np.abs(goals) <= 50 * numbers[:1000].std(axis=0)).all():
                return numbers, goals, {}
        numbers, applies = np.empty((len(frame), len(goals)), order="F"), {}
        for at, term in enumerate(self.numbers):
            numbers[:, at] = term.values(frame) - term.goal
            if (skipped := np.isnan(numbers[:, at])).any():
                numbers[skipped, at], applies[at] = 0.0, ~skipped
        return numbers, np.zeros(len(goals)), applies


def _blanks(figures: Sequence[Figure], source: Rows) -> Blanks:
    """The levels that count as missing, each with its column."""
    table, stated = source.table, (figure for figure in figures if figure.statistic == "missing")
    return tuple((find_column(figure.variable, table.columns, table.name), figure.level) for figure in stated)


def needs_column(function: Callable[[pd.DataFrame], Any], name: str, source: Rows) -> bool:
    """Whether a user's function of a frame fails, or changes, when a column is taken away."""
    frame = source.sample(100).frame
    with blaming("A function of the source's rows"):
        whole = function(frame)
    try:
        return not np.array_equal(function(frame.drop(columns=name)), whole, equal_nan=True)
    except Exception:
        return True
