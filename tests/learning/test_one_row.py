"""One row gets the same prediction however it comes, alone or among others."""

import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import people

import shiftkit
from shiftkit.learning.one_row import tidy_row

ROW = {"age": 50.5, "sex": "F", "region": "West", "floor": 2}


@pytest.fixture(scope="module")
def model():
    rows = people(300, 38, 1).assign(floor=np.resize([1, 2, 3], 300))
    rows.loc[::9, ["age", "region"]] = None
    older = shiftkit.Moments(means={"age": 42})
    return shiftkit.fit(rows, "income", older, learner="linear", categorical=["floor"], intervals=True)


def outcome(predict, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return predict(rows)[0].round(6).tolist(), [str(each.message) for each in caught]
        except shiftkit.ShiftkitError as error:
            return str(error).partition("(")[0]


@pytest.mark.parametrize(
    ("change", "tidy"),
    [
        ({}, True),
        ({"age": np.float32(0.1), "floor": 3.0, "other": "x"}, True),
        ({"age": np.nan, "region": " West ", "floor": "1"}, True),
        ({"age": True}, True),
        ({"age": "50.5"}, False),
        ({"age": None, "region": None}, True),
        ({"age": "Yes"}, True),
        ({"sex": "f"}, False),
        ({"region": "East"}, False),
        ({"age": "old"}, False),
        ({"age": np.inf}, False),
    ],
    ids=str,
)
def test_alone_as_among_others(model, change, tidy):
    row = ROW | change
    assert (tidy_row(row, model.inputs_, model.source_columns_) is not None) == tidy
    for predict in (model.predict, model.predict_interval):
        expected = outcome(predict, pd.DataFrame([row, row]))
        assert [outcome(predict, each) for each in (row, [row, row], pd.DataFrame([row]))] == [expected] * 3


def test_text_wide_categories_codes_and_recodes_take_the_short_cut_to_the_same_result():
    rng = np.random.default_rng(0)
    words = np.array([f"w{at}" for at in range(80)])
    rows = people(600, 38, 1).assign(town=np.resize([f"T{at}" for at in range(120)], 600))
    rows["note"] = [" ".join(rng.choice(words, 5)) for _ in range(600)]
    rows["income"] += 5000 * (rows.note.str.count("w7") + rows.town.str.endswith("1"))
    options = {"missing": [-99], "recode": {"region": {"Else": ["South", "West"]}}, "categorical": "town"}
    wide = shiftkit.fit(rows, "income", None, learner="linear", text="note", **options)
    assert any(column.score for column in wide.inputs_.encoder.columns)
    for change, tidy in [({}, True), ({"region": "North"}, True), ({"age": -99.0}, False), ({"note": "é w7"}, False)]:
        row = ROW | {"town": "T11", "note": "W71, w7's_w72\tw7 new!"} | change
        assert (tidy_row(row, wide.inputs_, wide.source_columns_) is not None) == tidy
        assert wide.predict(row)[0] == pytest.approx(wide.predict([row, row])[0], rel=1e-12)


def test_a_missing_column_is_named(model):
    with pytest.raises(shiftkit.ShiftkitError, match='"floor" are missing'):
        model.predict({name: value for name, value in ROW.items() if name != "floor"})


def test_a_row_of_an_array():
    X = np.random.default_rng(0).normal(size=(50, 2))
    unnamed = shiftkit.fit(X, X @ [1, 2], None, learner="ols")
    assert unnamed.predict(np.array([[3, 4]])) == pytest.approx([11])
    swapped = shiftkit.fit(pd.DataFrame(X, columns=["x1", "x0"]), X @ [1, 2], None, learner="ols")
    with pytest.warns(shiftkit.ShiftkitWarning, match="no column names"):
        assert swapped.predict(np.array([[3, 4]])) == pytest.approx([11])
