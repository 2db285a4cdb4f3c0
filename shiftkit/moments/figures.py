"""One published figure, and the checks that need no source rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shiftkit.base import limits
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.places import folded
from shiftkit.moments.totals import ROUNDING

SHARES = ("share", "percent", "count")
STATISTICS = ("mean", "total", "quantile", "sd", "population", "missing", *SHARES)
JOINERS = ("*", ":", "×", " x ")
"""What may stand between the variables of joint cells, and between their levels."""
MOST_ROUNDING = 0.03
"""The most that is put down to rounding: whole percents of six levels, each off by half a point in one direction."""
_TOTAL_LEVELS = ("total", "all", "sum", "grand total")


@dataclass(frozen=True)
class Figure:
    """One number about the target. Joint cells join their variables, and their levels, with `*`."""

    variable: str
    statistic: str
    value: float
    level: str = ""
    where: str = ""
    probability: float = 0.5
    """Which quantile, if it is one."""
    function: Callable[[Any], Any] | None = None
    origin: str = ""
    """File and line, for messages."""

    @property
    def detail(self) -> str:
        """What tells this figure from others of the same variable."""
        if self.statistic == "quantile":
            return "median" if self.probability == 0.5 else f"p{100 * self.probability:g}"
        return self.level or self.statistic

    @property
    def subject(self) -> str:
        return f"{self.variable} where {self.where}" if self.where else self.variable

    @property
    def check(self) -> str:
        """The closing sentence of a message about this figure."""
        return f"Check the value at {self.origin}." if self.origin else "Check the value."

    @property
    def joiner(self) -> str | None:
        """What joins the parts of a joint cell, or None for the level of one variable."""
        mark = next((mark for mark in JOINERS if mark in self.variable), None)
        return mark if mark and self.variable.count(mark) == self.level.count(mark) else None

    @property
    def cell(self) -> dict[str, str]:
        """The level of each of its variables."""
        if self.joiner is None:
            return {self.variable: self.level}
        parts = zip(self.variable.split(self.joiner), self.level.split(self.joiner), strict=True)
        return {name.strip(): level.strip() for name, level in parts}


@dataclass(frozen=True)
class NestedFigure(Figure):
    """The share of a level that is part of broader ones. The source's rows may have either."""

    broader: tuple[str, ...] = ()
    """What `level` would be with each of them, from the broadest."""


@dataclass(frozen=True)
class ShareTable:
    """The shares of one variable's levels, or of joint cells, which add up to exactly 1."""

    figures: Sequence[Figure]
    size: float | None
    """The number counted, if they were counts."""
    unit: float
    """The last digit that was printed, as a share."""

    @property
    def subject(self) -> str:
        return self.figures[0].subject

    def with_figures(self, figures: Sequence[Figure]) -> "ShareTable":
        """The same table with other levels, whose shares are brought back to a sum of 1."""
        total = sum(figure.value for figure in figures)
        return replace(self, figures=[replace(figure, value=figure.value / total) for figure in figures])


def grouped(given: Iterable[Figure]) -> list[Figure | ShareTable]:
    """Checked figures in their order, with the shares of each variable as one table."""
    figures = list(given)
    if len(figures) > limits.MOMENTS:
        raise ShiftkitError(f"There are {len(figures):,} figures; the limit is {limits.MOMENTS:,}. Merge levels.")
    result: list[Figure | ShareTable] = []
    for group in _groups(figures):
        if group[0].statistic != "missing":
            _refuse_repeats(group)
        result.append(_share_table(group) if group[0].statistic in SHARES else group[0])
    return result


def _groups(figures: list[Figure]) -> list[list[Figure]]:
    groups: dict[tuple[str, str, str], list[Figure]] = defaultdict(list)
    spellings: dict[str, str] = {}
    seen = set()
    for figure in figures:
        _check(figure)
        kind = "share" if figure.statistic in SHARES else f"{figure.statistic} {figure.detail}"
        # Shares whose variable is spelt in two ways belong together, unless the first already has this level.
        spelling = spellings.setdefault(folded(figure.variable), figure.variable) if figure.level else figure.variable
        if spelling != figure.variable and (spelling, figure.where, kind, figure.level) not in seen:
            figure = replace(figure, variable=spelling)
        seen.add((figure.variable, figure.where, kind, figure.level))
        groups[figure.variable, figure.where, kind].append(figure)
    return list(groups.values())


