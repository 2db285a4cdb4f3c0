"""Tables as text, in a notebook, as files and as a page. Users' text stays text in each."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import shiftkit

FORMULA, TAG = "=1+1", "<script>$x$"


@pytest.fixture
def rows(source):
    return source.assign(**{TAG: np.where(source["age"] > 38, FORMULA, TAG), "few": np.arange(400) < 5})


def test_one_command_writes_a_workbook_of_numbers_and_a_page(cli, rows):
    rows.to_csv("rows.csv", index=False)
    line = (
        f"tabulate rows.csv --moments moments.csv --column income,{TAG} --by few --by {TAG} -o t.xlsx --report t.html"
    )
    figures, book = json.loads(cli(line, "--json").stdout)["rows"], openpyxl.load_workbook("t.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert {cell.font.name for cell in cells} == {"Calibri"}
    assert {FORMULA, TAG} <= {cell.value for cell in book["Tables"]["A"]}
    means = next(row for row in book["Tables"] if row[0].value == "Mean")[1:]
    assert [cell.value for cell in means] == pytest.approx([row["value"] for row in figures[:5]])
    assert ["*" in cell.number_format for cell in means] == [False, False, True, False, False]
    assert pd.read_excel("t.xlsx", "Figures")["high"].tolist() == pytest.approx([row["high"] for row in figures])
    page = Path("t.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x$: share of =1+1, with 95% intervals" in page


def test_the_long_table_guards_formulas_and_the_notebook_tags(rows, tmp_path):
    tables = shiftkit.tabulate(rows, TAG, by=TAG)
    assert set(pd.read_csv(tables.write(tmp_path / "t.csv"))["level"]) == {f"'{FORMULA}", TAG}
    assert "<script" not in tables._repr_html_() + shiftkit.regress(rows, "income", TAG)._repr_html_()


def test_a_wide_crosstab_goes_on_below_and_loses_no_figure(source):
    tables = shiftkit.tabulate(source.assign(ward=np.arange(400) % 12), "sex", by=["ward", "region"])
    text = tables.crosstabs[0].text(60)
    assert max(map(len, text.splitlines())) <= 60
    assert text.count("%") == len(tables.frame)
    assert f"{(source['sex'] == 'F').mean():.1%} (2.5)" in text


def test_a_regression_goes_to_the_terminal_and_a_page(cli):
    assert "sex=M" in cli("regress source.csv --label income --column age --column sex --report r.html").stdout
    assert "Change in income for one unit" in Path("r.html").read_text()


def test_a_long_question_gets_the_room_that_it_needs(source, tmp_path):
    tables = shiftkit.tabulate(source.rename(columns={"sex": (name := "What about it? " * 8 + "Well?")}), name)
    assert openpyxl.load_workbook(tables.write(tmp_path / "t.xlsx"))["Tables"].row_dimensions[4].height == 45
