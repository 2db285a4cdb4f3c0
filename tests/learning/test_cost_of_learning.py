"""Work that training saves: rounded columns, models that candidates share, and a sample of a large table."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import shiftkit
from shiftkit import Moments, Sample, compare, fit
from shiftkit.learning import large
from shiftkit.learning.rounding import rounded

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")
MOVED = Moments(means={"x": 0.5})


class Counting(LinearRegression):
    sizes: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.sizes.append(len(y))
        return super().fit(X, y, sample_weight)


def parabola(n_rows):
    """Where x is normal about m, the best line has a slope of 2m."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=n_rows)
    return pd.DataFrame({"x": x, "y": x**2 + rng.normal(size=n_rows)})


def slope(model):
    return np.diff(model.predict(pd.DataFrame({"x": [0.0, 1.0]})))[0]


def test_trees_of_rounded_rows_take_the_rows_as_they_were():
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.normal(size=2000), rng.lognormal(size=2000) * (rng.random(2000) < 0.3), np.arange(2000) % 7]
    )
    weights = rng.lognormal(size=2000)
    few = rounded(X, weights, 255)
    assert max(len(np.unique(column)) for column in few.T) <= 255
    assert (few[:, 2] == X[:, 2]).all()
    model = HistGradientBoostingRegressor(max_iter=10).fit(few, X.sum(axis=1), weights)
    assert (model.predict(X) == model.predict(few)).all()


@pytest.mark.parametrize(("n_rows", "fits"), [(600, 8), (24_000, 4)])
def test_intervals_cost_the_default_combiner_no_further_fit(n_rows, fits):
    Counting.sizes.clear()
    rows = parabola(n_rows)
    model = fit(rows, "y", MOVED, learner=Counting(), intervals=True)
    assert len(Counting.sizes) == fits
    low, high = model.predict_interval(rows).T
    assert np.average((low < rows.y) & (rows.y < high), weights=model.weights_.values) == pytest.approx(0.91, abs=0.03)


def test_compare_trains_each_model_once_a_fold():
    """Powers 0, ½ and 1 of the weights, and ½ and 1 of the shuffled ones."""
    Counting.sizes.clear()
    compare(parabola(500), "y", MOVED, learners=Counting(), combiners=["unweighted", "blend", "blend:models=2"])
    assert len(Counting.sizes) == 5 * 5


def test_default_weights_of_many_rows_recover_a_tilt():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(15_000, 2)), rng.normal(size=(7000, 2)) + np.array([0.5, 0])
    truth = np.exp(0.5 * source[:, 0] - 0.125)
    assert np.mean((shiftkit.weigh(source, Sample(target)).values - truth) ** 2) < 0.02 * truth.var()


@pytest.mark.parametrize("design", [None, "drawn"])
def test_a_table_too_large_for_memory_is_sampled_by_weight(tmp_path, monkeypatch, design):
    monkeypatch.setattr(large, "MOST_CELLS", 24_000)
    rows = parabola(40_000)
    (rows.assign(drawn=np.exp(-0.5 * rows.x)) if design else rows).to_parquet(tmp_path / "rows.parquet")
    table, options = shiftkit.scan(tmp_path / "rows.parquet"), {"sample_weight": design}
    weighted, plain = (fit(table, "y", MOVED, "auto", "ols", each, **options) for each in ("weighted", "unweighted"))
    assert len(weighted.weights_.values) < 12_500
    assert "of its 40,000 rows were drawn by weight" in weighted.doubts()[0]
    assert weighted.summary_["features"] == ["x"]
    assert [slope(weighted), slope(plain)] == pytest.approx([1, -1 if design else 0], abs=0.15)
    result = compare(table, "y", MOVED, learners="ols", combiners="weighted", **options)
    assert "drawn by weight" in result.doubts()[0]
    assert slope(result.fit_recommended()) == pytest.approx(1, abs=0.15)
