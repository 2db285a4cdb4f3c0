"""The sheet of a workbook that has the crosstabs, one below another under one frozen banner."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from shiftkit.evaluation.tabulation.contrasts import Contrast
from shiftkit.evaluation.tabulation.crosstabs import Crosstab, Line, result_of_test
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.reporting.sheets import LINE_HEIGHT, LINK, RULE, SHADE, SOFT, Sheet, width_for

_BANNER_ROWS = 3  # The banners' names, the groups, and their letters.
_HEADING_WIDTH = 90  # Characters: a question's wording runs at least so far before it wraps.
_REMARK_HEIGHT = 12  # Points, for the small print under a figure.
_PAGE_WIDTH, _PAGE_HEIGHT = 690, 480
"""Points inside the default margins of a page on its side: Letter's width and A4's height, the smaller of each."""
_POINTS_A_CHARACTER = 5.25  # A digit of Calibri 11 is 7 pixels wide.
_BASES = (("Unweighted base", "rows"), ("Weighted base", "weighted_rows"), ("Effective base", "effective_rows"))


class Entry(NamedTuple):
    """One question's table, for the contents."""

    variable: str
    wording: str
    rows: int
    """Its unweighted base."""
    first_row: int


class CrosstabSheet:
    """Every figure is a number. Its sign, unit and brackets are its format's."""

    def __init__(self, sheet: Sheet, tables: Tables) -> None:
        self.sheet = sheet
        self.tables = tables
        self.header = tables.crosstabs[0].header
        self.starts_banner = [
            position == 0 or column.by != self.header[position - 1].by for position, column in enumerate(self.header)
        ]
        self.side_width = width_for([_name(line) for each in tables.crosstabs for line in each.body], least=28)
        self.column_width = self._column_width()
        filling = math.ceil((_HEADING_WIDTH - self.side_width) / self.column_width)
        self.last_column = max(len(self.header), filling)
        self.full_width = self.side_width + self.last_column * self.column_width
        self.row = 0
        self.height = 0.0
        """Of the rows that have been written, in points."""

    def write(self) -> list[Entry]:
        cells = self.sheet.cells
        cells.hide_gridlines(2)
        cells.set_column(0, 0, self.side_width)
        cells.set_column(1, self.last_column, self.column_width)
        cells.freeze_panes(_BANNER_ROWS, 1)
        cells.repeat_rows(0, _BANNER_ROWS - 1)
        self._write_banners()

        shrinking = max(self.full_width * _POINTS_A_CHARACTER / _PAGE_WIDTH, 1)
        room = _PAGE_HEIGHT * shrinking - self.height
        top_of_page = self.height
        entries: list[Entry] = []
        page_breaks = []
        for _, own in groupby(self.tables.crosstabs, lambda crosstab: crosstab.variable):
            first_row = self.row
            top_of_table = self.height
            entries.append(self._write_question(len(entries) + 1, list(own)))
            if self.height - top_of_page > room and top_of_table > top_of_page:
                page_breaks.append(first_row)
                top_of_page = top_of_table
        cells.set_h_pagebreaks(page_breaks)
        return entries

    def _column_width(self) -> int:
        """Room for the longest figure, and for the longest word of a group's name."""
        words = [word for column in self.header for word in _group_name(column.group).split()]
        figures = []
        for crosstab in self.tables.crosstabs:
            largest = max((abs(cell.value) for cell in crosstab.cells if abs(cell.value) > 0), default=0.0)
            figures.append(f"[{crosstab.number(-largest)}]")
        return max(width_for(words, least=11, most=16), width_for(figures, least=11))

    def _style(self, position: int, **properties: Any) -> Any:
        """For a cell of this column of the header."""
        if self.starts_banner[position]:
            properties |= {"left": 1, "left_color": RULE}
        return self.sheet.style(align="center", **properties)

    def _next_row(self, height: float = LINE_HEIGHT) -> None:
        self.row += 1
        self.height += height

    def _banner_spans(self) -> list[tuple[str, int, int]]:
        """Each banner with its first and last position in the header."""
        spans = []
        for by, own in groupby(range(len(self.header)), lambda position: self.header[position].by):
            positions = list(own)
            spans.append((by, positions[0], positions[-1]))
        return spans

    def _write_banners(self) -> None:
        sheet = self.sheet
        shaded: dict[str, Any] = {"bold": True, "bg_color": SHADE, "text_wrap": True}
        texts = [(self.tables.title, self.side_width)]
        sheet.text(0, 0, self.tables.title, sheet.style(valign="top", **shaded))
        for by, first, last in self._banner_spans():
            name = self.tables.wording_of(by)
            sheet.text_across(0, first + 1, last + 1, name, self._style(first, valign="top", **shaded))
            texts.append((name, (last - first + 1) * self.column_width))
        self._next_row(sheet.make_room(0, *texts))

        groups = [_group_name(column.group) for column in self.header]
        sheet.text(1, 0, "", sheet.style(**shaded))
        for position, group in enumerate(groups):
            sheet.text(1, position + 1, group, self._style(position, **shaded))
        self._next_row(sheet.make_room(1, *((group, self.column_width) for group in groups)))

        ruled: dict[str, Any] = {"bg_color": SHADE, "font_color": LINK, "bottom": 1, "bottom_color": RULE}
        sheet.cells.write_url(2, 0, "internal:'Contents'!A1", sheet.style(underline=1, **ruled), "Contents")
        for position, column in enumerate(self.header):
            sheet.text(2, position + 1, column.letter, self._style(position, bold=True, **ruled))
        self._next_row()

    def _write_question(self, number: int, crosstabs: Sequence[Crosstab]) -> Entry:
        """All of one variable's statistics. Bases stand again only where they change."""
        first = crosstabs[0]
        wording = self.tables.wording_of(first.variable)
        self._next_row()
        entry = Entry(first.variable, wording, first.columns[0].rows, self.row)
        self._write_paragraph(f"Table {number}. {wording}", bold=True)
        self._write_paragraph(f"Base: {first.caption.base or 'all who answered'}", font_color=SOFT, italic=True)
        bases = None
        for crosstab in crosstabs:
            own_bases = [cell.rows for cell in crosstab.columns]
            if own_bases != bases:
                self._write_bases(crosstab)
                bases = own_bases
            is_one_of_several = len(crosstabs) > 1 and crosstab.cells[0].level is not None
            if is_one_of_several and not crosstab.is_share:
                self._write_paragraph(crosstab.statistic_name, font_color=SOFT, italic=True)
            for line in crosstab.body:
                self._write_line(crosstab, line)
            self._write_tests(crosstab)
        if first.caption.scores:
            self._write_paragraph(first.caption.scores, font_color=SOFT, italic=True)
        if any(crosstab.has_low_bases for crosstab in crosstabs):
            self._write_paragraph("[ ] Low base: too few respondents to rely on.", font_color=SOFT, italic=True)
        return entry

    def _write_paragraph(self, text: str, **properties: Any) -> None:
        style = self.sheet.style(text_wrap=True, valign="top", **properties)
        self.sheet.text_across(self.row, 0, self.last_column, text, style)
        self._next_row(self.sheet.make_room(self.row, (text, self.full_width)))

    def _write_bases(self, crosstab: Crosstab) -> None:
        for name, field in _BASES:
            soft: dict[str, Any] = {"font_color": SOFT}
            if field == "rows":
                soft |= {"top": 1, "top_color": RULE}
            elif field == "effective_rows":
                soft |= {"bottom": 1, "bottom_color": RULE}
            self.sheet.text(self.row, 0, name, self.sheet.style(**soft))
            for position, column in enumerate(crosstab.header):
                size = getattr(column.base, field, math.nan)
                self._write_number(position, size, self._style(position, num_format="#,##0", **soft), missing="")
            self._next_row()

    def _write_number(self, position: int, value: float, style: Any, missing: str = "–") -> None:
        if math.isfinite(value):
            self.sheet.cells.write_number(self.row, position + 1, value, style)
        else:
            self.sheet.text(self.row, position + 1, missing, style)

    def _write_line(self, crosstab: Crosstab, line: Line) -> None:
        """The figures, and under them any letters and p-values."""
        sheet = self.sheet
        name = _name(line)
        if crosstab.cells[0].level is None:
            name += crosstab.statistic[len(name) :]  # As in "Ratio to income".
        is_bold = line.kind != "figure"
        sheet.text(self.row, 0, name, sheet.style(text_wrap=True, bold=is_bold))
        for position, cell in enumerate(line.cells):
            properties: dict[str, Any] = {"num_format": _number_format(crosstab, cell), "bold": is_bold}
            if cell.few_rows:
                properties["font_color"] = SOFT
            self._write_number(position, cell.value, self._style(position, **properties))
        self._next_row(sheet.make_room(self.row, (name, self.side_width)))

        remarks = [crosstab.remark(cell) for cell in line.cells]
        if not any(remarks):
            return
        for position, (cell, remark) in enumerate(zip(line.cells, remarks, strict=True)):
            colour = SOFT if isinstance(cell, Contrast) else LINK
            style = self._style(
                position, font_size=9, font_color=colour, bold=not isinstance(cell, Contrast), shrink=True
            )
            sheet.text(self.row, position + 1, remark, style)
        sheet.cells.set_row(self.row, _REMARK_HEIGHT)
        self._next_row(_REMARK_HEIGHT)

    def _write_tests(self, crosstab: Crosstab) -> None:
        soft: dict[str, Any] = {"font_color": SOFT, "top": 4, "top_color": RULE}
        tests_by_answer = crosstab.tests_by_answer
        if crosstab.untested and not tests_by_answer:
            tests_by_answer = {None: []}
        for answer, tests in tests_by_answer.items():
            name = "Do the groups differ?" if answer is None else f"Do they differ in {answer}?"
            self.sheet.text(self.row, 0, name, self.sheet.style(text_wrap=True, **soft))
            results = dict.fromkeys(crosstab.untested, "not tested")
            results |= {test.by: result_of_test(test) for test in tests}
            for by, first, last in self._banner_spans():
                self.sheet.text_across(self.row, first + 1, last + 1, results.get(by, ""), self._style(first, **soft))
            self._next_row(self.sheet.make_room(self.row, (name, self.side_width)))


def _name(line: Line) -> str:
    prefix = {"figure": "", "net": "Net: ", "lead": "Lead: "}[line.kind]
    return prefix + line.name


def _group_name(group: str) -> str:
    """To a client, the star of a crossed group would look like a mark of significance."""
    return group.replace("*", ", ")


def _number_format(crosstab: Crosstab, cell: Any) -> str:
    if crosstab.is_share:
        digits = "0.0%"
    elif crosstab.decimals:
        digits = "#,##0." + "0" * crosstab.decimals
    else:
        digits = "#,##0"
    sections = [f"+{digits}", f"-{digits}", digits] if isinstance(cell, Contrast) else [digits, f"-{digits}"]
    if cell.few_rows:
        sections = [rf"\[{section}\]" for section in sections]
    return ";".join(sections)
