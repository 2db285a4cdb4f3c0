"""A result's description as plain text."""

import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from shiftkit.base.display import Description, Facts, Grid, Layout, Note, Part, Section
from shiftkit.base.text import printable

WIDTH = 110
"""Characters for a table, where no width is given: that of the commands' help."""
_NARROWEST = 20  # Characters. Text is not squeezed into less, however narrow the terminal.


def as_text(description: Description, *, verbose: bool, width: int | None = None) -> str:
    """The answer, its tables, what it assumes and the warnings. Sentences are wrapped only if a width is given."""
    facts = dict(description.key_facts)
    workings: list[str] = []
    if verbose:
        facts.update(description.workings)
        workings = [_section(section, width, titled=True) for section in description.shown("workings")]
    blocks = [
        _wrapped(description.verdict, width),
        *_parts(description.shown("always", "text"), width),
        _facts(facts, width),
        *workings,
        "\n".join(_wrapped(f"Warning: {warning}", width) for warning in description.warnings),
    ]
    return _joined(blocks)


def part_as_text(part: Part, width: int | None = None) -> str:
    """One part. A plot has no text."""
    match part:
        case str():
            return _wrapped(part, width)
        case Note():
            return _wrapped(part.text, width)
        case Facts():
            return _facts(part.lines, width)
        case Grid():
            return _grid(part, width)
        case Layout():
            return part.text(width or WIDTH)
        case Section():
            return _section(part, width, titled=True)
    return ""


def _parts(sections: Sequence[Section], width: int | None) -> list[str]:
    return [_section(section, width, titled=len(sections) > 1) for section in sections]


def _section(section: Section, width: int | None, *, titled: bool) -> str:
    parts = [part for part in section.parts if not (isinstance(part, Section) and part.shown == "page")]
    body = _joined(part_as_text(part, width) for part in parts)
    if body and titled and section.title:
        return f"{section.title}\n{body}"
    return body


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)


def _wrapped(text: str, width: int | None) -> str:
    if width is None:
        return text
    return textwrap.fill(printable(text), max(width, _NARROWEST), break_long_words=False, break_on_hyphens=False)


def _facts(facts: Mapping[str, str], width: int | None) -> str:
    margin = max(map(len, facts), default=0) + 2
    room = None if width is None else width - margin
    lines = [
        name.ljust(margin) + _wrapped(text, room).replace("\n", "\n" + " " * margin) for name, text in facts.items()
    ]
    return "\n".join(lines)


def _grid(grid: Grid, width: int | None) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=any(grid.header), pad_edge=False)
    if grid.marked is not None:
        table.add_column()
    for position, name in enumerate(grid.header):
        table.add_column(
            Text(printable(name)), justify="right" if position in grid.numbers else "left", overflow="fold"
        )
    for position, line in enumerate(grid.lines):
        cells = [Text(printable(cell)) for cell in line]
        if grid.marked is not None:
            cells.insert(0, Text("*" if position == grid.marked else ""))
        table.add_row(*cells)

    drawn = io.StringIO()
    console = Console(file=drawn, width=width or WIDTH, color_system=None, force_terminal=False, force_jupyter=False)
    console.print(table)
    lines = [line.rstrip() for line in drawn.getvalue().splitlines()]
    if grid.note:
        lines.append(_wrapped(grid.note, width))
    return "\n".join(lines)
