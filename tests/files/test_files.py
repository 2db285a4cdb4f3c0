"""A file as people really save it gives the result of the clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
import re
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import shiftkit
from shiftkit.base.errors import collecting
from shiftkit.cli import main
from shiftkit.plugin import column_of, to_numbers

WEIGH = "weigh --label income --weights moment-matching --target target.csv"


@pytest.fixture
def source(source):
    return source.assign(region=source["region"].replace("West", "Côte d'Or"))


@pytest.fixture
def target(target):
    return target.assign(region=target["region"].replace("West", "Côte d'Or"))


def weights(cli, name, *more):
    cli(f"{WEIGH} {name} -o out.csv", *more)
    return pd.read_csv("out.csv")["shift_weight"].to_numpy()


def below_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


SAVED = {
    "semicolons and decimal commas": lambda rows: rows.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs": lambda rows: rows.to_csv(index=False, sep="\t").encode(),
    "pipes": lambda rows: rows.to_csv(index=False, sep="|").encode(),
    "CRLF": lambda rows: rows.to_csv(index=False, lineterminator="\r\n").encode(),
    "CR": lambda rows: rows.to_csv(index=False, lineterminator="\r").encode(),
    "all quoted": lambda rows: rows.to_csv(index=False, quoting=csv.QUOTE_ALL).encode(),
    "byte-order mark": lambda rows: rows.to_csv(index=False).encode("utf-8-sig"),
    "UTF-16": lambda rows: rows.to_csv(index=False, sep="\t").encode("utf-16"),
    "cp1252": lambda rows: rows.to_csv(index=False).encode("cp1252"),
    "decomposed accents": lambda rows: unicodedata.normalize("NFD", rows.to_csv(index=False)).encode(),
    "some curly quotes": lambda rows: rows.to_csv(index=False).replace("'", "’", 20).encode(),
    "blank rows": lambda rows: (below_header(rows.to_csv(index=False), ",,,\n") + "\n\n").encode(),
    "title": lambda rows: ("Survey of 2024\n\n" + rows.to_csv(index=False)).encode(),
    "separator line": lambda rows: ("sep=;\n" + rows.to_csv(index=False, sep=";")).encode(),
    "units": lambda rows: below_header(rows.to_csv(index=False), "years,,,EUR").encode(),
    "a row of dashes": lambda rows: below_header(rows.to_csv(index=False), "-,,---,-").encode(),
    "footnote": lambda rows: (rows.to_csv(index=False) + "\nSource: a survey\nEND\n").encode(),
    "header in capitals": lambda rows: rows.rename(columns=lambda c: f" {c.upper()} ").to_csv(index=False).encode(),
    "padded cells": lambda rows: rows.to_csv(index=False).replace(",", " , ").encode(),
    "thousands": lambda rows: rows.assign(income=rows["income"].map("${:,.2f}".format)).to_csv(index=False).encode(),
    "columns reversed": lambda rows: rows.iloc[:, ::-1].to_csv(index=False).encode(),
    "row numbers": lambda rows: rows.to_csv().encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_source_saved_another_way_gives_the_same_weights(cli, source, how):
    Path("saved.csv").write_bytes(SAVED[how](source))
    assert weights(cli, "saved.csv") == pytest.approx(weights(cli, "source.csv"))


@pytest.mark.parametrize("how", ["semicolons and decimal commas", "cp1252", "header in capitals", "title"])
def test_so_does_a_target(cli, source, target, how):
    expected = weights(cli, "source.csv")
    Path("target.csv").write_bytes(SAVED[how](target))
    assert weights(cli, "source.csv") == pytest.approx(expected)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_each_format_that_is_written_reads_back(cli, source, suffix):
    expected = weights(cli, "source.csv")
    cli(f"{WEIGH} source.csv --name first -o rows.{suffix}")
    assert weights(cli, f"rows.{suffix}", "--ignore", "first") == pytest.approx(expected)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[list(source)], source)


def test_standard_input_and_output(cli, source):
    result = cli(f"{WEIGH} - -o -", stdin=source.to_csv(index=False))
    assert pd.read_csv(io.StringIO(result.stdout))["shift_weight"].to_numpy() == pytest.approx(
        weights(cli, "source.csv")
    )
    assert "Effective size" in result.stderr


def test_a_workbook_with_a_sheet_of_notes_needs_no_choice_but_two_tables_do(cli, source):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame(["About", "these rows"]).to_excel(book, sheet_name="Read me", header=False, index=False)
        source.to_excel(book, sheet_name="Rows", index=False)
    expected = weights(cli, "source.csv")
    assert weights(cli, "book.xlsx") == pytest.approx(expected)
    with pd.ExcelWriter("book.xlsx", "openpyxl", mode="a") as book:
        source[:9].to_excel(book, sheet_name="Pilot", index=False)
    assert '"Rows", "Pilot". Choose one with --sheet' in cli(f"{WEIGH} book.xlsx", ok=False).stderr
    assert weights(cli, "book.xlsx", "--sheet", "Rows") == pytest.approx(expected)


def mean_of(cli, cells, *more, ok=True, separator=";"):
    Path("a.csv").write_text("\n".join(f"{cell}{separator}a" for cell in ["x", *cells]))
    result = cli("estimate a.csv --column x --weights uniform --json", *more, ok=ok)
    return json.loads(result.stdout)["value"] if ok else result.stderr


@pytest.mark.parametrize(
    ("cells", "mean"),
    [
        (["1.234,5", "2,5"], 618.5),
        (["1,234.5", "2.5"], 618.5),
        (["1 234,5", "2,5"], 618.5),
        (["1.234.567", "1.001"], 617_784),
        (["12%", "13,5 %"], 0.1275),
        (["−3", "(5)", "€2"], -2),
        (["1e3", "2E-1"], 500.1),
    ],
)
def test_numbers_as_people_write_them(cli, cells, mean):
    assert mean_of(cli, cells) == pytest.approx(mean)


def test_a_mark_that_may_be_either_names_the_column_and_the_option(cli):
    message = mean_of(cli, ["1,250", "2,750"], ok=False)
    assert all(part in message for part in ('"x"', "line 2", "--decimal"))
    assert [mean_of(cli, ["1,250", "2,750"], "--decimal", mark) for mark in ",."] == [2, 2000]


def test_a_late_fraction_is_not_rounded(cli):
    assert mean_of(cli, [*["20"] * 60_000, "20.6"], separator=",") == pytest.approx(20 + 0.6 / 60_001, abs=1e-10)


def test_a_stray_word_among_numbers_is_placed(cli, source):
    source.astype({"age": object}).replace({"age": {source["age"][0]: "forty"}}).to_csv("a.csv", index=False)
    assert '"age" should hold numbers, but line 2 of a.csv has "forty"' in cli(f"{WEIGH} a.csv", ok=False).stderr


def test_na_is_a_country_among_countries_and_missing_among_numbers(cli):
    Path("a.csv").write_text("country,age\nNA,20\nZA,NA\nZA,40\nBW,30\n")
    Path("m.csv").write_text("variable,level,value\ncountry,NA,50\ncountry,ZA,25\ncountry,BW,25\nage,,26.25\n")
    found = json.loads(cli("weigh a.csv --moments m.csv -o out.csv --json").stdout)
    assert found["missing"] == {"age": 1}
    assert pd.read_csv("out.csv")["shift_weight"][0] == pytest.approx(2)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_ids_and_dates_are_written_back_as_they_came(cli, source, suffix):
    own = {"code": [f"{n:06}" for n in range(400)], "card": [f"{10**17 + n}" for n in range(400)], "day": "03/04/2024"}
    source.assign(**own).to_csv("a.csv", index=False)
    assert 'Left out "day": dates' in cli(f"{WEIGH} a.csv -o out.{suffix}").stderr
    written = shiftkit.read(f"out.{suffix}")
    assert written[list(own)].to_dict("list") == pd.DataFrame(own).to_dict("list")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"age,sex\n", "no rows below the header"),
        (b"age,sex\n" + b"1,F\n" * 5 + b"2,M,extra\n", "Line 7 of a.csv has 3 fields"),
        (b"age,sex,age\n1,F,2\n", '"age" stands twice'),
        (b'age,sex\n1,F\n2,"M\n3,F\n', "line 3"),
        (b"1,2\n3,4\n", "Add a header row"),
        (b"sex,age\nF,1\nM,2\nTotal,3\n", "row of totals"),
        (b"age,sex\n1,F\nage,sex\n2,M\n", "Line 3 of a.csv repeats the header"),
        (gzip.compress(b"age,sex\n1,F\n", mtime=0), "--encoding"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_or_name(cli, content, message):
    Path("a.csv").write_bytes(content)
    assert message in cli("weigh a.csv --moments moments.csv -o out.csv", ok=False).stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz", "absent.csv"])
def test_a_file_that_is_not_what_its_name_says(cli, name):
    if name != "absent.csv":
        Path(name).write_text("age,sex\n1,F\n")
    assert f"Cannot read {name}" in cli(f"weigh {name} --moments moments.csv", ok=False).stderr


def test_a_name_with_brackets_is_no_pattern(cli, source):
    source.to_csv("s[1].csv", index=False)
    source[:50].to_csv("s1.csv", index=False)
    assert len(weights(cli, "s[1].csv")) == len(source)


def test_formulas_stay_text(cli, source):
    notes = ["=1+1", "@SUM(A1)", "+cmd|x", "-2.5", "-", "plain"]
    source.assign(**{"=note": np.resize(notes, 400)}).to_csv("a.csv", index=False)
    assert "--verbatim" in cli(f"{WEIGH} a.csv -o out.csv").stderr
    assert list(shiftkit.read("out.csv")["'=note"][:6]) == ["'=1+1", "'@SUM(A1)", "'+cmd|x", *notes[3:]]
    cli(f"{WEIGH} a.csv -o out.csv --verbatim")
    assert list(shiftkit.read("out.csv")["=note"][:6]) == notes
    cli(f"{WEIGH} a.csv -o out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["E"][:3]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=note", "s"), ("=1+1", "s"), ("@SUM(A1)", "s")]


def test_names_stay_text_on_the_terminal(cli, source, target):
    name = "[red]a\"b'[/] \x1b[2J"
    for file, rows in (("source.csv", source), ("target.csv", target)):
        rows.rename(columns={"age": name}).to_csv(file, index=False)
    shown = cli(f"{WEIGH} source.csv").stdout
    assert "[red]a\"b'[/] \\x1b[2J" in shown
    assert "\x1b" not in shown


def test_a_column_keeps_the_type_that_it_had_in_the_source(cli):
    rooms = np.resize(["1", "2", "3+"], 90)
    pd.DataFrame({"rooms": rooms, "rent": np.resize([500.5, 900.5, 600.5], 90)}).to_csv("a.csv", index=False)
    cli("fit a.csv --label rent --weights uniform --learner ols -o model.shiftkit")
    pd.DataFrame({"rooms": [2.0, 1.0]}).to_parquet("new.parquet")
    predicted = pd.read_csv(io.StringIO(cli("predict model.shiftkit new.parquet").stdout))
    assert list(predicted["prediction"]) == pytest.approx([900.5, 500.5])


FIGURES = {
    "counts.csv": "Variable;Level;Value\nage;;42,5\nsex;f;5.100\nSex;M ;4.900\n",
    "rounded.csv": "variable,level,value\nage,,42.5\nsex,F,50.949\nsex,M,48.951\n",
    "total.csv": "variable,level,value\nage,,42.5\nsex,F,510\nsex,M,490\nsex,Total,1000\n",
    "sections.json": '{"means": {"age": 42.5}, "shares": {"sex": {"F": 0.51, "M": 0.49}}}',
    "rows.json": '[{"variable": "age", "value": 42.5}, {"variable": "sex", "level": "F", "value": "51%"},'
    '{"variable": "sex", "level": "M", "value": "49%"}]',
    "sections.toml": "[means]\rage = 42.5\r[shares.sex]\rF = 51\rM = 49\r",
}


@pytest.mark.parametrize("name", FIGURES)
def test_the_same_figures_in_another_form_give_the_same_weights(cli, name):
    Path(name).write_bytes(FIGURES[name].encode())
    for moments in ("moments.csv", name):
        cli(f"weigh source.csv --moments {moments} -o {moments}.out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(f"{name}.out.csv"), pd.read_csv("moments.csv.out.csv"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "variable,value\nage,95\n", "line 2 of m.csv"),
        ("m.csv", "variable,level,value\nsex,F,40%\nsex,M,40%\n", "add up to 80.0%"),
        ("m.csv", "variable,value\nagee,40\n", 'Did you mean "age"'),
        ("m.json", '{"means": {"age": "old"}}', '"age" should be a number'),
        ("m.json", '{"means": {"age": 40, "age": 41}}', "given twice"),
        ("m.toml", "[means\n", "Cannot read m.toml"),
    ],
)
def test_a_fault_in_the_figures_is_placed(cli, name, content, message):
    Path(name).write_text(content)
    assert message in cli(f"weigh source.csv --moments {name}", ok=False).stderr


@pytest.mark.parametrize("name", ["out.json", "out.zip", "out.rds", "out.xlsm", "out.parquet.gz", "out.sas7bdat"])
def test_an_output_that_cannot_be_what_its_name_says_is_refused_before_the_work(cli, name):
    Path("impossible.csv").write_text("variable,value\nage,500\n")
    assert "not supported as output" in cli(f"weigh source.csv --moments impossible.csv -o {name}", ok=False).stderr


def warnings_of(path):
    with collecting(quiet=True) as warnings:
        return shiftkit.read(path), " ".join(warnings)


def test_stray_quotes_are_placed_but_an_address_of_two_lines_is_not_doubted(tmp_path):
    (tmp_path / "a.csv").write_text('n,size,x\n1,"12 High St\nBath",a\n2,"big,a\n3,small,a\n4,big",a\n5,small,a\n')
    rows, said = warnings_of(tmp_path / "a.csv")
    assert list(rows.index) == [2, 4, 7]
    assert "Line 4" in said
    assert "line 6, so these lines were read as one row (1 such row)" in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n,\n\n3,4\n", "Skipped 1 row"),
        ("a\n1\n\n3\n", "Skipped 1 row"),
        ("a,b\n1,2\n-,-\n3,4\n,\n", "2 rows"),
    ],
)
def test_a_row_that_is_skipped_is_named(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    rows, said = warnings_of(tmp_path / "a.csv")
    assert list(rows["a"]) == ["1", "3"]
    assert message in said
    assert "first line 3" in said


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_stays(tmp_path):
    limit, cell = csv.field_size_limit(), "x" * 200_000 + "\ny"
    (tmp_path / "a.csv").write_text(f'n,note\n1,"{cell}"\n')
    assert list(shiftkit.read(tmp_path / "a.csv")["note"]) == [cell]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("cells", [["12%", "15"], ["$12", "€15"], ["£1,200.50", "3%"]])
def test_a_column_in_two_units_is_refused_with_a_cell_of_each(cli, cells):
    assert f'"{cells[0]}" (line 2 of a.csv) and "{cells[1]}" (line 3' in mean_of(cli, cells, ok=False)


def test_fractions_may_stand_among_percentages(cli):
    assert mean_of(cli, ["12%", "0", "0.18"]) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("stored", "asks", "value"), [("", True, ""), ("0", True, ""), ("0", False, "0"), ("4", True, "4")]
)
def test_a_formula_counts_only_if_its_value_was_worked_out(tmp_path, stored, asks, value):
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = asks
    for row in (["a", "b"], [1, 2], [2, "=A3*2"]):
        book.active.append(row)
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as given, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as changed:
        for name in given.namelist():
            changed.writestr(name, re.sub("</f>.*?</c>", f"</f><v>{stored}</v></c>", given.read(name).decode()))
    rows, said = warnings_of(tmp_path / "a.xlsx")
    assert list(rows["b"]) == ["2", value]
    assert ("1 formula without a stored value, first in row 3, column 2" in said) == (not value)


@pytest.mark.parametrize("form", [np.ma.asarray, list, lambda cells: {"x0": cells[:, 0]}])
def test_masked_cells_are_missing(form):
    cells = np.ma.masked_equal([[-9999], [10], [20], [30]], -9999)
    found = shiftkit.weigh(form(cells), shiftkit.Moments(means={"x0": 20}))
    assert found.missing == {"x0": 1}
    assert found.values == pytest.approx(1)
    with pytest.raises(shiftkit.ShiftkitError, match=r"missing .*in 1 row"):
        shiftkit.fit(np.arange(4.0), cells[:, 0], None, "uniform", "linear")
    with pytest.raises(shiftkit.ShiftkitError, match="missing in 1 row"):
        shiftkit.weigh(np.arange(4.0), None, weights="uniform", sample_weight=np.ma.masked_equal([9, 1, 1, 1], 9))


def test_codes_that_look_like_numbers_keep_their_spelling_in_typed_formats(cli, source):
    source.assign(part="1E5", version="1.10", small="1e-05").to_csv("a.csv", index=False)
    cli("weigh a.csv --moments moments.csv --categorical Version -o out.parquet")
    assert pd.read_parquet("out.parquet").loc[0, ["part", "version", "small"]].tolist() == ["1E5", "1.10", 1e-5]


@pytest.mark.parametrize("odd", ["a.csv", "m.csv"])
def test_a_mismatch_of_levels_names_the_encoding_that_was_assumed_and_each_file_can_have_its_own(cli, odd):
    files = {"a.csv": "town\nПсков\nТверь\nТверь\n", "m.csv": "variable,level,value\ntown,Псков,50\ntown,Тверь,50\n"}
    for name, text in files.items():
        Path(name).write_bytes(text.encode("cp1251" if name == odd else "utf-8"))
    assert f"{odd} was read as Windows-1252" in cli("weigh a.csv --moments m.csv", ok=False).stderr
    cli(f"weigh a.csv --moments m.csv --encoding ./{odd}=cp1251 -o out.csv")
    assert pd.read_csv("out.csv").iloc[0].tolist() == ["Псков", pytest.approx(1.5)]
    assert "not among the files" in cli("weigh a.csv --moments m.csv --encoding b.csv=cp1251", ok=False).stderr


def test_a_console_that_lacks_a_character_shows_its_code(cli):
    Path("a.csv").write_text("town\nŁódź\nBern\nBern\n", "utf-8")
    Path("m.csv").write_text("variable,level,value\ntown,Łódź,50\ntown,Bern,50\n", "utf-8")
    result = CliRunner("cp1252").invoke(main, ["weigh", "a.csv", "--moments", "m.csv"], catch_exceptions=False)
    assert "\\u0141ód\\u017a" in result.stdout


def test_a_frame_that_was_read_keeps_its_decimal_mark_through_pandas(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,250;a\n2,750;b\n")
    rows = shiftkit.read(tmp_path / "a.csv", decimal=",").assign(z=1)[::-1].reset_index(drop=True)
    rows.to_parquet(tmp_path / "a.parquet")
    for frame in (rows, pd.read_parquet(tmp_path / "a.parquet")):
        assert list(to_numbers(column_of(frame, "X"))) == [2.75, 1.25]


def test_a_cell_that_is_merged_down_holds_for_each_of_its_rows(tmp_path):
    index = pd.MultiIndex.from_product([["North", "South"], [2023, 2024], ["F", "M"]], names=["region", "year", "sex"])
    (rows := pd.DataFrame({"age": range(8)}, index)).to_excel(tmp_path / "a.xlsx")
    assert shiftkit.read(tmp_path / "a.xlsx").to_numpy().tolist() == rows.reset_index().astype(str).to_numpy().tolist()


def test_a_workbooks_dates_truth_values_and_line_ends_are_written_back(tmp_path):
    days = pd.to_datetime(["2024-02-29 00:00", None, "2024-03-01 00:00"])
    rows = pd.DataFrame({"day": days, "at": days + pd.Timedelta("90min"), "paid": [True, False, True]})
    rows.assign(said="a_x000D_\nb", code="2024-99-99").to_excel(tmp_path / "a.xlsx", index=False)
    assert shiftkit.read(tmp_path / "a.xlsx")["said"].iloc[0] == "a\r\nb"
    shiftkit.write(shiftkit.scan(tmp_path / "a.xlsx"), tmp_path / "out.xlsx", {})
    before, after = ([*openpyxl.load_workbook(tmp_path / name).active.values] for name in ("a.xlsx", "out.xlsx"))
    assert [(*row[:3], row[4]) for row in after] == [(*(v if v != "" else None for v in r[:3]), r[4]) for r in before]


@pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")
@pytest.mark.parametrize(
    ("above", "below", "first_line"),
    [("How old?,Your pay|{QID1},{QID2}", "1,2", 4), ("Refused,Refused", "Refused,Refused", 2)],
    ids=["questions and their ids", "answers"],
)
def test_words_below_the_header_are_skipped_unless_they_are_answers(tmp_path, above, below, first_line):
    (tmp_path / "a.csv").write_text(f"age,pay|{above}|{'30,900|' * 20}{below}|".replace("|", "\n"))
    assert shiftkit.read(tmp_path / "a.csv").index[0] == first_line


def test_thousands_that_the_output_no_longer_shows_get_a_warning(tmp_path):
    (tmp_path / "a.csv").write_text("rate;rent;rooms\n0,5;1.250;3\n0,25;900;2\n")
    with pytest.warns(shiftkit.ShiftkitWarning, match='points in "rent" stand for thousands'):
        shiftkit.write(shiftkit.scan(tmp_path / "a.csv"), tmp_path / "out.csv", {"weight": [0.5, 1.5]})


def test_a_column_of_numbers_and_words_is_written_as_text(tmp_path):
    shiftkit.write(pd.DataFrame({"rooms": [1, "3+", None]}), tmp_path / "out.csv", {"weight": [1, 2, 3]})
    assert (tmp_path / "out.csv").read_text().split() == ["rooms,weight", "1,1", "3+,2", ",3"]
