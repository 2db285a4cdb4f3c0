"""Figures as a file to hand on: a formatted workbook, or one long table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.survey.result import Tabular
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.files.atomic import replacing
from shiftkit.files.formats import format_of
from shiftkit.files.workbook import SHEET_COLUMNS, SHEET_ROWS
from shiftkit.files.writing import write_frame
from shiftkit.problem.recipes import call_of, versions
from shiftkit.reporting.crosstab_sheet import CrosstabSheet, Entry
from shiftkit.reporting.method_note import method_note
from shiftkit.reporting.sheets import SHADE, SOFT, WIDEST, Sheet, width_for, write_frame_sheet, write_notes

_ROWS_BESIDE_THE_LINES = 10  # At most: a crosstab's heading, bases and notes.
_IN_THE_CROSSTABS = ["weighted_rows", "letter", "above"]
_OTHER_SHEETS = {
    "Notes": "How the figures were made, and how to read them",
    "Comparisons": "Leads and differences, with their intervals",
    "Tests": "Whether the groups differ, question by question",
    "Figures": "Every figure in one list, with its standard error and interval",
}


def write_figures(result: Tabular, path: Path, *, verbatim: bool = False) -> Path:
    if format_of(path, writing=True) != "xlsx":
        write_frame(result.frame, path, verbatim=verbatim)
        return path
    if isinstance(result, Tables):
        _check_size(result)
    with replacing(path) as stream:
        book = Workbook(stream, {"in_memory": True})
        if isinstance(result, Tables):
            _write_tables(book, result)
        else:
            write_frame_sheet(Sheet(book, "Figures"), result.frame)
            write_notes(Sheet(book, "Notes"), _workings(result))
        book.close()
    return path


def _check_size(tables: Tables) -> None:
    crosstabs = tables.crosstabs
    n_rows = sum(2 * len(crosstab.body) + _ROWS_BESIDE_THE_LINES for crosstab in crosstabs)
    if max(n_rows, len(tables.frame)) >= SHEET_ROWS or len(crosstabs[0].header) >= SHEET_COLUMNS:
        raise ShiftkitError(f"A workbook cannot hold {len(tables.frame):,} figures. Use CSV or Parquet.")


def _write_tables(book: Any, tables: Tables) -> None:
    book.set_properties({"title": tables.title} if tables.title.isprintable() else {})
    contents = Sheet(book, "Contents")
    entries = CrosstabSheet(Sheet(book, "Tables"), tables).write()
    write_notes(Sheet(book, "Notes"), method_note(tables))
    others = ["Notes"]
    figures = tables.frame.drop(columns=_IN_THE_CROSSTABS)
    for name, frame in {"Comparisons": tables.contrasts, "Tests": tables.tests, "Figures": figures}.items():
        if len(frame):
            write_frame_sheet(Sheet(book, name), frame)
            others.append(name)
    _write_contents(contents, tables.title or "Contents", entries, others)


def _write_contents(sheet: Sheet, title: str, entries: Sequence[Entry], others: Sequence[str]) -> None:
    wording_width = width_for([*_OTHER_SHEETS.values(), *(entry.wording for entry in entries)], 0, 2 * WIDEST)
    name_width = width_for([entry.variable for entry in entries], least=10, most=WIDEST // 2)
    sheet.cells.hide_gridlines(2)
    for column, width in enumerate((14, wording_width, name_width, 17)):
        sheet.cells.set_column(column, column, width)
    sheet.text(0, 0, title, sheet.style(bold=True, font_size=16))

    heading = {"bold": True, "bg_color": SHADE}
    for column, name in enumerate(("Table", "Question", "Name")):
        sheet.text(2, column, name, sheet.style(**heading))
    sheet.text(2, 3, "Unweighted base", sheet.style(align="right", **heading))
    sheet.cells.freeze_panes(3, 0)
    sheet.cells.repeat_rows(2)

    wrapped = sheet.style(text_wrap=True, valign="top")
    for number, entry in enumerate(entries, 1):
        row = 2 + number
        sheet.link(row, 0, f"Table {number}", "Tables", entry.first_row)
        sheet.text(row, 1, entry.wording, wrapped)
        sheet.text(row, 2, entry.variable, sheet.style(text_wrap=True, valign="top", font_color=SOFT))
        sheet.cells.write_number(row, 3, entry.rows, sheet.style(num_format="#,##0", valign="top"))
        sheet.make_room(row, (entry.wording, wording_width), (entry.variable, name_width))
    for row, name in enumerate(others, len(entries) + 4):
        sheet.link(row, 0, name, name)
        sheet.text(row, 1, _OTHER_SHEETS[name], wrapped)


def _workings(result: Tabular) -> list[tuple[str, str]]:
    """A regression's workbook is for its analyst."""
    return [
        ("Result", result.verdict),
        *(("Warning", warning) for warning in result.doubts()),
        ("Intervals", f"{result.level * 100:g}%, as low and high in the sheet Figures"),
        *result.facts().items(),
        ("Source", Path(result.recipe["source"]).name),
        ("Call", call_of(result.recipe)),
        ("shiftkit", versions()["shiftkit"]),
    ]
