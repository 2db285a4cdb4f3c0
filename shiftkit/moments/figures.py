"""One published figure, and the checks that need no source rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from shiftkit.base import limits
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.places import folded

SHARES = ("share", "percent", "count")
STATISTICS = ("mean", "total", "quantile", "sd", "population", "missing", *SHARES)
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


def normalised(given: Iterable[Figure]) -> tuple[list[Figure], float | None]:
    """Figures with shares as fractions and totals as means, and the population's size if it is known."""
    figures = list(given)
    if len(figures) > limits.MOMENTS:
        raise ShiftkitError(f"There are {len(figures):,} figures; the limit is {limits.MOMENTS:,}. Merge levels.")
    groups: dict[tuple[str, str, str], list[Figure]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for figure in figures:
        _check(figure)
        kind = "share" if figure.statistic in SHARES else f"{figure.statistic} {figure.detail}"
        variable = spellings.setdefault(folded(figure.variable), figure.variable) if figure.level else figure.variable
        group = groups[variable, figure.where, kind]
        # Shares whose variable is spelt in two ways belong together, unless the first already has this level.
        if figure.level in (other.level for other in group):
            variable, group = figure.variable, groups[figure.variable, figure.where, kind]
        group.append(replace(figure, variable=variable))
    result, blanks, stated, counted = [], [], [], []
    for group in groups.values():
        first = group[0]
        if first.statistic != "missing" and len({figure.level for figure in group}) < len(group):
            twice = next(f for at, f in enumerate(group) if f.level in [g.level for g in group[:at]])
            raise ShiftkitError(f'"{first.subject}" ({twice.detail}) is given twice. {twice.check}')
        if first.statistic == "population":
            stated.append(first.value)
        elif first.statistic == "missing":
            blanks.append(first)
        elif first.statistic in SHARES:
            shares, size = _as_fractions(group)
            result += shares
            counted += [size] if size and not first.where else []
        else:
            result.append(first)
    agreed = counted if counted and max(counted) <= 1.001 * min(counted) else []
    population = next(iter(stated or agreed), None)
    if not (result or blanks):
        raise ShiftkitError("The moments hold no figures. Give at least one mean or one set of shares.")
    shared = {(folded(figure.variable), folded(figure.level)) for figure in result}
    for blank in blanks:
        if (folded(blank.variable), folded(blank.level)) in shared:
            raise ShiftkitError(f'"{blank.level}" of "{blank.variable}" has a share and is missing too. {blank.check}')
    return [_per_head(figure, population) for figure in result] + blanks, population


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


def _as_fractions(group: list[Figure]) -> tuple[list[Figure], float | None]:
    """Shares that add up to exactly 1, and the number counted if they were counts."""
    total = sum(figure.value for figure in group)
    for figure in group:
        if folded(figure.level) in _TOTAL_LEVELS and math.isclose(2 * figure.value, total, rel_tol=0.015):
            return _as_fractions([other for other in group if other is not figure])
    if not 0 < total < math.inf:
        raise ShiftkitError(f'The shares of "{group[0].subject}" add up to {total:g}. Check them.')
    stated = {figure.statistic for figure in group}
    # Rounding to whole percents moves the sum by up to half a point a level, though seldom by much.
    slack = min(0.03, max(0.0101, 0.00501 * len(group)))
    whole = all(figure.value % 1 == 0 for figure in group)
    size = None
    if stated == {"count"}:
        size = total
    elif abs(total - 1) > slack and ("percent" in stated or abs(total / 100 - 1) > slack):
        if "percent" in stated or total < (100 if whole else 200):
            shown = total if "percent" in stated or total < 2 else total / 100
            raise ShiftkitError(
                f'The shares of "{group[0].subject}" ({listing(figure.level for figure in group)}) add up to '
                f"{shown:.1%}, not 100%. Add the missing levels or mend the values. If they are counts, say so: "
                "statistic count in a file, counts= in Python."
            )
        if total < 150:
            warn(f'The shares of "{group[0].subject}" add up to {total:g}, so they were read as counts.')
        size = total
    return [replace(figure, statistic="share", value=figure.value / total) for figure in group], size


def _per_head(figure: Figure, population: float | None) -> Figure:
    if figure.statistic != "total":
        return figure
    if population is None:
        raise ShiftkitError(
            f'The total of "{figure.subject}" needs the size of the population: add a row with statistic '
            "population, or population= in Python."
        )
    return replace(figure, value=figure.value / population)
