"""A result's description as HTML: whole for a notebook, and part by part for the report's page."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from markupsafe import Markup

from shiftkit.base.display import Description, Facts, Grid, Layout, Note, Part, Plot, Section

_LONG = 18  # Characters. Only longer text may break inside a word: on narrow paper, short values would be torn too.
_NOTEBOOK_STYLE = (
    ".shiftkit .grid th, .shiftkit .grid td {text-align: left} .shiftkit .grid .n {text-align: right} "
    ".shiftkit .marked {font-weight: bold} .shiftkit .note {opacity: 0.7} .shiftkit dd {margin: 0; float: none} "
    ".shiftkit dt {float: none; width: auto} .shiftkit dl div {display: grid; grid-template-columns: 12em 1fr}"
)


@dataclass(frozen=True)
class Html:
    """Turns parts into markup."""

    draw: Callable[[Plot], Markup] | None = None
    """The page's way to make a picture. Without one this is a notebook, which leaves out what is for the page."""

    def part(self, part: Part) -> Markup:
        match part:
            case str():
                return Markup("<p>{}</p>").format(part)
            case Note():
                return Markup('<p class="note">{}</p>').format(part.text)
            case Facts():
                return self.facts(part.lines)
            case Grid():
                return self.grid(part)
            case Layout():
                return Markup('<div class="scroll">{}</div>').format(Markup(part.html()))
            case Plot():
                return self.plot(part)
            case Section():
                return self.subsection(part)

    def parts(self, parts: Iterable[Part]) -> Markup:
        return Markup("\n").join(self.part(part) for part in parts)

    def subsection(self, section: Section) -> Markup:
        if section.shown == ("text" if self.draw else "page"):
            return Markup()
        return Markup('<div class="part"><h3>{}</h3>\n{}</div>').format(section.title, self.parts(section.parts))

    def plot(self, plot: Plot) -> Markup:
        if self.draw is None:
            return Markup()
        caption = Markup("<figcaption>{}</figcaption>").format(plot.caption) if plot.caption else ""
        return Markup("<figure>{}{}</figure>").format(self.draw(plot), caption)

    def facts(self, facts: Mapping[str, str]) -> Markup:
        if not facts:
            return Markup()
        line = Markup("<div><dt>{}</dt><dd>{}</dd></div>")
        lines = Markup("\n").join(line.format(name, text) for name, text in facts.items())
        return Markup('<dl class="facts">\n{}\n</dl>').format(lines)

    def grid(self, grid: Grid) -> Markup:
        rows = []
        for position, line in enumerate(grid.lines):
            row = Markup('<tr class="marked">{}</tr>' if position == grid.marked else "<tr>{}</tr>")
            rows.append(row.format(_cells("td", line, grid)))
        table = Markup(
            '<div class="scroll"><table class="grid">\n<thead><tr>{}</tr></thead>\n<tbody>{}</tbody></table></div>'
        )
        result = table.format(_cells("th", grid.header, grid), Markup("\n").join(rows))
        if grid.note:
            result += self.part(Note(grid.note))
        return result

    def workings(self, description: Description) -> Markup:
        """Folded, for whoever wants to check the answer."""
        body = self.facts(description.workings) + self.parts(description.shown("workings"))
        if not body:
            return Markup()
        return Markup('<details class="workings"><summary>Workings</summary>\n{}\n</details>').format(body)


def as_html(description: Description) -> str:
    """For a notebook. The class tex2jax_ignore keeps it from reading a user's dollar signs as mathematics."""
    html = Html()
    sections = description.shown("always", "text")
    body = [
        Markup("<p><b>{}</b></p>").format(description.verdict),
        html.parts(sections[0].parts if len(sections) == 1 else sections),
        html.facts(description.key_facts),
        html.parts(f"Warning: {warning}" for warning in description.warnings),
        html.workings(description),
    ]
    whole = Markup('<div class="shiftkit tex2jax_ignore mathjax_ignore"><style>{}</style>\n{}</div>')
    return str(whole.format(Markup(_NOTEBOOK_STYLE), Markup("\n").join(body)))


def anchor(section: Section) -> str:
    return section.id or re.sub(r"\W+", "-", section.title.lower()).strip("-")


def styles(parts: Iterable[Part]) -> Iterator[str]:
    """The CSS that these parts bring with them."""
    for part in parts:
        if isinstance(part, Layout):
            yield part.style
        elif isinstance(part, Section):
            yield from styles(part.parts)


def _cells(tag: str, texts: Iterable[str], grid: Grid) -> Markup:
    cells = []
    for position, text in enumerate(texts):
        style = ""
        if position in grid.numbers:
            style = ' class="n"'
        elif len(text) > _LONG:
            style = ' class="long"'
        elif " " not in text:  # A date or a band, which a browser would break at its hyphen.
            style = ' class="word"'
        cells.append(Markup(f"<{tag}{style}>{{}}</{tag}>").format(text))
    return Markup().join(cells)
