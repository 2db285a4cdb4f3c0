"""Figures under a recode, and the recode that would make two lists of levels match."""

import difflib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shiftkit.base.errors import ShiftkitError, flag, listing
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.places import folded, match_column
from shiftkit.data.recodes import as_flag
from shiftkit.moments.bands import Band, bands_or_none, parse_band
from shiftkit.moments.conditions import ORDERINGS, Condition, split_conditions
from shiftkit.moments.figures import Figure, NestedFigure, ShareTable
from shiftkit.moments.naming import UNNAMED

Levels = Mapping[str, Sequence[str]]
"""For each new level, the levels or bands that it takes in."""
Recode = Mapping[str, Levels]
"""The new levels of each column."""

_ALIKE = 0.6  # difflib's own threshold for a close match.


def recoded(entries: Sequence[Figure | ShareTable], recode: Recode) -> list[Figure | ShareTable]:
    """The figures with their levels merged or renamed, in shares, joint cells and subgroups."""
    recode = {
        name: {level_text(new): list(map(level_text, olds)) for new, olds in levels.items()}
        for name, levels in recode.items()
    }
    published: dict[str, list[str]] = defaultdict(list)
    for table in entries:
        for figure in table.figures if isinstance(table, ShareTable) else ():
            for name, level in figure.cell.items():
                published[match_column(name, recode) or name].append(level)

    result: list[Figure | ShareTable] = []
    for entry in entries:
        if isinstance(entry, ShareTable):
            where = _recoded_where(entry.figures[0], recode, published)
            result.append(replace(entry, figures=[replace(each, where=where) for each in _merged(entry, recode)]))
        elif entry.statistic == "missing":
            result += _recoded_blank(entry, recode, published)
        else:
            _refuse_number_of_levels(entry, recode)
            result.append(replace(entry, where=_recoded_where(entry, recode, published)))
    return result


def _merged(table: ShareTable, recode: Recode) -> list[Figure]:
    first = table.figures[0]
    if any(figure.joiner != first.joiner for figure in table.figures):
        return list(table.figures)  # Binding to the source names the cell at fault.
    figures = [_as_broad_as_recode(figure, recode) for figure in table.figures]
    new_levels = {}
    for name in first.cell:
        levels = list(dict.fromkeys(figure.cell[name] for figure in figures))
        new_levels[name] = renaming(levels, _levels_for(name, levels, recode), name)

    merged: dict[str, Figure] = {}
    for figure in figures:
        level = (first.joiner or "").join(new_levels[name][old] for name, old in figure.cell.items())
        if isinstance(figure, NestedFigure):
            broader = [replace(figure, level=each).cell.items() for each in figure.broader]
            renamed = ("*".join(new_levels[name].get(old, old) for name, old in cell) for cell in broader)
            figure = replace(figure, broader=tuple(renamed))
        earlier = merged.get(level, replace(figure, level=level, value=0.0))
        merged[level] = replace(earlier, value=earlier.value + figure.value)
    return list(merged.values())


def _as_broad_as_recode(figure: Figure, recode: Recode) -> Figure:
    """A nested level goes by the broadest one that the recode names."""
    if not isinstance(figure, NestedFigure):
        return figure
    for level in figure.broader:
        broad = replace(figure, level=level, broader=())
        for name, part in broad.cell.items():
            olds = [old for olds in _levels_for(name, [part], recode).values() for old in olds]
            if part != figure.cell[name] and level_key(part) in map(level_key, olds):
                return broad
    return figure


def _levels_for(name: str, levels: Sequence[str], recode: Recode) -> Levels:
    """A variable's recode. One that its table does not name goes by its levels."""
    if not name.startswith(UNNAMED):
        return recode.get(match_column(name, recode) or "", {})
    keys = set(map(level_key, levels))
    fitting = [
        each for each in recode.values() if any(level_key(old) in keys for olds in each.values() for old in olds)
    ]
    return fitting[0] if len(fitting) == 1 else {}


def renaming(levels: Sequence[str], new_levels: Levels, variable: str) -> dict[str, str]:
    """The new name of each level: by its spelling, or else by the band that it lies in. Others keep theirs."""
    exact = {old: new for new, olds in new_levels.items() for old in olds}
    by_key = {level_key(new): new for new in new_levels} | {level_key(old): new for old, new in exact.items()}
    cuts = cuts_of(new_levels)
    bands: Sequence[Band | None] = bands_or_none(levels) or list(map(parse_band, levels))

    result = {}
    for level, band in zip(levels, bands, strict=True):
        result[level] = exact.get(level) or by_key.get(level_key(level), "")
        if result[level]:
            continue
        touched = [(new, cut) for new, cut in cuts if band and band.overlaps(cut)]
        names = list(dict.fromkeys(new for new, _ in touched))
        if band and touched and (len(names) > 1 or not _covers([cut for _, cut in touched], band)):
            raise ShiftkitError(
                f'The band "{level}" of "{variable}" lies partly in {listing(names)} of {flag("recode")}, '
                "and cannot be split. Cut where its bands do."
            )
        result[level] = names[0] if names else level
    return result


def cuts_of(new_levels: Levels) -> list[tuple[str, Band]]:
    """The bands among the old levels, each with its new name. There are none if all are single numbers."""
    named = [(new, old) for new, olds in new_levels.items() for old in olds if parse_band(old)]
    bands = bands_or_none([old for _, old in named]) or []
    return [(new, band) for (new, _), band in zip(named, bands, strict=False)]


