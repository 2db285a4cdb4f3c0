"""What every sheet of a workbook is written with: styles, text that stays text, and plain tables."""

import math
from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import Any

import pandas as pd

from shiftkit.files.workbook import ILLEGAL_CHARACTERS

INK, SOFT, RULE, SHADE, LINK = "#1B2430", "#566170", "#8A94A0", "#E8EDF3", "#0B5CAD"  # The report's colours.
LINE_HEIGHT = 15  # Points, in the font of a plain cell.
WIDEST = 50  # Characters in a column, beyond which it would fill a screen.
_SMALL = 0.01  # With four decimals, it still has three digits.
_HIGHEST = 409  # Points: Excel's limit on a row.


class Sheet:
    """One of XlsxWriter's worksheets, set up for printing."""

    def __init__(self, book: Any, name: str) -> None:
        self.book = book
        self.name = name
        self.cells = book.add_worksheet(name)
        self.cells.set_landscape()
        self.cells.fit_to_pages(1, 0)
        self.cells.set_footer("&RPage &P of &N")
        self._styles: dict[tuple[Any, ...], Any] = {}

    def style(self, **properties: Any) -> Any:
        """XlsxWriter's format with these properties, made once."""
        key = tuple(properties.items())
        if key not in self._styles:
            self._styles[key] = self.book.add_format(properties)
        return self._styles[key]

    def text(self, row: int, column: int, text: str, style: Any = None) -> None:
        """Never a formula, a link or a number, whatever it looks like."""
        if text:
            self.cells.write_string(row, column, storable(text), style)
        else:
            self.cells.write_blank(row, column, None, style)

    def text_across(self, row: int, first: int, last: int, text: str, style: Any) -> None:
        if last > first:
            self.cells.merge_range(row, first, row, last, None, style)
        self.text(row, first, text, style)

    def link(self, row: int, column: int, text: str, sheet: str, to_row: int = 0) -> None:
        style = self.style(font_color=LINK, underline=1, valign="top", text_wrap=True)
        self.cells.write_url(row, column, f"internal:'{sheet}'!A{to_row + 1}", style, storable(text))

    def make_room(self, row: int, *texts: tuple[str, float]) -> float:
        """Set the height for texts in cells of these widths. Not every program makes room for wrapped text."""
        n_lines = max(_lines(text, width) for text, width in texts)
        height = min(LINE_HEIGHT * n_lines, _HIGHEST)
        if n_lines > 1:
            self.cells.set_row(row, height)
        return height


def _lines(text: str, width: float) -> int:
    room = int(width) - 1
    return 1 if len(text) <= room else max(len(wrap(text, room)), 1)


def storable(text: str) -> str:
    text = ILLEGAL_CHARACTERS.sub("\ufffd", text)
    if text.startswith("<r>") and text.endswith("</r>"):
        return f"{text} "  # XlsxWriter would copy it into the file as markup.
    return text


def width_for(texts: Sequence[str], least: int, most: int = WIDEST) -> int:
    longest = max(map(len, texts), default=0)
    return min(max(longest + 2, least), most)


def write_frame_sheet(sheet: Sheet, frame: pd.DataFrame) -> None:
    """One row of the frame a row, under a frozen header with a filter. A missing value is an empty cell."""
    heading = sheet.style(bold=True, bg_color=SHADE)
    writers = []
    columns = []
    for position, (name, column) in enumerate(frame.items()):
        write, values = _cells_of(sheet, column)
        writers.append(write)
        columns.append(values)
        texts = [value for value in set(values) if value] if column.dtype.kind == "O" else []
        width = width_for([f"{name}  ", *texts], least=11)
        sheet.cells.set_column(position, position, *_width_and_style(sheet, column, width))
        sheet.text(0, position, str(name), heading)
    for row, values in enumerate(zip(*columns, strict=True), 1):
        for position, value in enumerate(values):
            if value is not None:
                writers[position](row, position, value)
    sheet.cells.freeze_panes(1, 0)
    sheet.cells.repeat_rows(0)
    sheet.cells.autofilter(0, 0, len(frame), len(frame.columns) - 1)


def _width_and_style(sheet: Sheet, column: pd.Series, width: int) -> tuple[int, Any]:
    """Fractions show four decimals, unless they are so small that they would show none."""
    if column.dtype.kind != "f" or not column.abs().max() > _SMALL:
        return width, None
    largest = f"-{column.abs().max():,.4f}"
    return width_for([largest], least=width), sheet.style(num_format="#,##0.0000")


def _cells_of(sheet: Sheet, column: pd.Series) -> tuple[Callable[[int, int, Any], Any], Sequence[Any]]:
    """The method that writes this column's values, and those values with None for an empty cell."""
    if column.dtype.kind == "b":
        return sheet.cells.write_boolean, column.tolist()
    if column.dtype.kind in "iuf":
        return sheet.cells.write_number, [value if math.isfinite(value) else None for value in column.tolist()]
    codes, distinct = pd.factorize(column)
    texts = [*(storable(str(text)) or None for text in distinct), None]
    return sheet.cells.write_string, [texts[code] for code in codes.tolist()]


def write_notes(sheet: Sheet, notes: Sequence[tuple[str, str]]) -> None:
    """Each note's name, and its text beside it."""
    text_width = 2 * WIDEST
    sheet.cells.hide_gridlines(2)
    sheet.cells.set_column(0, 0, width_for([name for name, _ in notes], least=14) + 2)
    sheet.cells.set_column(1, 1, text_width)
    for row, (name, text) in enumerate(notes):
        sheet.text(row, 0, name, sheet.style(bold=True, valign="top"))
        sheet.text(row, 1, text, sheet.style(text_wrap=True, valign="top"))
        height = sheet.make_room(row, (text, text_width))
        sheet.cells.set_row(row, min(height + LINE_HEIGHT / 2, _HIGHEST))
