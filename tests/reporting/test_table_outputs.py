"""Tables as text, in a notebook, as files and as a page. Users' text stays text in each."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import shiftkit

FORMULA, TAG = "=1+1", "<script>$x$"
EXAMPLES = Path(__file__).parents[2] / "examples/polls"


@pytest.fixture
def rows(source):
    return source.assign(**{TAG: np.where(source["age"] > 38, FORMULA, TAG), "few": np.arange(400) < 5})


def line_of(sheet, name):
    """The cells beside the first that has this text, and those under them."""
    row = next(row for row in sheet if row[0].value == name)
    return row[1:], sheet[row[0].row + 1][1:]


def texts_of(sheet):
    return " ".join(str(value) for row in sheet.values for value in row if value is not None)


def test_one_command_writes_a_workbook_of_numbers_and_a_page(cli, rows):
    rows.to_csv("rows.csv", index=False)
    line = f"tabulate rows.csv --moments moments.csv --column income,{TAG} --by few --by {TAG}"
    figures = json.loads(cli(f"{line} -o t.xlsx --report t.html --json").stdout)["rows"]
    book = openpyxl.load_workbook("t.xlsx")
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert {FORMULA, TAG} <= {cell.value for cell in book["Tables"]["A"]}
    means = line_of(book["Tables"], "Mean")[0][:5]
    assert [cell.value for cell in means] == pytest.approx([row["value"] for row in figures[:5]])
    assert ["[" in cell.number_format for cell in means] == [False, False, True, False, False]
    assert pd.read_excel("t.xlsx", "Figures")["high"].tolist() == pytest.approx([row["high"] for row in figures])
    page = Path("t.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x$: share of =1+1, with 95% intervals" in page


def test_the_workbook_is_for_a_client(source, tmp_path):
    census = shiftkit.Moments(means={"age": 42}, shares={"sex": {"F": 0.6, "M": 0.4}})
    rows = source.assign(code=np.where(np.arange(400) < 9, 999, source["age"]))
    wording = {"income": "What do you earn?", "sex": "Are you a woman or a man?"}
    tables = shiftkit.tabulate(rows, ["region", "income", "code"], census, "sex", where="age>=20", wording=wording)
    book = openpyxl.load_workbook(tables.write(tmp_path / "t.xlsx"))
    sheet = book["Tables"]
    assert (book.sheetnames[0], sheet.freeze_panes, sheet["C1"].value) == ("Contents", "B4", wording["sex"])
    link = book["Contents"]["A5"].hyperlink.location
    assert sheet[link.partition("!")[2]].value == "Table 2. What do you earn?"

    inside = source["age"] >= 20
    women = inside & (source["sex"] == "F")
    unweighted, weighted = line_of(sheet, "Unweighted base")
    assert unweighted[1].value == women.sum()
    assert weighted[1].value == pytest.approx(tables.weights.values[women].sum())
    assert [cell.value for cell in line_of(sheet, "Mean")[1][:3]] == [None, None, "A"]  # Men earn more.

    notes = texts_of(book["Notes"])
    assert "weighted to match the population in age and sex" in notes
    assert "whose age is at least 20" in notes
    assert '"code" has 999' in notes
    assert not re.search(r"(?i)moment-matching|alpha|\blink\b|--|\*", " ".join(map(texts_of, book)))


def test_markup_and_characters_that_a_sheet_cannot_hold_do_not_break_it(tmp_path):
    levels = ["<r>a & b</r>", "{=1+1}", "http://example.com", "x\uffff\x01y"]
    tables = shiftkit.tabulate({"=q": levels * 9}, "=q", by="=q", title="=t\x02", wording={"=q": "@SUM(1)"})
    book = openpyxl.load_workbook(tables.write(tmp_path / "t.xlsx"))
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert {*levels[:3], "x\ufffd\ufffdy"} <= {str(cell.value).strip() for cell in book["Tables"]["A"]}


def test_every_kind_of_question_and_contrast_is_on_the_command_line(cli, source):
    rows = source.assign(media=np.resize(["TV;Web", "TV", "Web"], 400))
    rows.to_csv("rows.csv", index=False)
    flags = {
        "--net": "region: Other=South|West",
        "--multiple": "media: separator=;; base=answered",
        "--order": "sex: M|F",
        "--scores": "region: North=1; South=0",
        "--lead": "region: North|Other",
        "--difference": "sex: F|M",
        "--wording": "media: News: where from?",
    }
    line = "tabulate rows.csv --column region,media --by sex --where age>=30 -o t.xlsx --json"
    found = json.loads(cli(line, *(word for flag in flags.items() for word in flag)).stdout)
    tables = shiftkit.tabulate(
        rows,
        ["region", "media"],
        by="sex",
        where="age>=30",
        nets={"region": {"Other": ["South", "West"]}},
        multiple={"media": ";"},
        order={"sex": ["M", "F"]},
        scores={"region": {"North": 1, "South": 0}},
        leads={"region": ["North", "Other"]},
        differences={"sex": ["F", "M"]},
    )
    for key in ("rows", "tests", "contrasts"):
        assert found[key] == tables.to_dict()[key]
    assert found["wording"]["media"] == "News: where from?"
    leads, p_values = line_of(openpyxl.load_workbook("t.xlsx")["Tables"], "Lead: North − Other")
    change = tables.difference("region", "F", "M", level=("North", "Other"))
    assert (leads[3].value, p_values[3].value) == (pytest.approx(change.value), f"p={change.p_value:.3f}")
    assert p_values[3].value in tables.text()
    assert p_values[3].value in tables.html()
    assert "vote: Dem|Rep" in cli("tabulate rows.csv --column region --lead region=North", ok=False).output


def test_the_long_table_guards_formulas_and_the_notebook_tags(rows, tmp_path):
    tables = shiftkit.tabulate(rows, TAG, by=TAG, wording={TAG: TAG}, base=TAG)
    assert set(pd.read_csv(tables.write(tmp_path / "t.csv"))["level"]) == {f"'{FORMULA}", TAG}
    assert "<script" not in tables._repr_html_() + shiftkit.regress(rows, "income", TAG)._repr_html_()


def test_a_wide_crosstab_goes_on_below_and_loses_no_figure(source):
    tables = shiftkit.tabulate(source.assign(ward=np.arange(400) % 12), "sex", by=["ward", "region"])
    text = tables.crosstabs[0].text(60)
    assert max(map(len, text.splitlines())) <= 60
    assert text.count("%") == len(tables.frame)
    assert f"{(source['sex'] == 'F').mean():.1%} (2.5)" in text
    assert pickle.loads(pickle.dumps(tables)).text() == tables.text()


def test_three_of_three_have_a_low_base_and_no_error_of_zero():
    rows = {"team": ["big"] * 200 + ["tiny"] * 3, "view": ["for", "against"] * 100 + ["for"] * 3}
    text = shiftkit.tabulate(rows, "view", by="team").text()
    assert "[100.0%] (–)" in text
    assert "*" not in text


def test_a_regression_goes_to_the_terminal_a_workbook_and_a_page(cli):
    line = "regress source.csv --label income --column age --column sex --report r.html -o r.xlsx"
    assert "sex=M" in cli(line).stdout
    assert "Change in income for one unit" in Path("r.html").read_text()
    assert pd.read_excel("r.xlsx")["term"].tolist()[1:] == ["age", "sex=M"]


def test_a_long_question_gets_the_room_that_it_needs(source, tmp_path):
    tables = shiftkit.tabulate(source, "sex", wording={"sex": "What about it? " * 15})
    assert openpyxl.load_workbook(tables.write(tmp_path / "t.xlsx"))["Tables"].row_dimensions[5].height == 45


def run_example(cli, data, name):
    """Without its page, which takes most of the time."""
    shutil.copytree(data / "polls", ".", dirs_exist_ok=True)
    Path("job.toml").write_text(re.sub("report = .*", "", (EXAMPLES / f"{name}.toml").read_text()))
    cli("run job.toml")
    return openpyxl.load_workbook(f"{name}.xlsx")


def test_a_job_file_takes_pews_files_to_a_workbook(cli, data):
    book = run_example(cli, data, "pew")
    assert "the way Barack Obama is handling his job" in book["Contents"]["B4"].value
    cells = shiftkit.read("acs_2017_excerpt.RData")
    everybody, men, *_ = line_of(book["Tables"], "Weighted base")[0]
    assert men.value / everybody.value == pytest.approx(
        np.average(cells["sex"] == "Male", weights=cells["weight"]), abs=0.002
    )
    assert "psraid" not in texts_of(book["Notes"])


def test_a_job_file_takes_two_waves_to_the_change_between_them(cli, data):
    sheet = run_example(cli, data, "district")["Tables"]
    leads = []
    for wave in (1, 3):
        rows = pd.read_csv(f"elections-poll-ca49-{wave}.csv")
        rows = rows[rows["likely"].isin(["Already voted", "Almost certain", "Very likely"])]
        leads.append(np.average(rows["response"].map({"Dem": 1, "Rep": -1, "Und": 0}), weights=rows["final_weight"]))
    found = [cell.value for cell in line_of(sheet, "Lead: Dem − Rep")[0][1:4]]
    assert found == pytest.approx([*leads, leads[1] - leads[0]])
    assert line_of(sheet, "Net: Either major party")
