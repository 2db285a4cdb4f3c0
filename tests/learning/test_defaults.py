"""What the default combiner and the checks on weights must not do to ordinary input."""

import numpy as np
import pytest
from conftest import people
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shiftkit
from shiftkit import Moments, Selection, ShiftkitWarning

OLDER = Moments(means={"age": 46})


def test_a_mix_of_forests_stays_in_the_labels_range(X):
    y = (X["age"].to_numpy() + np.random.default_rng(0).normal(0, 5, len(X)) - 35).clip(0)
    model = shiftkit.fit(X, y, OLDER, learner="random-forest:n_estimators=5")
    model.combiner_.line_[:] = -0.5, 0
    assert model.predict(people(2000, 35, 3)).min() == 0


def test_a_pipeline_that_fails_on_a_rare_level_in_a_fold_is_still_trained(X, y):
    X.loc[3, "region"] = "Isles"
    learner = make_pipeline(make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["age"])), Ridge())
    with pytest.warns(ShiftkitWarning, match="failed on a fold.*Isles"):
        model = shiftkit.fit(X, y, OLDER, learner=learner)
    parts = [shiftkit.fit(X, y, OLDER, "auto", learner, each).predict(X) for each in ("weighted", "unweighted")]
    assert model.predict(X) == pytest.approx(np.mean(parts, axis=0))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_search_can_be_saved(X, y, tmp_path, scoring):
    search = GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1, 10]}, cv=2, scoring=scoring)
    model = shiftkit.fit(X, y, OLDER, learner=search, combiner="weighted")
    shiftkit.save(model, tmp_path / "m")
    trust = ["sklearn.metrics._regression.mean_absolute_error"] if scoring else []
    assert (shiftkit.load(tmp_path / "m", trust).predict(X) == model.predict(X)).all()


def test_a_label_that_took_a_columns_name_is_flagged_and_does_not_replace_it(X):
    with pytest.warns(ShiftkitWarning, match='Left out "age": the Series of the label'):
        model = shiftkit.fit(X, 2 * X["age"], OLDER, learner="linear")
    assert np.average(X["age"], weights=model.weights_.values) == pytest.approx(46)


def test_strata_are_no_heavy_tail():
    rows = {"x": np.arange(1000.0), "chance": np.repeat([0.9, 0.3, 0.1], [850, 120, 30])}
    assert shiftkit.weigh(rows, Selection("chance")).warnings == []
