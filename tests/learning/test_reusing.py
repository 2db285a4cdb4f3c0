"""Training from weights that are fitted already."""

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments
from shiftkit.learning import large

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"a": RNG.normal(size=400), "kind": RNG.choice(["x", "y"], 400), "town": np.arange(400) // 4})
ROWS["y"] = ROWS.a**2 + RNG.normal(size=400)


@pytest.mark.parametrize("means", [{"a": 0.4}, {"a": 0.4, "y": 1.3}], ids=["features", "label"])
def test_the_model_is_the_one_that_fit_gives(means):
    direct = shiftkit.fit(ROWS, "y", Moments(means=means), learner="linear", clusters="town")
    weights = shiftkit.weigh(ROWS, Moments(means=means), clusters="town")
    for label in ("y", ROWS.y):
        assert weights.fit(label, learner="linear").predict(ROWS) == pytest.approx(direct.predict(ROWS))


def test_a_large_streamed_table_is_cut_to_a_sample_by_weight(tmp_path, monkeypatch):
    monkeypatch.setattr(large, "MOST_CELLS", 1200)
    ROWS.to_parquet(tmp_path / "rows.parquet")
    weights = shiftkit.weigh(shiftkit.scan(tmp_path / "rows.parquet"), Moments(means={"a": 0.7}))
    with pytest.warns(shiftkit.ShiftkitWarning, match="drawn by weight"):
        model = weights.fit("y", learner="linear", combiner="weighted")
    assert np.corrcoef(model.predict(ROWS), ROWS.a)[0, 1] > 0.9