def _covers(cuts: Sequence[Band], band: Band) -> bool:
    """A band that is open below, such as "under 18", is taken to start at 0 or later."""
    low = min(cut.low for cut in cuts)
    high = max(cut.high for cut in cuts)
    starts_inside = low <= band.low or (band.low == -float("inf") and low <= 0)
    # The last cut has no neighbour to close the step from 34 to 35.
    ends_inside = band.high <= high or (band.high <= high + 1 and not band.takes_high)
    return starts_inside and ends_inside


def _recoded_blank(figure: Figure, recode: Recode, published: Mapping[str, list[str]]) -> list[Figure]:
    """A level that counts as missing no longer does once it is merged with one that has a share."""
    name = match_column(figure.variable, recode)
    if name is None:
        return [figure]
    level = renaming([figure.level], recode[name], name)[figure.level]
    with_shares = renaming(list(dict.fromkeys(published.get(name, ()))), recode[name], name).values()
    return [] if level in with_shares else [replace(figure, level=level)]


def _refuse_number_of_levels(figure: Figure, recode: Recode) -> None:
    name = None if figure.function else match_column(figure.variable, recode)
    if name and not all(band and band.low == band.high for band in map(parse_band, recode[name])):
        raise ShiftkitError(
            f'The figures give a {figure.detail} of "{figure.variable}", but {flag("recode")} turns that column into '
            "levels. Leave out the figure or the recode. Published bands match a column of numbers without one."
        )


def _recoded_where(figure: Figure, recode: Recode, published: Mapping[str, list[str]]) -> str:
    before = split_conditions(figure.where, f' of "{figure.variable}"')
    after = []
    for condition in before:
        name = match_column(condition[0], recode)
        new = condition if name is None else _recoded_condition(condition, recode[name], published.get(name, []))
        if new is None:
            raise ShiftkitError(
                f'The figure for "{figure.subject}" holds for a subgroup that {flag("recode")} merges with others in '
                f'"{condition[0]}", or cuts up. Give the figure for a new level, or leave it out.'
            )
        after.append(new)
    return figure.where if after == before else " & ".join(map("".join, after))


def _recoded_condition(condition: Condition, new_levels: Levels, published: Sequence[str]) -> Condition | None:
    """The same subgroup in the new levels, or None if they cannot express it."""
    name, comparison, value = condition
    if comparison in ORDERINGS:
        return _recoded_ordering(condition, new_levels)
    names = renaming(list(dict.fromkeys(published)), new_levels, name)
    new = renaming([value], new_levels, name)[value]
    if published:
        # The recode's other levels may be the source's spellings of this one.
        members = [level for level, renamed in names.items() if renamed == new]
    else:
        members = [] if level_key(new) == level_key(value) else list(new_levels[new])
    is_whole = level_key(new) == level_key(value) and level_key(value) not in map(level_key, members)
    if is_whole or all(level_key(member) == level_key(value) for member in members):
        return name, comparison, new
    return None


def _recoded_ordering(condition: Condition, new_levels: Levels) -> Condition | None:
    """`age>=65` as `age=65+`, or as `age!=18-64`, where one new level is all that lies on one side of the edge."""
    name, comparison, value = condition
    subgroup = parse_band(f"{comparison} {value}")
    cuts = cuts_of(new_levels)
    if not (subgroup and cuts):
        return condition
    inside = {new for new, cut in cuts if cut.overlaps(subgroup)}
    outside = {new for new, cut in cuts if not _covers([subgroup], cut)}
    if inside & outside:
        return None
    if len(inside) == 1:
        return name, "=", inside.pop()
    return (name, "!=", outside.pop()) if len(outside) == 1 else None


def advice_on_recode(name: str, strangers: Sequence[str], unused: Sequence[str], published: Sequence[str]) -> str:
    """A sentence with the recode that would match a column's levels to the published ones.

    `strangers` are the source's levels that are not published, and `unused` the published ones that no row has.
    """
    new_levels: dict[str, list[str]] = defaultdict(list)
    left = []
    for level in strangers:
        likeness, nearest = max(((_likeness(level, other), other) for other in unused or published), default=(0, ""))
        if likeness >= _ALIKE:
            new_levels[nearest].append(level)
        else:
            left.append(level)
    free = [level for level in unused if level not in new_levels]
    if left and len(free) == 1:
        new_levels[free[0]] = left
    elif len(left) == 1 and free:
        new_levels[left[0]] = free
    elif left:
        new_levels["PUBLISHED LEVEL"] = left
    elif free:
        new_levels["MERGED"] = [*free, "ANOTHER LEVEL"]
    recode = {name: dict(new_levels)}
    in_python = json.dumps(recode, ensure_ascii=False)
    return f"To rename or merge levels, use a recode such as {as_flag(recode)} (recode={in_python} in Python)."


def _likeness(first: str, second: str) -> float:
    """From 0 to 1 by their letters, and more if one starts the other, abbreviates it or stands in it."""
    short, long = sorted((folded(first), folded(second)), key=len)
    if short[:1].isdigit() and long[:1].isdigit():
        return 0.0  # Codes that look alike mean nothing alike.
    ratio = difflib.SequenceMatcher(None, short, long).ratio()
    initials = "".join(word[0] for word in long.replace("-", " ").split())
    if long.startswith(short) or short == initials:
        return 2 + ratio
    return 1 + ratio if len(short) > 2 and short in long else ratio
