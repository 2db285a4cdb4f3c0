"""Figures as a file to hand on: a formatted workbook, or one long table."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from textwrap import wrap
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.tables import MemoryTable
from shiftkit.evaluation.survey.result import Tabular
from shiftkit.evaluation.tabulation.crosstabs import MARK, Crosstab
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.files.atomic import replacing
from shiftkit.files.formats import format_of
from shiftkit.files.workbook import SHEET_COLUMNS, SHEET_ROWS
from shiftkit.files.writing import write_rows
from shiftkit.problem.recipes import call_of, versions

_SOFT, _RULE = "566170", Side("thin", color="8A94A0")  # The report's greys.
_font = partial(Font, name="Calibri", size=11)  # That of a plain cell. A font without them falls back to another.
_HEAD = {"font": _font(bold=True), "fill": PatternFill("solid", fgColor="E8EDF3")}
_CENTRED, _RIGHT = Alignment("center", wrap_text=True), Alignment("right", "bottom", wrap_text=True)
_WIDEST = 50  # Characters in a column, beyond which it would fill a screen.
_LINE, _HIGHEST = 15, 409  # Points: a line of text, and Excel's limit on a row.


def write_figures(result: Tabular, path: Path, *, verbatim: bool = False) -> Path:
    if format_of(path, writing=True) != "xlsx":
        write_rows(MemoryTable(result.frame), {}, path, verbatim=verbatim)
        return path
    book = Workbook()
    book.remove(book.active)
    if isinstance(result, Tables):
        widest = max(len(crosstab.columns) for crosstab in result.crosstabs)
        if 3 * len(result.frame) > SHEET_ROWS or widest >= SHEET_COLUMNS:
            raise ShiftkitError(f"A workbook cannot hold {len(result.frame):,} figures. Use CSV or Parquet.")
        _crosstabs(book.create_sheet("Tables"), result)
    _long(book.create_sheet("Figures"), result.frame)
    _notes(book.create_sheet("Notes"), result)
    for sheet in book:
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
    with replacing(path) as stream:
        book.save(stream)
    return path


def _put(sheet: Any, row: int, column: int, value: Any, **style: Any) -> None:
    cell = sheet.cell(row, column)
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value)
        cell.data_type = "s"  # openpyxl takes a leading = for a formula.
    elif not pd.isna(value):
        cell.value = value
    for name, setting in style.items():
        setattr(cell, name, setting)


def _fit(sheet: Any, column: int, texts: Iterable[Any], least: int) -> None:
    width = max((len(text) + 2 for text in texts if isinstance(text, str)), default=0)
    sheet.column_dimensions[get_column_letter(column)].width = min(max(width, least), _WIDEST)


def _heighten(sheet: Any) -> None:
    """Not every program makes room for wrapped text, and the wording of a question would be cut off."""
    spans = {(each.min_row, each.min_col): each.size["columns"] for each in sheet.merged_cells.ranges}

    def lines(cell: Any) -> int:
        width = sheet.column_dimensions[cell.column_letter].width * spans.get((cell.row, cell.column), 1)
        return len(wrap(cell.value, int(width) - 2))

    for row in sheet.iter_rows():
        wrapped = (cell for cell in row if isinstance(cell.value, str) and cell.alignment.wrap_text)
        if (most := max(map(lines, wrapped), default=1)) > 1:
            sheet.row_dimensions[row[0].row].height = min(_LINE * most, _HIGHEST)


def _crosstabs(sheet: Any, result: Tables) -> None:
    _put(sheet, 1, 1, result.verdict, font=_font(bold=True))
    _put(sheet, 2, 1, result.key, font=_font(color=_SOFT))
    row = 4
    for crosstab in result.crosstabs:
        row = _crosstab(sheet, crosstab, row) + 2
    _fit(sheet, 1, [name for each in result.crosstabs for name in (each.title, *dict(each.lines))], 14)
    longest = max(len(each.number(value)) for each in result.crosstabs for value in each.frame["value"])
    for column in range(2, sheet.max_column + 1):
        _fit(sheet, column, [], max(longest + 3, 11))
    sheet.freeze_panes, sheet.sheet_view.showGridLines = "B1", False
    _heighten(sheet)


def _crosstab(sheet: Any, crosstab: Crosstab, row: int) -> int:
    """Returns its last row. Every figure is a number, whose marks and brackets are its format's."""
    _put(sheet, row, 1, crosstab.title, **_HEAD, alignment=Alignment(wrap_text=True))
    _put(sheet, row + 1, 1, None, **_HEAD, border=Border(bottom=_RULE))
    column, starts = 2, set()
    for name, count in crosstab.banners:
        _put(sheet, row, column, name or None, **_HEAD, alignment=_CENTRED, border=Border(left=_RULE))
        if count > 1:
            sheet.merge_cells(start_row=row, start_column=column, end_row=row, end_column=column + count - 1)
        starts.add(column)
        column += count

    def line(row: int, cells: Iterable[tuple[Any, dict[str, Any]]], **sides: Side) -> None:
        for column, (value, style) in enumerate(cells, 2):
            _put(sheet, row, column, value, **style, border=Border(left=_RULE if column in starts else None, **sides))

    line(row + 1, ((group, {**_HEAD, "alignment": _RIGHT}) for group in crosstab.groups), bottom=_RULE)
    digits = "0.0%" if crosstab.is_share else "#,##0" + ("." + "0" * crosstab.decimals) * bool(crosstab.decimals)
    usual = {"number_format": f"{digits}_)"}
    marked = {"number_format": f'{digits}"{MARK}"', "font": _font(italic=True, color=_SOFT)}
    error = {"number_format": f'"("{digits}")"', "font": _font(size=9, color=_SOFT)}
    for name, cells in crosstab.lines:
        _put(sheet, row := row + 2, 1, name, alignment=Alignment(wrap_text=True))
        line(row, ((cell.value, marked if cell.few_rows else usual) for cell in cells))
        line(row + 1, ((cell.standard_error, error) for cell in cells))
    _put(sheet, row := row + 2, 1, "Rows", font=_font(color=_SOFT), border=Border(top=_RULE))
    counted = {"number_format": "#,##0_)", "font": _font(color=_SOFT)}
    line(row, ((cell.rows, counted) for cell in crosstab.columns), top=_RULE)
    return row


def _long(sheet: Any, frame: pd.DataFrame) -> None:
    for column, name in enumerate(frame.columns, 1):
        _put(sheet, 1, column, name, **_HEAD)
        for row, value in enumerate(frame[name].tolist(), 2):
            _put(sheet, row, column, value)
        _fit(sheet, column, [f"{name}  ", *frame[name]], 13)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    sheet.print_title_rows = "1:1"


def _notes(sheet: Any, result: Tabular) -> None:
    notes = [("Result", result.verdict), *(("Warning", warning) for warning in result.doubts())]
    notes += [("Intervals", f"{result.level * 100:g}%, as low and high in the sheet Figures"), *result.facts().items()]
    notes += [("Source", Path(result.recipe["source"]).name), ("Call", call_of(result.recipe))]
    for row, (name, text) in enumerate([*notes, ("shiftkit", versions()["shiftkit"])], 1):
        _put(sheet, row, 1, name, font=_font(bold=True), alignment=Alignment(vertical="top"))
        _put(sheet, row, 2, text, alignment=Alignment(wrap_text=True, vertical="top"))
    _fit(sheet, 1, [name for name, _ in notes], 12)
    sheet.column_dimensions["B"].width = 2 * _WIDEST
    _heighten(sheet)
