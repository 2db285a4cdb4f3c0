"""A crosstab as text and as HTML."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from shiftkit.base.display import Layout
from shiftkit.base.text import printable

if TYPE_CHECKING:
    from shiftkit.evaluation.tabulation.crosstabs import Column, Crosstab, Line

_STYLE = """
.crosstab { min-width: 0; }
.crosstab th, .crosstab td { padding: 3px 7px; }
.crosstab th { max-width: 16em; }
.crosstab thead th.n { white-space: normal; vertical-align: bottom; }
.crosstab .by { border-left: 8px solid white; color: var(--ink); text-align: center; }
.crosstab tbody th { min-width: 7em; color: var(--ink); font-weight: 400; vertical-align: top; }
.crosstab tbody td { vertical-align: top; }
.crosstab .net th, .crosstab .net td, .crosstab .lead th { font-weight: 600; }
.crosstab small { display: block; color: var(--soft); font-weight: 400; line-height: 1.1; }
.crosstab small b { color: var(--ink); }
.crosstab tfoot, .few { color: var(--soft); }
@media print { .crosstab { break-inside: avoid; } }
"""
_HEADING_WIDTH = 20  # Characters: about those of a figure with its error and remark.
_GAP = 2  # Spaces between columns of text.

Strip = list[str]
"""Lines of text of one width."""


def layout_of(crosstab: "Crosstab") -> Layout:
    return Layout(text=partial(as_text, crosstab), html=partial(as_html, crosstab), style=_STYLE)


def as_text(crosstab: "Crosstab", width: int) -> str:
    headings = _wrapped_headings(crosstab.header)
    side = ["", *[""] * len(headings[0]), *(_line_name(line) for line in crosstab.body), "Rows"]
    side_width = max(map(cell_len, side))
    room = width - side_width
    strips: list[Strip] = []
    for by, own in groupby(enumerate(crosstab.header), lambda each: each[1].by):
        strips += _strips(by, [_column_text(crosstab, position, headings[position]) for position, _ in own], room)

    blocks: list[list[Strip]] = [[]]
    for strip in strips:
        if blocks[-1] and sum(cell_len(each[0]) for each in [*blocks[-1], strip]) > room:
            blocks.append([])
        blocks[-1].append(strip)
    side = [set_cell_size(name, side_width) for name in side]
    lines = ["".join(parts).rstrip() for block in blocks for parts in zip(side, *block, strict=True)]
    wording = textwrap.wrap(crosstab.caption.wording, width)
    return printable("\n".join([*wording, *filter(None, lines), *textwrap.wrap(crosstab.footnote, width)]))


def _line_name(line: "Line") -> str:
    return f"Net: {line.name}" if line.kind == "net" else line.name


def _heading(column: "Column") -> str:
    return f"{column.group} ({column.letter})" if column.letter else column.group


def _wrapped_headings(header: Sequence["Column"]) -> list[list[str]]:
    """Each column's, with empty lines above the shorter ones."""
    headings = [textwrap.wrap(_heading(column), _HEADING_WIDTH, break_on_hyphens=False) for column in header]
    height = max(map(len, headings))
    return [[""] * (height - len(lines)) + lines for lines in headings]


def _rows(column: "Column") -> str:
    return "" if column.base is None else f"{column.base.rows:,}"


def _column_text(crosstab: "Crosstab", position: int, heading: list[str]) -> list[str]:
    """From the group's name to its rows. Remarks stand to the right of the figures, which stay in line."""
    column = crosstab.header[position]
    cells = [line.cells[position] for line in crosstab.body]
    figures = [*heading, *(" ".join(crosstab.parts(cell)) for cell in cells), _rows(column)]
    remarks = [*[""] * len(heading), *map(crosstab.remark, cells), ""]
    if not any(remarks):
        return figures
    remark_width = max(map(len, remarks))
    return [f"{figure} {remark:<{remark_width}}" for figure, remark in zip(figures, remarks, strict=True)]


def _strips(banner: str, columns: Sequence[Sequence[str]], room: int) -> Iterator[Strip]:
    """A banner's columns, side by side and set to the right, as many at a time as there is room for."""
    lines: Strip = []
    for column in columns:
        width = max(map(cell_len, column)) + _GAP
        if lines and cell_len(lines[0]) + width > room:
            yield _headed(banner, lines)
            lines = []
        cells = [_set_right(cell, width) for cell in column]
        lines = [left + cell for left, cell in zip(lines or [""] * len(cells), cells, strict=True)]
    yield _headed(banner, lines)


def _headed(banner: str, lines: Strip) -> Strip:
    heading = f"  {banner} " if banner else ""
    width = max(cell_len(heading), cell_len(lines[0]))
    rule = "─" if banner else " "
    return [heading + rule * (width - cell_len(heading)), *(_set_right(line, width) for line in lines)]


def _set_right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def as_html(crosstab: "Crosstab") -> str:
    header = crosstab.header
    head = _row("", [escape(_heading(column)) for column in header], tag="th")
    if len(header) > 1:
        banners = groupby(column.by for column in header)
        names = "".join(f'<th colspan="{len(list(own))}" class="by">{escape(by)}</th>' for by, own in banners)
        head = f"<tr><th></th>{names}</tr>{head}"
    body = "".join(
        _row(_line_name(line), [_cell_html(crosstab, cell) for cell in line.cells], kind=line.kind)
        for line in crosstab.body
    )
    foot = _row("Rows", [_rows(column) for column in header])
    table = f'<table class="grid crosstab"><thead>{head}</thead><tbody>{body}</tbody><tfoot>{foot}</tfoot></table>'
    wording = crosstab.caption.wording and f"<p>{escape(crosstab.caption.wording)}</p>"
    footnote = crosstab.footnote and f'<p class="note">{escape(crosstab.footnote)}</p>'
    return wording + table + footnote


def _row(name: str, cells: Sequence[str], tag: str = "td", kind: str = "figure") -> str:
    rest = "".join(f'<{tag} class="n">{cell}</{tag}>' for cell in cells)
    return f'<tr class="{kind}"><th scope="row">{escape(name)}</th>{rest}</tr>'


def _cell_html(crosstab: "Crosstab", cell: Any) -> str:
    figure, error = crosstab.parts(cell)
    interval = f"{crosstab.number(cell.low)} to {crosstab.number(cell.high)}"
    style = ' class="few"' if cell.few_rows else ""
    remark = crosstab.remark(cell)
    if remark.startswith("p"):
        error += f"<br>{escape(remark)}"
    elif remark:
        error += f" <b>{remark}</b>"
    return f'<span title="{interval}"{style}>{figure} <small>{error}</small></span>'