def _refuse_repeats(group: list[Figure]) -> None:
    seen = set()
    for figure in group:
        if figure.level in seen:
            raise ShiftkitError(
                f'"{figure.subject}" ({figure.detail}) is given twice. {figure.check} If a file has several places, '
                f"choose one with {flag('place')}."
            )
        seen.add(figure.level)


def _check(figure: Figure) -> None:
    fault = None
    if not math.isfinite(figure.value):
        fault = "is not a finite number"
    elif figure.value < 0 and figure.statistic in (*SHARES, "sd"):
        fault = "is negative"
    elif figure.value <= 0 and figure.statistic == "population":
        fault = "must be above 0"
    elif not 0 < figure.probability < 1:
        fault = "must be a quantile strictly between 0 and 1"
    elif figure.statistic == "missing":
        fault = None if figure.level else "needs the level that counts as missing"
    elif bool(figure.level) != (figure.statistic in SHARES):
        fault = f"is a {figure.statistic}, which {'takes no' if figure.level else 'needs a'} level"
    if fault:
        raise ShiftkitError(f'The figure for "{figure.subject}" ({figure.detail}) {fault}. {figure.check}')


def _share_table(group: list[Figure]) -> ShareTable:
    total = sum(figure.value for figure in group)
    for figure in group:
        if folded(figure.level) in _TOTAL_LEVELS and math.isclose(2 * figure.value, total, rel_tol=ROUNDING):
            return _share_table([other for other in group if other is not figure])
    if not 0 < total < math.inf:
        raise ShiftkitError(f'The shares of "{group[0].subject}" add up to {total:g}. Check them.')
    return ShareTable(
        figures=[replace(figure, statistic="share", value=figure.value / total) for figure in group],
        size=total if _are_counts(group, total) else None,
        unit=_last_digit([figure.value for figure in group], total) / total,
    )


def _are_counts(group: list[Figure], total: float) -> bool:
    """Whether these are counts, and no fractions or percentages. A sum that fits none of the three is an error."""
    stated = {figure.statistic for figure in group}
    if stated == {"count"}:
        return True
    has_percent_signs = "percent" in stated
    # Rounding to whole percents moves the sum by up to half a point a level, though seldom by much.
    slack = min(MOST_ROUNDING, max(0.0101, 0.00501 * len(group)))
    if abs(total - 1) <= slack or (abs(total / 100 - 1) <= slack and not has_percent_signs):
        return False

    are_whole = all(figure.value % 1 == 0 for figure in group)
    if math.isclose(total, len(group), rel_tol=1e-4) and not (are_whole or has_percent_signs):
        return False  # Relative sizes, like weights of mean 1.
    if has_percent_signs or total < (100 if are_whole else 200):
        shown = total if has_percent_signs or total < 2 else total / 100
        raise ShiftkitError(
            f'The shares of "{group[0].subject}" ({listing(figure.level for figure in group)}) add up to '
            f"{shown:.1%}, not 100%. Add the missing levels or mend the values. If they are counts, say so: "
            "statistic count in a file, counts= in Python."
        )
    if total < 150:
        warn(f'The shares of "{group[0].subject}" add up to {total:g}, so they were read as counts.')
    return True


def _last_digit(values: list[float], total: float) -> float:
    """The largest of 10, 5, 1, 0.5 and so on that all values are multiples of, up to a hundredth of their sum."""
    largest = math.floor(math.log10(total * (1 + MOST_ROUNDING))) - 1
    for power in range(largest, largest - 8, -1):
        for unit in (10.0**power, 10.0**power / 2):
            is_small = unit <= total * (1 + MOST_ROUNDING) / 100
            if is_small and all(abs(value / unit - round(value / unit)) < 1e-6 for value in values):
                return unit
    return 0.0
