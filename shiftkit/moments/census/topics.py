"""The topics of an export: the runs of labels that add up to their total, with the levels that are nested in them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shiftkit.base.errors import listing
from shiftkit.data.places import folded
from shiftkit.moments.census.layouts import Entry, Path
from shiftkit.moments.totals import ROUNDING, is_total

_NO_COUNT = r"(median|mean|average|aggregate|per capita)\b.*|.*\b(ratio|rate)\b(?!.*(to|under|over)).*|.*\(dollars\)"


@dataclass(frozen=True)
class Topic:
    """Entries that divide one population, each under its path of levels."""

    headings: Path
    leaves: Sequence[Entry]

    @property
    def total(self) -> float:
        return sum(leaf.value for leaf in self.leaves)

    @property
    def levels(self) -> list[str]:
        """The outermost."""
        return list(dict.fromkeys(leaf.path[0] for leaf in self.leaves))

    @property
    def title(self) -> str:
        return f"{' > '.join(self.headings)} ({listing(self.levels, 3)})".strip()


@dataclass
class _Node:
    label: str
    entry: Entry | None = None
    children: list["_Node"] = field(default_factory=list)

    @property
    def value(self) -> float:
        """NaN for a heading, and for a measure that counts nobody."""
        if self.entry is None or re.fullmatch(_NO_COUNT, folded(self.label)):
            return math.nan
        return self.entry.value


def topics_of(entries: Sequence[Entry]) -> list[Topic]:
    root = _tree(entries)
    topics = _crossed_with_groups(list(_topics_under(root, (), math.nan)))
    return topics or list(_without_total(root, ()))


def _tree(entries: Sequence[Entry]) -> _Node:
    """A label may come twice among its siblings. What is nested in it belongs to the later one."""
    root = _Node("")
    for entry in entries:
        node = root
        for label in entry.path[:-1]:
            if not any(child.label == label for child in node.children):
                node.children.append(_Node(label))
            node = next(child for child in reversed(node.children) if child.label == label)
        if entry.path:
            node.children.append(_Node(entry.path[-1], entry))
    return root


def _topics_under(node: _Node, headings: Path, total: float) -> Iterator[Topic]:
    """A heading has no number of its own, and its levels divide the nearest total above it."""
    children = node.children
    if not math.isnan(node.value):
        total = node.value
    elif children and is_total(children[0].label) and not math.isnan(children[0].value):
        yield from _topics_under(children[0], (*headings, children[0].label), total)
        total = children[0].value
        children = children[1:]

    runs = _runs(children, total)
    for child in children:
        run = next((run for run in runs if any(child is member for member in run)), None)
        if run is None:
            yield from _topics_under(child, (*headings, child.label), total)
        elif child is run[0]:
            yield Topic(headings, _leaves(run))


def _without_total(node: _Node, headings: Path) -> Iterator[Topic]:
    """In a table whose totals were removed, the levels under each heading are taken as they stand."""
    counted = [child for child in node.children if not math.isnan(child.value)]
    if len(counted) == len(node.children) > 1 and not any(is_total(child.label) for child in counted):
        yield Topic(headings, _leaves(counted))
    for child in node.children:
        if math.isnan(child.value):
            yield from _without_total(child, (*headings, child.label))


def _runs(siblings: Sequence[_Node], total: float) -> list[Sequence[_Node]]:
    """A profile lists several ways to divide a total one after another, with other measures between them."""
    runs = []
    start = 0
    while start < len(siblings):
        length = _length_of_run(siblings[start:], total, may_be_blurred=start == 0)
        if length:
            runs.append(siblings[start : start + length])
        start += max(length, 1)
    return runs


def _length_of_run(siblings: Sequence[_Node], total: float, *, may_be_blurred: bool) -> int:
    """How many of the first siblings add up to the total, or as percentages to 100. 0 if no two or more do."""
    values = np.array([node.value for node in siblings])
    first = siblings[0].entry
    are_percents = (first is not None and first.is_percent) or bool((values[:2] % 1 > 0).any())
    # Each is rounded by half of its last digit, and so is the total.
    slack = (np.arange(len(values)) + 2) / 2 * (0.1 if are_percents else 1)
    for goal in (total, 100) if are_percents else (total,):
        misses = np.nan_to_num(np.abs(values.cumsum() - goal), nan=np.inf).round(9)
        if len(values) > 1 and may_be_blurred and misses[-1] <= slack[-1]:
            return len(values)
        end = len(values) - 1 - int(misses[::-1].argmin())  # The last of equals takes in the levels that are empty.
        if end and misses[end] <= slack[end]:
            return end + 1
        if len(values) > 1 and may_be_blurred and misses[-1] <= ROUNDING * goal:
            return len(values)
    return 0


def _leaves(run: Sequence[_Node]) -> list[Entry]:
    """The finest levels under each member. Percentages of a member are brought to its own size."""
    leaves = []
    for node in run:
        assert node.entry is not None
        inner = _runs(node.children, node.value)
        if len(inner) != 1:
            leaves.append(replace(node.entry, path=(node.label,)))
            continue
        parts = _leaves(inner[0])
        size = sum(part.value for part in parts) or 1
        leaves += [
            replace(node.entry, path=(node.label, *part.path), value=part.value * node.value / size, origin=part.origin)
            for part in parts
        ]
    return leaves


def _crossed_with_groups(topics: list[Topic]) -> list[Topic]:
    """A subject table gives each topic for all, and then for groups such as Male and Female. They become its levels."""
    alike: dict[tuple[Path, Path], list[Topic]] = {}
    for topic in topics:
        alike.setdefault((topic.headings[1:], tuple(topic.levels)), []).append(topic)
    result = []
    for whole, *groups in alike.values():
        are_parts = len(groups) > 1 and abs(sum(group.total for group in groups) - whole.total) <= len(groups)
        if not are_parts or not all(group.headings for group in groups):
            result += [whole, *groups]
            continue
        leaves = [replace(leaf, path=(group.headings[0], *leaf.path)) for group in groups for leaf in group.leaves]
        result.append(Topic(whole.headings[1:], leaves))
    return result
