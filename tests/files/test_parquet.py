"""Parquet as pandas, Dask, Spark and Hive leave it."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shiftkit

WEIGH = "weigh --weights moment-matching --target target.parquet -o out.parquet --json"


@pytest.mark.parametrize("names", [["member"], [None], ["wave", "member"]])
@pytest.mark.parametrize("way", ["--stream", "--no-stream"])
def test_an_index_is_written_back_and_is_no_feature(cli, X, names, way):
    def indexed(start):
        index = pd.MultiIndex.from_arrays([start + np.arange(400) ** 2] * len(names), names=names)
        return X.set_axis(index if len(names) > 1 else index.get_level_values(0))

    indexed(0).to_parquet("a.parquet")
    indexed(90_000).to_parquet("target.parquet")
    assert json.loads(cli(f"{WEIGH} a.parquet {way}").stdout)["shifted"] == []
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), indexed(0).assign(shift_weight=1.0))
    cli(f"weigh a.parquet --moments moments.csv -o out.csv {way}")
    assert set(pd.read_csv("out.csv")) == {*X, *filter(None, names), "shift_weight"}


def test_parts_are_read_in_natural_order_whatever_their_suffix(tmp_path):
    for number in range(12):
        pd.DataFrame({"n": [number]}).to_parquet(tmp_path / f"part.{number}{['', '.parquet', '.snappy'][number % 3]}")
    for name in ("README.md", "_SUCCESS", ".part.0.crc"):
        (tmp_path / name).write_text("no rows")
    assert list(shiftkit.read(tmp_path)["n"]) == list(range(12))


def test_partition_columns_are_typed_where_nothing_is_lost(tmp_path):
    for folder in (
        "year=9/rate=0.5/zip=01234/new=true/day=2024-01-31/town=A%2FB",
        "year=10/rate=1.0/zip=99999/new=false/day=2024-02-01/town=__HIVE_DEFAULT_PARTITION__",
    ):
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table({"x": [1]}), tmp_path / folder / "0")
    rows = shiftkit.read(tmp_path)
    assert rows.iloc[0].tolist() == [1, 9, 0.5, "01234", True, datetime.date(2024, 1, 31), "A/B"]
    assert rows["town"].isna().tolist() == [False, True]


def test_a_partition_column_that_pandas_had_as_text_stays_text(tmp_path):
    pd.DataFrame({"x": [1, 2], "shop": ["7", "8"], "year": [7, 8]}).to_parquet(
        tmp_path, partition_cols=["shop", "year"]
    )
    assert shiftkit.read(tmp_path).iloc[0].tolist() == [1, "7", 7]


@pytest.mark.parametrize(
    ("name", "log", "rows", "given"),
    [
        ("Delta", "_delta_log/0.json", "year=1/a.parquet", "."),
        ("Delta", "_delta_log/0.json", "year=1/a.parquet", "year=1"),
        ("Iceberg", "metadata/v1.metadata.json", "data/a.parquet", "."),
        ("Iceberg", "metadata/v1.metadata.json", "data/a.parquet", "data"),
    ],
)
def test_a_folder_that_keeps_removed_rows_is_refused_by_name(tmp_path, X, name, log, rows, given):
    for file in (log, rows):
        (tmp_path / file).parent.mkdir()
        X.to_parquet(tmp_path / file)
    with pytest.raises(shiftkit.ShiftkitError, match=name):
        shiftkit.read(tmp_path / given)


def test_bytes_lists_and_distant_dates_pass_through(cli, X):
    own = {
        "key": [bytes([255, n % 256]) for n in range(400)],
        "tags": [[n] for n in range(400)],
        "until": pa.array([datetime.datetime(9999, 12, 31)] * 400, pa.timestamp("us")),
    }
    for name in ("a.parquet", "target.parquet"):
        pq.write_table(pa.table({"age": X["age"], **own}), name, use_deprecated_int96_timestamps=True)
    cli(f"{WEIGH} a.parquet")
    assert pq.read_table("out.parquet", columns=list(own)).to_pydict() == pa.table(own).to_pydict()
    cli("weigh a.parquet --weights uniform -o out.csv")
    assert "9999-12-31" in Path("out.csv").read_text()


@pytest.mark.parametrize("kind", ["csv", "xlsx", "sav", "dta"])
def test_types_that_other_formats_lack_keep_their_values(tmp_path, kind):
    long = [at / 3 for at in range(1001)]
    cells = {
        "price": pa.array([Decimal("1.25"), Decimal(0)], pa.decimal128(20, 10)),
        "key": [Decimal("12345678901234567890"), Decimal(1)],
        "single": pa.array([0.7, 0.5], pa.float32()),
        "vector": [long, None],
        "town": ["Liège".encode(), b"\xff"],
    }
    pq.write_table(pa.table(cells), tmp_path / "a.parquet")
    shiftkit.write(shiftkit.scan(tmp_path / "a.parquet"), out := tmp_path / f"out.{kind}", {})
    first, second = shiftkit.read(out).to_dict("records")
    assert [float(first["price"]), float(first["single"])] == [1.25, 0.7]
    assert (first["key"], first["vector"], first["town"]) == ("12345678901234567890", str(long), "Liège")
    assert second["price"] == {"csv": "0.0000000000", "xlsx": "0"}.get(kind, 0)
    assert (second["vector"], second["town"]) == ("", r"b'\xff'")


def test_what_a_workbook_has_no_number_for_is_text(tmp_path):
    rows = pd.DataFrame({"ratio": [np.inf], "born": [datetime.date(1850, 1, 2)]})
    shiftkit.write(rows, tmp_path / "a.xlsx", {})
    assert pd.read_excel(tmp_path / "a.xlsx", dtype=str).to_numpy().tolist() == [["inf", "1850-01-02"]]


@pytest.mark.parametrize("way", ["--stream", "--no-stream"])
def test_ids_that_pandas_stored_as_a_range_are_kept(cli, X, way):
    rows = X.set_axis(pd.RangeIndex(1000, 1800, 2, name="person"))
    rows.to_parquet("a.parquet.gzip", compression="gzip", row_group_size=150)
    cli(f"weigh a.parquet.gzip --moments moments.csv --cluster person -o out.csv {way}")
    assert list(pd.read_csv("out.csv")["person"]) == list(rows.index)
    cli(f"weigh a.parquet.gzip --moments moments.csv -o out.parquet.gzip {way}")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet.gzip")[list(X)], rows)


def test_parts_that_pandas_typed_and_indexed_each_in_its_way(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    pd.DataFrame({"n": [1], "town": [np.nan]}).to_parquet(folder / "0.parquet")
    pd.DataFrame({"n": [2, 3, 4], "town": pd.Categorical(list("aba"))}, [5, 9, 7]).to_parquet(folder / "1.parquet")
    pd.DataFrame({"n": [5], "town": ["c"]}).to_parquet(folder / "2.parquet")
    shiftkit.write(shiftkit.scan(folder), tmp_path / "out.parquet", {})
    towns = pd.read_parquet(tmp_path / "out.parquet")["town"].fillna("")
    assert list(towns.items()) == [(0, ""), (5, "a"), (9, "b"), (7, "a"), (0, "c")]
    pd.DataFrame({"n": [6], "town": [1]}).to_parquet(folder / "3.parquet")
    with pytest.raises(shiftkit.ShiftkitError, match=r'"town" is .*1\.parquet and .*int64 in .*3\.parquet'):
        shiftkit.scan(folder)
