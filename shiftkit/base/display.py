"""The parts from which a result describes itself, once, for the terminal, a notebook and the report's page.

All text in them is plain text. The renderers (`as_text.py`, `as_html.py`) escape it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Note:
    """A remark in small print, such as the key to a table's signs."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Names, each with a line of text."""

    lines: Mapping[str, str]


@dataclass(frozen=True)
class Grid:
    """A table whose cells are text already."""

    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    numbers: Collection[int] = ()
    """The positions of the columns that are set to the right."""
    note: str = ""
    marked: int | None = None
    """The position of the line that stands out: in bold, or after a star."""


@dataclass(frozen=True)
class Plot:
    """A figure, which only the page draws. It is named, so that a result need not import matplotlib."""

    function: str
    """A module of `shiftkit.plots` and a function in it, as in "ranges.over_time"."""
    description: str
    """For those who cannot see it."""
    caption: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The function's keyword arguments."""
    of: Any = None
    """The function's first argument, if that is not the result which is being shown."""


@dataclass(frozen=True)
class Layout:
    """A table that a Grid cannot hold, and that lays itself out."""

    text: Callable[[int], str]
    """Is given the terminal's width."""
    html: Callable[[], str]
    """Must escape the user's text."""
    style: str = ""
    """CSS that the page needs for it."""


@dataclass(frozen=True)
class Section:
    """Parts under a heading. A plain string is a paragraph, and a section within a section has a smaller heading."""

    title: str
    """The page always shows it. Text and notebooks do where there are several sections to tell apart."""
    parts: Sequence["Part"]
    id: str = ""
    """Its anchor on the page. Left out, it is made from the title."""
    shown: Literal["always", "workings", "page", "text"] = "always"
    """Workings are printed on request, and folded on the page. "page" is the page alone, and "text" all but it."""


Part = str | Note | Facts | Grid | Plot | Layout | Section


@dataclass(frozen=True)
class Description:
    """All that a result shows, in the order in which a reader wants it."""

    verdict: str
    sections: Sequence[Section]
    key_facts: Mapping[str, str]
    """What the answer assumes, and what else is needed to read it."""
    workings: Mapping[str, str]
    warnings: Sequence[str]

    def shown(self, *where: str) -> list[Section]:
        return [section for section in self.sections if section.shown in where]
