"""A result's description as plain text."""

import io
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from shiftkit.base.display import Description, Facts, Grid, Layout, Note, Part, Section
from shiftkit.base.text import printable

WIDTH = 110
"""Characters for a table, where no width is given: that of the commands' help."""
_NARROWEST = 20  # Characters. Text is not squeezed into less, however narrow the terminal.


@dataclass(frozen=True)
class Text:
    """Turns parts into text."""

    width: int = WIDTH
    wraps: bool = False
    """Whether sentences keep to the width too, as tables always do."""

    def whole(self, description: Description, *, verbose: bool) -> str:
        """The answer, its tables, what it assumes, perhaps the workings, and the warnings."""
        facts = dict(description.key_facts)
        workings = []
        if verbose:
            facts.update(description.workings)
            workings = description.shown("workings")
        sections = description.shown("always", "text")
        blocks = [
            self.sentence(description.verdict),
            *(self.section(section, titled=len(sections) > 1) for section in sections),
            self.facts(facts),
            *(self.section(section) for section in workings),
            "\n".join(self.sentence(f"Warning: {warning}") for warning in description.warnings),
        ]
        return _joined(blocks)

    def part(self, part: Part) -> str:
        """A plot has no text."""
        match part:
            case str():
                return self.sentence(part)
            case Note():
                return self.sentence(part.text)
            case Facts():
                return self.facts(part.lines)
            case Grid():
                return self.grid(part)
            case Layout():
                return part.text(self.width)
            case Section() if part.shown != "page":
                return self.section(part)
        return ""

    def section(self, section: Section, *, titled: bool = True) -> str:
        body = _joined(self.part(part) for part in section.parts)
        if body and titled and section.title:
            return f"{self.sentence(section.title)}\n{body}"
        return body

    def sentence(self, text: str, margin: int = 0) -> str:
        """Its later lines start at the margin."""
        if not self.wraps:
            return text
        room = max(self.width - margin, _NARROWEST)
        lines = textwrap.wrap(printable(text), room, break_long_words=False, break_on_hyphens=False)
        return ("\n" + " " * margin).join(lines)

    def facts(self, facts: Mapping[str, str]) -> str:
        margin = max(map(len, facts), default=0) + 2
        return "\n".join(name.ljust(margin) + self.sentence(text, margin) for name, text in facts.items())

    def grid(self, grid: Grid) -> str:
        from rich import console, table, text

        laid_out = table.Table(box=None, show_header=any(grid.header), pad_edge=False)
        if grid.marked is not None:
            laid_out.add_column()
        for position, name in enumerate(grid.header):
            is_number = position in grid.numbers
            laid_out.add_column(text.Text(printable(name)), justify="right" if is_number else "left", overflow="fold")
        for position, line in enumerate(grid.lines):
            cells = list(line)
            if grid.marked is not None:
                cells.insert(0, "*" if position == grid.marked else "")
            laid_out.add_row(*(text.Text(printable(cell)) for cell in cells))

        drawn = io.StringIO()
        screen = console.Console(file=drawn, width=self.width, force_terminal=False, force_jupyter=False)
        screen.print(laid_out)
        lines = [line.rstrip() for line in drawn.getvalue().splitlines()]
        if grid.note:
            lines.append(self.sentence(grid.note))
        return "\n".join(lines)


def part_as_text(part: Part, width: int | None = None) -> str:
    return Text(width or WIDTH, wraps=width is not None).part(part)


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)
