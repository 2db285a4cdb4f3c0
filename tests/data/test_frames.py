from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shiftkit
from shiftkit import Moments, ShiftkitError, ShiftkitWarning
from shiftkit.data.tables import as_table, per_row, per_row_columns

pl = pytest.importorskip("polars")

ROWS = pd.DataFrame({"kids": [0, 1, 2, None, 3, 1] * 5, "region": ["b", "a", "a", "c", None, "b"] * 5})
WHOLE = [None if np.isnan(each) else int(each) for each in ROWS.kids]
DECIMALS = [None if each is None else Decimal(each) for each in WHOLE]
TEXTS = [None if pd.isna(each) else each for each in ROWS.region]
BYTES = [each and each.encode() for each in TEXTS]


class Stream:
    """A frame of a library that shiftkit has never heard of."""

    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


FORMS = {
    "objects": lambda: pd.DataFrame({"kids": DECIMALS, "region": BYTES}),
    "nullable": lambda: pd.DataFrame({"kids": pd.array(WHOLE).astype(object), "region": pd.Categorical(BYTES)}),
    "arrow types": lambda: pa.table({"kids": DECIMALS, "region": BYTES}).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda: pa.table({"kids": DECIMALS, "region": pa.array(TEXTS).dictionary_encode()}),
    "stream": lambda: Stream(pa.table({"kids": WHOLE, "region": TEXTS})),
    "stream that is read once": lambda: pa.table({"kids": WHOLE, "region": TEXTS}).to_reader(),
    "polars": lambda: pl.DataFrame({"kids": WHOLE, "region": pl.Series(TEXTS, dtype=pl.Categorical)}),
    "lazy": lambda: pl.LazyFrame({"kids": DECIMALS, "region": BYTES}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_frame_gives_the_same_tables(form):
    expected = shiftkit.tabulate(ROWS, ["kids", "region"]).frame
    pd.testing.assert_frame_equal(shiftkit.tabulate(FORMS[form](), ["kids", "region"]).frame, expected)


def test_cells_are_written_as_they_came():
    cells = {"id": [2**60 + 1, None], "price": [Decimal("0.10"), Decimal("12345678901234567.89")], "n": [1, None]}
    for rows in (pl.DataFrame(cells), pd.DataFrame(cells, dtype=object)):
        (written,) = as_table(rows, "rows").batches()
        assert written.to_pydict() == cells
        assert written["n"].type == pa.int64()


def test_long_ids_stay_apart(tmp_path):
    ids = [2**60 + 1, 2**60 + 2, None]
    pq.write_table(pa.table({"id": ids}), tmp_path / "a.parquet")
    decimals = pd.DataFrame({"id": [each and Decimal(each) for each in ids]})
    for rows in (shiftkit.read(tmp_path / "a.parquet"), pl.DataFrame({"id": ids}), decimals):
        assert as_table(rows, "rows").column("id").nunique() == 2


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["low", "high"], ["low", "high"]),
        pd.CategoricalIndex(["low", "high"], ["low", "high"]),
        pd.DataFrame({"level": pd.Categorical(["low", "high"], ["low", "high"])}),
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])),
    ],
    ids=type,
)
def test_values_keep_the_order_of_their_categories(values):
    assert list(per_row(values, as_table({"x": [1, 2]}, "rows"), "y").cat.categories) == ["low", "high"]


def test_a_frame_of_values_keeps_its_names_and_has_its_index_checked():
    table = as_table(ROWS, "the source")
    assert [column.name for column in per_row_columns(ROWS, table, "predictions")] == ["kids", "region"]
    with pytest.raises(ShiftkitError, match="another order"):
        per_row_columns(ROWS[::-1], table, "predictions")
    with pytest.warns(ShiftkitWarning, match="other rows"):
        per_row_columns(ROWS.set_axis(ROWS.index + 1), table, "predictions")


@pytest.mark.parametrize("weights", [ROWS.kids, np.ones(30), [1] * 30, pl.Series([1.0] * 30), "kids"], ids=type)
def test_weights_that_came_with_the_rows_are_sent_to_sample_weight(weights):
    with pytest.raises(ShiftkitError, match="sample_weight"):
        shiftkit.tabulate(ROWS, "region", Moments(means={"kids": 1.5}), weights=weights)


def test_columns_of_polars_that_have_no_like_in_pandas():
    rows = pl.DataFrame({"tags": [["a"], ["b", "c"]], "things": pl.Series(["x", "y"], dtype=pl.Object)})
    assert as_table(rows.select("tags"), "rows").column("tags").map(list).tolist() == [["a"], ["b", "c"]]
    assert as_table(rows, "rows").column("things").tolist() == ["x", "y"]
