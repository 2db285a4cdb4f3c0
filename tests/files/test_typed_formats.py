"""Parquet, Feather and JSON Lines keep their types, and no format is read in silence when it is cut short."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import shiftkit
from shiftkit import ShiftkitError
from shiftkit.base.errors import collecting


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", ["feather", "jsonl", "ndjson.gz"])
def test_the_weights_are_those_of_the_csv_file(cli, source, suffix):
    cli(f"weigh source.csv --moments moments.csv --name first -o rows.{suffix}")
    cli(f"weigh rows.{suffix} --moments moments.csv -o out.parquet")
    rows = pd.read_parquet("out.parquet")
    assert rows["shift_weight"].to_numpy() == pytest.approx(rows["first"].to_numpy())
    assert rows[list(source)].to_dict("list") == source.to_dict("list")


@pytest.mark.parametrize("opener", [shiftkit.read, shiftkit.scan])
def test_lists_ids_and_missing_values_pass_through_every_format(opener):
    records = [
        {"id": 2**61 + 1, "vector": [0.25, -1.5], "day": "2024-01-02", "ok": True, "more": {"a": "é"}},
        {"id": None, "vector": None, "day": None, "ok": None, "more": None},
    ]
    Path("0.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    names = ["0.jsonl", "1.feather", "2.parquet", "3.jsonl"]
    for at in range(3):
        shiftkit.write(opener(names[at]), names[at + 1], {})
    assert list(map(json.loads, Path("3.jsonl").read_text().splitlines())) == records


def test_decimals_are_numbers_and_bytes_are_text_but_both_are_written_as_they_came():
    cells = pa.table(
        {"n": [Decimal(7), None], "pay": [Decimal("0.30"), Decimal("1.10")], "town": [b"K\xc3\xb6ln", None]}
    )
    pq.write_table(cells, "a.parquet")
    rows = shiftkit.read("a.parquet")
    assert rows.iloc[0].tolist() == [7, 0.3, "Köln"]
    assert rows["n"].dtype == "Int64"
    shiftkit.write(shiftkit.scan("a.parquet"), "out.feather", {})
    assert pa.ipc.open_file("out.feather").read_all().equals(cells)


def test_a_feather_files_index_is_kept_and_is_no_feature():
    for index in (pd.RangeIndex(5, 8, name="member"), pd.Index([9, 4, 6], name="member"), pd.Index([9, 4, 6])):
        rows = pd.DataFrame({"age": [30, 40, 50]}, index)
        rows.to_feather("a.feather")
        table = shiftkit.scan("a.feather")
        assert set(table.columns) - set(table.origin.row_names) == {"age"}
        shiftkit.write(table, "out.feather", {})
        pd.testing.assert_frame_equal(pd.read_feather("out.feather"), rows, check_index_type=False)


def test_a_feather_file_from_polars():
    polars = pytest.importorskip("polars")
    rows = polars.DataFrame({"town": ["Ely", None], "tags": [["a"], []], "size": ["S", "L"]})
    rows.cast({"size": polars.Enum(["S", "L"])}).write_ipc("a.feather")
    for suffix in ("csv", "parquet", "jsonl"):
        shiftkit.write(shiftkit.scan("a.feather"), f"out.{suffix}", {})
    assert polars.read_parquet("out.parquet").to_dicts() == rows.to_dicts()
    assert list(shiftkit.read("a.feather")["size"].cat.categories) == ["S", "L"]


def test_levels_that_differ_between_blocks_go_into_one_feather_file():
    Path("parts").mkdir()
    for level in "ab":
        pd.DataFrame({"g": pd.Categorical([level])}).to_parquet(f"parts/{level}.parquet")
    shiftkit.write(shiftkit.scan("parts"), "out.feather", {})
    assert list(shiftkit.read("out.feather")["g"]) == ["a", "b"]


def test_escaped_and_missing_keys_of_folders():
    for folder in ("r%C3%A9gion=A%2FB", "r%C3%A9gion=__HIVE_DEFAULT_PARTITION__"):
        Path("parts", folder).mkdir(parents=True)
        pd.DataFrame({"y": [1]}).to_parquet(f"parts/{folder}/0.parquet")
    assert sorted(shiftkit.read("parts")["région"].fillna("")) == ["", "A/B"]


def test_keys_may_come_late_and_types_may_mix():
    Path("a.jsonl").write_text('{"rooms": 1}\n\n{"rooms": "3+", "paid": true}\n{"paid": 2}\n')
    rows = shiftkit.read("a.jsonl").fillna("")
    assert rows.to_dict("index") == {
        1: {"rooms": "1", "paid": ""},
        3: {"rooms": "3+", "paid": "true"},
        4: {"rooms": "", "paid": "2"},
    }


def test_numbers_in_quotes_are_numbers_where_nothing_is_without():
    Path("a.jsonl").write_text('{"age": "30"}\n{"age": "50"}\n')
    assert shiftkit.tabulate(shiftkit.read("a.jsonl"), "age").frame["value"].tolist() == [40]


@pytest.mark.parametrize("line", ['{"a": 1', "[1]", '{"a": 1, "a": 2}', '{"a": 1},'])
def test_a_line_that_is_no_object_is_named(line):
    Path("a.jsonl").write_text('{"a": 0}\n' + line)
    with pytest.raises(ShiftkitError, match=r"[Ll]ine 2 of a\.jsonl"):
        shiftkit.read("a.jsonl")


def test_json_gets_no_nan_or_infinity():
    shiftkit.write(pd.DataFrame({"a": [np.inf], "v": [np.array([np.nan, 1])]}), "out.jsonl", {"w": [np.nan]})
    assert Path("out.jsonl").read_text() == '{"a": "inf", "v": [null, 1.0], "w": null}\n'


ROWS = pd.DataFrame({"x": np.arange(200) + 0.5, "g": np.resize([1, 2], 200), "s": "abc"})
LABELS = {"variable_value_labels": {"g": {1: "One", 2: "Two"}}}
WRITERS = {
    "sav": lambda name: pyreadstat.write_sav(ROWS, name),
    "dta": lambda name: pyreadstat.write_dta(ROWS, name, **LABELS),
    "old.dta": lambda name: pyreadstat.write_dta(ROWS, name, version=10, **LABELS),
    "xpt": lambda name: pyreadstat.write_xport(ROWS, name),
    "old.xpt": lambda name: pyreadstat.write_xport(ROWS, name, file_format_version=5),
    "sas7bdat": lambda name: pyreadstat.write_sas7bdat(ROWS, name),
    **dict.fromkeys(["xlsx", "parquet", "feather", "jsonl", "csv.gz"], lambda name: shiftkit.write(ROWS, name, {})),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_that_is_cut_short_is_noticed(suffix):
    WRITERS[suffix](f"whole.{suffix}")
    with collecting(quiet=True) as warnings:
        assert len(shiftkit.read(f"whole.{suffix}")) == 200
    assert not warnings
    whole = Path(f"whole.{suffix}").read_bytes()
    for size in (len(whole) - 13, len(whole) // 160 * 80, len(whole) // 3):
        Path(f"cut.{suffix}").write_bytes(whole[:size])
        with collecting(quiet=True) as said:
            try:
                shiftkit.read(f"cut.{suffix}")
            except ShiftkitError as error:
                said.append(str(error))
        assert "cut short" in " ".join(said)


def test_a_format_that_cannot_be_streamed_says_so(cli):
    pd.read_csv("source.csv").to_feather("source.feather")
    line = "weigh source.{} --moments moments.csv --stream"
    assert "held in memory" in cli(line.format("feather")).output
    assert "held in memory" not in cli(line.format("csv")).output
