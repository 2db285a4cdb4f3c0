"""Frames as they come: the right result, or a message that names the cause."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning


def weigh(X, target, **options):
    return shiftkit.weigh(X, Sample(target), weights="moment-matching", **options)


def features(X, y, **options):
    return shiftkit.fit(X, y, None, learner="linear", **options).to_dict()["features"]


def test_a_missing_column_is_named(X, y, target):
    with pytest.raises(ShiftkitError, match='"sex" are missing from the target'):
        weigh(X, target.drop(columns="sex"))
    with pytest.warns(ShiftkitWarning, match='"sex" are missing'):
        found = shiftkit.weigh(X, Sample(target.drop(columns="sex"), partial=True), weights="moment-matching")
    assert set(found.balance["variable"]) == {"age", "region"}
    with pytest.raises(ShiftkitError, match='"age" are missing'):
        shiftkit.fit(X, y, None, learner="linear").predict(target.drop(columns="age"))


def test_columns_are_matched_by_name_at_prediction(X, y, target):
    model = shiftkit.fit(X, y, None, learner="linear")
    other = target.iloc[:, ::-1].rename(columns={"age": " Age"}).assign(extra=1, sex=target["sex"].str.lower())
    assert (model.predict(other) == model.predict(target)).all()


def test_two_columns_never_share_one_in_the_target(X, target):
    with pytest.raises(ShiftkitError, match='"AGE" are missing'):
        weigh(X.assign(AGE=X["age"] ** 2), target)


def test_polars_frames_and_other_types_give_the_same_weights(X, target):
    expected = weigh(X, target).values
    assert weigh(pl.from_pandas(X), pl.from_pandas(target)).values == pytest.approx(expected)
    assert weigh(X.astype(object), target.astype({"sex": "category", "age": "str"})).values == pytest.approx(expected)
    assert weigh(X.to_numpy(), target.to_numpy()).values == pytest.approx(expected)
    assert weigh(X.convert_dtypes(), target).values == pytest.approx(expected)


def test_missing_features_are_kept_marked_and_counted(X, y, target):
    X.loc[:39, "age"], X.loc[:9, "sex"], y[:40] = np.nan, None, 90_000.0
    model = shiftkit.fit(X, y, None, learner="ols")
    assert model.predict(X)[:40].mean() == pytest.approx(90_000)
    assert "age 40, sex 10" in model.summary()


def test_missing_labels_and_bad_design_weights_give_the_count_and_first_row(X, y):
    with pytest.raises(ShiftkitError, match="2 rows, first at row 3"):
        shiftkit.fit(X, y.mask(y.index.isin([3, 9])), None)
    with pytest.raises(ShiftkitError, match="1 row, first at row 3"):
        shiftkit.fit(X, X["sex"].mask(y.index == 3).rename("label"), None)
    for bad, fault in ((-1, "negative"), (np.nan, "missing")):
        with pytest.raises(ShiftkitError, match=f"{fault} in 2 rows, first at row 4"):
            shiftkit.weigh(X, None, sample_weight=np.where(y.index.isin([4, 5]), bad, 1.0))


def test_labels_in_another_order_than_the_rows_are_refused(X, y):
    with pytest.raises(ShiftkitError, match="another order"):
        shiftkit.fit(X.sort_values("age"), y, None)


def test_a_series_of_other_rows_is_doubted_once_unless_the_rows_are_an_array(X, y):
    with pytest.warns(ShiftkitWarning, match='index of "income"'):
        model = shiftkit.fit(X[:200], y[200:], None, learner="linear")
    assert len(model.doubts()) == 1
    assert not shiftkit.fit(X[["age"]][200:].to_numpy(), y[200:], None, learner="linear").doubts()


@pytest.mark.parametrize("form", [int, float, str])
def test_a_measure_called_an_index_is_a_feature(X, y, form):
    prices = pd.Series(np.random.default_rng(0).permutation(5000)[:400]).map(form)
    assert features(X.assign(price_index=prices), y)[-1] == "price_index"


def test_an_infinite_value_is_named(X, target):
    X.loc[5, "age"] = np.inf
    with pytest.raises(ShiftkitError, match='"age" is infinite at row 5'):
        weigh(X, target)


def test_a_category_of_the_target_alone_is_named_with_its_share(X, y, target):
    target.loc[:49, "region"] = "East"
    with pytest.warns(ShiftkitWarning) as heard:
        model = shiftkit.fit(X, y, Sample(target), "moment-matching", "linear", "hybrid-threshold")
    assert any('"East"' in str(each.message) and "10.00%" in str(each.message) for each in heard)
    assert model.weights_.uncovered == pytest.approx(0.1, abs=0.005)
    with pytest.warns(ShiftkitWarning, match='never had "East"'):
        model.predict(target)


def test_a_target_wholly_outside_is_refused_by_column(X, target):
    with pytest.raises(ShiftkitError, match='wholly outside the source in "age"'):
        shiftkit.weigh(X, Sample(target.assign(age=target["age"] + 200)))


def test_a_gap_that_only_two_columns_together_show_is_flagged():
    u, v = np.random.default_rng(0).normal(size=(2, 600))
    with pytest.warns(ShiftkitWarning) as heard:
        shiftkit.weigh(np.c_[u, u + 0.05 * v], Sample(np.c_[v, -v]), weights="uniform")
    assert "combinations of" in str(heard[0].message)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("code", [f"c{at}" for at in range(400)]),
        ("comment", [f"said thing {at % 150}" for at in range(400)]),
        ("person_id", np.arange(400)),
        ("person_index", np.arange(400)),
        ("account", [f"{at:06}" for at in range(400)]),
        ("day", pd.date_range("2020-01-01", periods=400)),
        ("day", [f"{1 + at % 12:02}/0{1 + at % 3}/2024" for at in range(400)]),
        ("day", [f"{1 + at % 12} Mar 2024" for at in range(400)]),
        ("nothing", np.nan),
    ],
)
def test_ids_text_and_dates_are_left_out_by_name(X, y, name, values):
    with pytest.warns(ShiftkitWarning, match=f'Left out "{name}"'):
        assert features(X.assign(**{name: values}), y) == list(X)


def test_codes_can_be_declared_categories(X, y, target):
    X, target = (rows.assign(region=rows["region"].map({"North": 1, "South": 2, "West": 3})) for rows in (X, target))
    found = weigh(X, target.astype({"region": float}), categorical="region", ignore=["age"])
    assert found.balance["level"].tolist() == ["F", "M", "1", "2", "3"]


def test_the_label_is_never_a_feature(source, X, y, target):
    expected = weigh(X, target).values
    assert weigh(source, target.assign(income=1e6), y="income").values == pytest.approx(expected)
    assert weigh(source, target.assign(income=1e6), y=y).values == pytest.approx(expected)
    assert features(source, np.log(y)) == list(X)


def test_a_feature_called_y_is_not_mistaken_for_an_unnamed_label(X, y):
    assert features(X.rename(columns={"age": "y"}), y.to_numpy()) == ["y", "sex", "region"]


def test_a_class_with_fewer_rows_than_folds(X, target):
    labels = X["sex"].mask(X.index == 0, "rare").rename("label")
    model = shiftkit.fit(X, labels, Sample(target), "moment-matching", "linear", "hybrid-threshold")
    assert model.predict_proba(target).shape == (len(target), 3)
    with pytest.raises(ShiftkitError, match='"rare"'):
        shiftkit.fit(X, labels, None, learner="svm")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: shiftkit.weigh(X, X), r"shiftkit.Sample\(rows\)"),
        (lambda X, y: shiftkit.weigh(X[:0], None), "no rows"),
        (lambda X, y: shiftkit.weigh("rows.csv", None), "shiftkit.read"),
        (lambda X, y: shiftkit.weigh(X[["age", "age"]], None), '"age" stands twice'),
        (lambda X, y: shiftkit.weigh(X, None, ignore="agee"), 'Did you mean "age"'),
        (lambda X, y: shiftkit.weigh(X, None, trim=0.5), "above 1"),
        (lambda X, y: shiftkit.weigh(X, None, n_jobs=0), "jobs"),
        (lambda X, y: shiftkit.weigh(X, None, random_state=-1), "seed"),
        (lambda X, y: shiftkit.fit(X, y[:5], None), "400 rows.*5 values"),
        (lambda X, y: shiftkit.fit(X, y, None, task="classification"), "continuous"),
        (lambda X, y: shiftkit.fit(X, "sex", None, learner="ols"), '"ols" does not do classification'),
        (lambda X, y: shiftkit.fit(X[["age"]], "age", None), "No column"),
    ],
)
def test_bad_calls_get_a_clear_error(X, y, call, message):
    with pytest.raises(ShiftkitError, match=message):
        call(X, y)


def test_inputs_are_left_as_they_were(source, target):
    before = source.copy(), target.copy()
    shiftkit.fit(source, source["income"], Sample(target), learner="linear")
    shiftkit.weigh(source, Moments(means={"age": 40}), np.arange(len(source)))
    pd.testing.assert_frame_equal(source, before[0])
    pd.testing.assert_frame_equal(target, before[1])


def test_nothing_global_changes_and_nothing_is_printed():
    program = """
import random, numpy as np, pandas as pd, sklearn, sklearn.ensemble, threadpoolctl
threadpoolctl.threadpool_limits(2)
def state():
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return repr((np.random.get_state(), random.getstate(), np.geterr(), sklearn.get_config(), pools))
before = state()
import shiftkit
x = np.random.default_rng(0).normal(size=(400, 2))
shiftkit.fit(x[:200], x[:200, 0], shiftkit.Sample(x[200:] + 0.3), learner="random-forest:n_estimators=5")
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_warning_points_at_the_users_call(X, target):
    with pytest.warns(ShiftkitWarning, match="only 5 rows") as heard:
        shiftkit.weigh(X, Sample(target[:5]))
    assert {each.filename for each in heard} == {__file__}


def test_a_target_value_that_overflows_is_named():
    with pytest.raises(shiftkit.ShiftkitError, match=r'"x" are too large'):
        shiftkit.weigh({"x": [0.0, 0.1, 0.2]}, shiftkit.Sample({"x": [0.0, 0.1, 1.7e308]}), weights="ulsif")
