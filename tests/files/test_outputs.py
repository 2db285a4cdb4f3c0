"""No output replaces an input or leaves a trace when it fails, and what a format cannot hold is not lost unsaid."""

import errno
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import shiftkit
from shiftkit import ShiftkitError, ShiftkitWarning
from shiftkit.files.writing import check_room


@pytest.fixture
def results(cli):
    """Ways to write, from rows that no longer know their file."""
    rows = pd.DataFrame(shiftkit.read("source.csv").to_dict("list"))
    figures = shiftkit.Moments.read("moments.csv")
    shiftkit.scan("target.csv")
    tables = shiftkit.tabulate(rows, "sex")
    return {
        "tables": tables.write,
        "report": tables.report,
        "rows": lambda path: shiftkit.write(rows, path, {"w": np.ones(len(rows))}),
        "model": lambda path: shiftkit.save(shiftkit.fit(rows, "income", figures, learner="ols"), path),
    }


@pytest.mark.parametrize("what", ["tables", "report", "rows", "model"])
def test_no_output_replaces_a_file_that_was_read(results, what):
    Path("link.csv").symlink_to("target.csv")
    for name in ("source.csv", "moments.csv", "link.csv"):
        before = Path(name).read_bytes()
        with pytest.raises(ShiftkitError, match="read as an input"):
            results[what](Path.cwd() / name)
        assert Path(name).read_bytes() == before


def test_an_output_that_was_read_back_can_be_written_again_but_not_replaced_by_another_kind(results):
    results["rows"]("weighted.csv")
    shiftkit.read("weighted.csv")
    shiftkit.write(pd.DataFrame({"a": [1]}), "weighted.csv", {})
    with pytest.raises(ShiftkitError, match="read as an input"):
        results["tables"]("weighted.csv")
    pd.DataFrame({"a": [1], "w": [1]}).to_csv("earlier.csv", index=False)
    shiftkit.read("earlier.csv")
    shiftkit.write(pd.DataFrame({"a": [5]}), "earlier.csv", {"w": [2]})
    assert Path("earlier.csv").read_text() == "a,w\n5,2\n"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.feather", "out.jsonl", "out.sav"])
def test_a_full_disk_is_called_that_and_changes_nothing(tmp_path, monkeypatch, name):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ShiftkitError, match="the disk is full"):
        shiftkit.write(pd.DataFrame({"a": [1]}), tmp_path / name, {})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["out.sav", "out.dta", "out.xlsx"])
def test_no_room_for_a_librarys_own_copy_is_not_blamed_on_the_columns(tmp_path, source, name):
    resource = pytest.importorskip("resource")
    shiftkit.write(source[:2], tmp_path / name, {})  # So that nothing is imported under the limit.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (256, limits[1]))
    try:
        with pytest.raises(ShiftkitError, match=r"disk is full|File too large"):
            shiftkit.write(source, tmp_path / name, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
@pytest.mark.parametrize("output", ["replacing(Path('a.csv'))", "replacing_folder(Folder('a'))"])
def test_a_signal_still_ends_the_process_and_leaves_no_temporary_file(tmp_path, name, output):
    lines = ["import signal", "from shiftkit.files.atomic import *", f"signal.signal(signal.{name}, signal.SIG_DFL)"]
    lines.append(f"with {output}: signal.raise_signal(signal.{name})")
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], cwd=tmp_path)
    assert done.returncode == -getattr(signal, name)
    assert not list(tmp_path.iterdir())


def back(tmp_path, rows, suffix):
    shiftkit.write(rows, tmp_path / f"out.{suffix}", {})
    return shiftkit.read(tmp_path / f"out.{suffix}")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_moments_keep_their_value_and_a_lost_zone_is_named(tmp_path, suffix, unit):
    clock = pd.Series(pd.to_datetime(["2023-07-01 23:30", None])).dt.as_unit(unit)
    with pytest.warns(ShiftkitWarning, match='"there" holds the time on the clocks of Asia/Tokyo'):
        found = back(tmp_path, pd.DataFrame({"here": clock, "there": clock.dt.tz_localize("Asia/Tokyo")}), suffix)
    assert found.astype(str).iloc[0].tolist() == ["2023-07-01 23:30:00"] * 2
    assert found.iloc[1].isna().all()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "feather", "jsonl", "sav", "dta"])
def test_types_of_pandas_that_no_format_has_are_written_as_they_print(tmp_path, suffix):
    rows = pd.DataFrame(
        {
            "band": pd.cut([25, 7], [5, 10, 30]),
            "mixed": pd.Categorical([1, "2+"]),
            "root": [1j, 2j],
            "month": pd.Categorical(pd.period_range("2024-01", periods=2, freq="M")),
        }
    )
    assert back(tmp_path, rows, suffix).iloc[1].tolist() == ["(5, 10]", "2+", "2j", "2024-02"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "parquet", "feather"])
def test_the_order_of_a_scale_is_kept(tmp_path, suffix):
    scale = ["Never", "Often", "Always"]
    rows = pd.DataFrame({"q": pd.Categorical(["Always", None, "Never"], scale, ordered=True)})
    assert list(back(tmp_path, rows, suffix)["q"].cat.categories) == scale


def test_a_word_that_spss_reserves_is_changed_and_named(tmp_path):
    with pytest.warns(ShiftkitWarning, match='reserves "With"'):
        assert list(back(tmp_path, pd.DataFrame({"With": [1], "Unnamed: 1": [2]}), "sav")) == ["With_", "Unnamed_1"]


def test_a_long_value_label_is_cut_between_characters_and_named(tmp_path):
    labels = {"q": {1: "a" + "é" * 100}}
    pyreadstat.write_dta(pd.DataFrame({"q": [1]}), tmp_path / "a.dta", variable_value_labels=labels)
    with pytest.warns(ShiftkitWarning, match='some of "q" were cut'):
        assert back(tmp_path, shiftkit.scan(tmp_path / "a.dta"), "sav")["q"].iloc[0] == "a" + "é" * 59


@pytest.mark.parametrize(
    ("suffix", "cell"),
    [("xlsx", "\ufffe"), ("xlsx", "\x07"), ("sav", "a\0b"), ("dta", "a\0b"), ("sav", "é" * 20_000)],
    ids=range(5),
)
def test_a_cell_that_the_format_cannot_hold_is_refused_with_its_column(tmp_path, suffix, cell):
    with pytest.raises(ShiftkitError, match='"note"'):
        shiftkit.write(pd.DataFrame({"note": [cell]}), tmp_path / f"out.{suffix}", {})
    assert not list(tmp_path.iterdir())


def test_too_many_columns_are_refused_from_their_names_alone(cli):
    with pytest.raises(ShiftkitError, match="400 of 17,004"):
        check_room(shiftkit.scan("source.csv"), [f"w{at}" for at in range(17_000)], Path("out.xlsx"))


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_another_librarys_cells_are_written_with_their_types(tmp_path, library):
    cells = pa.table({"id": [2**61 + 1, None], "price": [Decimal("0.10"), None]})
    rows = pytest.importorskip("polars").from_arrow(cells) if library == "polars" else cells
    shiftkit.write(rows, tmp_path / "out.parquet", {"other": pd.array([None, 2**61 + 3], "Int64")})
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == cells.to_pydict() | {"other": [None, 2**61 + 3]}
