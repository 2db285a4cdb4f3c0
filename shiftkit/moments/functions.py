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
from shiftkit.moments.naming import as_fine_as_source, with_names
from shiftkit.moments.terms import NumberTerm, ShareTerm, Subgroup

_TIE_ROWS = 100_000  # They give the share that is tied at a quantile to 0.002.


class MomentFunctions:
    """The functions m(z) and their known means M. Position 0 of every vector is the constant."""

    def __init__(self, numbers: Sequence[NumberTerm], shares: Sequence[ShareTerm]) -> None:
        self.numbers = list(numbers)
        self.shares = list(shares)

    @classmethod
    def bind(cls, figures: Sequence[Figure], source: Rows) -> "MomentFunctions":
        blanks = _blanks(figures, source)
        functions = cls(_number_terms(figures, source, blanks), _share_terms(figures, source, blanks))
        if blanks and not functions.terms:
            raise ShiftkitError("The moments say only what is missing. Give at least one mean or one set of shares.")
        levels = functions._levels
        for term in functions.terms:
            term.subgroup = term.subgroup.among(levels)
        for warning in functions.subgroup_warnings(source):
            warn(warning)
        _centre_spreads(functions.numbers)
        _settle_ties(functions.numbers, source)
        return functions

    @property
    def _levels(self) -> dict[str, tuple[str, ...]]:
        """For each column, the levels that its first shares are given for."""
        return {name: tuple(levels) for term in reversed(self.shares) for name, levels in term.levels.items()}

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
        inside = {at: ~np.isnan(term.cells(frame)) for at, term in totals.items()}
        adds = {at: rows for at, rows in inside.items() if not rows.all()}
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
        numbers = np.empty((len(frame), len(goals)), order="F")
        applies = {}
        for at, term in enumerate(self.numbers):
            numbers[:, at] = term.values(frame) - term.goal
            skipped = np.isnan(numbers[:, at])
            if skipped.any():
                numbers[skipped, at] = 0.0
                applies[at] = ~skipped
        return numbers, np.zeros(len(goals)), applies


def _number_terms(figures: Sequence[Figure], source: Rows, blanks: Blanks) -> list[NumberTerm]:
    table = source.table
    terms = []
    for figure in figures:
        if figure.statistic not in ("missing", "share"):
            names = () if figure.function else (find_column(figure.variable, table.columns, table.name),)
            terms.append(NumberTerm(figure, names, Subgroup.parse(figure, table.columns), blanks=blanks))
    return terms


def _share_terms(figures: Sequence[Figure], source: Rows, blanks: Blanks) -> list[ShareTerm]:
    tables: dict[tuple[str, str], list[Figure]] = defaultdict(list)
    for figure in figures:
        if figure.statistic == "share":
            tables[figure.variable, figure.where].append(figure)
    settled = (as_fine_as_source(with_names(table, source, blanks), source) for table in tables.values())
    return [ShareTerm.bind(table, source.table.columns, blanks) for table in settled]


def _centre_spreads(terms: Sequence[NumberTerm]) -> None:
    """A standard deviation is met about its published mean."""
    means = {(term.columns, term.subgroup): term.figure.value for term in terms if term.figure.statistic == "mean"}
    for term in terms:
        if term.figure.statistic == "sd":
            if (term.columns, term.subgroup) not in means:
                raise ShiftkitError(f'The standard deviation of "{term.figure.subject}" needs its mean too.')
            term.centre = means[term.columns, term.subgroup]


def _settle_ties(terms: Sequence[NumberTerm], source: Rows) -> None:
    quantiles = [term for term in terms if term.figure.statistic == "quantile"]
    if quantiles:
        sample = source.sample(_TIE_ROWS).frame
        for term in quantiles:
            term.settle_ties(sample)


def _blanks(figures: Sequence[Figure], source: Rows) -> Blanks:
    """The levels that count as missing, each with its column."""
    table = source.table
    stated = [figure for figure in figures if figure.statistic == "missing"]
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
