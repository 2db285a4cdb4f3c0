"""What `write` takes from Python as rows and as new columns."""

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit.data.tables import BLOCK_ROWS


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_text_may_have_gaps_even_for_a_whole_block(tmp_path, kind):
    rows, said = pd.DataFrame({"n": range(BLOCK_ROWS + 2)}), pd.Series([np.nan] * BLOCK_ROWS + ["yes", 3], dtype=object)
    shiftkit.write(rows, path := tmp_path / f"out.{kind}", {"said": said, "again": said.where(said == "yes")})
    written = getattr(pd, f"read_{kind}")(path, **({"low_memory": False} if kind == "csv" else {}))
    assert written["said"].dropna().to_dict() == {BLOCK_ROWS: "yes", BLOCK_ROWS + 1: "3"}
    assert written["again"].dropna().to_dict() == {BLOCK_ROWS: "yes"}


@pytest.mark.parametrize("in_dask", [False, True])
def test_an_index_with_a_name_is_written(tmp_path, in_dask):
    rows = pd.DataFrame({"age": [30, 40]}, pd.Index([7, 9], name="id"))
    given = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=2) if in_dask else rows
    shiftkit.write(given, tmp_path / "out.csv", {"twice": 2 * rows["age"]})
    assert (tmp_path / "out.csv").read_text().split() == ["id,age,twice", "7,30,60", "9,40,80"]


def test_the_lines_that_rows_were_read_from_are_not_written(tmp_path):
    (tmp_path / "in.csv").write_text("id,age\n007,30\n")
    rows = shiftkit.read(tmp_path / "in.csv")
    for frame in (rows, rows.set_index("id")):
        shiftkit.write(frame, tmp_path / "out.csv", {})
        assert (tmp_path / "out.csv").read_text().split() == ["id,age", "007,30"]


@pytest.mark.parametrize("shape", [(), (2,), (8,), (4, 2), (2, 2)])
def test_a_function_of_the_wrong_shape_is_named(tmp_path, shape):
    with pytest.raises(shiftkit.ShiftkitError, match=r'"new" gave an array of shape .* for 4 rows'):
        shiftkit.write(pd.DataFrame({"n": range(4)}), tmp_path / "out.csv", {"new": lambda _: np.ones(shape)})
    assert not list(tmp_path.iterdir())


def test_design_weights_are_not_paired_with_another_table(tmp_path):
    rows = pd.DataFrame({"x": [1.0, 2, 3, 4], "design": [1.0, 2, 1, 2]})
    rows.to_parquet(tmp_path / "in.parquet")
    known = shiftkit.Moments(means={"x": 2.5})
    weights = shiftkit.weigh(shiftkit.scan(tmp_path / "in.parquet"), known, sample_weight="design", lazy=True)
    with pytest.raises(shiftkit.ShiftkitError, match="has 3 rows, but weight is for 4"):
        shiftkit.write(rows[:3], tmp_path / "out.csv", {"weight": weights.column()})
