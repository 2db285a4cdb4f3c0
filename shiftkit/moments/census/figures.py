"""One topic of an export, as the shares of the variables that the user names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.places import folded, origin_of
from shiftkit.moments.bands import parse_band
from shiftkit.moments.census.layouts import Path, entries_of
from shiftkit.moments.census.topics import Topic, topics_of
from shiftkit.moments.figures import Figure, NestedFigure
from shiftkit.moments.naming import unnamed

SUMMED_OVER = "_"
"""In place of a variable's name, it asks for the sum over that one."""


def figures_of_export(frame: pd.DataFrame, variable: str | None, place: str | None, topic: str | None) -> list[Figure]:
    file = origin_of(frame).file or "The table"
    chosen = _chosen_topic(topics_of(entries_of(frame, place)), topic, file)
    paths = [leaf.path for leaf in chosen.leaves]
    names = [name.strip() for name in variable.split("*")] if variable else []
    shortest = min(paths, key=len)
    if len(names) > len(shortest):
        shallowest = " > ".join(shortest)
        raise ShiftkitError(
            f'"{variable}" names {len(names)} variables, but in {file} "{shallowest}" is not divided further.'
        )
    depth = max(_crossed_depth(paths), len(names))
    levels = [list(dict.fromkeys(path[at] for path in paths)) for at in range(depth)]
    names = names or list(map(unnamed, levels))
    used = {at: name for name, at in zip(names, _positions(names, levels), strict=True) if name != SUMMED_OVER}
    if not used:
        raise ShiftkitError(f'"{variable}" names no variable of {file}.')

    # The last variable may be divided further here and there, as "In labor force" is. The source decides how far.
    finest = [(*path[: depth - 1], path[-1]) for path in paths]
    is_divided = len(set(finest)) == len(finest)
    figures: dict[str, Figure] = {}
    for leaf in chosen.leaves:
        tail = leaf.path[depth - 1 :] if is_divided else leaf.path[depth - 1 : depth]
        *broader, level = ("*".join((*leaf.path[: depth - 1], last)[at] for at in used) for last in tail)
        figure = NestedFigure(
            variable="*".join(used.values()),
            statistic="share" if leaf.is_percent or abs(chosen.total - 100) < 1 else "count",
            value=0.0,
            level=level,
            origin=leaf.origin,
            broader=tuple(each for each in broader if each != level),
        )
        earlier = figures.get(level, figure)
        figures[level] = replace(earlier, value=earlier.value + leaf.value)
    return list(figures.values())


def _chosen_topic(topics: Sequence[Topic], wanted: str | None, file: str) -> Topic:
    if not topics:
        raise ShiftkitError(
            f"{file} has no levels that add up to their total, so it gives no shares. Keep every row of the table with "
            "its indentation. A level may also be withheld for this place, or the table may hold medians or means."
        )
    numbered = dict(enumerate(topics, 1))
    fitting = numbered
    if wanted and wanted.isdigit():
        fitting = {number: topic for number, topic in numbered.items() if number == int(wanted)}
    elif wanted:
        exact = {number: topic for number, topic in numbered.items() if folded(wanted) in map(folded, topic.headings)}
        fitting = exact or {
            number: topic
            for number, topic in numbered.items()
            if re.search(rf"(?<!\w){re.escape(folded(wanted))}", folded(" > ".join([*topic.headings, *topic.levels])))
        }
    if len(fitting) == 1:
        return next(iter(fitting.values()))
    fault = f"{len(fitting)} topics" if fitting else "no topic"
    fault += f' that "{wanted}" could mean' if wanted else ""
    lines = "".join(f"\n  {number}. {topic.title}" for number, topic in (fitting or numbered).items())
    raise ShiftkitError(f"{file} has {fault}. Choose one by its number or its words, with {flag('topic')}:{lines}")


def _crossed_depth(paths: Sequence[Path]) -> int:
    """How many variables are crossed. A further one has the same labels under several of the one before."""
    depth = 1
    while depth < min(map(len, paths)):
        cells = {path[: depth + 1] for path in paths}
        if len({cell[-1] for cell in cells}) == len(cells):
            break
        depth += 1
    return depth


def _positions(names: Sequence[str], levels: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """Which of the nested variables each name means: the outermost in their order, but for sex and age."""

    def n_recognised(positions: tuple[int, ...]) -> int:
        return sum(_is_recognised(name, levels[at]) for name, at in zip(names, positions, strict=True))

    return max(permutations(range(len(levels)), len(names)), key=n_recognised)


def _is_recognised(name: str, levels: Sequence[str]) -> bool:
    if re.search("sex|gender", folded(name)):
        return set(map(folded, levels)) == {"male", "female"}
    if re.search(r"(?<![a-z])age|age$", folded(name)):
        return all(band is not None and "year" in band.unit for band in map(parse_band, levels))
    return False
