"""Text as R and people write it, rows of sums, and several files as one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit.base.errors import collecting
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import origin_of, place


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, opener=shiftkit.scan, **dialect):
    """The columns, with None for a missing cell, and the warnings."""
    Path("a.txt").write_text(text)
    with collecting(quiet=True) as warnings:
        rows = opener("a.txt", **dialect)
    frame = rows if isinstance(rows, pd.DataFrame) else rows.load()
    return frame.astype(object).where(frame.notna(), None).to_dict("list"), " ".join(warnings)


@pytest.mark.parametrize(
    "text",
    [
        '"n", "town"\n1, "Bath, Avon"\n2, "Ely"\n',
        'n ;  "town" \n1;  "Bath, Avon" \n2;Ely\n',
        '"n" "town"\n1 "Bath, Avon"\n2 "Ely"\n',
        '  n    town\n  1    "Bath, Avon"  \n  2    Ely\n',
        '"n" "town"\n"a" 1 "Bath, Avon"\n"b" 2 "Ely"\n',
        '"n","town"\n"7",1,"Bath, Avon"\n"3",2,"Ely"\n',
        "n\ttown\nfirst\t1\tBath, Avon\nsecond\t2\tEly\n",
    ],
)
def test_spaces_and_row_names(text):
    columns, _ = read(text)
    columns.pop("Unnamed: 0", None)
    assert columns == {"n": ["1", "2"], "town": ["Bath, Avon", "Ely"]}


def test_two_spaces_enclose_an_empty_cell_where_that_gives_even_rows():
    columns, said = read("a b c\n1  x\n2 5 y\n")
    assert columns == {"a": ["1", "2"], "b": ["", "5"], "c": ["x", "y"]}
    assert "Took spaces" in said


@pytest.mark.parametrize(
    "text", ["home town\nNew York\nSan Jose\n", "band\n18 to 29\n30 to 64\n", 'said\n"a ""b"" c"\n"d"\n']
)
def test_one_column_with_spaces_stays_one(text):
    columns, said = read(text)
    assert (len(columns), said) == (1, "")


def test_a_separator_inside_every_row_is_not_taken_for_row_names():
    with pytest.raises(shiftkit.ShiftkitError, match="has 3 fields"):
        read("age,pay\n31,1,200\n45,2,300\n52,1,900\n")


FROM_R = '"n","land"\n1,"NA"\nNA,NA\n3,"said ""NA"""\n'


@pytest.mark.parametrize("opener", [shiftkit.read, shiftkit.scan])
def test_na_without_quotes_is_missing_where_all_text_has_them_and_is_written_back_so(opener):
    assert read(FROM_R, opener)[0] == {"n": ["1", None, "3"], "land": ["NA", None, 'said "NA"']}
    shiftkit.write(opener("a.txt"), "out.csv", {})
    assert Path("out.csv").read_text() == FROM_R


@pytest.mark.parametrize("other", ['"Korea, South"', "ZA"])
def test_na_is_a_country_where_text_has_quotes_only_at_need(other):
    assert read(f"n,land\n1,NA\n2,{other}\n")[0]["land"][0] == "NA"


@pytest.mark.parametrize("label", ["", "Gesamt", "North"])
@pytest.mark.parametrize("opener", [shiftkit.read, shiftkit.scan])
def test_a_closing_row_of_sums_is_named_whatever_it_is_called(label, opener):
    values = np.random.default_rng(0).normal(20, 30, 200)
    text = "region;gain\n" + "".join(f"North;{value:.1f}\n" for value in values) + f"{label};{values.sum():.0f}\n"
    assert 'Line 202 of a.txt holds the sum of the rows above it in "gain"' in read(text.replace(".", ","), opener)[1]


def test_ordinary_last_rows_are_not_taken_for_sums():
    rng = np.random.default_rng(0)
    for n_rows in (4, 8, 60):
        draws = [
            rng.lognormal(0, 2, (n_rows, 60)).round(2),
            rng.integers(-1, 2, (n_rows, 60)),
            rng.poisson(0.2, (n_rows, 60)),
        ]
        assert not read(pd.DataFrame(np.hstack(draws)).add_prefix("x").to_csv(index=False), shiftkit.read)[1]


def test_a_big_endian_file_is_judged_by_whole_characters(monkeypatch):
    monkeypatch.setattr("shiftkit.files.records._DECODING_BYTES", 101)
    Path("a.csv").write_bytes(("\ufeffn,town\n" + "1,Köln\n" * 50).encode("utf-16-be"))
    assert set(shiftkit.scan("a.csv").load()["town"]) == {"Köln"}


def test_an_option_for_another_format_is_named():
    assert "sheet= does not apply" in read("a,b\n1,2\n", sheet="Rows")[1]


def test_files_are_stacked_by_the_names_of_their_columns_each_with_its_own_spelling():
    Path("may.csv").write_text("Pay;vote;code\n1.250,5;Red;01\n900;Blue;02\n")
    Path("june.csv").write_text("vote,pay,code,new\nBlue,1.5,03,7\n")
    said = {"variable_value_labels": {"vote": {1: "Red"}}, "column_labels": {"vote": "Whom?"}}
    pyreadstat.write_sav(pd.DataFrame({"PAY": [3.0], "vote": [1], "code": ["04"]}), "july.sav", **said)
    with pytest.warns(shiftkit.ShiftkitWarning, match='Not every file has "new"'):
        rows = shiftkit.read(["may.csv", "june.csv", "july.sav"], file_column="wave")
    assert list(to_numbers(rows["Pay"])) == [1250.5, 900, 1.5, 3]
    assert list(rows["vote"] + rows["code"]) == ["Red01", "Blue02", "Blue03", "Red04"]
    assert list(rows["wave"].cat.categories) == ["may", "june", "july"]
    assert place(rows["new"], rows["new"].notna().to_numpy()) == "row 2 of june.csv"
    assert origin_of(rows).wording == {"vote": "Whom?"}
    shiftkit.write(rows, "out.parquet", {})
    assert list(pd.read_parquet("out.parquet")) == ["Pay", "vote", "code", "new", "wave"]
