"""What is written reads back the same, and how a file is cut into blocks changes nothing."""

import csv
import io
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shiftkit
from shiftkit.base.errors import collecting
from shiftkit.data.numbers import to_numbers
from shiftkit.data.tables import as_table
from shiftkit.files import delimited, layout
from shiftkit.files.writing import write_rows

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=HealthCheck)
awkward = st.text(' ,;\t|"\n\r=-.0179eEaé字😊', max_size=6)
numbers = st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300)


def written(path, **columns):
    table = as_table(pd.DataFrame(columns), "the rows")
    write_rows(table, {"weight": np.ones(len(table))}, path, verbatim=True)
    return shiftkit.read(path)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet"])
@settings(seeded, max_examples=25)
@given(rows=st.lists(st.tuples(awkward, numbers | st.none()), min_size=1, max_size=8))
def test_any_text_and_any_number_read_back(tmp_path, suffix, rows):
    text, values = [row[0] for row in rows], np.array([row[1] for row in rows], float)
    back = written(tmp_path / f"a.{suffix}", text=text, value=values)
    assert list(back["text"]) == text
    np.testing.assert_array_equal(to_numbers(back["value"]), values)


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "csv.bz2", "psv.xz"])
@settings(seeded, max_examples=10)
@given(rows=st.lists(st.tuples(awkward, numbers), min_size=1, max_size=8))
def test_so_they_do_from_other_formats(tmp_path, suffix, rows):
    """Statistics packages pad text with spaces, XML has no carriage return, and openpyxl writes 16 digits."""
    text, values = [row[0].replace("\r", "").strip() for row in rows], [row[1] for row in rows]
    back = written(tmp_path / f"a.{suffix}", text=text, value=values)
    assert list(back["text"]) == text
    np.testing.assert_allclose(to_numbers(back["value"]), values, rtol=1e-15)


def outcome(path, opener, **dialect):
    """The cells, their lines and the warnings, or else the error."""
    try:
        with collecting(quiet=True) as warnings:
            frame = as_table(opener(path, **dialect), "the rows").load()
    except shiftkit.ShiftkitError as error:
        return str(error)
    return list(frame), frame.to_numpy().tolist(), list(frame.index), sorted(warnings)


def in_small_blocks(size):
    return mock.patch.multiple(delimited, _FIRST_CHARACTERS=size, _CHUNK_CHARACTERS=size)


lines = st.sampled_from(
    ["1,x", "2,y", '3,"a,b"', '4,"a\nb"', '5,"a""b"', '6,7"', "", ",", "8", "a note", "9,z,", "-,-"]
)


@settings(seeded, max_examples=100)
@given(st.lists(lines, max_size=12), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 30), st.booleans())
def test_streamed_in_any_blocks_is_as_in_memory_and_as_the_strict_reader_has_it(tmp_path, rows, end, size, closed):
    path = tmp_path / "a.csv"
    path.write_bytes((end.join(["n,word", "0,w", "0,w", *rows]) + end * closed).encode())
    with mock.patch.object(layout, "_LOOKED_AT", 3):
        with mock.patch.object(delimited, "_regular", return_value=None):
            expected = outcome(path, shiftkit.read, delimiter=",")
        assert not isinstance(expected, str)
        assert outcome(path, shiftkit.read, delimiter=",") == expected
        with in_small_blocks(size):
            assert outcome(path, shiftkit.scan, delimiter=",") == expected


CELLS = ["12", "1,5", "1.5", "1,234,567", "Doe, J", '5" pipe', "it's", "a b", "", "two\nlines", "12:30", "1/2"]


@seeded
@given(
    st.sampled_from(",;\t|"),
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Survey, 2024\n"]),
)
def test_the_delimiter_is_found_whatever_the_cells_hold(tmp_path, delimiter, cells, quoting, title):
    rows = [[f"c{at}" for at in range(len(cells) + 2)], *([str(n), *cells, "x"] for n in range(9))]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    (tmp_path / "a.csv").write_bytes((title + text.getvalue()).encode())
    names, found, *_ = outcome(tmp_path / "a.csv", shiftkit.read)
    assert [names, *found] == rows


@pytest.mark.parametrize("telling", [0, 400])
def test_one_cell_settles_the_decimal_mark_of_every_block(tmp_path, telling):
    cells = ["1.250"] * 400
    cells.insert(telling, '"2,5"')
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{cell},0.5\n" for cell in cells))
    with in_small_blocks(500):
        blocks = [to_numbers(frame["x"]) for frame in shiftkit.scan(tmp_path / "a.csv").frames()]
    assert len(blocks) > 2
    assert np.concatenate(blocks).sum() == to_numbers(shiftkit.read(tmp_path / "a.csv")["x"]).sum() == 500_002.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("opener", [shiftkit.read, shiftkit.scan])
def test_the_first_accent_may_come_late(tmp_path, encoding, opener):
    Path(path := tmp_path / "a.csv").write_bytes(("n,town\n" + "1,Bern\n" * 200_000 + "2,Zürich\n").encode(encoding))
    assert outcome(path, opener)[1][-1] == ["2", "Zürich"]


@pytest.mark.parametrize("most", range(100, 104))
def test_a_streamed_file_is_never_misread_for_where_its_first_lines_end(tmp_path, monkeypatch, most):
    monkeypatch.setattr("shiftkit.files.records._DECODING_BYTES", most)
    for encoding in ("utf-8", "utf-16"):
        Path(path := tmp_path / "a.csv").write_bytes(("n,town\n" + "1,東京都\n" * 50).encode(encoding))
        assert outcome(path, shiftkit.scan)[1][-1] == ["1", "東京都"]
    path.write_bytes(("n,town\n" + "1,Bern\n" * 50 + "2,Zürich\n").encode("cp1252"))
    with pytest.raises(shiftkit.ShiftkitError, match="--encoding"):
        shiftkit.scan(path)


def test_cells_of_two_lines_do_not_outvote_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("a;b;c\n" + '1,5;"two\nlines";1,5\n' * 8)
    assert shiftkit.read(tmp_path / "a.csv").to_numpy().tolist() == [["1,5", "two\nlines", "1,5"]] * 8
