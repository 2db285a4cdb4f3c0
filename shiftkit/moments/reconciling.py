"""Tables that describe one population, made to agree where they differ by rounding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.levels import level_key
from shiftkit.data.places import match_column
from shiftkit.moments.bands import Band, bands_or_none
from shiftkit.moments.figures import MOST_ROUNDING, ShareTable

_NEGLIGIBLE = 0.001
"""A difference in a share, or in a total as a part of it, that no table printed to a tenth of a point would show."""
_AGREED = 1e-14  # The rounding in a sum of shares.
_SWEEPS = 2000  # A bound on cost. Two tables agree after one sweep.


def common_size(tables: Sequence[ShareTable]) -> tuple[float | None, list[str]]:
    """The population that the tables of counts add up to, or else None and a warning that names two that differ."""
    sized = [(table.size, table) for table in tables if table.size and not table.figures[0].where]
    if not sized:
        return None, []
    least, smallest = min(sized, key=lambda pair: pair[0])
    most, largest = max(sized, key=lambda pair: pair[0])
    # Each count is at most half of its last digit off, and a count of people is rounded to whole ones at least.
    digit = max(min(least * smallest.unit, most * largest.unit), 1)
    rounding = digit / 2 * (len(smallest.figures) + len(largest.figures)) / least
    if most / least - 1 <= np.clip(rounding, _NEGLIGIBLE, MOST_ROUNDING) + _AGREED:
        return sized[0][0], []
    return None, [
        f'The counts of "{smallest.subject}" add up to {least:,.10g}, and those of "{largest.subject}" to '
        f"{most:,.10g}, so they may describe different populations. Each table is used for its shares alone."
    ]


@dataclass(frozen=True)
class _Margin:
    """What two tables both give shares of: the groups into which the cells of each fall."""

    tables: tuple[int, int]
    groups: tuple[Array, Array]
    variables: list[str]

    def shares(self, values: Sequence[Vector]) -> list[Array]:
        size = max(groups.max() for groups in self.groups) + 1
        return [np.bincount(groups, values[at], size) for at, groups in zip(self.tables, self.groups, strict=True)]


def reconciled(tables: Sequence[ShareTable]) -> tuple[list[ShareTable], list[str]]:
    """The tables with equal shares for the variables that they have in common, and warnings.

    Without this, one person's difference makes the figures impossible to meet. Tables that differ by more than
    rounding are named and left as they are.
    """
    values = [np.array([figure.value for figure in table.figures]) for table in tables]
    margins = []
    warnings = []
    for first, second in combinations(range(len(tables)), 2):
        margin = _common_margin(tables, first, second)
        if margin is None:
            continue
        ours, theirs = margin.shares(values)
        differences = np.abs(ours - theirs)
        excess = differences - _rounding(margin, tables, ours)
        if excess.max() > 0:
            verdict = "That is more than rounding, so they may describe different populations."
            warnings.append(f"{_difference(margin, tables, values, int(excess.argmax()))} {verdict}")
            continue
        margins.append(margin)
        if differences.max() > _NEGLIGIBLE:
            verdict = "That was taken for rounding, and the tables were made to agree."
            warnings.append(f"{_difference(margin, tables, values, int(differences.argmax()))} {verdict}")

    agreed = _raked_together(margins, values, [table.unit for table in tables])
    result = []
    for table, before, after in zip(tables, values, agreed, strict=True):
        figures = [replace(figure, value=value) for figure, value in zip(table.figures, after.tolist(), strict=True)]
        result.append(table if after is before else table.with_figures(figures))
    return result, warnings


def _common_margin(tables: Sequence[ShareTable], first: int, second: int) -> _Margin | None:
    """None if the tables have no variable in common, or do not name its levels alike."""
    ours = tables[first].figures
    theirs = tables[second].figures
    if ours[0].where != theirs[0].where:
        return None
    pairs = [(name, other) for name in ours[0].cell for other in theirs[0].cell if match_column(name, [other])]
    if not pairs or any(figure.joiner != figures[0].joiner for figures in (ours, theirs) for figure in figures):
        return None
    codes = []
    for name, other in pairs:
        groups = _common_levels([figure.cell[name] for figure in ours], [figure.cell[other] for figure in theirs])
        if groups is None:
            return None
        codes.append(groups)
    groups = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
    return _Margin(
        tables=(first, second),
        groups=(groups[: len(ours)], groups[len(ours) :]),
        variables=[name for name, _ in pairs],
    )


def _common_levels(ours: list[str], theirs: list[str]) -> Array | None:
    """A code for each level of one list and then of the other. Bands that overlap share one."""
    first = list(dict.fromkeys(ours))
    second = list(dict.fromkeys(theirs))
    linked = np.equal.outer(*(np.array(list(map(level_key, levels)), dtype=object) for levels in (first, second)))
    our_bands = bands_or_none(first)
    their_bands = bands_or_none(second)
    if our_bands and their_bands:
        linked = np.reshape([Band.overlaps(*pair) for pair in product(our_bands, their_bands)], linked.shape)
    if not (linked.any(axis=0).all() and linked.any(axis=1).all()):
        return None
    links = sparse.csr_array(linked.astype(bool))
    codes = connected_components(sparse.bmat([[None, links], [links.T, None]]), directed=False)[1]
    our_codes = dict(zip(first, codes, strict=False))
    their_codes = dict(zip(second, codes[len(first) :], strict=True))
    return np.array([*map(our_codes.get, ours), *map(their_codes.get, theirs)])


def _rounding(margin: _Margin, tables: Sequence[ShareTable], shares: Vector) -> Vector:
    """How far rounding can part the two shares of each group: half a digit for each cell, in it or in the total."""
    result = np.zeros(len(shares))
    for at, groups in zip(margin.tables, margin.groups, strict=True):
        inside = np.bincount(groups, minlength=len(shares))
        result += tables[at].unit / 2 * (inside * (1 - shares) + (len(groups) - inside) * shares)
    return np.asarray(result.clip(_NEGLIGIBLE, MOST_ROUNDING) + _AGREED)


def _difference(margin: _Margin, tables: Sequence[ShareTable], values: Sequence[Vector], group: int) -> str:
    first, second = (tables[at] for at in margin.tables)
    ours, theirs = (shares[group] for shares in margin.shares(values))
    cells = [figure.cell for figure, code in zip(first.figures, margin.groups[0], strict=True) if code == group]
    levels = " or ".join(dict.fromkeys("*".join(cell[name] for name in margin.variables) for cell in cells))
    return (
        f'The share of "{levels or "a cell"}" in "{"*".join(margin.variables)}" is {ours:.1%} in the table of '
        f'"{first.subject}", and {theirs:.1%} in that of "{second.subject}".'
    )


def _raked_together(margins: Sequence[_Margin], values: Sequence[Vector], units: Sequence[float]) -> list[Vector]:
    """Rake each pair of tables to the mean of their margins, in which the more finely printed counts for more."""
    result = list(values)
    for _ in range(_SWEEPS):
        has_moved = False
        for margin in margins:
            ours, theirs = margin.shares(result)
            if np.abs(ours - theirs).max() <= _AGREED:
                continue
            has_moved = True
            our_variance, their_variance = (units[at] ** 2 * len(values[at]) + _AGREED**2 for at in margin.tables)
            goal = (ours * their_variance + theirs * our_variance) / (our_variance + their_variance)
            goal *= (ours > 0) & (theirs > 0)  # Raking cannot raise a share of 0.
            goal /= goal.sum()
            for at, groups, shares in zip(margin.tables, margin.groups, (ours, theirs), strict=True):
                result[at] = result[at] * (goal / np.where(shares > 0, shares, 1))[groups]
        if not has_moved:
            break
    return result
